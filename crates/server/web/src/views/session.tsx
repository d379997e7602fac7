// The view of one session: its header, what needs attention, and its tabs.

import type { ComponentChildren, VNode } from "preact";
import { Close, Sync } from "../changes/actions";
import { Changes } from "../changes/changes";
import { Badge, Empty } from "../common/basics";
import { locationOf, pluralize, stateOf } from "../common/words";
import { dialog, href, mayChange, me, open, route, rows, status, triesHref } from "../state/store";
import { useShortcuts } from "./controls";
import { Conversation } from "./conversation";
import { Files } from "./files";
import { Fork } from "./new-session";
import { Share } from "./sharing";
import { Terminals } from "./terminals";
import { areTries, runOf } from "./tries";
import { Usage } from "./usage";

const TABS = new Map<string, (props: { session: Status }) => VNode>([
  ["conversation", Conversation],
  ["changes", Changes],
  ["files", Files],
  ["terminals", Terminals],
  ["usage", Usage],
]);

function goToApproval(name: string): void {
  const focus = (): void => document.querySelector<HTMLElement>(".approval")?.focus();
  if (route.value.tab === "conversation") return focus();
  addEventListener("hashchange", () => requestAnimationFrame(focus), { once: true });
  location.assign(href(name));
}

function Header({ session }: { session: Status }): VNode {
  const opens = (tool: SessionTool, label: string, content: VNode): ComponentChildren =>
    mayChange(session, tool) && <button onClick={() => (dialog.value = content)}>{label}</button>;
  return (
    <header class="bar">
      <a class="back" href="#/" aria-label="All sessions">
        ←
      </a>
      <div class="title">
        <h1>
          {session.owner !== me.value?.name && <span>{session.owner} / </span>}
          {session.name}
          {session.title && <span class="subject"> {session.title}</span>}
        </h1>
        <p title={session.workspace}>{[locationOf(session), session.branch].filter(Boolean).join(" · ")}</p>
      </div>
      <Badge {...stateOf(session)} />
      {opens("session_share", "Share", <Share session={session} />)}
      {opens("session_fork", "Fork", <Fork session={session} />)}
      {opens("session_close", session.closed ? "Delete" : "Close", <Close session={session} />)}
    </header>
  );
}

/** What a person should know about the session, whichever tab they are on. */
function Notices({ session }: { session: Status }): VNode {
  const { session_id, setup, behind, conflicts, overlaps, ports, sandbox, checkpoint_error } = session;
  const run = runOf(session.name);
  const otherTries = rows.value.filter((row) => row.session_id !== session_id && areTries(row, session));
  return (
    <ul class="notices">
      {session.pending_approval && route.value.tab !== "conversation" && (
        <li class="waiting">
          A call needs approval. <a href={href(session_id)}>See it</a>
        </li>
      )}
      {setup && setup.exit_code !== 0 && (
        <li class={setup.running ? "running" : "failed"}>
          The set-up {setup.running ? "is running" : "has failed"}.{" "}
          <a href={href(session_id, "terminals", setup.terminal_id)}>See its output</a>
        </li>
      )}
      {conflicts && <li class="waiting">Conflicts to resolve in {conflicts.join(", ")}</li>}
      {Boolean(behind) && (
        <li>
          {pluralize(behind ?? 0, "commit")} behind its source.{" "}
          {mayChange(session, "session_sync") && (
            <button class="link" onClick={() => (dialog.value = <Sync session={session} />)}>
              Take them in
            </button>
          )}
        </li>
      )}
      {overlaps
        .filter(({ name }) => !otherTries.some((row) => row.name === name))
        .map(({ name, paths }) => (
          <li>
            Overlaps <a href={href(name)}>{name}</a> in {paths.join(", ")}
          </li>
        ))}
      {otherTries.length > 0 && (
        <li>
          <a href={triesHref(run ?? "")}>Compare the tries</a>
        </li>
      )}
      {ports.map(({ port, url }) => (
        <li>
          <a href={url} target="_blank" rel="noreferrer">
            Port {port}
          </a>
        </li>
      ))}
      {sandbox.refused_hosts?.length > 0 && <li class="waiting">Refused hosts: {sandbox.refused_hosts.join(", ")}</li>}
      {checkpoint_error && <li class="failed">{checkpoint_error}</li>}
    </ul>
  );
}

function Problem(): VNode | null {
  const { problem } = open.value;
  if (!problem) return null;
  return (
    <Empty title="This session cannot be shown">
      <p>{problem.code === "session_not_found" ? "It does not exist, or is not shared with you." : problem.message}</p>
      <a href="#/">All sessions</a>
    </Empty>
  );
}

export function SessionView(): VNode {
  const [session, { session: name, tab }] = [status.value, route.value];
  useShortcuts((key) => {
    if (key === "a" && session?.pending_approval) return () => goToApproval(name);
    const chosen = [...TABS.keys()][Number(key) - 1];
    return chosen ? () => location.assign(href(name, chosen)) : undefined;
  });
  if (!session) return <Problem />;
  const Tab = TABS.get(tab) ?? Conversation;
  const counts: Record<string, number> = {
    changes: session.changes.files,
    terminals: session.terminals.filter((terminal) => terminal.running).length,
  };
  return (
    <section class="session">
      <Header session={session} />
      <Notices session={session} />
      <nav class="tabs" aria-label="Views">
        {[...TABS].map(([it, view], index) => (
          <a href={href(name, it)} title={`Key ${index + 1}`} aria-current={view === Tab ? "page" : undefined}>
            {it[0].toUpperCase() + it.slice(1)}
            {counts[it] > 0 && <span class="count">{counts[it]}</span>}
          </a>
        ))}
      </nav>
      <Tab session={session} />
    </section>
  );
}
