// Requests to the host. Each needs two secrets: the sign-in cookie, and a key that all tabs share
// through local storage.

import { sleep } from "./dom.js";

const KEY = "wharf.key";
const RETRY_MS = 500;

export class Failure extends Error {
  /** @param {ErrorCode} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** Fires "online" or "offline" after each request, by whether the host answered, and "signedout". */
export const connection = new EventTarget();

export const hasKey = () => localStorage.getItem(KEY) !== null;

/** Whether trying again later may work. @param {unknown} error */
export const isTransient = (error) =>
  !(error instanceof Failure) || error.code === "unavailable" || error.code === "quota_exceeded";

/** @param {string} path @param {RequestInit} init @returns {Promise<Response>} */
async function send(path, init) {
  const key = localStorage.getItem(KEY) ?? "";
  const response = await fetch(path, {
    ...init,
    cache: "no-store",
    headers: { ...init.headers, "x-wharf-key": key },
  }).catch(() => undefined);
  init.signal?.throwIfAborted();
  /** @type {ErrorBody["error"] | undefined} */
  const error = response?.ok ? undefined : (await response?.json().catch(() => undefined))?.error;
  connection.dispatchEvent(new Event(response?.ok || error ? "online" : "offline"));
  if (response?.ok) return response;
  if (!error) throw new Failure("unavailable", "The host is not responding.");
  if (error.code === "unauthorized" && path !== "/auth/redeem") {
    // Another tab may just have signed in, which replaces the cookie and then the key.
    await sleep(RETRY_MS);
    if (key !== (localStorage.getItem(KEY) ?? "")) return send(path, init);
    connection.dispatchEvent(new Event("signedout"));
  }
  throw new Failure(error.code, error.message);
}

/** @type {Call} */
export const call = async (tool, input, signal) =>
  (await send(`/api/tools/${tool}`, { method: "POST", body: JSON.stringify(input), signal })).json();

/** @param {string} code */
export async function signIn(code) {
  const { key } = await (await send("/auth/redeem", { method: "POST", body: code })).json();
  localStorage.setItem(KEY, key);
}

/** @param {string} token */
export async function signInWithToken(token) {
  const response = await fetch("/auth/link", { method: "POST", headers: { authorization: `Bearer ${token.trim()}` } });
  if (!response.ok) throw new Error("The host did not accept this token.");
  await signIn((await response.json()).code);
}

export async function signOut() {
  await send("/auth/logout", { method: "POST" });
  localStorage.removeItem(KEY);
  connection.dispatchEvent(new Event("signedout"));
}

/** @returns {Promise<{oidc: boolean}>} */
export const signInMethods = async () => (await send("/auth/ways", {})).json();

/**
 * Runs `step` in a loop while the page is visible. A browser opens at most six connections to a
 * host, so a hidden tab aborts its step. Transient errors, such as those during a restart of the
 * host, are retried. Any other error ends the loop.
 * @param {AbortSignal} signal @param {(signal: AbortSignal) => Promise<unknown>} step
 */
export async function repeat(signal, step) {
  while (!signal.aborted) {
    const attempt = new AbortController();
    const visibilityChanged = new Promise((resolve) =>
      document.addEventListener("visibilitychange", resolve, { signal: attempt.signal }),
    );
    void visibilityChanged.then(() => attempt.abort());
    try {
      await (document.hidden ? visibilityChanged : step(AbortSignal.any([signal, attempt.signal])));
    } catch (error) {
      if (!isTransient(error)) throw error;
      await sleep(RETRY_MS);
    } finally {
      attempt.abort();
    }
  }
}

/**
 * Streams a session's events after the entry `after`. A reconnect loses and repeats nothing.
 * @param {string} session @param {number} after @param {AbortSignal} signal
 * @param {{entry(entry: Entry): void, text(text: LiveText): void}} handlers
 */
export function follow(session, after, signal, handlers) {
  let lastEventId = String(after);
  return repeat(signal, async (signal) => {
    const headers = { "last-event-id": lastEventId };
    const response = await send(`/api/sessions/${session}/events`, { headers, signal });
    let unparsed = "";
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk; (chunk = (await reader?.read())?.value);) {
      const events = (unparsed + chunk).split("\n\n");
      unparsed = events.pop() ?? "";
      for (const event of events) {
        const fields = Object.fromEntries(event.split("\n").map((line) => line.split(/: ?(.*)/s, 2)));
        const data = fields.data && JSON.parse(fields.data);
        if (fields.event === "failure") {
          const { error } = /** @type {ErrorBody} */ (data);
          throw new Failure(error.code, error.message);
        }
        if (fields.event === "entry") handlers.entry(data);
        if (fields.event === "text") handlers.text(data);
        lastEventId = fields.id ?? lastEventId;
      }
    }
    await sleep(RETRY_MS);
  });
}
