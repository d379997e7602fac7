// Comments on the lines of a diff. They are collected, and sent to the agent as one prompt.

import { type Signal, signal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { pluralize } from "../common/words";
import { draft } from "../state/hooks";
import { sendMessage } from "../state/prompting";
import { mayChange, say } from "../state/store";
import { Button } from "../views/controls";
import type { Line } from "./patch";

export type Comment = { path: string; line: Line; text: string };

/** The diff holds still while this is true, so that the line does not move from under the comment. */
export const isWritingComment = signal(false);

export const commentsOf = (session_id: string): Signal<Comment[]> => draft(`${session_id}.comments`, []);

export const isOnLine = ({ line }: Comment, other: Line): boolean =>
  line.text === other.text && (other.new ? line.new === other.new : line.old === other.old && !line.new);

/** The line is quoted, because its number may have changed since. */
function textOf({ path, line, text }: Comment): string {
  const place = line.new ? `${path}:${line.new}` : `${path}, removed line ${line.old}`;
  return `${place}\n> ${line.text}\n${text.trim()}`;
}

const promptOf = (comments: Comment[]): string =>
  ["Please address these comments on your changes.", ...comments.map(textOf)].join("\n\n");

export function CommentBox({ comment, all }: { comment: Comment; all: Signal<Comment[]> }): VNode {
  const ref = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (!comment.text) ref.current?.focus();
    return () => void (isWritingComment.value = false);
  }, []);
  const replace = (...others: Comment[]): void =>
    void (all.value = all.value.flatMap((it) => (it === comment ? others : [it])));
  return (
    <div class="comment inline">
      <textarea
        ref={ref}
        aria-label={`Comment on line ${comment.line.new ?? comment.line.old} of ${comment.path}`}
        value={comment.text}
        onFocus={() => (isWritingComment.value = true)}
        onBlur={() => (isWritingComment.value = false)}
        onInput={(event) => replace({ ...comment, text: event.currentTarget.value })}
      />
      <Button class="quiet" onPress={() => replace()}>
        Remove
      </Button>
    </div>
  );
}

export function ReviewBar({ session }: { session: Status }): VNode | null {
  const all = commentsOf(session.session_id);
  const written = all.value.filter((comment) => comment.text.trim());
  if (!written.length) return null;
  const send = async (): Promise<void> => {
    const untilCheck = Boolean(session.check_command) && mayChange(session, "session_check");
    await sendMessage(session.session_id, { text: promptOf(written), untilCheck });
    all.value = all.value.filter((comment) => !written.includes(comment));
    say(`Sent ${pluralize(written.length, "comment")} to the agent.`);
  };
  return (
    <div class="tools review">
      <details>
        <summary>{pluralize(written.length, "comment")}</summary>
        <div tabIndex={0}>
          {written.map((comment) => (
            <div class="inline">
              <pre>{textOf(comment)}</pre>
              <Button class="quiet" onPress={() => (all.value = all.value.filter((it) => it !== comment))}>
                Remove
              </Button>
            </div>
          ))}
        </div>
      </details>
      <div class="actions">
        <Button class="quiet" onPress={() => (all.value = [])}>
          Discard
        </Button>
        <Button class="primary" onPress={send}>
          Send to the agent
        </Button>
      </div>
    </div>
  );
}
