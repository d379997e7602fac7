// A terminal's live screen. The emulator runs on the host, and xterm.js draws its frames and encodes the keys.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { messageOf } from "../common/words";
import { call, repeat, sleep } from "../state/api";
import { isVisible } from "../state/stream";
import { Button } from "./controls";

/** The delay between frames, so that a flood of output does not use up a member's request quota. */
const FRAME_MS = 40;
const [MOST_ROWS, MOST_COLUMNS] = [200, 500];
const CSI = "\x1b[";
/** Buttons for the keys that a phone's keyboard lacks. A single letter is that of an arrow key. */
const TOUCH_KEYS = { Esc: "\x1b", Tab: "\t", "^C": "\x03", "^D": "\x04", "↑": "A", "↓": "B", "←": "D", "→": "C" };

type Props = {
  session_id: string;
  terminal_id: string;
  mayType: boolean;
  /** Set for a terminal that has just been opened. It takes the focus, and the keys that this gives. */
  takeTypeAhead?(): string;
  onScroll(isUp: boolean): void;
};

/** Holds on to what is typed until there is a terminal for it. The result stops that, and gives the keys. */
export function collectTypeAhead(): () => string {
  let typed = "";
  const collect = (event: KeyboardEvent): void => {
    const text = { Enter: "\r", Backspace: "\x7f" }[event.key] ?? event.key;
    if (text.length > 1 || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    typed += text;
  };
  addEventListener("keydown", collect, true);
  return () => {
    removeEventListener("keydown", collect, true);
    const keys = typed;
    typed = "";
    return keys;
  };
}

function newTerminal(): Terminal {
  return new Terminal({
    fontFamily: 'ui-monospace, "SF Mono", "JetBrains Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace',
    fontSize: 13,
    minimumContrastRatio: 4.5,
    scrollback: 0,
    theme: { background: "#0b0d10", foreground: "#cdd9e5" },
  });
}

function drawFrame(terminal: Terminal, { lines, state }: Frame, fitted: number): void {
  const widths = lines.map((line) =>
    line.split(CSI).reduce((sum, run, at) => sum + run.length - (at && run.indexOf("m") + 1), 0),
  );
  terminal.resize(Math.max(fitted, ...widths), Math.max(1, lines.length));
  const rows = lines.map((line, at) => `${CSI}${at + 1};1H${CSI}0m${CSI}2K${line}`);
  terminal.write(`${CSI}?7l${rows.join("")}${state}`);
}

export function Screen({ session_id, terminal_id, mayType, takeTypeAhead, onScroll }: Props): VNode {
  const element = useRef<HTMLDivElement>(null);
  const [terminal, fit] = useMemo(() => [newTerminal(), new FitAddon()] as const, []);
  const [ending, setEnding] = useState<string>();
  const [areKeysLost, setKeysLost] = useState(false);
  const input = useRef({ typed: [] as number[], isSending: false, isStopped: false }).current;

  const size = (): { rows: number; cols: number } => {
    const { rows = 24, cols = 80 } = fit.proposeDimensions() ?? {};
    return { rows: Math.min(Math.max(2, rows || 24), MOST_ROWS), cols: Math.min(cols || 80, MOST_COLUMNS) };
  };
  // The size is sent only with input, so that someone who only watches does not resize the terminal.
  const type = async (bytes: Iterable<number>): Promise<void> => {
    if (input.isStopped || terminal.options.disableStdin) return;
    input.typed = [...input.typed, ...bytes];
    if (input.isSending) return;
    input.isSending = true;
    do {
      const keys = input.typed.splice(0);
      await call("terminal_type", { session_id, terminal_id, input: keys, ...size() }).catch(() => {
        if (!keys.length) return;
        // Later keys would finish a line that has a gap in it.
        [input.isStopped, input.typed] = [true, []];
        setKeysLost(true);
      });
    } while (input.typed.length);
    input.isSending = false;
  };
  const typeText = (text: string): void => void type(new TextEncoder().encode(text));

  useEffect(() => {
    terminal.loadAddon(fit);
    terminal.open(element.current as HTMLElement);
    terminal.textarea?.setAttribute("aria-label", "Terminal input. Shift-Tab leaves it.");
    terminal.textarea?.addEventListener("focus", () => typeText(""));
    terminal.onData((text) => (onScroll(false), typeText(text)));
    terminal.onBinary((text) => type(Array.from(text, (it) => it.charCodeAt(0))));
    // These are left to the browser: moving the focus out, and pasting.
    terminal.attachCustomKeyEventHandler(
      ({ key, shiftKey, ctrlKey }) => !(shiftKey && key === "Tab") && !(ctrlKey && key === "v"),
    );
    // Unless the program wants the mouse, xterm.js would turn the wheel into arrow keys.
    terminal.attachCustomWheelEventHandler(({ deltaY }) => {
      const wantsMouse = terminal.modes.mouseTrackingMode !== "none";
      if (!wantsMouse && deltaY < 0) onScroll(true);
      return wantsMouse;
    });
    if (takeTypeAhead) {
      typeText(takeTypeAhead());
      terminal.focus();
    }
    const observer = new ResizeObserver(() => document.activeElement === terminal.textarea && typeText(""));
    observer.observe(element.current as HTMLElement);
    return () => (observer.disconnect(), terminal.dispose());
  }, []);

  useEffect(() => {
    terminal.options.disableStdin = !mayType;
    if (terminal.textarea) terminal.textarea.disabled = !mayType;
  }, [mayType]);

  useEffect(() => {
    if (!isVisible.value) return;
    const controller = new AbortController();
    let after = 0;
    repeat(controller.signal, async () => {
      const { frame, ended } = await call("terminal_view", { session_id, terminal_id, after }, controller.signal);
      if (frame) drawFrame(terminal, frame, size().cols);
      after = frame?.number ?? after;
      if (!ended) return sleep(FRAME_MS);
      setEnding(ended);
      controller.abort();
    }).catch((error) => setEnding(messageOf(error)));
    return () => controller.abort();
  }, [isVisible.value]);

  const touch = (key: string): void =>
    typeText(/[A-D]/.test(key) ? (terminal.modes.applicationCursorKeysMode ? "\x1bO" : CSI) + key : key);
  return (
    <>
      {areKeysLost && !ending && (
        <p class="tools tinted waiting" role="alert">
          Some keys may not have arrived, so no more are sent. Look at the line before you go on.
          <Button onPress={() => ((input.isStopped = false), setKeysLost(false), terminal.focus())}>Type on</Button>
        </p>
      )}
      <div class="console" tabIndex={mayType && !ending ? undefined : 0} onClick={() => ending ?? terminal.focus()}>
        <div class="screen" ref={element} hidden={ending !== undefined} />
        {ending && <pre class="screen">{ending}</pre>}
      </div>
      {mayType && !ending && (
        <div class="keypad">
          {Object.entries(TOUCH_KEYS).map(([label, key]) => (
            <button onPointerDown={(event) => event.preventDefault()} onClick={() => touch(key)}>
              {label}
            </button>
          ))}
        </div>
      )}
    </>
  );
}
