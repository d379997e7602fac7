// One file's part of a diff: its lines in one column or two, or its picture.

import type { Signal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { LineCounts } from "../common/basics";
import { highlight } from "../common/code";
import { dataUrl } from "../common/data-url";
import { asText, messageOf, pluralize } from "../common/words";
import { useLoad } from "../state/hooks";
import { type Comment, CommentBox, isOnLine } from "./comments";
import { type FilePatch, type Line, type Subject, loadBinary } from "./patch";

const PICTURE = /\.(png|jpe?g|gif|webp|avif|bmp|ico)$/i;
/** More lines than this are drawn only on request. */
const SHOWN_LINES = 1000;
const SIGNS = { added: "+", removed: "−", same: "", hunk: "" };

type Props = {
  file: FilePatch;
  subject: Subject;
  isSplit?: boolean;
  isApplied?: boolean;
  /** If this is set, lines can be commented on. */
  comments?: Signal<Comment[]>;
};

/** The rows of a split diff. Removed lines stand beside the added lines that follow them. */
function sideBySide(lines: Line[]): (Line | undefined)[][] {
  const rows: (Line | undefined)[][] = [];
  let unpaired = 0;
  for (const line of lines) {
    if (line.kind === "added" && unpaired) rows[rows.length - unpaired--][1] = line;
    else if (line.kind === "added") rows.push([undefined, line]);
    else if (line.kind === "removed") [rows[rows.length], unpaired] = [[line, undefined], unpaired + 1];
    else [rows[rows.length], unpaired] = [line.kind === "hunk" ? [line] : [line, line], 0];
  }
  return rows;
}

function NewPicture({ file, subject }: Props): VNode {
  const { data, error } = useLoad(file.version, 0, async (signal) => {
    const type = `image/${file.path.split(".").at(-1)}`;
    return dataUrl(new Blob([await loadBinary(subject, file.path, signal)], { type }));
  });
  return <p class="muted">{data ? <img src={data} alt={file.path} /> : error ? messageOf(error) : "Loading…"}</p>;
}

/** The lines of a file are one stop for the Tab key, and the arrow keys move among them. */
function moveFocus(event: KeyboardEvent): void {
  const buttons = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>("button.sign")];
  const [step, at] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], buttons.indexOf(event.target as HTMLElement)];
  if (!step || at < 0) return;
  event.preventDefault();
  buttons[at + step]?.focus();
}

function Lines({ file: { path, lines }, isSplit, comments }: Props): VNode {
  const [limit, setLimit] = useState(SHOWN_LINES);
  const own = comments?.value.filter((comment) => comment.path === path) ?? [];
  const add = (line: Line): void => {
    if (comments && !comments.value.some((it) => it.path === path && isOnLine(it, line)))
      comments.value = [...comments.value, { path, line, text: "" }];
  };
  const draw = (line: Line | undefined, numbers: (number | undefined)[]): VNode => {
    if (!line || line.kind === "hunk")
      return <div class={line ? "line hunk" : "line"}>{line && <span>{line.text}</span>}</div>;
    // A change of line ending would otherwise look like no change.
    const ending = line.kind !== "same" && line.text.endsWith("\r") && <span class="muted">␍</span>;
    const label = `Comment on ${line.new ? "line" : "removed line"} ${line.new ?? line.old}`;
    return (
      <div class={`line ${line.kind}`}>
        {numbers.map((number) => (
          <i>{number}</i>
        ))}
        {comments ? (
          <button
            class="sign"
            aria-label={label}
            title={label}
            tabIndex={line === lines[1] ? 0 : -1}
            onClick={() => add(line)}
          >
            {SIGNS[line.kind]}
          </button>
        ) : (
          <i class="sign">{SIGNS[line.kind]}</i>
        )}
        <span>
          {highlight(asText(line.text.replace(/\r$/, "")), path)}
          {ending}
        </span>
      </div>
    );
  };
  const rows = useMemo((): [(Line | undefined)[], VNode][] => {
    const shown = lines.slice(0, limit);
    if (!isSplit) return shown.map((line) => [[line], draw(line, [line.old, line.new])]);
    return sideBySide(shown).map((row) => [
      row,
      <div class="halves">{row.map((it, side) => draw(it, [side ? it?.new : it?.old]))}</div>,
    ]);
  }, [lines, limit, isSplit, comments]);
  const boxes = (row: (Line | undefined)[]): ComponentChildren =>
    comments &&
    own
      .filter((it) => row.some((line) => line && isOnLine(it, line)))
      .map((it) => <CommentBox comment={it} all={comments} />);
  return (
    <div class="lines" onKeyDown={moveFocus}>
      {comments &&
        own
          .filter((it) => !lines.some((line) => isOnLine(it, line)))
          .map((it) => (
            <>
              <div class="moved">This line has moved or changed: {it.line.text}</div>
              <CommentBox comment={it} all={comments} />
            </>
          ))}
      {rows.map(([row, drawn]) => (
        <>
          {drawn}
          {boxes(row)}
        </>
      ))}
      {lines.length > limit && (
        <button class="quiet" onClick={() => setLimit(limit + 4 * SHOWN_LINES)}>
          Show more of the other {pluralize(lines.length - limit, "line")}
        </button>
      )}
    </div>
  );
}

export function FileDiff(props: Props): VNode {
  const { path, status, lines, isBinary, note } = props.file;
  const count = (kind: Line["kind"]): number => lines.filter((line) => line.kind === kind).length;
  const isPicture = isBinary && PICTURE.test(path) && status !== "deleted";
  return (
    <details class="file" open data-path={path}>
      <summary>
        <code>{asText(path)}</code>
        {props.isApplied && <span class="badge done">applied</span>}
        {status !== "modified" && <span class="badge">{status}</span>}
        {lines.length > 0 && !props.file.isCut && <LineCounts added={count("added")} removed={count("removed")} />}
      </summary>
      {note && <p class="muted">{note}</p>}
      {isPicture && <NewPicture {...props} />}
      {lines.length > 0 && <Lines {...props} />}
      {!isPicture && !note && !lines.length && <p class="muted">The file is {isBinary ? "binary" : "empty"}.</p>}
    </details>
  );
}
