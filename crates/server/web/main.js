// The dashboard's start: signing in, and showing the session that the address names.

import { call, connection, hasKey, isTransient, signIn, signInWays, signInWithToken } from "./api.js";
import { newSession } from "./dialogs.js";
import { button, complain, empty, fill, h, messageOf, pause } from "./dom.js";
import { sessionView } from "./session.js";
import { sidebar } from "./sidebar.js";

/** The key under which a tab keeps its address while it is at the provider. */
const RETURN = "wharf.return";
/** An address that a link or the provider has led to. */
const OUTCOME = /^#(code|error)=/;
const banner = h("div", { className: "banner", role: "status", hidden: true }, "The host is away. Reconnecting…");
let page = new AbortController();

/** Stops all that the page is doing, and returns the signal for what replaces it. */
function turnPage() {
  page.abort();
  page = new AbortController();
  return page.signal;
}

/** @param {string} text part of an address, which a person may have typed */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const keyHints = () =>
  h("span", "hints", h("kbd", {}, "/"), "search", h("kbd", {}, "↑ ↓"), "move", h("kbd", {}, "1–5"), "views");

async function signInView(problem = "") {
  const signal = turnPage();
  const { oidc } = await signInWays().catch(() => ({ oidc: false }));
  const token = h("input", {
    type: "password",
    placeholder: "Or paste a token",
    ariaLabel: "Token",
    required: true,
    autocomplete: "off",
  });
  const form = h("form", "inline", token, h("button", {}, "Sign in"));
  form.onsubmit = (event) => {
    event.preventDefault();
    signInWithToken(token.value).then(start, complain);
  };
  const sso = () => {
    sessionStorage.setItem(RETURN, location.hash);
    location.assign("/auth/login");
  };
  addEventListener("storage", () => hasKey() && start(), { signal });
  const way = oidc
    ? button("Continue with single sign-on", sso, "primary")
    : h("p", {}, "Run ", h("code", {}, "wharf open"), " for a link that signs you in.");
  fill(
    document.body,
    h(
      "main",
      "door",
      h("img", { src: "/web/icon.svg", alt: "" }),
      h("h1", {}, "Sign in to Wharf"),
      problem && h("p", { className: "bad", role: "alert" }, problem),
      way,
      form,
    ),
  );
}

/** @param {Identity} me */
function dashboard(me) {
  const [signal, main] = [turnPage(), h("main")];
  const list = sidebar(me, signal);
  /** @type {{id: string, end: AbortController, showTab(name?: string): void} | undefined} */
  let shown;
  const route = () => {
    if (OUTCOME.test(location.hash)) return void start();
    const [, written = "", tab] = location.hash.split("/");
    const id = decoded(written);
    if (id !== shown?.id) {
      shown?.end.abort();
      const end = new AbortController();
      const opens = me.tools.includes("session_new") && button("New session", () => newSession(me), "primary");
      const view = id && sessionView(me, id, AbortSignal.any([signal, end.signal]), list.refresh);
      fill(
        main,
        view ? view.element : empty("Choose a session", "Those that need your approval come first.", opens, keyHints()),
      );
      shown = { id, end, showTab: view ? view.showTab : () => {} };
    }
    shown.showTab(tab);
    document.body.classList.toggle("has-session", id !== "");
    list.select(id);
  };
  addEventListener("hashchange", route, { signal });
  // Another tab has signed out, or in as someone else.
  addEventListener(
    "storage",
    async () => {
      const now = hasKey() && (await call("host_whoami").catch(() => me));
      if (!signal.aborted && (!now || now.name !== me.name || now.role !== me.role)) void start();
    },
    { signal },
  );
  fill(document.body, banner, list.element, main);
  route();
}

/** @returns {Promise<void>} */
async function start() {
  const given = new URLSearchParams(location.hash.slice(1));
  let [code, problem] = [given.get("code"), given.get("error") ?? ""];
  if (code || problem) {
    history.replaceState(null, "", `/${sessionStorage.getItem(RETURN) ?? ""}`);
    sessionStorage.removeItem(RETURN);
  }
  if (code) await signIn(code).catch((error) => (problem = messageOf(error)));
  if (!hasKey()) return signInView(problem);
  try {
    dashboard(await call("host_whoami"));
  } catch (error) {
    if (!isTransient(error)) return signInView(problem || messageOf(error));
    fill(document.body, banner);
    return pause(1000).then(start);
  }
}

connection.addEventListener("signedout", () => document.querySelector(".sidebar") && signInView("You are signed out."));
connection.addEventListener("online", () => (banner.hidden = true));
connection.addEventListener("offline", () => (banner.hidden = false));
addEventListener("hashchange", () => document.querySelector(".door") && OUTCOME.test(location.hash) && start());
document.documentElement.style.colorScheme = localStorage.getItem("wharf.theme") ?? "";
void start();
