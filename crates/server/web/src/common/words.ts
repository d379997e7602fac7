// How the dashboard and the MCP App put things into words.

/** The arguments that can summarise a call, the most informative first. */
const SUMMARY_ARGUMENTS = ["command", "title", "args", "pattern", "path", "from", "terminal_id"];
/** Unicode bidirectional controls. They are escaped, because they can disguise a command as another. */
const BIDI_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

export const STOP_LABELS: Record<string, string | undefined> = {
  cancelled: "Cancelled",
  interrupted: "Interrupted",
  error: "Failed",
  refusal: "The model refused",
  max_steps: "Stopped at the step limit",
  max_tokens: "Stopped at the token limit",
  max_cost: "Stopped at the cost limit",
  check_failed: "The check failed",
};

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const pluralize = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const costText = (cost: number): string => `$${cost.toFixed(cost < 1 ? 3 : 2)}`;

export const localTime = (time: string): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const secondsBetween = (start: string, end: string): number =>
  Math.round((Date.parse(end) - Date.parse(start)) / 1000);

export function ago(time: string, now: number): string {
  const minutes = Math.floor((now - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}

export const asText = (value: unknown): string =>
  (typeof value === "string" ? value : JSON.stringify(value, null, 2)).replace(
    BIDI_CONTROLS,
    (control) => `\\u${control.charCodeAt(0).toString(16)}`,
  );

/** A call's most informative argument, on one line. */
export const callSummary = (input: Fields): string =>
  asText([SUMMARY_ARGUMENTS.map((name) => input[name]).find(Boolean) ?? ""].flat().join(" ").slice(0, 300));

/** Describes a session's folder. The generated path of a folder that Wharf made is not shown. */
export function locationOf({ workspace, source }: Row | Status): string {
  const path = source ?? workspace;
  if (/\/workspaces\/s_[\da-f]+$/.test(path)) return source ? "fork of a private folder" : "private folder";
  return (source ? "clone of " : "") + path;
}

export type Sign = { tone: "waiting" | "running" | "done" | "failed" | "closed" | "idle"; label: string };

/** What is happening now comes before how earlier work ended. */
export function stateOf(session: Row | Status): Sign {
  const stopReason = "entry_count" in session ? session.last_turn?.stop_reason : session.stop_reason;
  const earlyStop = STOP_LABELS[stopReason ?? ""];
  if (session.pending_approval) return { tone: "waiting", label: "Needs approval" };
  if (session.setup?.running) return { tone: "running", label: "Setting up" };
  if (("entry_count" in session ? session.last_turn : session)?.paused_until) return { tone: "waiting", label: "Rate limited" };
  if (session.busy) return { tone: "running", label: "Running" };
  if (session.closed) return { tone: "closed", label: "Closed" };
  if (session.conflicts?.length) return { tone: "waiting", label: "Conflicts" };
  if (earlyStop && stopReason !== "cancelled") return { tone: "failed", label: earlyStop };
  return session.landed ? { tone: "done", label: "Landed" } : { tone: "idle", label: "Idle" };
}

export function checkOf({ check }: Row | Status): Sign | undefined {
  if (!check) return undefined;
  if (check.running) return { tone: "running", label: "Checking" };
  if (!check.conclusive) return { tone: "waiting", label: "No verdict" };
  if (!check.current) return { tone: "idle", label: "Check outdated" };
  return check.passed ? { tone: "done", label: "Check passed" } : { tone: "failed", label: "Check failed" };
}
