// The view of one session. It keeps the status and entries current, and draws the header and tabs.

import { Failure, call, follow, isTransient, repeat } from "./api.js";
import { changes } from "./changes.js";
import { conversation } from "./conversation.js";
import { closeSession, forkSession, shareSession } from "./dialogs.js";
import { button, emptyState, fill, h, isShortcut, messageOf, redraw, serialized, sleep } from "./dom.js";
import { files } from "./files.js";
import { badge, locationOf } from "./rows.js";
import { terminals } from "./terminals.js";
import { usage } from "./usage.js";

/** How many entries are loaded at a time. */
const PAGE_SIZE = 300;
/** The status is also polled, because no entry reports a terminal's exit or a turn's activity. */
const REFRESH_MS = 3000;
const TABS = { conversation, changes, files, terminals, usage };
/** The tools on this page that only the session's owner may call. @type {SessionTool[]} */
const OWNER_TOOLS = ["session_fork", "session_apply", "session_close", "session_share"];
/** The tools on this page that read access is enough for. @type {SessionTool[]} */
const READER_TOOLS = ["session_diff", "list_files", "read_file"];

/** @param {Identity} me @param {string} id @param {AbortSignal} signal @param {() => Promise<void>} listChanged */
export function sessionView(me, id, signal, listChanged) {
  const [header, tabs, body] = [
    h("header", "bar"),
    h("nav", { className: "tabs", ariaLabel: "Views" }),
    h("div", "view"),
  ];
  const element = h("section", "session", header, tabs, body);
  /** @type {OpenSession | undefined} */
  let session;
  /** @type {Tab | undefined} */
  let tab;
  let [tabName, tabController, scheduled] = ["conversation", new AbortController(), false];

  const draw = () => {
    scheduled = false;
    const open = session;
    if (!open || signal.aborted) return;
    const { name, owner, workspace, access, closed, terminals } = open.status;
    const running = terminals.filter((terminal) => terminal.running).length;
    redraw(header, [badge(open.status).className, access, closed], () => [
      h("a", { className: "back", href: "#/", ariaLabel: "All sessions" }, "←"),
      h(
        "div",
        "title",
        h("h1", {}, owner !== me.name && h("span", {}, `${owner} / `), name),
        h("p", { title: workspace }, locationOf(open.status)),
      ),
      badge(open.status),
      open.mayCall("session_share") && button("Share", () => shareSession(open)),
      open.mayCall("session_fork") && button("Fork", () => forkSession(open)),
      open.mayCall("session_close") && button(closed ? "Delete" : "Close", () => closeSession(open).then(listChanged)),
    ]);
    const hadFocus = tabs.contains(document.activeElement);
    redraw(tabs, [tabName, running], () =>
      Object.keys(TABS).map((name, index) =>
        h(
          "a",
          {
            title: `Key ${index + 1}`,
            href: `#/${open.status.session_id}/${name}`,
            ariaCurrent: name === tabName ? "page" : null,
          },
          name[0].toUpperCase() + name.slice(1),
          name === "terminals" && running > 0 && h("span", "count", String(running)),
        ),
      ),
    );
    if (hadFocus && !tabs.contains(document.activeElement))
      [...tabs.querySelectorAll("a")].find((it) => it.ariaCurrent)?.focus();
    if (!tab) {
      const createTab = Object.entries(TABS).find(([name]) => name === tabName)?.[1] ?? conversation;
      tab = createTab(open, AbortSignal.any([signal, tabController.signal]));
      fill(body, tab.element);
    }
    tab.update();
  };
  const drawSoon = () => {
    if (!scheduled) requestAnimationFrame(draw);
    scheduled = true;
  };
  /** @param {unknown} error */
  const showFailure = (error) => {
    if (signal.aborted || isTransient(error)) return;
    session = undefined;
    tabController.abort();
    const isGone = error instanceof Failure && error.code === "session_not_found";
    fill(
      element,
      emptyState(
        "This session cannot be shown",
        isGone ? "It does not exist, or is not shared with you." : messageOf(error),
        h("a", { href: "#/" }, "All sessions"),
      ),
    );
  };

  /** @param {Status} status */
  const startFollowing = (status) => {
    const after = Math.max(0, status.entry_count - PAGE_SIZE);
    /** @type {OpenSession} */
    const open = {
      me,
      status,
      entries: [],
      liveText: "",
      call: (tool, input, signal) => call(tool, { ...input, session_id: status.session_id }, signal),
      mayCall: (tool) =>
        me.tools.includes(tool) &&
        (OWNER_TOOLS.includes(tool)
          ? open.status.access === "own"
          : open.status.access !== "read" || READER_TOOLS.includes(tool)),
      refresh,
      async loadEarlier() {
        const [first, earlier] = [open.entries[0].seq, /** @type {Entry[]} */ ([])];
        /** @type {number | undefined} */
        let after = Math.max(0, first - 1 - PAGE_SIZE);
        while (after !== undefined && after < first - 1) {
          /** @type {Output<"session_history">} */
          const page = await open.call("session_history", { after });
          earlier.push(...page.entries.filter((entry) => entry.seq < first));
          after = page.next_after;
        }
        open.entries.unshift(...earlier);
        draw();
      },
    };
    follow(status.session_id, after, signal, {
      entry(entry) {
        open.entries.push(entry);
        if (["reply", "turn_ended", "turn_resumed"].includes(entry.type)) open.liveText = "";
        if (entry.seq > open.status.entry_count) refresh().catch(showFailure);
        drawSoon();
      },
      text({ first, text }) {
        open.liveText = first ? text : open.liveText + text;
        drawSoon();
      },
    }).catch(showFailure);
    return open;
  };
  const refresh = serialized(async () => {
    const status = await call("session_status", { session_id: session?.status.session_id ?? id }, signal);
    const changed = !session || badge(session.status).className !== badge(status).className;
    session ??= startFollowing(status);
    session.status = status;
    drawSoon();
    if (changed) await listChanged();
  });
  repeat(signal, () => refresh().then(() => sleep(REFRESH_MS))).catch(showFailure);

  addEventListener(
    "keydown",
    (event) => {
      const name = isShortcut(event) && Object.keys(TABS)[Number(event.key) - 1];
      if (name && session) location.assign(`#/${session.status.session_id}/${name}`);
    },
    { signal },
  );

  const showTab = (name = "conversation") => {
    if (name === tabName) return;
    tabController.abort();
    [tabName, tab, tabController] = [name, undefined, new AbortController()];
    draw();
  };
  return { element, showTab };
}
