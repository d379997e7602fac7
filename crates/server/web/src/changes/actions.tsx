// The dialogs that apply, land, rewind, sync, close or delete. Each names its session and its files, and
// insists on the revision that it has shown.

import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { asText, pluralize } from "../common/words";
import { call, hasCode, isTransient, randomHex } from "../state/api";
import { useIsUnread, useSnapshot } from "../state/hooks";
import { say, showError } from "../state/store";
import { Checkbox, Dialog, Field, inPageWords } from "../views/controls";
import type { Point } from "./outline";
import { type Subject, loadNames } from "./patch";

/** Beyond this many, files are only counted. */
const LISTED_FILES = 5000;
/** What cannot be brought back comes first. */
const EFFECTS = ["deleted", "modified", "added"];
const UNDONE_AS = { added: "deleted", modified: "modified", deleted: "added" };

type Props = { session: Status };
type ReviewedProps = {
  title: string;
  verb: string;
  subject: Subject;
  act(revision: string | undefined, fields: Record<string, string>): Promise<unknown>;
  isDangerous?: boolean;
  /** Whether the action is possible even if its files cannot be listed. */
  worksUnseen?: boolean;
  children: ComponentChildren;
};

function FileList({ listed, isUndone }: { listed: Output<"session_diff">; isUndone?: boolean }): VNode {
  const { total_files, left_out, checkpoint_error } = listed;
  const files = listed.files.map(({ path, status }) => ({ path, effect: isUndone ? UNDONE_AS[status] : status }));
  files.sort((a, b) => EFFECTS.indexOf(a.effect) - EFFECTS.indexOf(b.effect));
  return (
    <>
      <b>{total_files ? pluralize(total_files, "file") : "No files"}</b>
      {total_files > 0 && (
        <ul class="affected" tabIndex={0}>
          {files.slice(0, LISTED_FILES).map(({ path, effect }) => (
            <li>
              <span class={effect === "deleted" ? "bad" : "muted"}>{effect}</span>
              <code>{asText(path)}</code>
            </li>
          ))}
          {total_files > LISTED_FILES && <li>and {total_files - LISTED_FILES} more</li>}
        </ul>
      )}
      {left_out && <p class="muted">Left out as ignored, too large or unreadable: {left_out.join(", ")}</p>}
      {checkpoint_error && <p class="bad">{checkpoint_error}</p>}
    </>
  );
}

/** If the session changes before the person confirms, the host refuses, and the dialog shows the files anew. */
function Reviewed({ subject, act, worksUnseen, children, ...rest }: ReviewedProps): VNode {
  const [attempt, setAttempt] = useState(0);
  const { data, error } = useSnapshot(attempt, (signal) => loadNames(subject, signal));
  const isUnread = useIsUnread(data) && attempt > 0;
  const confirm = (fields: Record<string, string>): Promise<unknown> =>
    act(data?.revision, fields).catch((error) => {
      if (!isTransient(error)) setAttempt(attempt + 1);
      const isStale = hasCode(error, "edit_conflict") && error.message.includes("at that revision");
      throw isStale
        ? new Error("Nothing was changed, because the session has changed since you looked. Look again.")
        : error;
    });
  return (
    <Dialog {...rest} act={(data && !isUnread) || (error && worksUnseen) ? confirm : undefined}>
      {children}
      {data ? (
        <FileList listed={data} isUndone={subject.onwards} />
      ) : (
        <p class={error ? "bad" : "muted"}>{error ? inPageWords(error) : "Looking at the files…"}</p>
      )}
    </Dialog>
  );
}

const InsistOnCheck = ({ session }: Props): VNode | null =>
  session.check_command ? <Checkbox label="Only if these files have passed the check" name="checked" isOn /> : null;

export function Apply({ session }: Props): VNode {
  const { session_id, name, source } = session;
  const act: ReviewedProps["act"] = async (revision, { checked }) => {
    const { total_files, hint } = await call("session_apply", {
      session_id,
      revision,
      require_check: Boolean(checked),
    });
    say(`Applied ${pluralize(total_files, "file")}. ${hint ?? ""}`);
  };
  return (
    <Reviewed title={`Apply the changes of ${name}?`} verb="Apply" subject={{ session_id, pending: true }} act={act}>
      <p>
        This changes your files in <code>{source}</code>, all or none.
      </p>
      <InsistOnCheck session={session} />
    </Reviewed>
  );
}

