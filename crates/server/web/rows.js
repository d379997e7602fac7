// The list of sessions, with those that wait for approval first.

import { ago, h } from "./dom.js";

/** @param {Summary} session */
export function standing({ pending_approval, busy, closed }) {
  if (pending_approval) return { tone: "waiting", words: "Needs approval" };
  return busy ? { tone: "running", words: "Running" } : closed ? { tone: "closed", words: "Closed" } : { tone: "idle", words: "Idle" };
}

/** @param {Summary} session */
export const badge = (session) => h("span", `badge ${standing(session).tone}`, standing(session).words);

/** A folder that Wharf made has no name worth showing. @param {Summary} session */
const folderOf = ({ workspace, session_id }) => (workspace.includes(session_id) ? "private workspace" : workspace.split("/").slice(-2).join("/"));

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
    const about = [row.owner !== me && row.owner, row.pending_approval?.tool ?? folderOf(row)].filter(Boolean).join(" · ");
    return h(
      "a",
      { className: "row", href: `#/${row.session_id}`, ariaCurrent: [row.session_id, row.name].includes(current) ? "page" : null },
      h("span", { className: `dot ${tone}`, title: words, role: "img", ariaLabel: words }),
      h("span", "name", row.name),
      h("time", { dateTime: row.updated_at }, ago(row.updated_at)),
      h("span", "about", about),
    );
  };
  /** @param {string} title @param {Row[]} group */
  const section = (title, group) => group.length > 0 && [h("h2", "group", title, h("span", {}, String(group.length))), group.map(line)];
  return [
    section("Needs approval", rows.filter((row) => row.pending_approval)),
    section("Running", rows.filter((row) => row.busy && !row.pending_approval)),
    section("Recent", rows.filter((row) => !row.busy)),
  ];
}
