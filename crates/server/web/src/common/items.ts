// Turns a session's entries into the items of a transcript.

import { STOP_LABELS, type Sign, costText, localTime, pluralize } from "./words";

/** The note with which a command's result says that it has not succeeded. */
const BAD_ENDING = /^\[(Exit code [1-9]\d*|Timed out|Stopped before|Lost:)/m;

export type CallItem = {
  kind: "call";
  tool: string;
  input: Fields;
  state: Sign;
  /** Who made the call or decided on it, or how a check went. */
  note?: string;
  outcome?: { text: string; image?: EntryOf<"tool_finished">["image"] };
};
type Content =
  | CallItem
  | { kind: "prompt"; entry: EntryOf<"turn_started" | "steered"> }
  | { kind: "text" | "remark" | "ending" | "failure"; text: string };
export type Item = Content & { key: string; seq: number };

const QUEUED: Sign = { tone: "idle", label: "Not started" };
const RUNNING: Sign = { tone: "running", label: "Running" };
const DONE: Sign = { tone: "done", label: "Done" };
const FAILED: Sign = { tone: "failed", label: "Failed" };

export function parseFields(text: string): Fields | undefined {
  try {
    return text.startsWith("{") ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** Returns a test for whether a rewind has undone an entry. A rewind that failed or was undone is ignored. */
export function undoneTest(entries: Entry[]): (seq: number) => boolean {
  const spans: number[][] = [];
  let failed = false;
  for (const entry of entries.toReversed()) {
    if (entry.type === "restore_finished") failed = Boolean(entry.error);
    if (entry.type !== "restore_started" || entry.purpose !== "rewind") continue;
    if (failed || entry.seq >= (spans.at(-1)?.[0] ?? Infinity)) continue;
    spans.push([Number(entry.to.split("_")[1]), entry.seq]);
  }
  return (seq) => spans.some(([from, to]) => from <= seq && seq < to);
}

function remarkFor(entry: Entry): string | false | undefined {
  switch (entry.type) {
    case "notice":
      return entry.through === 0 && entry.text;
    case "reply":
      return [entry.fell_back && `The fallback model answered after ${entry.fell_back}`, ...(entry.warnings ?? [])]
        .filter(Boolean)
        .join(" ");
    case "rate_limited":
      return `Paused until ${localTime(entry.until)}, because ${entry.error}`;
    case "compacted":
      return "The conversation was compacted";
    case "turn_resumed":
      return "Resumed after a restart";
    case "approval_withdrawn":
      return `${entry.by} no longer always allows ${entry.tool}`;
    case "restore_started":
      return entry.purpose === "rewind" ? `${entry.by} rewound the session` : `${entry.by} applied the changes`;
    case "restore_finished":
      return entry.error && `The rewind or apply failed: ${entry.error}`;
    case "synced":
      return `Took in ${entry.from}${entry.conflicts.length ? `, with conflicts in ${entry.conflicts.join(", ")}` : ""}`;
    case "landed":
      return `${entry.by} landed the work on ${entry.branch}`;
    case "shared":
      return entry.access === "none"
        ? `${entry.by} stopped sharing with ${entry.with}`
        : `${entry.by} let ${entry.with} ${entry.access}`;
    case "closed":
      return `Closed by ${entry.by}`;
    default:
      return false;
  }
}

function verdictOf({ passed, changed, round }: EntryOf<"check_finished">): string {
  if (passed) return "Passed";
  const verdict = changed ? "Proves nothing, because files changed while it ran" : "Did not pass";
  return round ? `${verdict}; round ${round}` : verdict;
}

export function itemsOf(entries: Entry[]): Item[] {
  const items: Item[] = [];
  /** The calls that have no outcome yet. */
  const open = new Map<string, CallItem & { turn?: string }>();
  let asked: CallItem | undefined;
  for (const entry of entries) {
    let part = 0;
    const add = <C extends Content>(content: C): C => {
      const item = { ...content, seq: entry.seq, key: `${entry.seq}.${part++}` };
      items.push(item);
      return item;
    };
    const begin = (id: string, tool: string, input: Fields, state: Sign): void =>
      void open.set(id, add({ kind: "call", tool, input, state, note: entry.by, turn: entry.turn_id }));
    const finish = (id: string, result: Partial<CallItem>): void => {
      Object.assign(open.get(id) ?? {}, result);
      open.delete(id);
    };
    const remark = remarkFor(entry);
    if (remark) add({ kind: "remark", text: remark });
    switch (entry.type) {
      case "turn_started":
      case "steered":
        add({ kind: "prompt", entry });
        break;
      case "reply":
        for (const it of entry.parts) {
          if (it.type === "text" && it.text.trim()) add({ kind: "text", text: it.text });
          // An outside agent's call is logged only once it has begun.
          const state = entry.provider === "acp" ? RUNNING : QUEUED;
          if (it.type === "tool_call")
            begin(it.id, it.name, parseFields(it.arguments) ?? { arguments: it.arguments }, state);
        }
        break;
      case "tool_started":
        if (entry.call_id) Object.assign(open.get(entry.call_id) ?? {}, { state: RUNNING });
        else begin(String(entry.seq), entry.tool, entry.arguments, RUNNING);
        break;
      case "approval_requested":
        asked = open.get(entry.call_id);
        if (asked) asked.state = { tone: "waiting", label: "Needs approval" };
        break;
      case "approval_decided": {
        const note = `${entry.allow ? "Allowed" : "Denied"} by ${entry.by}${entry.reason ? `: ${entry.reason}` : ""}`;
        if (asked) Object.assign(asked, { note, state: entry.allow ? RUNNING : FAILED });
        else add({ kind: "remark", text: note });
        break;
      }
      case "tool_finished": {
        const state = entry.is_error || (entry.started && BAD_ENDING.test(entry.text)) ? FAILED : DONE;
        finish(entry.call_id ?? String(entry.started), { state, outcome: entry });
        break;
      }
      case "setup_started":
        begin("setup", "Set-up", { command: entry.command }, RUNNING);
        break;
      case "setup_finished":
        finish("setup", { state: entry.exit_code === 0 ? DONE : FAILED, outcome: { text: entry.output ?? "" } });
        break;
      case "check_started":
        begin(String(entry.seq), "Check", { command: entry.command }, RUNNING);
        break;
      case "check_finished": {
        const [state, outcome] = [entry.passed ? DONE : FAILED, { text: entry.output }];
        finish(String(entry.started), { state, outcome, note: verdictOf(entry) });
        break;
      }
      case "turn_ended": {
        for (const [id, call] of open)
          if (call.turn === entry.turn_id) finish(id, { state: { tone: "closed", label: "Not finished" } });
        const { input_tokens, output_tokens, cost } = entry.usage;
        const usage = [pluralize(input_tokens + output_tokens, "token"), cost && costText(cost)];
        const early = [STOP_LABELS[entry.stop_reason] ?? entry.stop_reason, entry.error];
        const text =
          entry.stop_reason === "end_turn" ? usage.filter(Boolean).join(" · ") : early.filter(Boolean).join(": ");
        add({ kind: entry.error ? "failure" : "ending", text });
        break;
      }
    }
  }
  return items;
}
