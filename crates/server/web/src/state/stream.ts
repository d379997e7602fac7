// The window's one stream of events, which fills the store with the list and the open session.

import { batch, computed, effect, signal } from "@preact/signals";
import { RETRY_MS, randomHex, repeat, send, sleep } from "./api";
import { connections, dialog, listFilter, me, open, openName, overview, route, showError } from "./store";

/** The storage key for the id of the tab that was visible last. */
const LAST_TAB = "wharf.watcher";
const tabId = randomHex();
/** Of the hidden tabs only one stays connected, because a browser opens at most six connections to a host. */
const isWanted = signal(true);
export const isVisible = signal(!document.hidden);

export const isLastTab = (): boolean => localStorage.getItem(LAST_TAB) === tabId;

function noteVisibility(): void {
  if (!document.hidden || !localStorage.getItem(LAST_TAB)) localStorage.setItem(LAST_TAB, tabId);
  [isVisible.value, isWanted.value] = [!document.hidden, !document.hidden || isLastTab()];
}

function apply(name: string, data: never, cursor?: string): void {
  const { error }: Partial<ErrorBody> = data;
  const before = open.peek();
  if (name === "list") {
    if (!error) overview.value = data;
  } else if (name === "status") {
    const isPassing = error?.code === "unavailable" && before.status;
    if (!isPassing) open.value = { ...before, status: error ? undefined : data, problem: error };
  } else if (name === "entry") {
    const entry = data as Entry;
    const liveText = ["reply", "turn_ended", "turn_resumed"].includes(entry.type) ? "" : before.liveText;
    open.value = { ...before, entries: [...before.entries, entry], liveText, cursor };
  } else if (name === "text") {
    const { first, text }: LiveText = data;
    open.value = { ...before, liveText: first ? text : before.liveText + text, cursor };
  }
}

async function read(subject: Fields, signal: AbortSignal): Promise<void> {
  const { cursor, status } = open.peek();
  // Once the session is known, its id is used, because its name may pass to another.
  const query = Object.entries({ ...subject, after: cursor, ...(status && { session: status.session_id }) });
  const parameters = new URLSearchParams(query.flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
  const response = await send(`/api/window?${parameters}`, { signal });
  connections.value = connections.peek() + 1;
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unparsed = "";
  for (let chunk; (chunk = (await reader?.read())?.value) && !signal.aborted;) {
    const events = (unparsed + chunk).split("\n\n");
    unparsed = events.pop() ?? "";
    batch(() => {
      for (const event of events) {
        const {
          event: name,
          data,
          id,
        } = Object.fromEntries(event.split("\n").map((line) => line.split(/: ?(.*)/s, 2)));
        if (data) apply(name, JSON.parse(data) as never, id);
      }
    });
  }
  await sleep(RETRY_MS);
}

export function connect(): void {
  const principal = computed(() => me.value && `${me.value.name} ${me.value.role}`);
  effect(() => void (principal.value, (overview.value = undefined)));
  effect(() => void (principal.value, openName.value, (open.value = { entries: [], liveText: "" })));
  // A dialog is about what was on screen when it was opened.
  effect(() => void (principal.value, route.value, (dialog.value = undefined)));
  effect(() => {
    const subject = { ...listFilter.value, search: listFilter.value.search.trim(), session: openName.value };
    if (!principal.value || !isWanted.value) return;
    const controller = new AbortController();
    repeat(controller.signal, () => read(subject, controller.signal)).catch((error) => me.peek() && showError(error));
    return () => controller.abort();
  });
  document.addEventListener("visibilitychange", noteVisibility);
  addEventListener("storage", ({ key }) => key === LAST_TAB && document.hidden && noteVisibility());
  addEventListener("pagehide", () => isLastTab() && localStorage.removeItem(LAST_TAB));
  noteVisibility();
}
