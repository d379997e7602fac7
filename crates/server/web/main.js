// The dashboard's entry point. It signs the user in, and shows the session that the URL names.

import { call, connection, hasKey, isTransient, signIn, signInMethods, signInWithToken } from "./api.js";
import { newSession } from "./dialogs.js";
import { button, emptyState, fill, h, messageOf, showError, sleep } from "./dom.js";
import { sessionView } from "./session.js";
import { sidebar } from "./sidebar.js";

/** The storage key for the URL fragment to return to after single sign-on. */
const RETURN_KEY = "wharf.return";
/** Matches the URL fragment of a sign-in link, or of a redirect after single sign-on. */
const SIGN_IN_RESULT = /^#(code|error)=/;
const banner = h(
  "div",
  { className: "banner", role: "status", hidden: true },
  "The host is not responding. Reconnecting…",
);
let page = new AbortController();

/** Aborts the current page's requests and listeners, and returns the signal for the next page. */
function leavePage() {
  page.abort();
  page = new AbortController();
  return page.signal;
}

/** @param {string} text part of a URL, which may be malformed if a person typed it */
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
  const signal = leavePage();
  const { oidc } = await signInMethods().catch(() => ({ oidc: false }));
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
    signInWithToken(token.value).then(start, showError);
  };
  const startSingleSignOn = () => {
    sessionStorage.setItem(RETURN_KEY, location.hash);
    location.assign("/auth/login");
  };
  addEventListener("storage", () => hasKey() && start(), { signal });
  const mainMethod = oidc
    ? button("Continue with single sign-on", startSingleSignOn, "primary")
    : h("p", {}, "Run ", h("code", {}, "wharf open"), " for a link that signs you in.");
  fill(
    document.body,
    h(
      "main",
      "sign-in",
      h("img", { src: "/web/icon.svg", alt: "" }),
      h("h1", {}, "Sign in to Wharf"),
      problem && h("p", { className: "bad", role: "alert" }, problem),
      mainMethod,
      form,
    ),
  );
}

/** @param {Identity} me */
function dashboard(me) {
  const [signal, main] = [leavePage(), h("main")];
  const list = sidebar(me, signal);
  /** @type {{id: string, controller: AbortController, showTab(name?: string): void} | undefined} */
  let shown;
  const route = () => {
    if (SIGN_IN_RESULT.test(location.hash)) return void start();
    const [, encodedId = "", tab] = location.hash.split("/");
    const id = decoded(encodedId);
    if (id !== shown?.id) {
      shown?.controller.abort();
      const controller = new AbortController();
      const newButton = me.tools.includes("session_new") && button("New session", () => newSession(me), "primary");
      const view = id && sessionView(me, id, AbortSignal.any([signal, controller.signal]), list.refresh);
      fill(
        main,
        view
          ? view.element
          : emptyState("Choose a session", "Sessions that need your approval are listed first.", newButton, keyHints()),
      );
      shown = { id, controller, showTab: view ? view.showTab : () => {} };
    }
    shown.showTab(tab);
    document.body.classList.toggle("has-session", id !== "");
    list.select(id);
  };
  addEventListener("hashchange", route, { signal });
  // Start again if another tab has signed out, or has signed in as someone else.
  addEventListener(
    "storage",
    async () => {
      const user = hasKey() && (await call("host_whoami", {}).catch(() => me));
      if (!signal.aborted && (!user || user.name !== me.name || user.role !== me.role)) void start();
    },
    { signal },
  );
  fill(document.body, banner, list.element, main);
  route();
}

/** @returns {Promise<void>} */
async function start() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  let [code, problem] = [parameters.get("code"), parameters.get("error") ?? ""];
  if (code || problem) {
    history.replaceState(null, "", `/${sessionStorage.getItem(RETURN_KEY) ?? ""}`);
    sessionStorage.removeItem(RETURN_KEY);
  }
  if (code) await signIn(code).catch((error) => (problem = messageOf(error)));
  if (!hasKey()) return signInView(problem);
  try {
    dashboard(await call("host_whoami", {}));
  } catch (error) {
    if (!isTransient(error)) return signInView(problem || messageOf(error));
    fill(document.body, banner);
    return sleep(1000).then(start);
  }
}

connection.addEventListener("signedout", () => document.querySelector(".sidebar") && signInView("You are signed out."));
connection.addEventListener("online", () => (banner.hidden = true));
connection.addEventListener("offline", () => (banner.hidden = false));
addEventListener(
  "hashchange",
  () => document.querySelector(".sign-in") && SIGN_IN_RESULT.test(location.hash) && start(),
);
document.documentElement.style.colorScheme = localStorage.getItem("wharf.theme") ?? "";
void start();
