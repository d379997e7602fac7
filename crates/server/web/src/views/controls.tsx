// Buttons, keys and dialogs.

import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../common/words";
import { dialog, showError } from "../state/store";

type ButtonProps = { onPress(): unknown; class?: string; isDisabled?: boolean; children: ComponentChildren };

/** Ignores presses while its action runs, and shows the error if that fails. It keeps the focus meanwhile. */
export function Button({ onPress, isDisabled, children, ...rest }: ButtonProps): VNode {
  const [isBusy, setBusy] = useState(false);
  const press = async (): Promise<void> => {
    if (isBusy || isDisabled) return;
    setBusy(true);
    await (async () => onPress())().catch(showError);
    setBusy(false);
  };
  return (
    <button type="button" class={rest.class} aria-disabled={isBusy || isDisabled} onClick={press}>
      {children}
    </button>
  );
}

/** Handles the keys that are meant for the page, and not for a field or the browser. */
export function useShortcuts(handle: (key: string) => (() => void) | undefined): void {
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => {
      const isTyping = document.activeElement?.matches(
        "input:not([type=checkbox]), textarea, select, dialog, dialog *",
      );
      const action = !(event.ctrlKey || event.metaKey || event.altKey || isTyping) && handle(event.key);
      if (!action) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  });
}

/** The host's messages name tools and arguments. These are the page's words for them. */
const PAGE_WORDS: [RegExp, string][] = [
  [/\bcwd\b/g, "the folder"],
  [/(?:pass )?scratch: true/g, "leave the folder empty"],
  [/\bisolate\b/g, "a private clone"],
  [/pass (?:it|that|its name) as session_id|use it as session_id/gi, "open that session"],
  [/(?:call )?\bsession_sync\b/gi, "press Sync"],
  [/(?:call )?\bsession_check\b/gi, "press Check"],
  [/\bsession_apply\b/g, "Apply"],
  [/\bsession_diff\b/g, "the Changes view"],
  [/\bsession_(?:list|id)\b/g, "the list"],
  [/^with: /, ""],
];

export function inPageWords(error: unknown): string {
  const text = PAGE_WORDS.reduce((all, [pattern, words]) => all.replace(pattern, words), messageOf(error));
  return text.replace(
    /(^|\. )(the|press|leave|a|open) /g,
    (_, end, word) => `${end}${word[0].toUpperCase()}${word.slice(1)} `,
  );
}

type DialogProps = {
  title: string;
  verb: string;
  /** If absent, there is nothing to confirm yet. If it gives false, the dialog stays open. */
  act?: (fields: Record<string, string>) => Promise<unknown>;
  isDangerous?: boolean;
  children?: ComponentChildren;
};

/** A form in a modal dialog, which closes when its action has succeeded. */
export function Dialog({ title, verb, act, isDangerous, children }: DialogProps): VNode {
  const [ref, id] = [useRef<HTMLDialogElement>(null), useId()];
  const [[isBusy, problem], setProgress] = useState([false, ""]);
  const [own] = useState(dialog.peek());
  useLayoutEffect(() => ref.current?.showModal(), []);
  const submit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    if (isBusy || !act) return;
    setProgress([true, ""]);
    const fields = [...new FormData(event.target as HTMLFormElement)].map(([name, value]) => [
      name,
      String(value).trim(),
    ]);
    await act(Object.fromEntries(fields)).then(
      (result) => (result === false ? setProgress([false, ""]) : ref.current?.close()),
      (error) => (ref.current?.open ? setProgress([false, inPageWords(error)]) : showError(inPageWords(error))),
    );
  };
  return (
    <dialog ref={ref} aria-labelledby={id} onClose={() => dialog.peek() === own && (dialog.value = undefined)}>
      <form onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        {children}
        {problem && (
          <p class="bad" role="alert">
            {problem}
          </p>
        )}
        <div class="actions">
          <button type="button" onClick={() => ref.current?.close()}>
            Cancel
          </button>
          <button class={isDangerous ? "primary danger" : "primary"} aria-disabled={isBusy || !act}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

type FieldProps = { label: string; name: string; placeholder?: string; defaultValue?: string; list?: string };

export const Field = ({ label, list, ...input }: FieldProps): VNode => (
  <label>
    {label}
    <input type="text" {...input} {...(list && { list })} autocomplete="off" spellcheck={false} />
  </label>
);

/** `options` has pairs of a value and its label. */
export const Choice = ({ label, name, options }: { label: string; name: string; options: string[][] }): VNode => (
  <label>
    {label}
    <select name={name} aria-label={label}>
      {options.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  </label>
);

export const Checkbox = ({ label, name, isOn }: { label: string; name: string; isOn?: boolean }): VNode => (
  <label class="checkbox">
    <input type="checkbox" name={name} value="true" defaultChecked={isOn} />
    {label}
  </label>
);
