// The MCP App: the sessions and their transcripts, in a frame of the client's. It has no network,
// and calls tools by messages to that client.
//
// The host joins this module and those that it imports into one script, and drops the lines that
// begin with `import`. So in all of them an import takes one line, and no top-level name repeats.

import { button, empty, fill, h, isAtEnd, messageOf, redraw, serial } from "./dom.js";
import { badge, listSessions, sessionRows } from "./rows.js";
import { Transcript } from "./transcript.js";

const REFRESH_MS = 2000;
const SHOWN_ENTRIES = 200;
const PAGE = 30;

/** @typedef {{isError?: boolean, content?: {text: string}[], structuredContent?: Fields, hostContext?: {theme?: string}}} Answer */
/** @type {Map<number, PromiseWithResolvers<Answer>>} */
const asked = new Map();
let nextId = 1;

/** @param {Fields} message */
const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

/** @param {string} method @param {Fields} params */
function ask(method, params) {
  /** @type {PromiseWithResolvers<Answer>} */
  const answer = Promise.withResolvers();
  asked.set(nextId, answer);
  post({ id: nextId++, method, params });
  return answer.promise;
}

/** @type {Call} */
const callTool = async (name, input = {}) => {
  const result = await ask("tools/call", { name, arguments: JSON.parse(JSON.stringify(input)) });
  if (result.isError) throw new Error(JSON.parse(result.content?.[0].text ?? "{}").error?.message);
  return /** @type {never} */ (result.structuredContent);
};

const [bar, view] = [h("header", "bar"), h("main")];
/** @type {{id: string, entries: Entry[], transcript: Transcript} | undefined} */
let chosen;
let mostRows = PAGE;

const draw = serial(async () => {
  const session = chosen;
  try {
    if (!session) {
      const { rows, more } = await listSessions(callTool, {}, mostRows);
      const showMore = button("Show more", () => ((mostRows += PAGE), draw()), "quiet");
      const owners = new Set(rows.map((row) => row.owner));
      redraw(bar, null, () => h("h1", {}, "Sessions"));
      redraw(view, rows, () =>
        rows.length
          ? [sessionRows(rows, owners.size === 1 ? rows[0].owner : undefined), more && showMore]
          : empty("No sessions yet", "Ask your assistant to open one."),
      );
      return;
    }
    const status = await callTool("session_status", { session_id: session.id });
    /** @type {number | undefined} */
    let after = session.entries.at(-1)?.seq ?? Math.max(0, status.entry_count - SHOWN_ENTRIES);
    while (after !== undefined && after < status.entry_count) {
      /** @type {Results["session_history"]} */
      const page = await callTool("session_history", { session_id: session.id, after });
      session.entries.push(...page.entries);
      after = page.next_after;
    }
    const follows = isAtEnd(view);
    redraw(bar, [status.name, badge(status).className], () => [
      button("← Sessions", () => choose(), "quiet"),
      h("h1", {}, status.name),
      badge(status),
    ]);
    redraw(view, [session.id, status.entry_count > 0], () =>
      status.entry_count > 0 ? session.transcript.element : empty("Nothing has happened here yet"),
    );
    session.transcript.show(session.entries);
    if (follows) view.scrollTop = view.scrollHeight;
  } catch (error) {
    redraw(view, messageOf(error), () =>
      empty("Wharf cannot be reached", messageOf(error), session && button("Show all sessions", () => choose())),
    );
  }
});

/** @param {string} [id] */
function choose(id) {
  chosen = id ? { id, entries: [], transcript: new Transcript() } : undefined;
  redraw(view, undefined, () => null);
  return draw();
}

/** @param {{theme?: string}} [context] */
function adopt(context) {
  if (context?.theme) document.documentElement.style.colorScheme = context.theme;
}

addEventListener("message", ({ source, data }) => {
  if (source !== parent || data?.jsonrpc !== "2.0") return;
  if (data.method === "ui/notifications/tool-result") void choose(data.params.structuredContent?.session_id);
  else if (data.method === "ui/notifications/host-context-changed") adopt(data.params);
  else if (data.method && data.id !== undefined) post({ id: data.id, result: {} });
  else if (!data.method) {
    if (data.error) asked.get(data.id)?.reject(new Error(data.error.message));
    else asked.get(data.id)?.resolve(data.result);
    asked.delete(data.id);
  }
});

view.onclick = (event) => {
  const target = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
  if (!target) return;
  event.preventDefault();
  void (target.startsWith("#/") ? choose(target.slice(2)) : ask("ui/open-link", { url: target }));
};

fill(document.body, bar, view);
adopt(
  (
    await ask("ui/initialize", {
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
