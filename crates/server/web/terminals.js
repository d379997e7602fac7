// The Terminals tab: live views of the session's terminals and running commands, with keyboard input.

import { repeat } from "./api.js";
import { button, emptyState, fill, h, isAtEnd, redraw, serialized, showError, sleep } from "./dom.js";
import { drawFrame, keyBytes, pasteBytes } from "./screen.js";

/** The delay between frames, so that a flood of output does not use up a member's request quota. */
const FRAME_MS = 40;
/** The most scrollback to show. More would make the page unresponsive. */
const SHOWN_CHARACTERS = 300_000;
/** The padding of `.terminal` in pixels, on both sides together. */
const PADDING = 24;
/** How many characters are measured to find the width of one cell. */
const SAMPLE_CELLS = 20;
/** Buttons for the keys that a phone's keyboard lacks. */
const TOUCH_KEYS = {
  Esc: "Escape",
  Tab: "Tab",
  "^C": "c",
  "^D": "d",
  "↑": "ArrowUp",
  "↓": "ArrowDown",
  "←": "ArrowLeft",
  "→": "ArrowRight",
};

/**
 * Shows a program's output, including the lines that have scrolled off its screen.
 * @param {OpenSession} session @param {TerminalRow} terminal @param {AbortSignal} signal
 */
function scrollback(session, { terminal_id }, signal) {
  const text = h("pre", {}, "Loading…");
  const element = h("div", { className: "terminal", tabIndex: 0 }, text);
  const read = async () => {
    /** @type {string | undefined} */
    let cursor = "start";
    let all = "";
    while (cursor) {
      /** @type {Output<"terminal_read">} */
      const { output, next_cursor } = await session.call("terminal_read", { terminal_id, cursor }, signal);
      all += output ?? "";
      cursor = output && next_cursor !== cursor ? next_cursor : undefined;
    }
    fill(text, all.length > SHOWN_CHARACTERS && "[Earlier output is left out]\n", all.slice(-SHOWN_CHARACTERS));
    element.scrollTop = element.scrollHeight;
  };
  read().catch((error) => signal.aborted || showError(error));
  return element;
}

/** @param {OpenSession} session @param {TerminalRow} terminal @param {AbortSignal} signal */
function liveScreen(session, { terminal_id, interactive }, signal) {
  const keys = h("textarea", {
    ariaLabel: "Terminal input. Shift-Tab leaves it.",
    autocapitalize: "off",
    spellcheck: false,
  });
  const [screen, cell] = [h("div", "screen"), h("span", "cell", "0".repeat(SAMPLE_CELLS))];
  const canType = interactive && session.mayCall("terminal_send");
  const element = h("div", "terminal", screen, cell, canType && keys);
  let [typed, state, after] = ["", "", 0];

  const flush = serialized(async () => {
    const input = [...new TextEncoder().encode(typed)];
    typed = "";
    // The size is sent only with input, so that a user who only watches does not resize the terminal.
    const { width, height } = cell.getBoundingClientRect();
    const fit = (/** @type {number} */ cells, /** @type {number} */ max) =>
      Math.max(2, Math.min(max, Math.floor(cells)));
    const rows = fit((element.clientHeight - PADDING) / height, 200);
    const cols = fit(((element.clientWidth - PADDING) * SAMPLE_CELLS) / width, 500);
    await session.call("terminal_type", { terminal_id, input, rows, cols });
  });
  /** @param {string} bytes */
  const type = (bytes) => {
    typed += bytes;
    flush().catch(showError);
  };
  keys.onkeydown = (event) => {
    const bytes = event.isComposing ? undefined : keyBytes(event, state);
    if (bytes === undefined) return;
    event.preventDefault();
    type(bytes);
  };
  const takeText = () => {
    type(keys.value);
    keys.value = "";
  };
  keys.oninput = (event) => (event instanceof InputEvent && event.isComposing) || takeText();
  keys.addEventListener("compositionend", takeText);
  keys.onfocus = () => type("");
  keys.onpaste = (event) => {
    event.preventDefault();
    type(pasteBytes(event.clipboardData?.getData("text") ?? "", state));
  };
  addEventListener("resize", () => document.activeElement === keys && type(""), { signal });
  const touchKeys = Object.entries(TOUCH_KEYS).map(([label, key]) =>
    h(
      "button",
      {
        onpointerdown: (event) => event.preventDefault(),
        onclick: () => type(keyBytes(new KeyboardEvent("", { key, ctrlKey: label.startsWith("^") }), state) ?? ""),
      },
      label,
    ),
  );
  const keypad = h("div", "keypad", touchKeys);
  element.onclick = () => getSelection()?.isCollapsed && keys.focus();

  const exited = new AbortController();
  repeat(AbortSignal.any([signal, exited.signal]), async (signal) => {
    if (!interactive) {
      const { screen: text, running } = await session.call("terminal_read", { terminal_id }, signal);
      const wasAtEnd = isAtEnd(element);
      redraw(screen, text, () => text);
      if (wasAtEnd) element.scrollTop = element.scrollHeight;
      return running ? sleep(500) : exited.abort();
    }
    const { frame, ended } = await session.call("terminal_view", { terminal_id, after }, signal);
    if (frame) [after, state] = [frame.number, frame.state];
    if (ended ?? frame) fill(screen, ended ?? (frame && drawFrame(frame)));
    if (!ended) return sleep(FRAME_MS);
    exited.abort();
    keys.remove();
    keypad.remove();
  }).catch((error) => signal.aborted || fill(screen, error.message));
  return [element, canType && keypad];
}

/** @param {OpenSession} session @param {AbortSignal} signal @returns {Tab} */
export function terminals(session, signal) {
  const [tools, body] = [h("div", "tools"), h("div", "view")];
  let [selected, showsScrollback, viewController] = ["", false, new AbortController()];

  const open = async () => {
    selected = (await session.call("terminal_open", {})).terminal_id;
    showsScrollback = false;
    await session.refresh();
    update();
    body.querySelector("textarea")?.focus();
  };
  const update = () => {
    const all = session.status.terminals;
    const shown = all.find((it) => it.terminal_id === selected) ?? all.findLast((it) => it.running) ?? all.at(-1);
    selected ||= shown?.terminal_id ?? "";
    /** @param {TerminalRow} it */
    const chip = (it) =>
      h(
        "button",
        {
          className: "chip",
          title: `${it.terminal_id}: ${it.command}`,
          ariaCurrent: it === shown ? "true" : null,
          onclick: () => ((selected = it.terminal_id), update()),
        },
        h("span", `dot ${it.running ? "done" : "closed"}`),
        h("code", {}, it.command),
      );
    /** @param {TerminalRow} terminal */
    const close = ({ terminal_id }) => session.call("terminal_close", { terminal_id }).then(session.refresh);
    const toggle = () => ((showsScrollback = !showsScrollback), update());
    redraw(tools, [all, shown, showsScrollback], () => [
      all.map(chip),
      h(
        "div",
        "actions",
        shown && button(showsScrollback ? "Live screen" : "Scrollback", toggle),
        shown && session.mayCall("terminal_close") && button("End", () => close(shown), "danger"),
        session.mayCall("terminal_open") && button("New terminal", open),
      ),
    ]);
    redraw(body, [shown?.terminal_id, showsScrollback], () => {
      viewController.abort();
      viewController = new AbortController();
      return shown
        ? (showsScrollback ? scrollback : liveScreen)(session, shown, AbortSignal.any([signal, viewController.signal]))
        : emptyState("No terminals", "Shells, dev servers and long commands appear here, and outlive restarts.");
    });
  };
  return { element: h("div", "stack", tools, body), update };
}
