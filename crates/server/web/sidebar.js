// The sidebar: the live list of sessions, the search box, and the signed-in user.

import { call, repeat, signOut } from "./api.js";
import { newSession } from "./dialogs.js";
import { ago, button, emptyState, h, isShortcut, redraw, serialized, showError, sleep } from "./dom.js";
import { listSessions, sessionRows } from "./rows.js";

const PAGE_SIZE = 50;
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
  const canCreate = me.tools.includes("session_new");
  let [limit, current] = [PAGE_SIZE, ""];
  /** @type {{rows: Row[], more: boolean} | undefined} */
  let listing;

  const draw = () => {
    if (!listing) return;
    const { rows, more } = listing;
    const focused = list.contains(document.activeElement) && document.activeElement?.getAttribute("href");
    const placeholder = () =>
      search.value
        ? emptyState("Nothing matches", "Search looks in names, owners and folders.")
        : emptyState(
            "No sessions yet",
            canCreate
              ? ["Press New, or run ", h("code", {}, "wharf new"), " in a folder."]
              : "Sessions that others share with you appear here.",
          );
    const rowStates = rows.map((row) => ({ ...row, updated_at: ago(row.updated_at) }));
    redraw(list, [rowStates, more, current, !search.value], () =>
      rows.length
        ? [
            sessionRows(rows, me.name, current),
            more && button("Show more", () => ((limit += PAGE_SIZE), refresh()), "quiet"),
          ]
        : placeholder(),
    );
    if (focused) [...list.querySelectorAll("a")].find((row) => row.getAttribute("href") === focused)?.focus();
    const waiting = rows.filter((row) => row.pending_approval).length;
    document.title = waiting ? `(${waiting}) Wharf` : "Wharf";
  };
  const refresh = serialized(async () => {
    listing = await listSessions(call, { search: search.value.trim(), include_closed: closed.checked }, limit);
    draw();
  });
  search.oninput = closed.onchange = () => {
    limit = PAGE_SIZE;
    refresh().catch(showError);
  };
  repeat(signal, () => refresh().then(() => sleep(REFRESH_MS))).catch((error) => signal.aborted || showError(error));
  // A hidden tab still polls, slowly, because its title shows the number of pending approvals.
  const timer = setInterval(() => document.hidden && refresh().catch(() => {}), HIDDEN_REFRESH_MS);
  signal.onabort = () => clearInterval(timer);

  const element = h(
    "aside",
    "sidebar",
    h(
      "header",
      "bar",
      h("a", { className: "brand", href: "#/" }, h("img", { src: "/web/icon.svg", alt: "" }), "Wharf"),
      canCreate && button("New", () => newSession(me), "primary"),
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
      const focusable = [search, ...list.querySelectorAll("a")];
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step || !(document.activeElement === document.body || element.contains(document.activeElement))) return;
      event.preventDefault();
      focusable[focusable.findIndex((item) => item === document.activeElement) + step]?.focus();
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
