// Renders the Markdown that models write. HTML in it is shown as text, and images become links.

import { highlighter } from "./code.js";
import { h } from "./dom.js";

const ITEM = /^(\s*)([-*+]|\d{1,9}[.)])\s+/;
const FENCE = /^\s*(`{3,}|~{3,})/;
const RULE = /^\s*([-*_])(?: ?\1){2,}\s*$/;
const HEADING = /^(#{1,6})\s+(.*)/;
const TABLE_DIVIDER = /^[\s|:]*-[\s|:-]*$/;
// Each span has a maximum length, so that text full of unpaired markers still takes linear time.
const INLINE =
  /(`{1,3})(?!`)(?<code>.{1,500}?)\1|\*\*(?<strong>\S.{0,500}?)\*\*|~~(?<del>\S.{0,500}?)~~|(?<!\w)([*_])(?<em>[^\s*_].{0,500}?)\5(?!\w)|!?\[(?<label>[^\]\n]{1,300})\]\((?<target>[^\s)]{1,2000})\)|(?<url>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?)'"])|\\(?<plain>[\\`*_[\]#|])/g;
const MAX_DEPTH = 12;

/** @param {string} text @returns {Child[]} */
function inline(text, depth = 0) {
  /** @type {Child[]} */
  const parts = [];
  let position = 0;
  for (const match of depth < MAX_DEPTH ? text.matchAll(INLINE) : []) {
    const { code, strong, del, em, label, target, url, plain } = match.groups ?? {};
    const inner = inline(strong ?? del ?? em ?? label ?? "", depth + 1);
    const href = target ?? url;
    parts.push(text.slice(position, match.index));
    if (href && /^(https?|mailto):/i.test(href))
      parts.push(h("a", { href, target: "_blank", rel: "noopener noreferrer" }, url ?? inner));
    else if (href) parts.push(inner);
    else parts.push(plain ?? (code ? h("code", {}, code) : h(strong ? "strong" : del ? "del" : "em", {}, inner)));
    position = match.index + match[0].length;
  }
  return [parts, text.slice(position)];
}

/** @param {string} line */
const cells = (line) =>
  line
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/);

/** @param {string[]} lines @returns {Child[]} */
function blocks(lines, depth = 0) {
  const elements = [];
  let position = 0;
  /** Consumes and returns lines while `matches` is true. @param {(line: string) => unknown} matches */
  const takeWhile = (matches) => {
    const from = position;
    while (position < lines.length && matches(lines[position])) position++;
    return lines.slice(from, position);
  };
  while (position < lines.length) {
    const line = lines[position++];
    const [fence, heading, item] = [FENCE, HEADING, ITEM].map((start) => start.exec(line));
    if (!line.trim()) continue;
    if (fence) {
      const [highlight, code] = [
        highlighter(line.slice(fence[0].length).trim()),
        takeWhile((it) => !it.trim().startsWith(fence[1])),
      ];
      elements.push(
        h(
          "pre",
          { tabIndex: 0 },
          h(
            "code",
            {},
            code.map((it) => [highlight(it), "\n"]),
          ),
        ),
      );
      position++;
    } else if (heading) {
      elements.push(h(heading[1].length < 3 ? "h3" : "h4", {}, inline(heading[2])));
    } else if (RULE.test(line)) {
      elements.push(h("hr"));
    } else if (line.startsWith(">") && depth < MAX_DEPTH) {
      elements.push(
        h(
          "blockquote",
          {},
          blocks(
            [line, ...takeWhile((it) => it.startsWith(">"))].map((it) => it.replace(/^> ?/, "")),
            depth + 1,
          ),
        ),
      );
    } else if (item && depth < MAX_DEPTH) {
      const ordered = /\d/.test(item[2]);
      const list = ordered ? h("ol", { start: parseInt(item[2]) }) : h("ul");
      position--;
      for (let next; (next = ITEM.exec(lines[position] ?? "")) && /\d/.test(next[2]) === ordered;) {
        const [indent, first] = [
          next[0].length,
          lines[position++]
            .slice(next[0].length)
            .replace(/^\[ \] /, "☐ ")
            .replace(/^\[x\] /i, "☑ "),
        ];
        const more = takeWhile((it) => !it.trim() || it.search(/\S/) > item[1].length + 1);
        list.append(
          h(
            "li",
            {},
            blocks([first, ...more.map((it) => it.slice(Math.min(indent, Math.max(0, it.search(/\S/)))))], depth + 1),
          ),
        );
      }
      elements.push(list);
    } else if (line.includes("|") && lines[position]?.includes("|") && TABLE_DIVIDER.test(lines[position])) {
      /** @param {"th" | "td"} tag @param {string} row */
      const row = (tag, row) =>
        h(
          "tr",
          {},
          cells(row).map((cell) => h(tag, {}, inline(cell.trim()))),
        );
      elements.push(
        h(
          "table",
          {},
          row("th", line),
          takeWhile((it) => it.includes("|"))
            .slice(1)
            .map((it) => row("td", it)),
        ),
      );
    } else {
      const more = takeWhile(
        (it) => it.trim() && ![FENCE, HEADING, ITEM, RULE, /^\s*[>|]/].some((start) => start.test(it)),
      );
      elements.push(h("p", {}, inline([line, ...more].join("\n"))));
    }
  }
  return elements;
}

/** @param {string} text */
export const markdown = (text) => h("div", "markdown", blocks(text.split(/\r?\n/)));
