// The Conversation tab: the live transcript, the call that waits for approval, and the message box.

import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { Empty } from "../common/basics";
import { useStickyEnd } from "../common/scrolling";
import { FieldList, Transcript } from "../common/transcript";
import { call } from "../state/api";
import { useIsUnread } from "../state/hooks";
import { entries, mayChange, open } from "../state/store";
import { Composer } from "./composer";
import { Button } from "./controls";

/** How many earlier entries are loaded at a time. */
const PAGE_SIZE = 300;

async function loadEarlier(session_id: string): Promise<void> {
  const [first, earlier]: [number, Entry[]] = [entries.value[0].seq, []];
  let after: number | undefined = Math.max(0, first - 1 - PAGE_SIZE);
  while (after !== undefined && after < first - 1) {
    const page: Output<"session_history"> = await call("session_history", { session_id, after });
    earlier.push(...page.entries.filter((entry) => entry.seq < first));
    after = page.next_after;
  }
  if (open.value.status?.session_id === session_id)
    open.value = { ...open.value, entries: [...earlier, ...entries.value] };
}

function ApprovalRequest({ session, approval }: { session: Status; approval: Approval }): VNode {
  const [why, { approval_id, tool }] = [useRef<HTMLInputElement>(null), approval];
  const isNew = useIsUnread(approval_id);
  const decide =
    (allow: boolean, remember = false) =>
    (): Promise<unknown> => {
      const reason = allow ? undefined : why.current?.value;
      return call("session_approve", {
        session_id: session.session_id,
        approval_id,
        allow,
        remember,
        reason,
        wait_seconds: 0,
      });
    };
  return (
    <section class="approval" role="alert" tabIndex={-1}>
      <h2>
        The agent wants to call <code>{tool}</code>
      </h2>
      <FieldList fields={approval.arguments} />
      {mayChange(session, "session_approve") ? (
        <div class="actions">
          <Button class="primary" isDisabled={isNew} onPress={decide(true)}>
            Allow
          </Button>
          <Button class="danger" isDisabled={isNew} onPress={decide(false)}>
            Deny
          </Button>
          <Button class="quiet" isDisabled={isNew} onPress={decide(true, true)}>
            Always allow {tool}
          </Button>
          <input ref={why} placeholder="Why deny it? (optional)" aria-label="Reason for a denial" />
        </div>
      ) : (
        <span class="muted">Waiting for someone who can approve this call.</span>
      )}
    </section>
  );
}

function StandingApprovals({ session }: { session: Status }): VNode {
  const { session_id, allowed_tools = [] } = session;
  return (
    <ul class="notices">
      {allowed_tools.map((tool) => (
        <li key={tool}>
          <code>{tool}</code> is always allowed.{" "}
          {mayChange(session, "session_approve") && (
            <Button class="link" onPress={() => call("session_withdraw", { session_id, tool })}>
              Ask again
            </Button>
          )}
        </li>
      ))}
    </ul>
  );
}

const LiveTranscript = (): VNode => <Transcript entries={open.value.entries} liveText={open.value.liveText} />;

export function Conversation({ session }: { session: Status }): VNode {
  const { session_id, entry_count, busy, pending_approval, last_turn } = session;
  const engine = session.agent ?? session.model;
  const advice = engine
    ? `Give ${engine} a task below.`
    : "This host has no model yet. Files and terminals work without one.";
  return (
    <div class="stack">
      <div class="scroll" ref={useStickyEnd<HTMLDivElement>()} tabIndex={0} role="region" aria-label="Transcript">
        <div class="column">
          {entry_count === 0 && (
            <Empty title="Nothing has happened here yet">{mayChange(session, "session_prompt") && advice}</Empty>
          )}
          {entries.value[0]?.seq > 1 && (
            <Button class="quiet" onPress={() => loadEarlier(session_id)}>
              Show earlier
            </Button>
          )}
          <LiveTranscript />
          {pending_approval && (
            <ApprovalRequest key={pending_approval.approval_id} session={session} approval={pending_approval} />
          )}
          {busy && last_turn?.activity && (
            <p class="activity">
              <span class="dot running" />
              {last_turn.activity}
            </p>
          )}
        </div>
      </div>
      <div class="column">
        <StandingApprovals session={session} />
        <Composer session={session} />
      </div>
    </div>
  );
}
