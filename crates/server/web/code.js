// Syntax highlighting. One approximate grammar serves every language. Each line is highlighted by
// itself, because a diff shows only some of a file's lines.

import { h } from "./dom.js";

const KEYWORDS = `as async await break case catch class const continue def default defer del do done elif else end
  enum esac except export extends fi finally fn for from func function if impl import in interface is lambda let loop
  match mod mut new not and or package private pub public raise return static struct switch then throw trait try type
  use var void where while with yield`;
const CONSTANTS = "true false null nil undefined True False None self this";
const COMMENTS = [
  {
    names: "py python sh bash shell zsh rb ruby toml yaml yml tf nix pl r dockerfile makefile",
    pattern: "(?<!\\S)#.*",
  },
  {
    names:
      "js mjs cjs jsx javascript ts tsx typescript json rs rust go c h cc cpp hpp cs java kt swift scala php css zig",
    pattern: "//.*|/\\*.*?(?:\\*/|$)",
  },
  { names: "sql lua hs haskell", pattern: "--.*" },
];
/** Longer lines are probably generated, and are left plain to save time. */
const LONGEST_LINE = 500;

/** @param {string} words */
const anyOf = (words) => `\\b(?:${words.split(/\s+/).join("|")})\\b`;

/** @param {string} language a name such as "rust", or a file's path @returns {(line: string) => Child} */
export function highlighter(language) {
  const name = language.toLowerCase().split(/[./]/).at(-1) ?? "";
  const comment = COMMENTS.find(({ names }) => names.split(" ").includes(name));
  if (!comment) return (line) => line;
  // In Rust an unpaired single quote begins a lifetime, so single quotes may hold only one character.
  const quoted = `"(?:\\\\.|[^"\\\\])*"|'(?:\\\\.|[^'\\\\])${["rs", "rust"].includes(name) ? "" : "*"}'`;
  const tokens = new RegExp(
    `(?<comment>${comment.pattern})|(?<string>${quoted})|(?<keyword>(?<!\\.)${anyOf(KEYWORDS)})|(?<constant>\\b\\d[\\w.]*|${anyOf(CONSTANTS)})|(?<function>\\b\\w+(?=!?\\())`,
    "g",
  );
  return (line) => {
    /** @type {Child[]} */
    const parts = [];
    let position = 0;
    for (const match of line.length > LONGEST_LINE ? [] : line.matchAll(tokens)) {
      const kind = Object.entries(match.groups ?? {}).find(([, text]) => text)?.[0];
      parts.push(line.slice(position, match.index), h("span", `code-${kind}`, match[0]));
      position = match.index + match[0].length;
    }
    return [parts, line.slice(position)];
  };
}
