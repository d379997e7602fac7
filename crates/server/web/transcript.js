// A session's entries as a conversation, with each tool call folded to a line.

import { counted, fill, h } from "./dom.js";
import { markdown } from "./markdown.js";

const TELLING = ["title", "command", "args", "pattern", "path", "from", "terminal_id"];

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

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
  const tones = new Map([["old_text", "removed"], ["new_text", "added"]]);
  return h("dl", "fields", Object.entries(input).map(([name, value]) => [h("dt", {}, name), h("dd", tones.get(name) ?? "", asText(value))]));
}

/** What an entry that nobody said means, if it is worth a line. @param {Entry} entry */
function remark(entry) {
  switch (entry.type) {
    case "approval_decided": return `${entry.allow ? "Allowed" : "Denied"} by ${entry.by}`;
    case "notice": return entry.through === 0 && entry.text;
    case "compacted": return "The conversation was compacted";
    case "turn_resumed": return "Resumed after a restart";
    case "restore_started": return entry.to ? `${entry.by} rewound to before ${entry.to}` : `${entry.by} applied the changes`;
    case "restore_finished": return entry.error && `That failed: ${entry.error}`;
    case "shared": return entry.access === "none" ? `${entry.by} stopped sharing with ${entry.with}` : `${entry.by} let ${entry.with} ${entry.access}`;
    case "closed": return `Closed by ${entry.by}`;
    default: return false;
  }
}

export class Transcript {
  #log = h("div", { className: "entries", role: "log" });
  #live = h("div", "speech");
  element = h("div", "transcript", this.#log, this.#live);
  /** The calls that have no outcome yet. @type {Map<string, HTMLElement>} */
  #calls = new Map();
  #first = 0;
  #last = 0;
  #spoken = "";

  /** Adds what is new. @param {Entry[]} entries @param {string} speech */
  show(entries, speech = "") {
    if (entries[0]?.seq !== this.#first) {
      [this.#first, this.#last] = [entries[0]?.seq, 0];
      fill(this.#log);
    }
    for (const entry of entries.filter((entry) => entry.seq > this.#last)) {
      this.#add(entry);
      this.#last = entry.seq;
    }
    if (speech !== this.#spoken) fill(this.#live, speech && markdown(speech));
    this.#spoken = speech;
  }

  /** @param {Entry} entry */
  #add(entry) {
    const said = remark(entry);
    if (said) this.#log.append(h("p", "remark", said));
    switch (entry.type) {
      case "turn_started":
      case "steered": {
        const time = h("time", { dateTime: entry.at }, new Date(entry.at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }));
        return this.#log.append(h("div", "prompt", h("header", {}, h("b", {}, entry.by), entry.type === "steered" && " steered", time), h("p", {}, entry.text)));
      }
      case "reply":
        return entry.parts.forEach((part) => {
          if (part.type === "text" && part.text.trim()) this.#log.append(markdown(part.text));
          if (part.type === "tool_call") this.#call(part.id, part.name, parsed(part.arguments));
        });
      case "tool_started":
        return entry.call_id ?? this.#call(String(entry.seq), entry.tool, entry.arguments, entry.by);
      case "tool_finished": {
        const id = entry.call_id ?? String(entry.started);
        const error = entry.is_error && /** @type {{message?: string} | undefined} */ (parsed(entry.text).error);
        const image = entry.image && h("img", { src: `data:${entry.image.mime_type};base64,${entry.image.base64}`, alt: "The result" });
        this.#calls.get(id)?.append(image || h("pre", { className: "result", tabIndex: 0 }, (error && error.message) || entry.text));
        return this.#settle(id, entry.is_error ? "failed" : "done");
      }
      case "turn_ended": {
        for (const id of this.#calls.keys()) if (!/^\d+$/.test(id)) this.#settle(id, "closed");
        const short = entry.stop_reason !== "end_turn" && `Ended: ${entry.stop_reason.replace("_", " ")}${entry.error ? `. ${entry.error}` : ""}`;
        return this.#log.append(h("p", entry.error ? "ending bad" : "ending", short || counted(entry.usage.input_tokens + entry.usage.output_tokens, "token")));
      }
    }
  }

  /** @param {string} id @param {string} tool @param {Fields} input @param {string} [by] */
  #call(id, tool, input, by) {
    const subject = [TELLING.map((name) => input[name]).find(Boolean) ?? ""].flat().join(" ").slice(0, 300);
    const line = h("summary", {}, h("span", "dot running"), h("b", {}, tool), h("code", {}, subject), by && h("span", "by", by));
    const folded = h("details", "call", line, callDetails(input));
    this.#calls.set(id, folded);
    this.#log.append(folded);
  }

  /** @param {string} id @param {string} tone */
  #settle(id, tone) {
    this.#calls.get(id)?.querySelector(".dot")?.replaceWith(h("span", { className: `dot ${tone}`, role: "img", ariaLabel: tone }));
    this.#calls.delete(id);
  }
}
