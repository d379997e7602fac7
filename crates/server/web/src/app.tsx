// The MCP App, which shows sessions and their transcripts in an iframe inside an MCP client. The iframe has
// no network access, so the app calls tools by posting messages to that client.

import { signal } from "@preact/signals";
import { type VNode, render } from "preact";
import { Badge, Empty } from "./common/basics";
import { SessionRow } from "./common/row";
import { useStickyEnd } from "./common/scrolling";
import { Transcript } from "./common/transcript";
import { messageOf, stateOf } from "./common/words";
import "./styles/base.css";

const REFRESH_MS = 2000;
const SHOWN_ENTRIES = 200;
const PAGE_SIZE = 30;

type RpcResult = {
  isError?: boolean;
  content?: { text: string }[];
  structuredContent?: Fields;
  hostContext?: { theme?: string };
};
/** With an `id`, one session is shown, and otherwise the list. */
type View = { id?: string; status?: Status; entries?: Entry[]; rows?: Row[]; hasMore?: boolean; problem?: string };

const pendingRequests = new Map<number, PromiseWithResolvers<RpcResult>>();
const view = signal<View>({});
let [nextId, rowLimit] = [1, PAGE_SIZE];

const post = (message: Fields): void => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

function request(method: string, params: Fields): Promise<RpcResult> {
  const response = Promise.withResolvers<RpcResult>();
  pendingRequests.set(nextId, response);
  post({ id: nextId++, method, params });
  return response.promise;
}

const call: Call = async (name, input) => {
  const result = await request("tools/call", { name, arguments: JSON.parse(JSON.stringify(input)) });
  if (result.isError) throw new Error(JSON.parse(result.content?.[0].text ?? "{}").error?.message);
  return result.structuredContent as never;
};

/** Those that need approval come first, however old they are. */
async function readList(): Promise<View> {
  const rows = (await call("session_list", { needs_approval: true })).sessions;
  let [cursor, count]: [string | undefined, number] = [undefined, 0];
  do {
    const page: Output<"session_list"> = await call("session_list", { cursor, limit: rowLimit - count });
    rows.push(...page.sessions.filter((row) => !rows.some((it) => it.session_id === row.session_id)));
    [cursor, count] = [page.next_cursor, count + page.sessions.length];
  } while (cursor && count < rowLimit);
  return { rows, hasMore: Boolean(cursor) };
}

async function readSession(id: string, entries: Entry[]): Promise<View> {
  const status = await call("session_status", { session_id: id });
  let after: number | undefined = entries.at(-1)?.seq ?? Math.max(0, status.entry_count - SHOWN_ENTRIES);
  while (after !== undefined && after < status.entry_count) {
    const page: Output<"session_history"> = await call("session_history", { session_id: id, after });
    [entries, after] = [[...entries, ...page.entries], page.next_after];
  }
  return { id, status, entries };
}

async function refresh(): Promise<void> {
  const before = view.value;
  const read = before.id ? readSession(before.id, before.entries ?? []) : readList();
  const after = await read.catch((error) => ({ id: before.id, problem: messageOf(error) }));
  if (view.value === before) view.value = after;
}

function show(id?: string): void {
  view.value = { id };
  void refresh();
}

function followLink(event: MouseEvent): void {
  const target = (event.target as Element).closest("a")?.getAttribute("href");
  if (!target) return;
  event.preventDefault();
  if (target.startsWith("#/")) show(target.slice(2));
  else void request("ui/open-link", { url: target });
}

function Conversation({ entries }: { entries: Entry[] }): VNode {
  return (
    <main ref={useStickyEnd()} tabIndex={0}>
      <div>{entries.length ? <Transcript entries={entries} /> : <Empty title="Nothing has happened here yet" />}</div>
    </main>
  );
}

function App(): VNode {
  const { id, status, entries, rows, hasMore, problem } = view.value;
  return (
    <div onClick={followLink}>
      <header class="bar">
        {status && (
          <button class="quiet" onClick={() => show()}>
            ← Sessions
          </button>
        )}
        <h1>{status?.name ?? "Sessions"}</h1>
        {status && <Badge {...stateOf(status)} />}
      </header>
      {entries ? (
        <Conversation key={id} entries={entries} />
      ) : (
        <main>
          {problem && (
            <Empty title="Wharf cannot be reached">
              <p>{problem}</p>
              {id && <button onClick={() => show()}>Show all sessions</button>}
            </Empty>
          )}
          {rows?.length === 0 && <Empty title="No sessions yet">Ask your assistant to open a session.</Empty>}
          {rows?.map((row) => (
            <SessionRow key={row.session_id} row={row} />
          ))}
          {hasMore && (
            <button class="quiet" onClick={() => ((rowLimit += PAGE_SIZE), void refresh())}>
              Show more
            </button>
          )}
        </main>
      )}
    </div>
  );
}

function applyTheme(context?: { theme?: string }): void {
  if (context?.theme) document.documentElement.style.colorScheme = context.theme;
}

addEventListener("message", ({ source, data }) => {
  if (source !== parent || data?.jsonrpc !== "2.0") return;
  if (data.method === "ui/notifications/tool-result") show(data.params.structuredContent?.session_id);
  else if (data.method === "ui/notifications/host-context-changed") applyTheme(data.params);
  else if (data.method && data.id !== undefined) post({ id: data.id, result: {} });
  else if (!data.method) {
    if (data.error) pendingRequests.get(data.id)?.reject(new Error(data.error.message));
    else pendingRequests.get(data.id)?.resolve(data.result);
    pendingRequests.delete(data.id);
  }
});

render(<App />, document.body);
const hello = { appInfo: { name: "Wharf", version: "1" }, appCapabilities: {}, protocolVersion: "2026-01-26" };
applyTheme((await request("ui/initialize", hello)).hostContext);
post({ method: "ui/notifications/initialized" });
new ResizeObserver(() =>
  post({ method: "ui/notifications/size-changed", params: { height: document.body.offsetHeight } }),
).observe(document.body);
setInterval(() => document.hidden || refresh(), REFRESH_MS);
void refresh();
