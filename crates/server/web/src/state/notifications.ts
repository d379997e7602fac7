// The tab's title, and the browser's notifications, when a turn needs approval or ends.

import { effect, signal } from "@preact/signals";
import { stateOf } from "../common/words";
import { href, overview, rows, status } from "./store";
import { isLastTab } from "./stream";

const isSupported = "Notification" in window;
export const mayAskToNotify = signal(isSupported && Notification.permission === "default");

export async function askToNotify(): Promise<void> {
  mayAskToNotify.value = (await Notification.requestPermission()) === "default";
}

function newsOf(before: Row, now: Row): string | undefined {
  const approval = now.pending_approval?.approval_id;
  if (approval) return approval === before.pending_approval?.approval_id ? undefined : "needs approval";
  if (!before.busy || now.busy) return undefined;
  return now.stop_reason === "end_turn" ? "has finished" : `has stopped: ${stateOf(now).label}`;
}

export function notifyOfTurns(): void {
  let known: Map<string, Row> | undefined;
  effect(() => {
    const waiting = overview.value?.needs_approval;
    document.title = waiting ? `(${waiting}) Wharf` : "Wharf";
    for (const row of known && isSupported && Notification.permission === "granted" && isLastTab() ? rows.value : []) {
      const before = known?.get(row.session_id);
      const news = before && newsOf(before, row);
      if (!news || (document.hasFocus() && status.peek()?.session_id === row.session_id)) continue;
      const notification = new Notification(`${row.name} ${news}`, { body: row.title, tag: row.session_id });
      notification.onclick = () => (focus(), location.assign(href(row.session_id)));
    }
    known = overview.value && new Map(rows.value.map((row) => [row.session_id, row]));
  });
}
