// The live list of sessions, its search, and who is signed in.

import { call, repeat, signOut } from "./api.js";
import { newSession } from "./dialogs.js";
import { ago, button, complain, empty, h, isShortcut, pause, redraw, serial } from "./dom.js";
import { listSessions, sessionRows } from "./rows.js";

const PAGE = 50;
const REFRESH_MS = 1500;
const HIDDEN_REFRESH_MS = 10_000;

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("wharf.theme", style.colorScheme);
}

/** @param {Identity} me @param {AbortSignal} signal */
export function sidebar(me, signal) {
  const search = h("input", { type: "search", placeholder: "Search", ariaLabel: "Search sessions" });
  const closed = h("input", { type: "checkbox" });
  const list = h("nav", { className: "rows", ariaLabel: "Sessions" });
  const opens = me.tools.includes("session_new");
  let [most, current] = [PAGE, ""];
  /** @type {{rows: Row[], more: boolean} | undefined} */
  let found;

  const draw = () => {
    if (!found) return;
    const { rows, more } = found;
    const focused = list.contains(document.activeElement) && document.activeElement?.getAttribute("href");
    const none = () =>
      search.value
        ? empty("Nothing matches", "Search looks in names, owners and folders.")
        : empty(
            "No sessions yet",
            opens
              ? ["Press New, or run ", h("code", {}, "wharf new"), " in a folder."]
              : "Sessions that others share with you appear here.",
          );
    const lines = rows.map((row) => ({ ...row, updated_at: ago(row.updated_at) }));
    redraw(list, [lines, more, current, !search.value], () =>
      rows.length
        ? [sessionRows(rows, me.name, current), more && button("Show more", () => ((most += PAGE), refresh()), "quiet")]
        : none(),
    );
    if (focused) [...list.querySelectorAll("a")].find((row) => row.getAttribute("href") === focused)?.focus();
    const waiting = rows.filter((row) => row.pending_approval).length;
    document.title = waiting ? `(${waiting}) Wharf` : "Wharf";
  };
  const refresh = serial(async () => {
    found = await listSessions(call, { search: search.value.trim(), include_closed: closed.checked }, most);
    draw();
  });
  search.oninput = closed.onchange = () => {
    most = PAGE;
    refresh().catch(complain);
  };
  repeat(signal, () => refresh().then(() => pause(REFRESH_MS))).catch((error) => signal.aborted || complain(error));
  // The title counts approvals, which matters most in a tab that is out of sight.
  const timer = setInterval(() => document.hidden && refresh().catch(() => {}), HIDDEN_REFRESH_MS);
  signal.onabort = () => clearInterval(timer);

  const element = h(
    "aside",
    "sidebar",
    h(
      "header",
      "bar",
      h("a", { className: "brand", href: "#/" }, h("img", { src: "/web/icon.svg", alt: "" }), "Wharf"),
      opens && button("New", () => newSession(me), "primary"),
    ),
    h("search", {}, h("div", "field", search, h("kbd", {}, "/")), h("label", {}, closed, "Closed")),
    list,
    h(
      "footer",
      "bar",
      h("span", "who", h("b", {}, me.name), " ", me.role),
      button("Theme", switchTheme, "quiet"),
      button("Sign out", signOut, "quiet"),
    ),
  );
  addEventListener(
    "keydown",
    (event) => {
      const stops = [search, ...list.querySelectorAll("a")];
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step || !(document.activeElement === document.body || element.contains(document.activeElement))) return;
      event.preventDefault();
      stops[stops.findIndex((stop) => stop === document.activeElement) + step]?.focus();
    },
    { signal },
  );
  addEventListener(
    "keydown",
    (event) => {
      if (event.key !== "/" || !isShortcut(event)) return;
      event.preventDefault();
      search.focus();
    },
    { signal },
  );

  return { element, refresh, select: (/** @type {string} */ id) => ((current = id), draw()) };
}
