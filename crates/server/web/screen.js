// Turns a terminal's frames into elements, and key events into input bytes. The terminal emulator
// runs on the host, so a frame holds only coloured lines, the cursor's position and the input modes.

import { h } from "./dom.js";

const ESC = "\x1b";
const BASIC_COLOURS =
  "#1b2027 #f47067 #6bc46d #daaa3f #6cb6ff #dcbdfb #56d4dd #cdd9e5 #768390 #ff938a #8ddb8c #f0cf65 #96d0ff #eedcff #b3f0ff #ffffff".split(
    " ",
  );
const ARROWS = new Map(
  Object.entries({ ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D", Home: "H", End: "F" }),
);
const NAMED_KEYS = new Map(
  Object.entries({
    Enter: "\r",
    Backspace: "\x7f",
    Tab: "\t",
    Escape: ESC,
    Insert: `${ESC}[2~`,
    Delete: `${ESC}[3~`,
    PageUp: `${ESC}[5~`,
    PageDown: `${ESC}[6~`,
    F1: `${ESC}OP`,
    F2: `${ESC}OQ`,
    F3: `${ESC}OR`,
    F4: `${ESC}OS`,
  }),
);
const WIDE_CHARACTER =
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Emoji_Presentation}\u3000-\u303f\uff01-\uff60]/u;

/** @param {number} index an index into the 256-colour palette */
function colour(index) {
  if (index < 16) return BASIC_COLOURS[index];
  const levels =
    index >= 232
      ? Array(3).fill(index * 10 - 2312)
      : [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6).map((level) => level && 55 + level * 40);
  return `rgb(${levels.join(" ")})`;
}

/**
 * Styles `text` by an SGR escape sequence. In a frame each sequence sets the whole style, so no
 * state carries over from the previous one.
 * @param {string} sequence @param {string} text
 */
function styled(sequence, text) {
  const span = h(
    "span",
    {},
    text
      .split(new RegExp(`(${WIDE_CHARACTER.source})`, "u"))
      .map((piece, index) => (index % 2 ? h("span", "wide", piece) : piece)),
  );
  const codes = sequence.split(";").map(Number);
  let [foreground, background, inverse] = ["", "", false];
  for (let code; (code = codes.shift()) !== undefined;) {
    const extended = () => (codes.shift() === 5 ? colour(codes.shift() ?? 0) : `rgb(${codes.splice(0, 3).join(" ")})`);
    if (code === 38) foreground = extended();
    else if (code === 48) background = extended();
    else if (code >= 100) background = colour(code - 92);
    else if (code >= 90) foreground = colour(code - 82);
    else if (code >= 40 && code < 48) background = colour(code - 40);
    else if (code >= 30 && code < 38) foreground = colour(code - 30);
    else if (code === 7) inverse = true;
    else if (code) span.classList.add(`sgr${code}`);
  }
  [span.style.color, span.style.background] = inverse
    ? [background || "var(--screen)", foreground || BASIC_COLOURS[7]]
    : [foreground, background];
  return span;
}

/** @param {Frame} frame @returns {Child} */
export function drawFrame({ lines, state }) {
  const [, row, column] = /\[(\d+);(\d+)H/.exec(state) ?? [];
  const cursor = h("span", "cursor");
  [cursor.style.top, cursor.style.left] = [`${Number(row) - 1}lh`, `${Number(column) - 1}ch`];
  /** @param {string} line */
  const draw = (line) => {
    const [plain, ...runs] = line.split(`${ESC}[`);
    return h(
      "div",
      {},
      styled("", plain),
      runs.map((run) => styled(run.slice(0, run.indexOf("m")), run.slice(run.indexOf("m") + 1))),
    );
  };
  return [lines.map(draw), state.includes("?25h") && cursor];
}

/**
 * The bytes that a key sends, or undefined for plain text and for keys that the browser should handle.
 * @param {KeyboardEvent} event @param {string} state
 */
export function keyBytes({ key, ctrlKey, altKey, shiftKey, metaKey }, state) {
  const arrow = ARROWS.get(key);
  // Shift-Tab is left to the browser, so that a keyboard user can move the focus out of the terminal.
  if (metaKey || (shiftKey && (ctrlKey || key === "Tab")) || (ctrlKey && (altKey || key === "v"))) return undefined;
  if (arrow) return ESC + (ctrlKey ? "[1;5" : state.includes("?1h") ? "O" : "[") + arrow;
  if (ctrlKey && /^[a-z[\\\]_ ]$/i.test(key)) return String.fromCharCode(key.toUpperCase().charCodeAt(0) & 31);
  return altKey && /^[a-z.]$/.test(key) ? ESC + key : NAMED_KEYS.get(key);
}

/** @param {string} text @param {string} state */
export function pasteBytes(text, state) {
  const plain = text.replaceAll(ESC, "").replace(/\r?\n/g, "\r");
  return state.includes("?2004h") ? `${ESC}[200~${plain}${ESC}[201~` : plain;
}
