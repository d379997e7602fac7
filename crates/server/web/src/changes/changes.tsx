// The Changes tab: the diff of the session or of one turn, and what can be done with it.

import { signal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { Badge, Empty } from "../common/basics";
import { checkOf, messageOf, pluralize } from "../common/words";
import { call } from "../state/api";
import { draft, useLoad } from "../state/hooks";
import { dialog, filesVersion, href, mayChange, route } from "../state/store";
import { Button, inPageWords } from "../views/controls";
import { Fork } from "../views/new-session";
import { Tree } from "../views/tree";
import { Apply, Land, Rewind, Sync } from "./actions";
import { ReviewBar, commentsOf, isWritingComment } from "./comments";
import { FileDiff } from "./file-diff";
import { type Point, useOutline } from "./outline";
import { type Subject, loadDiff, loadNames } from "./patch";

/** The rest of a longer patch is loaded only when someone asks for it. */
const SHOWN_CHARACTERS = 300_000;
const PENDING = "pending";
/** A narrow window has no room for a split diff. */
const wideWindow = matchMedia("(width > 760px)");
const isWide = signal(wideWindow.matches);
wideWindow.onchange = () => (isWide.value = wideWindow.matches);

type ActionsProps = { session: Status; point?: Point; points: Point[]; onRewound(): void };

/** With one turn chosen, only what acts on that turn is offered. */
function Actions({ session, point, points, onRewound }: ActionsProps): VNode {
  const { session_id, source, branch, check_command, busy } = session;
  const check = checkOf(session);
  const opens = (tool: SessionTool, label: string, content: VNode, style?: string): ComponentChildren =>
    mayChange(session, tool) && (
      <Button class={style} onPress={() => (dialog.value = content)}>
        {label}
      </Button>
    );
  if (point) {
    const later = points.slice(points.indexOf(point) + 1).filter((it) => !it.isUndone);
    return (
      <div class="actions">
        {point.ended && opens("session_fork", "Fork after it", <Fork session={session} turn={point.id} />)}
        {opens(
          "session_rewind",
          "Rewind",
          <Rewind session={session} point={point} later={later} onDone={onRewound} />,
          "danger",
        )}
      </div>
    );
  }
  return (
    <div class="actions">
      {check && (
        <a class="plain" href={href(session_id)} title="Its output is in the conversation">
          <Badge {...check} />
        </a>
      )}
      {check_command && mayChange(session, "session_check") && (
        <Button
          isDisabled={busy || session.check?.running}
          onPress={() => call("session_check", { session_id, wait_seconds: 0 })}
        >
          Check
        </Button>
      )}
      {source && branch && opens("session_sync", "Sync", <Sync session={session} />)}
      {source && opens("session_apply", "Apply to source", <Apply session={session} />, branch ? undefined : "primary")}
      {source && branch && opens("session_land", "Land", <Land session={session} />, "primary")}
    </div>
  );
}

export function Changes({ session }: { session: Status }): VNode {
  const { session_id } = session;
  const { session: name, item: scope } = route.value;
  const setScope = (id: string): void => location.assign(id ? href(name, "changes", id) : href(name, "changes"));
  // `only` is a file that is too far down a long patch to be loaded with the rest.
  const [[limit, setLimit], [only, setOnly]] = [useState(SHOWN_CHARACTERS), useState("")];
  const version = useRef<number | undefined>(undefined);
  if (!isWritingComment.value) version.current = filesVersion.value;
  const [isSplit, scroller, outline] = [draft("split", false), useRef<HTMLDivElement>(null), useOutline(session_id)];
  const points = outline.filter((it) => it.kind !== "apply");
  const point = points.find((it) => it.id === scope);
  const mayApply = Boolean(session.source) && mayChange(session, "session_apply");
  const subject: Subject = {
    session_id,
    pending: scope === PENDING,
    turn_id: point?.id,
    onwards: point && point.kind !== "turn",
  };
  const key = JSON.stringify(subject);
  const { data, error } = useLoad(key + only, `${version.current} ${limit}`, (signal) =>
    loadDiff({ ...subject, path: only }, limit, signal),
  );
  const names = useLoad(key, version.current, (signal) => loadNames(subject, signal)).data?.files ?? [];
  const marksApplied = mayApply && !scope && outline.some((it) => it.kind === "apply");
  const pending = useLoad(String(marksApplied), filesVersion.value, async (signal) =>
    marksApplied ? loadNames({ session_id, pending: true }, signal) : undefined,
  ).data;
  const isApplied = (path: string): boolean => Boolean(pending && !pending.files.some((it) => it.path === path));
  const comments = mayChange(session, "session_prompt") ? commentsOf(session_id) : undefined;
  const jumpTo = (path: string): void => {
    const file = scroller.current?.querySelector<HTMLElement>(`[data-path="${CSS.escape(path)}"]`);
    if (!file) setOnly(path);
    file?.scrollIntoView();
    file?.querySelector("summary")?.focus();
  };
  return (
    <div class="stack">
      <div class="tools">
        <select aria-label="Changes of" value={scope} onChange={(event) => setScope(event.currentTarget.value)}>
          <option value="">The whole session</option>
          {mayApply && <option value={PENDING}>What Apply would change now</option>}
          {points.toReversed().map(({ id, label, isUndone }) => (
            <option key={id} value={id}>
              {isUndone ? `${label} (rewound)` : label}
            </option>
          ))}
        </select>
        <span class="muted">{names.length ? pluralize(names.length, "file") : ""}</span>
        <label class="checkbox wide-only">
          <input
            type="checkbox"
            checked={isSplit.value}
            onChange={(event) => (isSplit.value = event.currentTarget.checked)}
          />
          Split
        </label>
        <Actions session={session} point={point} points={points} onRewound={() => setScope("")} />
      </div>
      <div class="split">
        {names.length > 1 && (
          <nav class="scroll paths changed wide-only" aria-label="Changed files">
            <Tree
              paths={names.map((file) => file.path)}
              isExpanded
              onPick={jumpTo}
              mark={(path) => session.conflicts?.includes(path) && <span class="badge waiting">conflict</span>}
            />
          </nav>
        )}
        <div class="scroll padded" ref={scroller} tabIndex={0} role="region" aria-label="The diff">
          {!data && !error && <p class="muted">Loading…</p>}
          {error !== undefined && (
            <Empty title="The changes cannot be shown">
              {scope === PENDING ? inPageWords(error) : messageOf(error)}
            </Empty>
          )}
          {point && point.kind !== "turn" && (
            <p class="muted aside">These are the changes from that {point.kind} on. Rewind takes them back.</p>
          )}
          {data?.total_files === 0 && (
            <Empty title="No changes">
              {pending?.total_files
                ? "Apply would take back what was applied earlier."
                : "Changes made by the agent, commands and file tools appear here."}
            </Empty>
          )}
          {data?.files.map((file) => (
            <FileDiff
              key={file.path}
              file={file}
              subject={subject}
              isSplit={isSplit.value && isWide.value}
              isApplied={isApplied(file.path)}
              comments={comments}
            />
          ))}
          {only && <Button onPress={() => setOnly("")}>Show all files</Button>}
          {data?.hasMore && <Button onPress={() => setLimit(limit + SHOWN_CHARACTERS)}>Show more</Button>}
          {data?.left_out && (
            <p class="muted aside">Left out as ignored, too large or unreadable: {data.left_out.join(", ")}</p>
          )}
          {data?.checkpoint_error && <p class="bad aside">{data.checkpoint_error}</p>}
        </div>
      </div>
      {comments && <ReviewBar session={session} />}
    </div>
  );
}
