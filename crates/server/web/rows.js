// The list of sessions, with those that wait for approval first.

import { ago, h } from "./dom.js";
import { subjectOf } from "./transcript.js";

/** @param {Row | Status} session */
function standing(session) {
  if (session.pending_approval) return { tone: "waiting", words: "Needs approval" };
  if (session.busy) return { tone: "running", words: "Running" };
  if (session.closed) return { tone: "closed", words: "Closed" };
  const failed = "entry_count" in session ? session.last_turn?.stop_reason === "error" : session.failed;
  return failed ? { tone: "failed", words: "Failed" } : { tone: "idle", words: "Idle" };
}

/** @param {Status} session */
export const badge = (session) => h("span", `badge ${standing(session).tone}`, standing(session).words);

/** Where a session works. A folder that Wharf made has no name worth showing. @param {Summary} session */
export function placeOf({ workspace, source }, brief = false) {
  const path = source ?? workspace;
  if (/\/workspaces\/s_[\da-f]+$/.test(path)) return source ? "fork of a private folder" : "private folder";
  return (source ? "clone of " : "") + (brief ? path.split("/").at(-1) || path : path);
}

/**
 * @param {Call} call @param {Fields} filter @param {number} most
 * @returns {Promise<{rows: Row[], more: boolean}>}
 */
export async function listSessions(call, filter, most) {
  /** @param {Fields} filter */
  const pages = async (filter) => {
    const rows = [];
    let cursor;
    do {
      /** @type {Results["session_list"]} */
      const page = await call("session_list", { ...filter, cursor, limit: most - rows.length });
      rows.push(...page.sessions);
      cursor = page.next_cursor;
    } while (cursor && rows.length < most);
    return { rows, more: Boolean(cursor) };
  };
  const [waiting, all] = await Promise.all([pages({ ...filter, needs_approval: true }), pages(filter)]);
  const first = new Set(waiting.rows.map((row) => row.session_id));
  return { rows: [...waiting.rows, ...all.rows.filter((row) => !first.has(row.session_id))], more: all.more };
}

/** @param {Row[]} rows @param {string} [me] whose sessions need no owner's name @param {string} [current] */
export function sessionRows(rows, me, current = "") {
  /** @param {Row} row */
  const line = (row) => {
    const { tone, words } = standing(row);
    const asked = row.pending_approval;
    const names = [row.session_id, `${row.owner}/${row.name}`, row.owner === me && row.name];
    const about = [
      row.owner !== me && row.owner,
      asked ? `${asked.tool} ${subjectOf(asked.arguments)}` : placeOf(row, true),
    ]
      .filter(Boolean)
      .join(" · ");
    return h(
      "a",
      { className: "row", href: `#/${row.session_id}`, ariaCurrent: names.includes(current) ? "page" : null },
      h("span", { className: `dot ${tone}`, title: words, role: "img", ariaLabel: words }),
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
