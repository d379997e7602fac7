// The Markdown that models write, as elements. HTML in it stays text, and images become links.

import { colouring } from "./code.js";
import { h } from "./dom.js";

const ITEM = /^(\s*)([-*+]|\d{1,9}[.)])\s+/;
const FENCE = /^\s*(`{3,}|~{3,})/;
const RULE = /^\s*([-*_])(?: ?\1){2,}\s*$/;
const HEADING = /^(#{1,6})\s+(.*)/;
const DIVIDER = /^[\s|:]*-[\s|:-]*$/;
// Each span is bounded, so that text full of lone marks still costs time in step with its length.
const INLINE =
  /(`{1,3})(?!`)(?<code>.{1,500}?)\1|\*\*(?<strong>\S.{0,500}?)\*\*|~~(?<del>\S.{0,500}?)~~|(?<!\w)([*_])(?<em>[^\s*_].{0,500}?)\5(?!\w)|!?\[(?<label>[^\]\n]{1,300})\]\((?<target>[^\s)]{1,2000})\)|(?<url>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?)'"])|\\(?<plain>[\\`*_[\]#|])/g;
const DEEPEST = 12;

/** @param {string} text @returns {Child[]} */
function inline(text, depth = 0) {
  /** @type {Child[]} */
  const parts = [];
  let at = 0;
  for (const match of depth < DEEPEST ? text.matchAll(INLINE) : []) {
    const { code, strong, del, em, label, target, url, plain } = match.groups ?? {};
    const inner = inline(strong ?? del ?? em ?? label ?? "", depth + 1);
    const href = target ?? url;
    parts.push(text.slice(at, match.index));
    if (href && /^(https?|mailto):/i.test(href))
      parts.push(h("a", { href, target: "_blank", rel: "noopener noreferrer" }, url ?? inner));
    else if (href) parts.push(inner);
    else parts.push(plain ?? (code ? h("code", {}, code) : h(strong ? "strong" : del ? "del" : "em", {}, inner)));
    at = match.index + match[0].length;
  }
  return [parts, text.slice(at)];
}

/** @param {string} line */
const cells = (line) =>
  line
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/);

/** @param {string[]} lines @returns {Child[]} */
function blocks(lines, depth = 0) {
  const made = [];
  let at = 0;
  /** Passes the lines that `holds` for, and returns them. @param {(line: string) => unknown} holds */
  const take = (holds) => {
    const from = at;
    while (at < lines.length && holds(lines[at])) at++;
    return lines.slice(from, at);
  };
  while (at < lines.length) {
    const line = lines[at++];
    const [fence, heading, item] = [FENCE, HEADING, ITEM].map((start) => start.exec(line));
    if (!line.trim()) continue;
    if (fence) {
      const [colour, code] = [
        colouring(line.slice(fence[0].length).trim()),
        take((it) => !it.trim().startsWith(fence[1])),
      ];
      made.push(
        h(
          "pre",
          { tabIndex: 0 },
          h(
            "code",
            {},
            code.map((it) => [colour(it), "\n"]),
          ),
        ),
      );
      at++;
    } else if (heading) {
      made.push(h(heading[1].length < 3 ? "h3" : "h4", {}, inline(heading[2])));
    } else if (RULE.test(line)) {
      made.push(h("hr"));
    } else if (line.startsWith(">") && depth < DEEPEST) {
      made.push(
        h(
          "blockquote",
          {},
          blocks(
            [line, ...take((it) => it.startsWith(">"))].map((it) => it.replace(/^> ?/, "")),
            depth + 1,
          ),
        ),
      );
    } else if (item && depth < DEEPEST) {
      const ordered = /\d/.test(item[2]);
      const list = ordered ? h("ol", { start: parseInt(item[2]) }) : h("ul");
      at--;
      for (let next; (next = ITEM.exec(lines[at] ?? "")) && /\d/.test(next[2]) === ordered;) {
        const [indent, first] = [
          next[0].length,
          lines[at++]
            .slice(next[0].length)
            .replace(/^\[ \] /, "☐ ")
            .replace(/^\[x\] /i, "☑ "),
        ];
        const more = take((it) => !it.trim() || it.search(/\S/) > item[1].length + 1);
        list.append(
          h(
            "li",
            {},
            blocks([first, ...more.map((it) => it.slice(Math.min(indent, Math.max(0, it.search(/\S/)))))], depth + 1),
          ),
        );
      }
      made.push(list);
    } else if (line.includes("|") && lines[at]?.includes("|") && DIVIDER.test(lines[at])) {
      /** @param {"th" | "td"} tag @param {string} row */
      const row = (tag, row) =>
        h(
          "tr",
          {},
          cells(row).map((cell) => h(tag, {}, inline(cell.trim()))),
        );
      made.push(
        h(
          "table",
          {},
          row("th", line),
          take((it) => it.includes("|"))
            .slice(1)
            .map((it) => row("td", it)),
        ),
      );
    } else {
      const more = take((it) => it.trim() && ![FENCE, HEADING, ITEM, RULE, /^\s*[>|]/].some((start) => start.test(it)));
      made.push(h("p", {}, inline([line, ...more].join("\n"))));
    }
  }
  return made;
}

/** @param {string} text */
export const markdown = (text) => h("div", "markdown", blocks(text.split(/\r?\n/)));
