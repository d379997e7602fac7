// The dialog for sharing a session.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { call } from "../state/api";
import { status } from "../state/store";
import { Button, Choice, Dialog, Field } from "./controls";

const ACCESS = [
  ["read", "Read"],
  ["write", "Prompt, run and write"],
];

export function Share({ session: { session_id, name } }: { session: Status }): VNode {
  const [hint, setHint] = useState<string>();
  const act = async (fields: Record<string, string>): Promise<boolean> => {
    if (!fields.with) throw new Error("Give a name, or * for everyone.");
    const access = fields.access as Input<"session_share">["access"];
    const shared = await call("session_share", { session_id, with: fields.with, access });
    setHint(shared.hint);
    return !shared.hint;
  };
  return (
    <Dialog title={`Share ${name}`} verb="Share" act={act}>
      <Field label="With" name="with" placeholder="A name, or * for everyone" />
      <Choice label="They may" name="access" options={ACCESS} />
      {status.value?.shares.map((share) => (
        <div class="inline" key={share.with}>
          <span>
            <b>{share.with === "*" ? "Everyone" : share.with}</b> can {share.access}
          </span>
          <Button class="quiet" onPress={() => call("session_share", { session_id, with: share.with, access: "none" })}>
            Remove
          </Button>
        </div>
      ))}
      {hint && (
        <p class="tinted waiting" role="alert">
          {hint}
        </p>
      )}
    </Dialog>
  );
}