export function Land({ session }: Props): VNode {
  const { session_id, name, source, title } = session;
  const [key, setKey] = useState(randomHex);
  const act: ReviewedProps["act"] = async (revision, { branch, message, checked }) => {
    const request = { session_id, revision, branch, message, require_check: Boolean(checked), idempotency_key: key };
    const landed = await call("session_land", request).catch((error) => {
      if (!isTransient(error)) setKey(randomHex());
      throw error;
    });
    say([`Landed ${pluralize(landed.commits, "commit")} on ${landed.branch}.`, ...(landed.warnings ?? [])].join(" "));
  };
  return (
    <Reviewed title={`Land the work of ${name}?`} verb="Land" subject={{ session_id }} act={act}>
      <p>
        This commits the work, and puts it on a branch in <code>{source}</code>. Your files there do not change. The
        session's own commits go along as they are, and the list below is what they all add up to.
      </p>
      <Field
        label="Branch"
        name="branch"
        placeholder={session.landed ?? "wharf/ and the session's name"}
        defaultValue={session.landed}
      />
      <Field label="Commit message" name="message" placeholder={title} />
      <InsistOnCheck session={session} />
    </Reviewed>
  );
}

/** `later` has what the rewind undoes besides `point`. */
export function Rewind({
  session: { session_id, name },
  point,
  later,
  onDone,
}: Props & { point: Point; later: Point[]; onDone(): void }): VNode {
  const act: ReviewedProps["act"] = async (revision) => {
    const { total_files } = await call("session_rewind", { session_id, turn_id: point.id, revision });
    say(`Rewound ${pluralize(total_files, "file")}. To undo that, choose the rewind in the list and rewind again.`);
    onDone();
  };
  return (
    <Reviewed
      title={`Rewind ${name}?`}
      verb="Rewind"
      isDangerous
      subject={{ session_id, turn_id: point.id, onwards: true }}
      act={act}
    >
      <p>The conversation, and the files that this session has changed, go back to before “{point.label}”.</p>
      {later.length > 0 && (
        <>
          <b class="tinted waiting">This also undoes what came after it:</b>
          <ul class="affected" tabIndex={0}>
            {later.map((it) => (
              <li>{it.label}</li>
            ))}
          </ul>
        </>
      )}
      <p>This is what happens to the files:</p>
    </Reviewed>
  );
}

export function Sync({ session: { session_id, name } }: Props): VNode {
  const act = async ({ from }: Record<string, string>): Promise<void> => {
    const { commits, conflicts, ...synced } = await call("session_sync", { session_id, from });
    const text = [`Took in ${pluralize(commits, "commit")} from ${synced.from}.`, ...(synced.warnings ?? [])].join(" ");
    if (conflicts.length)
      showError(`${text} There are conflicts in ${conflicts.join(", ")}. Ask the agent to resolve them.`);
    else say(text);
  };
  return (
    <Dialog title={`Sync ${name}?`} verb="Sync" act={act}>
      <p>
        The source's newer commits are merged into the clone. Conflicts become markers in the files, and a rewind undoes
        it all.
      </p>
      <Field label="From" name="from" placeholder="The branch that the clone came from" />
    </Dialog>
  );
}

export function Close({ session: { session_id, name, closed, unsaved } }: Props): VNode {
  const leave = (): void => location.assign("#/");
  if (!closed)
    return (
      <Dialog
        title={`Close ${name}?`}
        verb="Close session"
        act={() => call("session_close", { session_id }).then(leave)}
      >
        <p>
          Its turn and terminals end, and it is hidden from the list. It keeps its files, and reopens when it is used.
        </p>
      </Dialog>
    );
  const act: ReviewedProps["act"] = async (revision) => {
    if (!(await call("session_status", { session_id })).closed)
      throw new Error("Nothing was deleted, because the session is in use again.");
    await call("session_close", { session_id, delete: true, revision }).then(leave);
  };
  return (
    <Reviewed
      title={`Delete ${name}?`}
      verb="Delete session"
      isDangerous
      worksUnseen
      subject={{ session_id }}
      act={act}
    >
      <p>Its log, and any folder that Wharf made for it, are permanently deleted.</p>
      <p class={unsaved ? "bad" : "muted"}>
        {unsaved ? "It has work that is nowhere else." : "Its work is kept elsewhere."} These are its changes:
      </p>
    </Reviewed>
  );
}
