// Requests to the host. Each needs two secrets: the sign-in cookie, and a key that all tabs share through
// local storage.

import { isOnline, me, signInProblem } from "./store";

export const KEY = "wharf.key";
export const RETRY_MS = 500;

class Failure extends Error {
  constructor(
    public code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

export const sleep = (milliseconds: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, milliseconds));

export const hasKey = (): boolean => localStorage.getItem(KEY) !== null;

export const hasCode = (error: unknown, code: ErrorCode): boolean => error instanceof Failure && error.code === code;

/** Whether trying again later may work. */
export const isTransient = (error: unknown): boolean =>
  !(error instanceof Failure) || hasCode(error, "unavailable") || hasCode(error, "quota_exceeded");

/** Hexadecimal digits for an idempotency key or a name. */
export const randomHex = (bytes = 12): string =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export function showSignIn(problem: string): void {
  [me.value, signInProblem.value] = [undefined, problem];
}

export async function send(path: string, init: RequestInit): Promise<Response> {
  const key = localStorage.getItem(KEY) ?? "";
  const headers = { ...init.headers, "x-wharf-key": key };
  const response = await fetch(path, { ...init, cache: "no-store", headers }).catch(() => undefined);
  init.signal?.throwIfAborted();
  const error: ErrorBody["error"] | undefined = response?.ok
    ? undefined
    : (await response?.json().catch(() => undefined))?.error;
  isOnline.value = Boolean(response?.ok || error);
  if (response?.ok) return response;
  if (!error) throw new Failure("unavailable", "The host is not responding.");
  if (error.code === "unauthorized" && path !== "/auth/redeem") {
    // Another tab may just have signed in, which replaces the cookie and then the key.
    await sleep(RETRY_MS);
    if (key !== (localStorage.getItem(KEY) ?? "")) return send(path, init);
    if (me.peek()) showSignIn("You are signed out.");
  }
  throw new Failure(error.code, error.message);
}

export const call: Call = async (tool, input, signal) =>
  (await send(`/api/tools/${tool}`, { method: "POST", body: JSON.stringify(input), signal })).json();

/** Runs `step` again and again until `signal` aborts, or it fails with an error that is not transient. */
export async function repeat(signal: AbortSignal, step: () => Promise<unknown>): Promise<void> {
  while (!signal.aborted) {
    await step().catch((error) => {
      if (!signal.aborted && !isTransient(error)) throw error;
      return sleep(RETRY_MS);
    });
  }
}
