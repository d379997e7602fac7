// The Usage tab: the tokens that a session has used, in total and for each turn, and its settings.

import { button, emptyState, h, redraw } from "./dom.js";

/** @param {number} count */
const number = (count) => count.toLocaleString("en");

/** @param {OpenSession} session @returns {Tab} */
export function usage(session) {
  const element = h("div", "scroll padded");
  const draw = () => {
    const { usage, model, agent, approval, sandbox, owner, session_id } = session.status;
    const starts = new Map(
      session.entries.flatMap((entry) => (entry.type === "turn_started" ? [[entry.turn_id, entry]] : [])),
    );
    const turns = session.entries.filter((entry) => entry.type === "turn_ended").toReversed();
    const mostTokens = Math.max(1, ...turns.map(({ usage }) => usage.input_tokens + usage.output_tokens));
    const rows = turns.map(({ turn_id, usage, at }) => {
      const start = starts.get(turn_id);
      const cells = [
        start ? `${Math.round((Date.parse(at) - Date.parse(start.at)) / 1000)} s` : "",
        number(usage.input_tokens),
        number(usage.output_tokens),
      ];
      const bar = h("progress", {
        max: mostTokens,
        value: usage.input_tokens + usage.output_tokens,
        ariaLabel: "Tokens, relative to the largest turn",
      });
      return h(
        "tr",
        {},
        h("td", {}, start?.text.slice(0, 200) ?? turn_id),
        cells.map((it) => h("td", {}, it)),
        h("td", {}, bar),
      );
    });
    const totals = {
      "Input tokens": usage.input_tokens,
      "Cached input": usage.cached_input_tokens,
      "Output tokens": usage.output_tokens,
    };
    const facts = {
      Engine: agent ?? model ?? "none",
      ...(typeof usage.cost === "number" && { Cost: usage.cost.toFixed(4) }),
      Approval: approval,
      Sandbox: sandbox.enforced ? "on" : `off, because ${sandbox.reason}`,
      ...(sandbox.hide && { Hidden: sandbox.hide.join(", ") }),
      ...(sandbox.egress && { Egress: sandbox.egress.join(", ") || "no host" }),
      ...(sandbox.refused_hosts?.length && { Refused: sandbox.refused_hosts.join(", ") }),
      ...Object.fromEntries((session.status.ports ?? []).map(({ port, url }) => [`Port ${port}`, url])),
      Owner: owner,
      Id: session_id,
    };
    return h(
      "div",
      "column",
      h(
        "div",
        "cards",
        Object.entries(totals).map(([name, count]) =>
          h("div", {}, h("span", "muted", name), h("b", {}, number(count))),
        ),
      ),
      h(
        "dl",
        "facts",
        Object.entries(facts).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
      ),
      rows.length
        ? h(
            "table",
            "turns",
            h(
              "tr",
              {},
              ["Turn", "Time", "Input", "Output", ""].map((title) => h("th", {}, title)),
            ),
            rows,
          )
        : emptyState("No turn has ended yet"),
      session.entries[0]?.seq > 1 && button("Show earlier turns", session.loadEarlier, "quiet"),
    );
  };
  return { element, update: () => redraw(element, [session.entries.length, session.status.usage], draw) };
}
