// The Usage tab: the tokens that a session has used, in total and for each turn, and its settings.

import type { VNode } from "preact";
import { useOutline } from "../changes/outline";
import { Empty } from "../common/basics";
import { costText, secondsBetween } from "../common/words";

const number = (count: number): string => count.toLocaleString("en");

export function Usage({ session }: { session: Status }): VNode {
  const { usage, model, agent, approval, sandbox, owner, session_id, check_command } = session;
  const turns = useOutline(session_id).flatMap(({ ended, ...turn }) =>
    ended && !turn.isInherited ? [{ ...turn, ended }] : [],
  );
  const totals = {
    "Input tokens": number(usage.input_tokens),
    "Cached input": number(usage.cached_input_tokens),
    "Output tokens": number(usage.output_tokens),
    Cost: usage.cost !== undefined && costText(usage.cost),
  };
  const facts = {
    Engine: agent ?? model ?? "none",
    Approval: approval,
    Sandbox: sandbox.enforced ? "on" : `off, because ${sandbox.reason}`,
    Check: check_command,
    Hidden: sandbox.hide?.join(", "),
    Egress: sandbox.egress && (sandbox.egress.join(", ") || "no host"),
    Owner: owner,
    Id: session_id,
  };
  const list = (values: Fields): VNode[] =>
    Object.entries(values)
      .filter(([, value]) => value)
      .map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{String(value)}</dd>
        </div>
      ));
  return (
    <div class="scroll padded" tabIndex={0} role="region" aria-label="Usage">
      <div class="column">
        <dl class="cards">{list(totals)}</dl>
        <dl class="facts">{list(facts)}</dl>
        {turns.length === 0 ? (
          <Empty title="No turn has ended yet" />
        ) : (
          <table class="turns">
            <tbody>
              <tr>
                {["Turn", "Time", "Input", "Output"].map((title) => (
                  <th>{title}</th>
                ))}
              </tr>
              {turns.toReversed().map(({ id, label, at, ended }) => (
                <tr key={id}>
                  <td>{label}</td>
                  <td>{secondsBetween(at, ended.at)} s</td>
                  <td>{number(ended.usage.input_tokens)}</td>
                  <td>{number(ended.usage.output_tokens)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </div>
    </div>
  );
}
