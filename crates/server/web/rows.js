// The list of sessions. Sessions that wait for approval come first.

import { ago, h } from "./dom.js";
import { callSummary } from "./transcript.js";

/** @param {Row | Status} session */
function displayState(session) {
  if (session.pending_approval) return { tone: "waiting", label: "Needs approval" };
  if (session.busy) return { tone: "running", label: "Running" };
  if (session.closed) return { tone: "closed", label: "Closed" };
  const failed = "entry_count" in session ? session.last_turn?.stop_reason === "error" : session.failed;
  return failed ? { tone: "failed", label: "Failed" } : { tone: "idle", label: "Idle" };
}

/** @param {Status} session */
export const badge = (session) => h("span", `badge ${displayState(session).tone}`, displayState(session).label);

/**
 * Describes a session's folder. The generated path of a folder that Wharf made is not shown.
 * @param {Row | Status} session
 */
export function locationOf({ workspace, source }, brief = false) {
  const path = source ?? workspace;
  if (/\/workspaces\/s_[\da-f]+$/.test(path)) return source ? "fork of a private folder" : "private folder";
  return (source ? "clone of " : "") + (brief ? path.split("/").at(-1) || path : path);
}

/**
 * @param {Call} call @param {Input<"session_list">} filter @param {number} limit
 * @returns {Promise<{rows: Row[], more: boolean}>}
 */
export async function listSessions(call, filter, limit) {
  /** @param {Input<"session_list">} filter */
  const fetchRows = async (filter) => {
    const rows = [];
    let cursor;
    do {
      /** @type {Output<"session_list">} */
      const page = await call("session_list", { ...filter, cursor, limit: limit - rows.length });
      rows.push(...page.sessions);
      cursor = page.next_cursor;
    } while (cursor && rows.length < limit);
    return { rows, more: Boolean(cursor) };
  };
  const [waiting, all] = await Promise.all([fetchRows({ ...filter, needs_approval: true }), fetchRows(filter)]);
  const waitingIds = new Set(waiting.rows.map((row) => row.session_id));
  return { rows: [...waiting.rows, ...all.rows.filter((row) => !waitingIds.has(row.session_id))], more: all.more };
}

/**
 * @param {Row[]} rows
 * @param {string} [me] the principal whose sessions are shown without an owner
 * @param {string} [current] the id or name of the session to highlight
 */
export function sessionRows(rows, me, current = "") {
  /** @param {Row} row */
  const line = (row) => {
    const { tone, label } = displayState(row);
    const approval = row.pending_approval;
    const names = [row.session_id, `${row.owner}/${row.name}`, row.owner === me && row.name];
    const about = [
      row.owner !== me && row.owner,
      approval ? `${approval.tool} ${callSummary(approval.arguments)}` : locationOf(row, true),
    ]
      .filter(Boolean)
      .join(" · ");
    return h(
      "a",
      { className: "row", href: `#/${row.session_id}`, ariaCurrent: names.includes(current) ? "page" : null },
      h("span", { className: `dot ${tone}`, title: label, role: "img", ariaLabel: label }),
      h("span", "name", row.name),
      h("time", { dateTime: row.updated_at }, ago(row.updated_at)),
      h("span", "about", about),
    );
  };
  /** @param {string} title @param {Row[]} group */
  const section = (title, group) =>
    group.length > 0 && [h("h2", "group", title, h("span", {}, String(group.length))), group.map(line)];
  return [
    section(
      "Needs approval",
      rows.filter((row) => row.pending_approval),
    ),
    section(
      "Running",
      rows.filter((row) => row.busy && !row.pending_approval),
    ),
    section(
      "Recent",
      rows.filter((row) => !row.busy),
    ),
  ];
}
