// Shows a session's entries as a conversation, with each tool call collapsed to one line.

import { fill, h, pluralize } from "./dom.js";
import { markdown } from "./markdown.js";

/** The arguments that can summarise a call, the most informative first. */
const SUMMARY_ARGUMENTS = ["title", "command", "args", "pattern", "path", "from", "terminal_id"];
/** Unicode bidirectional controls. They are escaped, because they can disguise a command as another. */
const BIDI_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;
const STOP_LABELS = new Map(
  Object.entries({
    cancelled: "Cancelled",
    interrupted: "Interrupted",
    error: "Failed",
    refusal: "The model refused",
    max_steps: "Stopped at the step limit",
    max_tokens: "Stopped at the token limit",
    max_cost: "Stopped at the cost limit",
    check_failed: "The check failed",
  }),
);

/** @param {unknown} value */
const asText = (value) =>
  (typeof value === "string" ? value : JSON.stringify(value, null, 2)).replace(
    BIDI_CONTROLS,
    (control) => `\\u${control.charCodeAt(0).toString(16)}`,
  );

/** A call's most informative argument, on one line. @param {Fields} input */
export const callSummary = (input) =>
  asText([SUMMARY_ARGUMENTS.map((name) => input[name]).find(Boolean) ?? ""].flat().join(" ").slice(0, 300));

/** @param {string} time */
const localTime = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {{mime_type: string, base64: string}} image @param {string} alt */
const picture = ({ mime_type, base64 }, alt) => h("img", { src: `data:${mime_type};base64,${base64}`, alt });

/** @param {string} text @returns {Fields} */
function parseFields(text) {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return { arguments: text };
  }
}

/** All of a call's arguments. An edit's old and new text are coloured as in a diff. @param {Fields} input */
export function callDetails(input) {
  const classes = new Map([
    ["old_text", "removed"],
    ["new_text", "added"],
  ]);
  return h(
    "dl",
    "fields",
    Object.entries(input).map(([name, value]) => [h("dt", {}, name), h("dd", classes.get(name) ?? "", asText(value))]),
  );
}

