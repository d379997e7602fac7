// The message box, with the images that are picked, pasted or dropped for the next prompt.

import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { dataUrl } from "../common/data-url";
import { call } from "../state/api";
import { draft } from "../state/hooks";
import { sendMessage } from "../state/prompting";
import { mayChange, showError } from "../state/store";
import { Button } from "./controls";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export function Composer({ session }: { session: Status }): VNode {
  const { session_id, busy } = session;
  const [text, wantsCheck] = [draft(`${session_id}.message`, ""), draft(`${session_id}.until`, true)];
  const [images, picker] = [draft<string[]>(`${session_id}.images`, [], false), useRef<HTMLInputElement>(null)];
  const [mayPrompt, mayCheck] = [
    mayChange(session, "session_prompt"),
    session.check_command && mayChange(session, "session_check"),
  ];
  const sending = useRef(Promise.resolve());

  const attach = (files: FileList | null | undefined, event?: Event): void => {
    const all = [...(files ?? [])];
    if (!all.length) return;
    event?.preventDefault();
    const other = all.find((file) => !IMAGE_TYPES.includes(file.type));
    if (other) return showError(`${other.name} is not a PNG, JPEG, GIF or WebP image.`);
    Promise.all(all.map(dataUrl)).then((urls) => (images.value = [...images.value, ...urls]), showError);
  };
  // The box is emptied at once, so that a person can type on. A message that fails is put back.
  const send = (): void => {
    const message = { text: text.value, images: images.value, untilCheck: Boolean(mayCheck) && wantsCheck.value };
    if (!message.text.trim()) return;
    [text.value, images.value] = ["", []];
    sending.current = sending.current
      .then(() => sendMessage(session_id, message))
      .catch((error) => {
        [text.value, images.value] = [
          [message.text, text.value].filter(Boolean).join("\n"),
          [...message.images, ...images.value],
        ];
        showError(error);
      });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    send();
  };
  return (
    <>
      <div class="images">
        {images.value.map((src, at) => (
          <div>
            <img src={src} alt={`Attached image ${at + 1}`} />
            <Button class="quiet" onPress={() => (images.value = images.value.toSpliced(at, 1))}>
              Remove
            </Button>
          </div>
        ))}
      </div>
      <input
        ref={picker}
        type="file"
        accept={IMAGE_TYPES.join(",")}
        multiple
        hidden
        onChange={({ currentTarget }) => (attach(currentTarget.files), (currentTarget.value = ""))}
      />
      <div class="composer">
        <textarea
          rows={1}
          aria-label="Message"
          disabled={!mayPrompt}
          placeholder={
            mayPrompt
              ? busy
                ? "Steer the turn…"
                : "Give the agent a task…"
              : "You can read this session, but not work in it"
          }
          value={text.value}
          onInput={(event) => (text.value = event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={(event) => attach(event.clipboardData?.files, event)}
          onDrop={(event) => attach(event.dataTransfer?.files, event)}
        />
        <div class="actions">
          {mayCheck && !busy && (
            <label class="checkbox">
              <input
                type="checkbox"
                checked={wantsCheck.value}
                onChange={(event) => (wantsCheck.value = event.currentTarget.checked)}
              />
              Until the check passes
            </label>
          )}
          {busy && mayChange(session, "session_cancel") && (
            <Button
              class="danger"
              onPress={() => call("session_cancel", { session_id, turn_id: session.last_turn?.turn_id })}
            >
              Cancel turn
            </Button>
          )}
          {mayPrompt && !busy && (
            <Button class="quiet" onPress={() => picker.current?.click()}>
              Add image
            </Button>
          )}
          {mayPrompt && (
            <Button class="primary" onPress={send}>
              {busy ? "Steer" : "Send"}
            </Button>
          )}
        </div>
      </div>
    </>
  );
}
