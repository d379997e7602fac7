// Calling the host. The cookie is half of the secret; the key, which all tabs share, is the other.

import { pause } from "./dom.js";

const KEY = "wharf.key";
const RETRY_MS = 500;

export class Failure extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** Fires "online" or "offline" as the host answers or not, and "signedout". */
export const connection = new EventTarget();

export const hasKey = () => localStorage.getItem(KEY) !== null;

/** Whether trying again later may work. @param {unknown} error */
export const isTransient = (error) =>
  !(error instanceof Failure) || ["unavailable", "quota_exceeded"].includes(error.code);

/** @param {string} path @param {RequestInit} init @returns {Promise<Response>} */
async function send(path, init) {
  const key = localStorage.getItem(KEY) ?? "";
  const response = await fetch(path, {
    ...init,
    cache: "no-store",
    headers: { ...init.headers, "x-wharf-key": key },
  }).catch(() => undefined);
  init.signal?.throwIfAborted();
  const error = response?.ok ? undefined : (await response?.json().catch(() => undefined))?.error;
  connection.dispatchEvent(new Event(response?.ok || error ? "online" : "offline"));
  if (response?.ok) return response;
  if (!error) throw new Failure("unavailable", "The host does not answer.");
  if (error.code === "unauthorized" && path !== "/auth/redeem") {
    // Another tab may just have signed in, and replaced both halves.
    await pause(RETRY_MS);
    if (key !== (localStorage.getItem(KEY) ?? "")) return send(path, init);
    connection.dispatchEvent(new Event("signedout"));
  }
  throw new Failure(error.code, error.message);
}

/** @type {Call} */
export const call = async (tool, input = {}, signal) =>
  (await send(`/api/tools/${tool}`, { method: "POST", body: JSON.stringify(input), signal })).json();

/** @param {string} code */
export async function signIn(code) {
  const { key } = await (await send("/auth/redeem", { method: "POST", body: code })).json();
  localStorage.setItem(KEY, key);
}

/** @param {string} token */
export async function signInWithToken(token) {
  const response = await fetch("/auth/link", { method: "POST", headers: { authorization: `Bearer ${token.trim()}` } });
  if (!response.ok) throw new Error("The host does not take this token.");
  await signIn((await response.json()).code);
}

export async function signOut() {
  await send("/auth/logout", { method: "POST" });
  localStorage.removeItem(KEY);
  connection.dispatchEvent(new Event("signedout"));
}

/** @returns {Promise<{oidc: boolean}>} */
export const signInWays = async () => (await send("/auth/ways", {})).json();

/**
 * Runs `step` again and again while the page is in sight, across the host's restarts. A browser
 * has six connections to a host, so a hidden tab gives up its own. It fails once trying is no use.
 * @param {AbortSignal} signal @param {(signal: AbortSignal) => Promise<unknown>} step
 */
export async function repeat(signal, step) {
  while (!signal.aborted) {
    const round = new AbortController();
    const changed = new Promise((resolve) =>
      document.addEventListener("visibilitychange", resolve, { signal: round.signal }),
    );
    void changed.then(() => round.abort());
    try {
      await (document.hidden ? changed : step(AbortSignal.any([signal, round.signal])));
    } catch (error) {
      if (!isTransient(error)) throw error;
      await pause(RETRY_MS);
    } finally {
      round.abort();
    }
  }
}

/**
 * Follows a session's events from after an entry, with no gap or repeat.
 * @param {string} session @param {number} after @param {AbortSignal} signal
 * @param {{entry(entry: Entry): void, text(text: {first: boolean, text: string}): void}} on
 */
export function follow(session, after, signal, on) {
  let last = String(after);
  return repeat(signal, async (signal) => {
    const response = await send(`/api/sessions/${session}/events`, { headers: { "last-event-id": last }, signal });
    let rest = "";
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let piece; (piece = (await reader?.read())?.value);) {
      const events = (rest + piece).split("\n\n");
      rest = events.pop() ?? "";
      for (const event of events) {
        const fields = Object.fromEntries(event.split("\n").map((line) => line.split(/: ?(.*)/s, 2)));
        const data = fields.data && JSON.parse(fields.data);
        if (fields.event === "failure") throw new Failure(data.error.code, data.error.message);
        if (fields.event === "entry") on.entry(data);
        if (fields.event === "text") on.text(data);
        last = fields.id ?? last;
      }
    }
    await pause(RETRY_MS);
  });
}