/** The note to show for an entry, apart from its messages and calls, if it has one. @param {Entry} entry */
function noteFor(entry) {
  switch (entry.type) {
    case "notice":
      return entry.through === 0 && entry.text;
    case "reply":
      return [entry.fell_back && `The fallback model answered after ${entry.fell_back}`, ...(entry.warnings ?? [])]
        .filter(Boolean)
        .join(" ");
    case "rate_limited":
      return `Paused until ${localTime(entry.until)}, because ${entry.error}`;
    case "check_started":
      return `Running the check: ${entry.command}`;
    case "check_finished":
      if (entry.passed) return "The check passed";
      if (entry.changed) return "The check proves nothing, because files changed while it ran";
      return `The check did not pass${entry.round ? `, and the agent is told in round ${entry.round}` : ""}`;
    case "compacted":
      return "The conversation was compacted";
    case "turn_resumed":
      return "Resumed after a restart";
    case "restore_started":
      return entry.purpose === "rewind" ? `${entry.by} rewound the session` : `${entry.by} applied the changes`;
    case "restore_finished":
      return entry.error && `The rewind or apply failed: ${entry.error}`;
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

/**
 * Returns a test for whether a rewind has undone an entry. A rewind that failed, or that a later
 * rewind undid, is ignored.
 * @param {Entry[]} entries
 */
function undoneTest(entries) {
  /** @type {number[][]} */
  const spans = [];
  let failed = false;
  for (const entry of entries.toReversed()) {
    if (entry.type === "restore_finished") failed = Boolean(entry.error);
    if (entry.type !== "restore_started" || entry.purpose !== "rewind") continue;
    if (failed || entry.seq >= (spans.at(-1)?.[0] ?? Infinity)) continue;
    spans.push([Number(entry.to.split("_")[1]), entry.seq]);
  }
  return (/** @type {number} */ seq) => spans.some(([from, to]) => from <= seq && seq < to);
}

export class Transcript {
  #log = h("div", { className: "entries", role: "log" });
  #live = h("div", "live-text");
  element = h("div", {}, this.#log, this.#live);
  /** The calls that have no outcome yet. @type {Map<string, HTMLElement>} */
  #calls = new Map();
  /** The `seq` of the entry that each element shows. @type {WeakMap<Element, number>} */
  #seqs = new WeakMap();
  /** The id of the call that most recently needed approval. */
  #approvalCallId = "";
  #firstSeq = 0;
  #lastSeq = 0;
  #shownLiveText = "";

  /** Appends the entries that are not shown yet. @param {Entry[]} entries @param {string} liveText */
  show(entries, liveText = "") {
    if (entries[0]?.seq !== this.#firstSeq) {
      [this.#firstSeq, this.#lastSeq] = [entries[0]?.seq, 0];
      fill(this.#log);
    }
    const added = entries.filter((entry) => entry.seq > this.#lastSeq);
    for (const entry of added) {
      this.#lastSeq = entry.seq;
      this.#add(entry);
    }
    if (added.some((entry) => entry.type === "restore_finished")) {
      const isUndone = undoneTest(entries);
      for (const element of this.#log.children)
        element.classList.toggle("undone", isUndone(this.#seqs.get(element) ?? 0));
    }
    if (liveText !== this.#shownLiveText) fill(this.#live, liveText && markdown(liveText));
    this.#shownLiveText = liveText;
  }

  /** @param {Element} element */
  #append(element) {
    this.#seqs.set(element, this.#lastSeq);
    this.#log.append(element);
  }

  /** @param {Entry} entry */
  #add(entry) {
    const remark = noteFor(entry);
    if (remark) this.#append(h("p", "remark", remark));
    switch (entry.type) {
      case "turn_started":
      case "steered": {
        const time = h("time", { dateTime: entry.at }, localTime(entry.at));
        const images = entry.type === "turn_started" && entry.images?.map((it) => picture(it, "The prompt's image"));
        return this.#append(
          h(
            "div",
            "prompt",
            h("header", {}, h("b", {}, entry.by), entry.type === "steered" && " steered", time),
            h("p", {}, entry.text),
            images && h("div", "images", images),
          ),
        );
      }
      case "reply":
        return entry.parts.forEach((part) => {
          if (part.type === "text" && part.text.trim()) this.#append(markdown(part.text));
          if (part.type === "tool_call") this.#addCall(part.id, part.name, parseFields(part.arguments));
        });
      case "tool_started":
        return entry.call_id ?? this.#addCall(String(entry.seq), entry.tool, entry.arguments, entry.by);
      case "approval_requested":
        this.#approvalCallId = entry.call_id;
        return this.#setCallState(this.#approvalCallId, "waiting");
      case "approval_decided": {
        const [note, decision] = [
          this.#calls.get(this.#approvalCallId)?.querySelector(".by"),
          `${entry.allow ? "Allowed" : "Denied"} by ${entry.by}${entry.reason ? `: ${entry.reason}` : ""}`,
        ];
        this.#setCallState(this.#approvalCallId, "running");
        return note ? fill(note, decision) : this.#append(h("p", "remark", decision));
      }
      case "tool_finished": {
        const id = entry.call_id ?? String(entry.started);
        const error = entry.is_error && /** @type {Partial<ErrorBody>} */ (parseFields(entry.text)).error;
        const image = entry.image && picture(entry.image, "The result");
        this.#calls
          .get(id)
          ?.append(image || h("pre", { className: "result", tabIndex: 0 }, (error && error.message) || entry.text));
        return this.#finishCall(id, entry.is_error ? "failed" : "done");
      }
      case "turn_ended": {
        // Close the turn's unfinished calls. A numeric id belongs to a direct call, which may still be running.
        for (const id of this.#calls.keys()) if (!/^\d+$/.test(id)) this.#finishCall(id, "closed");
        const earlyStop =
          entry.stop_reason !== "end_turn" &&
          [STOP_LABELS.get(entry.stop_reason) ?? entry.stop_reason, entry.error].filter(Boolean).join(": ");
        return this.#append(
          h(
            "p",
            entry.error ? "ending bad" : "ending",
            earlyStop || pluralize(entry.usage.input_tokens + entry.usage.output_tokens, "token"),
          ),
        );
      }
    }
  }

  /** @param {string} id @param {string} tool @param {Fields} input @param {string} [by] */
  #addCall(id, tool, input, by) {
    const line = h(
      "summary",
      {},
      h("span", "dot running"),
      h("b", {}, tool),
      h("code", {}, callSummary(input)),
      h("span", "by", by),
    );
    const details = h("details", "call", line, callDetails(input));
    this.#calls.set(id, details);
    this.#append(details);
  }

  /** @param {string} id @param {string} state */
  #setCallState(id, state) {
    this.#calls
      .get(id)
      ?.querySelector(".dot")
      ?.replaceWith(h("span", { className: `dot ${state}`, role: "img", ariaLabel: state }));
  }

  /** @param {string} id @param {string} state */
  #finishCall(id, state) {
    this.#setCallState(id, state);
    this.#calls.delete(id);
  }
}
