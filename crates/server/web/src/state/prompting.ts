// Sending text to a session's agent, so that sending it again after a lost reply does it only once.

import { call, isTransient, randomHex } from "./api";

export type Message = { text: string; images?: string[]; untilCheck?: boolean };

/** For each session, the request whose reply has been lost. */
const unanswered = new Map<string, { content: string; request(): Promise<unknown> }>();

async function requestFor(session_id: string, { text, images, untilCheck }: Message): Promise<() => Promise<unknown>> {
  // A turn may have started or ended since the page last heard.
  const { busy } = await call("session_status", { session_id });
  const common = { session_id, text, idempotency_key: randomHex() };
  if (!busy) return () => call("session_prompt", { ...common, images, until_check: untilCheck, wait_seconds: 0 });
  if (images?.length) throw new Error("Steering cannot have images. Wait for the turn, or remove them.");
  return () => call("session_steer", common);
}

/** Starts a turn, or steers the one that is running. */
export async function sendMessage(session_id: string, message: Message): Promise<void> {
  const earlier = unanswered.get(session_id);
  const content = JSON.stringify(message);
  const request = earlier?.content === content ? earlier.request : await requestFor(session_id, message);
  unanswered.delete(session_id);
  await request().catch((error) => {
    if (isTransient(error)) unanswered.set(session_id, { content, request });
    throw error;
  });
}
