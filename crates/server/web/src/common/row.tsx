// One session in a list.

import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { Dot, LineCounts } from "./basics";
import { ago, callSummary, checkOf, costText, stateOf } from "./words";

const now = signal(Date.now());
setInterval(() => (now.value = Date.now()), 20_000);

type Props = { row: Row; isCurrent?: boolean; tabIndex?: number };

export function SessionRow({ row, isCurrent, tabIndex }: Props): VNode {
  const [state, check, approval] = [stateOf(row), checkOf(row), row.pending_approval];
  const about = approval ? `${approval.tool} ${callSummary(approval.arguments)}` : row.title;
  return (
    <a class="row" href={`#/${row.session_id}`} aria-current={isCurrent ? "page" : undefined} tabIndex={tabIndex}>
      <Dot {...state} />
      <span class="name">
        {!row.own && <span class="muted">{row.owner}/</span>}
        <span>{row.name}</span>
      </span>
      <time dateTime={row.updated_at}>{ago(row.updated_at, now.value)}</time>
      {about && <span class="about">{about}</span>}
      <span class="figures">
        {state.tone !== "idle" && <span class={`tinted ${state.tone}`}>{state.label}</span>}
        {row.changes.files > 0 && <LineCounts {...row.changes} />}
        {check && <span class={`tinted ${check.tone}`}>{check.label}</span>}
        {row.cost !== undefined && <span>{costText(row.cost)}</span>}
      </span>
    </a>
  );
}
