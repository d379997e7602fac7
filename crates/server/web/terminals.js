// The session's terminals and running commands, live, to watch and to type in.

import { repeat } from "./api.js";
import { button, complain, empty, fill, h, isAtEnd, pause, redraw, serial } from "./dom.js";
import { keyBytes, pasteBytes, picture } from "./screen.js";

/** Keeps a flood of output within a member's quota of requests. */
const FRAME_MS = 40;
/** More would stall the page. */
const SHOWN_CHARACTERS = 300_000;
/** In pixels, both sides of `.terminal` together. */
const PADDING = 24;
/** The width of a cell is measured on this many. */
const SAMPLE_CELLS = 20;
/** What a phone's keyboard lacks. */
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
 * What a program has printed, with what has scrolled off its screen.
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
      /** @type {Results["terminal_read"]} */
      const { output, next_cursor } = await session.call("terminal_read", { terminal_id, cursor }, signal);
      all += output ?? "";
      cursor = output && next_cursor !== cursor ? next_cursor : undefined;
    }
    fill(text, all.length > SHOWN_CHARACTERS && "[Earlier output is left out]\n", all.slice(-SHOWN_CHARACTERS));
    element.scrollTop = element.scrollHeight;
  };
  read().catch((error) => signal.aborted || complain(error));
  return element;
}

/** @param {OpenSession} session @param {TerminalRow} terminal @param {AbortSignal} signal */
function live(session, { terminal_id, interactive }, signal) {
  const keys = h("textarea", {
    ariaLabel: "Terminal input. Shift-Tab leaves it.",
    autocapitalize: "off",
    spellcheck: false,
  });
  const [screen, cell] = [h("div", "screen"), h("span", "cell", "0".repeat(SAMPLE_CELLS))];
  const canType = interactive && session.may("terminal_send");
  const element = h("div", "terminal", screen, cell, canType && keys);
  let [typed, state, after] = ["", "", 0];

  const flush = serial(async () => {
    const input = [...new TextEncoder().encode(typed)];
    typed = "";
    // The size goes with the input, so that a person who only watches resizes nothing.
    const { width, height } = cell.getBoundingClientRect();
    const fit = (/** @type {number} */ cells, /** @type {number} */ most) =>
      Math.max(2, Math.min(most, Math.floor(cells)));
    const rows = fit((element.clientHeight - PADDING) / height, 200);
    const cols = fit(((element.clientWidth - PADDING) * SAMPLE_CELLS) / width, 500);
    await session.call("terminal_type", { terminal_id, input, rows, cols });
  });
  /** @param {string} bytes */
  const type = (bytes) => {
    typed += bytes;
    flush().catch(complain);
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
  const pad = h("div", "keypad", touchKeys);
  element.onclick = () => getSelection()?.isCollapsed && keys.focus();

  const over = new AbortController();
  repeat(AbortSignal.any([signal, over.signal]), async (signal) => {
    if (!interactive) {
      const { screen: text, running } = await session.call("terminal_read", { terminal_id }, signal);
      const follows = isAtEnd(element);
      redraw(screen, text, () => text);
      if (follows) element.scrollTop = element.scrollHeight;
      return running ? pause(500) : over.abort();
    }
    const { frame, ended } = await session.call("terminal_view", { terminal_id, after }, signal);
    if (frame) [after, state] = [frame.number, frame.state];
    if (ended ?? frame) fill(screen, ended ?? (frame && picture(frame)));
    if (!ended) return pause(FRAME_MS);
    over.abort();
    keys.remove();
    pad.remove();
  }).catch((error) => signal.aborted || fill(screen, error.message));
  return [element, canType && pad];
}

/** @param {OpenSession} session @param {AbortSignal} signal @returns {Tab} */
export function terminals(session, signal) {
  const [tools, body] = [h("div", "tools"), h("div", "view")];
  let [chosen, showsScrollback, watching] = ["", false, new AbortController()];

  const open = async () => {
    chosen = (await session.call("terminal_open")).terminal_id;
    showsScrollback = false;
    await session.refresh();
    update();
    body.querySelector("textarea")?.focus();
  };
  const update = () => {
    const all = session.status.terminals;
    const shown = all.find((it) => it.terminal_id === chosen) ?? all.findLast((it) => it.running) ?? all.at(-1);
    chosen ||= shown?.terminal_id ?? "";
    /** @param {TerminalRow} it */
    const chip = (it) =>
      h(
        "button",
        {
          className: "chip",
          title: `${it.terminal_id}: ${it.command}`,
          ariaCurrent: it === shown ? "true" : null,
          onclick: () => ((chosen = it.terminal_id), update()),
        },
        h("span", `dot ${it.running ? "done" : "closed"}`),
        h("code", {}, it.command),
      );
    const close = () => session.call("terminal_close", { terminal_id: shown?.terminal_id }).then(session.refresh);
    const toggle = () => ((showsScrollback = !showsScrollback), update());
    redraw(tools, [all, shown, showsScrollback], () => [
      all.map(chip),
      h(
        "div",
        "actions",
        shown && button(showsScrollback ? "Live screen" : "Scrollback", toggle),
        shown && session.may("terminal_close") && button("End", close, "danger"),
        session.may("terminal_open") && button("New terminal", open),
      ),
    ]);
    redraw(body, [shown?.terminal_id, showsScrollback], () => {
      watching.abort();
      watching = new AbortController();
      return shown
        ? (showsScrollback ? scrollback : live)(session, shown, AbortSignal.any([signal, watching.signal]))
        : empty("No terminals", "Shells, dev servers and long commands appear here, and outlive restarts.");
    });
  };
  return { element: h("div", "stack", tools, body), update };
}
