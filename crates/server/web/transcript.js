// A session's entries as a conversation, with each tool call folded to a line.

import { counted, fill, h } from "./dom.js";
import { markdown } from "./markdown.js";

/** The arguments that can stand for a call, the most telling first. */
const TELLING = ["title", "command", "args", "pattern", "path", "from", "terminal_id"];
/** Marks that reverse the direction of text, which would let a command read as another. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;
const ENDINGS = new Map(
  Object.entries({
    cancelled: "Cancelled",
    interrupted: "Interrupted",
    error: "Failed",
    refusal: "The model refused",
    max_steps: "Stopped at the limit of steps",
    max_tokens: "Stopped at the limit of tokens",
  }),
);

/** @param {unknown} value */
const asText = (value) =>
  (typeof value === "string" ? value : JSON.stringify(value, null, 2)).replace(
    REORDERING,
    (mark) => `\\u${mark.charCodeAt(0).toString(16)}`,
  );

/** What says most about a call, in a line. @param {Fields} input */
export const subjectOf = (input) =>
  asText([TELLING.map((name) => input[name]).find(Boolean) ?? ""].flat().join(" ").slice(0, 300));

/** @param {string} text @returns {Fields} */
function parsed(text) {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return { arguments: text };
  }
}

/** All of a call's arguments, with an edit as its lines. @param {Fields} input */
export function callDetails(input) {
  const tones = new Map([
    ["old_text", "removed"],
    ["new_text", "added"],
  ]);
  return h(
    "dl",
    "fields",
    Object.entries(input).map(([name, value]) => [h("dt", {}, name), h("dd", tones.get(name) ?? "", asText(value))]),
  );
}

