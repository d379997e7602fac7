// All the state that more than one view shows. A view that reads one of these is drawn again when it changes.

import { computed, signal } from "@preact/signals";
import type { VNode } from "preact";
import { messageOf } from "../common/words";

export const LIST_PAGE = 50;
/** The tools on this page that only the session's owner may call. */
const OWNER_TOOLS: SessionTool[] = [
  "session_fork",
  "session_apply",
  "session_sync",
  "session_land",
  "session_close",
  "session_share",
];

/** `#/SESSION/TAB/ITEM`, where the item is a file or a terminal, or else `#tries/NAME`. */
export type Route = { session: string; tab: string; item: string; tries: string };

/** The session that the route names, once the host has said something about it. */
export type OpenSession = {
  status?: Status;
  /** Why it cannot be shown. */
  problem?: ErrorBody["error"];
  /** The newest entries, oldest first. */
  entries: Entry[];
  /** The text so far of the reply that the model is writing. */
  liveText: string;
  /** Where the stream of its entries has got to. */
  cursor?: string;
};

export const me = signal<Identity | undefined>();
/** Set while nobody is signed in. It says why, if there is a reason. */
export const signInProblem = signal<string | undefined>();
export const isOnline = signal(true);
/** Grows whenever the stream connects. What a view has loaded may be out of date by then. */
export const connections = signal(0);
export const route = signal(parseRoute());
export const listFilter = signal({ search: "", include_closed: false, limit: LIST_PAGE });
export const overview = signal<Overview | undefined>();
export const open = signal<OpenSession>({ entries: [], liveText: "" });
export const dialog = signal<VNode | undefined>();
export const toast = signal<{ text: string; isError: boolean } | undefined>();

export const openName = computed(() => route.value.session);
export const status = computed(() => open.value.status);
export const entries = computed(() => open.value.entries);
export const rows = computed(() => overview.value?.groups.flatMap((group) => group.sessions) ?? []);
/** Changes whenever the open session's files may have. */
export const filesVersion = computed(
  () => entries.value.findLast((it) => it.type === "checkpoint" || it.type === "restore_finished")?.seq,
);

function decoded(text = ""): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function parseRoute(): Route {
  const [kind, name, tab, item] = location.hash
    .slice(1)
    .split("/")
    .map((part) => decoded(part));
  const [session, tries] = kind === "tries" ? ["", name] : [kind ? "" : name, ""];
  return { session: session ?? "", tab: tab || "conversation", item: item ?? "", tries: tries ?? "" };
}

export const href = (...parts: string[]): string => `#/${parts.map(encodeURIComponent).join("/")}`;

export const triesHref = (run: string): string => `#tries/${encodeURIComponent(run)}`;

export const may = (tool: ToolName): boolean => me.value?.tools.includes(tool) ?? false;

/** Whether the signed-in principal may call a tool that changes this session. */
export const mayChange = ({ access }: Status, tool: SessionTool): boolean =>
  may(tool) && (OWNER_TOOLS.includes(tool) ? access === "own" : access !== "read");

export const say = (text: string): void => void (toast.value = { text, isError: false });

export const showError = (error: unknown): void => void (toast.value = { text: messageOf(error), isError: true });
