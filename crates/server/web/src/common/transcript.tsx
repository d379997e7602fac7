// Shows a session's entries as a conversation, with each tool call collapsed to one line.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Dot, Picture } from "./basics";
import { Coloured } from "./code";
import { type CallItem, type Item, itemsOf, parseFields, undoneTest } from "./items";
import { Markdown } from "./markdown";
import { asText, callSummary, localTime } from "./words";

const FIELD_CLASSES = new Map([
  ["old_text", "removed"],
  ["new_text", "added"],
]);

/** All of a call's arguments, or of its result. An edit's old and new text are coloured as in a diff. */
export function FieldList({ fields }: { fields: Fields }): VNode {
  // An outside agent's call may have several edits.
  const flat = Object.entries(fields).flatMap(([name, value]): [string, unknown][] =>
    name === "edits" && Array.isArray(value) ? value.flatMap((edit) => Object.entries({ ...edit })) : [[name, value]],
  );
  return (
    <dl class="fields">
      {flat.map(([name, value]) => (
        <>
          <dt>{asText(name)}</dt>
          <dd class={FIELD_CLASSES.get(name)}>{asText(value)}</dd>
        </>
      ))}
    </dl>
  );
}

function Result({ tool, outcome }: Required<Pick<CallItem, "tool" | "outcome">>): VNode {
  if (outcome.image) return <Picture image={outcome.image} alt="The result" />;
  const fields = tool === "read_file" && !outcome.text.startsWith('{"error"') ? undefined : parseFields(outcome.text);
  const error = (fields as Partial<ErrorBody> | undefined)?.error?.message;
  if (fields && !error) return <FieldList fields={fields} />;
  return (
    <pre class="result">
      <Coloured text={error ?? outcome.text} />
    </pre>
  );
}

function ToolCall({ tool, input, state, note, outcome }: CallItem): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="call" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Dot {...state} />
        <b>{tool}</b>
        <code>{callSummary(input)}</code>
        <span class="by">{note}</span>
      </summary>
      {isOpen && (
        <div tabIndex={0}>
          <FieldList fields={input} />
          {outcome && <Result tool={tool} outcome={outcome} />}
        </div>
      )}
    </details>
  );
}

function Prompt({ entry }: { entry: EntryOf<"turn_started" | "steered"> }): VNode {
  return (
    <div class="prompt">
      <header>
        <b>{entry.by}</b>
        {entry.type === "steered" && " steered"}
        <time dateTime={entry.at}>{localTime(entry.at)}</time>
      </header>
      <p>{entry.text}</p>
      {entry.type === "turn_started" && entry.images && (
        <div class="images">
          {entry.images.map((image) => (
            <Picture image={image} alt="The prompt's image" />
          ))}
        </div>
      )}
    </div>
  );
}

function draw(item: Item): VNode {
  if (item.kind === "call") return <ToolCall {...item} />;
  if (item.kind === "prompt") return <Prompt entry={item.entry} />;
  return item.kind === "text" ? <Markdown text={item.text} /> : <p class={item.kind}>{item.text}</p>;
}

export function Transcript({ entries, liveText }: { entries: Entry[]; liveText?: string }): VNode {
  const log = useMemo(() => {
    const isUndone = undoneTest(entries);
    return (
      <div class="entries" role="log">
        {itemsOf(entries).map((item) => (
          <div key={item.key} class={`${item.kind}-item${isUndone(item.seq) ? " undone" : ""}`}>
            {draw(item)}
          </div>
        ))}
      </div>
    );
  }, [entries]);
  return (
    <>
      {log}
      <div class="live-text">{liveText && <Markdown text={liveText} />}</div>
    </>
  );
}
