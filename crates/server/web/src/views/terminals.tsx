// The Terminals tab: the session's terminals and running commands, of which the URL names one.

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Dot, Empty } from "../common/basics";
import { useStickyEnd } from "../common/scrolling";
import { type Sign, messageOf } from "../common/words";
import { call } from "../state/api";
import { useSnapshot } from "../state/hooks";
import { dialog, href, mayChange, route } from "../state/store";
import { Button, Dialog } from "./controls";
import { Screen, collectTypeAhead } from "./screen";

/** The most scrollback to show. More would make the page unresponsive. */
const SHOWN_CHARACTERS = 300_000;

function signOf({ running, exit_code }: TerminalRow): Sign {
  if (running) return { tone: "running", label: "Running" };
  if (exit_code === undefined) return { tone: "failed", label: "Did not finish" };
  return { tone: exit_code ? "failed" : "done", label: `Exit code ${exit_code}` };
}

/** A program's output, including the lines that have scrolled off its screen. */
function Scrollback({ session_id, terminal_id }: { session_id: string; terminal_id: string }): VNode {
  const { data, error } = useSnapshot(0, async (signal) => {
    let [all, cursor]: [string, string | undefined] = ["", "start"];
    while (cursor) {
      const page: Output<"terminal_read"> = await call("terminal_read", { session_id, terminal_id, cursor }, signal);
      all += page.output ?? "";
      cursor = page.output && page.next_cursor !== cursor ? page.next_cursor : undefined;
    }
    return (all.length > SHOWN_CHARACTERS ? "[Earlier output is left out]\n" : "") + all.slice(-SHOWN_CHARACTERS);
  });
  return (
    <div class="console scrollback" tabIndex={0} ref={useStickyEnd<HTMLDivElement>()}>
      <pre>{error ? messageOf(error) : (data ?? "Loading…")}</pre>
    </div>
  );
}

const End = ({ session: { session_id, name }, terminal }: { session: Status; terminal: TerminalRow }): VNode => (
  <Dialog
    title={`End this terminal of ${name}?`}
    verb="End terminal"
    isDangerous
    act={() => call("terminal_close", { session_id, terminal_id: terminal.terminal_id })}
  >
    <p>
      <code>{terminal.command}</code> ends, with all that it has started, and its output is dropped.
    </p>
  </Dialog>
);

export function Terminals({ session }: { session: Status }): VNode {
  const [{ session_id, terminals }, { session: name, item }] = [session, route.value];
  const [[scrolled, setScrolled], [opened, setOpened]] = [useState(""), useState("")];
  const [[first], takeTypeAhead] = [useState({ id: "" }), useRef((): string => "")];
  useEffect(() => () => void takeTypeAhead.current(), []);
  const find = (id: string): TerminalRow | undefined => terminals.find((it) => it.terminal_id === id);
  // Without a choice in the URL, the terminal that is shown stays, also when a newer one appears.
  const shown = find(item) ?? find(first.id) ?? terminals.findLast((it) => it.running) ?? terminals.at(-1);
  first.id = shown?.terminal_id ?? "";
  const select = (id: string): void => location.assign(href(name, "terminals", id));
  const openTerminal = async (): Promise<void> => {
    takeTypeAhead.current();
    takeTypeAhead.current = collectTypeAhead();
    const { terminal_id } = await call("terminal_open", { session_id }).catch((error) => {
      takeTypeAhead.current();
      throw error;
    });
    setOpened(terminal_id);
    select(terminal_id);
  };
  const id = first.id;
  return (
    <div class="stack">
      <div class="tools">
        {terminals.map((it) => (
          <button
            key={it.terminal_id}
            class="chip"
            title={`${it.terminal_id}: ${it.command}`}
            aria-current={it === shown}
            onClick={() => select(it.terminal_id)}
          >
            <Dot {...signOf(it)} />
            <code>{it.command}</code>
          </button>
        ))}
        <div class="actions">
          {shown && (
            <Button onPress={() => setScrolled(scrolled === id ? "" : id)}>
              {scrolled === id ? "Live screen" : "Scrollback"}
            </Button>
          )}
          {shown && mayChange(session, "terminal_close") && (
            <Button class="danger" onPress={() => (dialog.value = <End session={session} terminal={shown} />)}>
              End
            </Button>
          )}
          {mayChange(session, "terminal_open") && <Button onPress={openTerminal}>New terminal</Button>}
        </div>
      </div>
      {!shown ? (
        <Empty title="No terminals">Shells, dev servers and long commands appear here, and outlive restarts.</Empty>
      ) : (
        <div class="stack console-area">
          <Screen
            key={`${id} ${id === opened}`}
            session_id={session_id}
            terminal_id={id}
            mayType={shown.interactive && mayChange(session, "terminal_send")}
            takeTypeAhead={id === opened ? takeTypeAhead.current : undefined}
            onScroll={(isUp) => setScrolled(isUp ? id : "")}
          />
          {scrolled === id && <Scrollback key={id} session_id={session_id} terminal_id={id} />}
        </div>
      )}
    </div>
  );
}