/** A line for an entry that is neither a message nor a call, if it is worth one. @param {Entry} entry */
function remark(entry) {
  switch (entry.type) {
    case "notice":
      return entry.through === 0 && entry.text;
    case "reply":
      return [entry.fell_back && `The fallback answered after ${entry.fell_back}`, ...(entry.warnings ?? [])]
        .filter(Boolean)
        .join(" ");
    case "compacted":
      return "The conversation was compacted";
    case "turn_resumed":
      return "Resumed after a restart";
    case "restore_started":
      return entry.to ? `${entry.by} rewound the session` : `${entry.by} applied the changes`;
    case "restore_finished":
      return entry.error && `That failed: ${entry.error}`;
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
 * Which entries rewinds have taken back. A rewind that was itself taken back counts for nothing.
 * @param {Entry[]} entries
 */
function undone(entries) {
  /** @type {number[][]} */
  const spans = [];
  let failed = false;
  for (const entry of entries.toReversed()) {
    if (entry.type === "restore_finished") failed = Boolean(entry.error);
    if (entry.type !== "restore_started" || !entry.to || failed || entry.seq >= (spans.at(-1)?.[0] ?? Infinity))
      continue;
    spans.push([Number(entry.to.split("_")[1]), entry.seq]);
  }
  return (/** @type {number} */ seq) => spans.some(([from, to]) => from <= seq && seq < to);
}

export class Transcript {
  #log = h("div", { className: "entries", role: "log" });
  #live = h("div", "speech");
  element = h("div", {}, this.#log, this.#live);
  /** The calls that have no outcome yet. @type {Map<string, HTMLElement>} */
  #calls = new Map();
  /** The entry that each element shows. @type {WeakMap<Element, number>} */
  #sources = new WeakMap();
  /** The call that last asked for approval. */
  #asking = "";
  #first = 0;
  #last = 0;
  #spoken = "";

  /** Adds what is new. @param {Entry[]} entries @param {string} speech */
  show(entries, speech = "") {
    if (entries[0]?.seq !== this.#first) {
      [this.#first, this.#last] = [entries[0]?.seq, 0];
      fill(this.#log);
    }
    const news = entries.filter((entry) => entry.seq > this.#last);
    for (const entry of news) {
      this.#last = entry.seq;
      this.#add(entry);
    }
    if (news.some((entry) => entry.type === "restore_finished")) {
      const isUndone = undone(entries);
      for (const element of this.#log.children)
        element.classList.toggle("undone", isUndone(this.#sources.get(element) ?? 0));
    }
    if (speech !== this.#spoken) fill(this.#live, speech && markdown(speech));
    this.#spoken = speech;
  }

  /** @param {Element} element */
  #append(element) {
    this.#sources.set(element, this.#last);
    this.#log.append(element);
  }

  /** @param {Entry} entry */
  #add(entry) {
    const said = remark(entry);
    if (said) this.#append(h("p", "remark", said));
    switch (entry.type) {
      case "turn_started":
      case "steered": {
        const time = h(
          "time",
          { dateTime: entry.at },
          new Date(entry.at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
        );
        return this.#append(
          h(
            "div",
            "prompt",
            h("header", {}, h("b", {}, entry.by), entry.type === "steered" && " steered", time),
            h("p", {}, entry.text),
          ),
        );
      }
      case "reply":
        return entry.parts.forEach((part) => {
          if (part.type === "text" && part.text.trim()) this.#append(markdown(part.text));
          if (part.type === "tool_call") this.#call(part.id, part.name, parsed(part.arguments));
        });
      case "tool_started":
        return entry.call_id ?? this.#call(String(entry.seq), entry.tool, entry.arguments, entry.by);
      case "approval_requested":
        this.#asking = entry.call_id;
        return this.#mark(this.#asking, "waiting");
      case "approval_decided": {
        const [note, decision] = [
          this.#calls.get(this.#asking)?.querySelector(".by"),
          `${entry.allow ? "Allowed" : "Denied"} by ${entry.by}`,
        ];
        this.#mark(this.#asking, "running");
        return note ? fill(note, decision) : this.#append(h("p", "remark", decision));
      }
      case "tool_finished": {
        const id = entry.call_id ?? String(entry.started);
        const error = entry.is_error && /** @type {{message?: string} | undefined} */ (parsed(entry.text).error);
        const image =
          entry.image &&
          h("img", { src: `data:${entry.image.mime_type};base64,${entry.image.base64}`, alt: "The result" });
        this.#calls
          .get(id)
          ?.append(image || h("pre", { className: "result", tabIndex: 0 }, (error && error.message) || entry.text));
        return this.#settle(id, entry.is_error ? "failed" : "done");
      }
      case "turn_ended": {
        // A direct call, whose id is its entry's number, outlives the turn.
        for (const id of this.#calls.keys()) if (!/^\d+$/.test(id)) this.#settle(id, "closed");
        const short =
          entry.stop_reason !== "end_turn" &&
          [ENDINGS.get(entry.stop_reason) ?? entry.stop_reason, entry.error].filter(Boolean).join(": ");
        return this.#append(
          h(
            "p",
            entry.error ? "ending bad" : "ending",
            short || counted(entry.usage.input_tokens + entry.usage.output_tokens, "token"),
          ),
        );
      }
    }
  }

  /** @param {string} id @param {string} tool @param {Fields} input @param {string} [by] */
  #call(id, tool, input, by) {
    const line = h(
      "summary",
      {},
      h("span", "dot running"),
      h("b", {}, tool),
      h("code", {}, subjectOf(input)),
      h("span", "by", by),
    );
    const folded = h("details", "call", line, callDetails(input));
    this.#calls.set(id, folded);
    this.#append(folded);
  }

  /** @param {string} id @param {string} tone */
  #mark(id, tone) {
    this.#calls
      .get(id)
      ?.querySelector(".dot")
      ?.replaceWith(h("span", { className: `dot ${tone}`, role: "img", ariaLabel: tone }));
  }

  /** @param {string} id @param {string} tone */
  #settle(id, tone) {
    this.#mark(id, tone);
    this.#calls.delete(id);
  }
}
