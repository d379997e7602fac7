// The MCP App, which shows sessions and their transcripts in an iframe inside an MCP client. The
// iframe has no network access, so the app calls tools by posting messages to that client.
//
// The host joins this module and those that it imports into one script, and drops the lines that
// begin with `import`. In all of these modules, therefore, an import must fit on one line, and a
// top-level name must not be used by another module.

import { button, emptyState, fill, h, isAtEnd, messageOf, redraw, serialized } from "./dom.js";
import { badge, listSessions, sessionRows } from "./rows.js";
import { Transcript } from "./transcript.js";

const REFRESH_MS = 2000;
const SHOWN_ENTRIES = 200;
const PAGE_SIZE = 30;

/** @typedef {{isError?: boolean, content?: {text: string}[], structuredContent?: Fields, hostContext?: {theme?: string}}} RpcResult */
/** @type {Map<number, PromiseWithResolvers<RpcResult>>} */
const pendingRequests = new Map();
let nextId = 1;

/** @param {Fields} message */
const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

/** @param {string} method @param {Fields} params */
function request(method, params) {
  /** @type {PromiseWithResolvers<RpcResult>} */
  const response = Promise.withResolvers();
  pendingRequests.set(nextId, response);
  post({ id: nextId++, method, params });
  return response.promise;
}

/** @type {Call} */
const callTool = async (name, input) => {
  const result = await request("tools/call", { name, arguments: JSON.parse(JSON.stringify(input)) });
  if (result.isError) {
    /** @type {Partial<ErrorBody>} */
    const body = JSON.parse(result.content?.[0].text ?? "{}");
    throw new Error(body.error?.message);
  }
  return /** @type {never} */ (result.structuredContent);
};

const [bar, view] = [h("header", "bar"), h("main")];
/** @type {{id: string, entries: Entry[], transcript: Transcript} | undefined} */
let selected;
let rowLimit = PAGE_SIZE;

const draw = serialized(async () => {
  const session = selected;
  try {
    if (!session) {
      const { rows, more } = await listSessions(callTool, {}, rowLimit);
      const showMore = button("Show more", () => ((rowLimit += PAGE_SIZE), draw()), "quiet");
      const owners = new Set(rows.map((row) => row.owner));
      redraw(bar, null, () => h("h1", {}, "Sessions"));
      redraw(view, rows, () =>
        rows.length
          ? [sessionRows(rows, owners.size === 1 ? rows[0].owner : undefined), more && showMore]
          : emptyState("No sessions yet", "Ask your assistant to open a session."),
      );
      return;
    }
    const status = await callTool("session_status", { session_id: session.id });
    /** @type {number | undefined} */
    let after = session.entries.at(-1)?.seq ?? Math.max(0, status.entry_count - SHOWN_ENTRIES);
    while (after !== undefined && after < status.entry_count) {
      /** @type {Output<"session_history">} */
      const page = await callTool("session_history", { session_id: session.id, after });
      session.entries.push(...page.entries);
      after = page.next_after;
    }
    const wasAtEnd = isAtEnd(view);
    redraw(bar, [status.name, badge(status).className], () => [
      button("← Sessions", () => selectSession(), "quiet"),
      h("h1", {}, status.name),
      badge(status),
    ]);
    redraw(view, [session.id, status.entry_count > 0], () =>
      status.entry_count > 0 ? session.transcript.element : emptyState("Nothing has happened here yet"),
    );
    session.transcript.show(session.entries);
    if (wasAtEnd) view.scrollTop = view.scrollHeight;
  } catch (error) {
    redraw(view, messageOf(error), () =>
      emptyState(
        "Wharf cannot be reached",
        messageOf(error),
        session && button("Show all sessions", () => selectSession()),
      ),
    );
  }
});

/** @param {string} [id] */
function selectSession(id) {
  selected = id ? { id, entries: [], transcript: new Transcript() } : undefined;
  redraw(view, undefined, () => null);
  return draw();
}

/** @param {{theme?: string}} [context] */
function applyTheme(context) {
  if (context?.theme) document.documentElement.style.colorScheme = context.theme;
}

addEventListener("message", ({ source, data }) => {
  if (source !== parent || data?.jsonrpc !== "2.0") return;
  if (data.method === "ui/notifications/tool-result") void selectSession(data.params.structuredContent?.session_id);
  else if (data.method === "ui/notifications/host-context-changed") applyTheme(data.params);
  else if (data.method && data.id !== undefined) post({ id: data.id, result: {} });
  else if (!data.method) {
    if (data.error) pendingRequests.get(data.id)?.reject(new Error(data.error.message));
    else pendingRequests.get(data.id)?.resolve(data.result);
    pendingRequests.delete(data.id);
  }
});

view.onclick = (event) => {
  const target = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
  if (!target) return;
  event.preventDefault();
  void (target.startsWith("#/") ? selectSession(target.slice(2)) : request("ui/open-link", { url: target }));
};

fill(document.body, bar, view);
applyTheme(
  (
    await request("ui/initialize", {
      appInfo: { name: "Wharf", version: "1" },
      appCapabilities: {},
      protocolVersion: "2026-01-26",
    })
  ).hostContext,
);
post({ method: "ui/notifications/initialized" });
new ResizeObserver(() =>
  post({ method: "ui/notifications/size-changed", params: { height: document.body.offsetHeight } }),
).observe(document.body);
setInterval(() => document.hidden || draw(), REFRESH_MS);
void draw();
