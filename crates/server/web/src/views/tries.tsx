// The tries at one task, side by side.

import type { VNode } from "preact";
import { FileDiff } from "../changes/file-diff";
import { loadDiff } from "../changes/patch";
import { Badge, Empty, LineCounts } from "../common/basics";
import { checkOf, costText, messageOf, secondsBetween, stateOf } from "../common/words";
import { call } from "../state/api";
import { useLoad } from "../state/hooks";
import { href, overview } from "../state/store";

const SHOWN_CHARACTERS = 100_000;

/** The name of the run that a session with this name is a try of. */
export const runOf = (name: string): string | undefined => /^(.+)-\d{1,2}$/.exec(name)?.[1];

/** Names such as issue-12 and issue-13 are not enough. Tries also have the same task and source. */
export const areTries = (a: Row | Status, b: Row | Status): boolean =>
  Boolean(a.title && runOf(a.name)) && runOf(a.name) === runOf(b.name) && a.title === b.title && a.source === b.source;

/** As in `wharf run`: those that have passed, then the smaller diff, and last those with no result. */
function rank({ stop_reason = "", busy, changes, check }: Row): number {
  const isComplete = !busy && ["end_turn", "check_failed"].includes(stop_reason) && changes.files > 0;
  return (isComplete ? 0 : 2e9) + (check?.passed && check.current ? 0 : 1e9) + changes.added + changes.removed;
}

function Try({ row }: { row: Row }): VNode {
  const { session_id, changes, cost, updated_at } = row;
  const { data, error } = useLoad(session_id, updated_at, async (signal) => {
    const diff = await loadDiff({ session_id }, SHOWN_CHARACTERS, signal);
    return { diff, status: await call("session_status", { session_id }, signal) };
  });
  const [check, turn] = [checkOf(row), data?.status.last_turn];
  return (
    <section class="try" aria-label={row.name}>
      <header class="inline">
        <h2>
          <a href={href(session_id, "changes")}>{row.name}</a>
        </h2>
        <Badge {...stateOf(row)} />
        {check && <Badge {...check} />}
      </header>
      <p class="figures">
        <span>{data?.status.agent ?? data?.status.model}</span>
        <LineCounts {...changes} />
        {cost !== undefined && <span>{costText(cost)}</span>}
        {turn && !row.busy && <span>{secondsBetween(turn.started_at, turn.updated_at)} s</span>}
      </p>
      <p class="said">{error ? messageOf(error) : turn?.error || turn?.final_text}</p>
      {data?.diff.files.map((file) => (
        <FileDiff key={file.path} file={file} subject={{ session_id }} />
      ))}
      {data?.diff.hasMore && <a href={href(session_id, "changes")}>There are more changes</a>}
    </section>
  );
}

export function Tries({ name }: { name: string }): VNode {
  const { data, error } = useLoad(name, overview.value, (signal) => call("session_list", { search: name }, signal));
  const tries = data?.sessions.filter((row) => row.own && runOf(row.name) === name) ?? [];
  // The order holds still until all have ended.
  const isSettled = tries.every((row) => !row.busy);
  tries.sort((a, b) => (isSettled && rank(a) - rank(b)) || a.name.localeCompare(b.name, "en", { numeric: true }));
  return (
    <section class="session">
      <header class="bar">
        <a class="back" href="#/" aria-label="All sessions">
          ←
        </a>
        <div class="title">
          <h1>The tries of {name}</h1>
          <p>{tries[0]?.title}</p>
        </div>
      </header>
      <div class="scroll padded tries" tabIndex={0} role="region" aria-label="Tries">
        {error !== undefined && <Empty title="The tries cannot be shown">{messageOf(error)}</Empty>}
        {data && tries.length === 0 && <Empty title="There are no tries with this name" />}
        {tries.map((row) => (
          <Try key={row.session_id} row={row} />
        ))}
      </div>
    </section>
  );
}
