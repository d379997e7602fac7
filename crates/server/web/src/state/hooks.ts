// State that belongs to one view: what it has loaded, and what someone has typed and not sent yet.

import { type Signal, signal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import { connections, me } from "./store";

export type Loaded<T> = { data?: T; error?: unknown };

/**
 * Loads what `subject` names, and again when `version` changes or the host is back. Meanwhile the earlier
 * result is kept, but never that of another subject.
 */
export function useLoad<T>(subject: string, version: unknown, load: (signal: AbortSignal) => Promise<T>): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T> & { subject?: string }>({});
  const reload = useRef(() => {});
  const latest = useRef(load);
  latest.current = load;
  useEffect(() => {
    const controller = new AbortController();
    // A load is not begun again while it runs, or a session that keeps changing would never be shown.
    let [isRunning, isStale] = [false, false];
    reload.current = async () => {
      isStale = true;
      while (isStale && !isRunning && !controller.signal.aborted) {
        [isRunning, isStale] = [true, false];
        const result = await latest.current(controller.signal).then(
          (data) => ({ data }),
          (error) => ({ error }),
        );
        if (!controller.signal.aborted) setLoaded({ ...result, subject });
        isRunning = false;
      }
    };
    return () => controller.abort();
  }, [subject]);
  useEffect(() => void reload.current(), [subject, version, version === null || connections.value]);
  return loaded.subject === subject ? loaded : {};
}

/** Loads once, so that what a person is about to confirm cannot change as they do so. */
export const useSnapshot = <T>(attempt: number, load: (signal: AbortSignal) => Promise<T>): Loaded<T> =>
  useLoad(String(attempt), null, load);

/** True for the first second that `shown` is, so that a second click or key does not confirm it unread. */
export function useIsUnread(shown: unknown): boolean {
  const [read, setRead] = useState<unknown>();
  useEffect(() => {
    const timer = setTimeout(() => setRead(shown), 1000);
    return () => clearTimeout(timer);
  }, [shown]);
  return read !== shown;
}

const drafts = new Map<string, Signal<unknown>>();

/** A value of the signed-in principal's that outlasts its view. If it is stored, it also outlasts a reload. */
export function draft<T>(name: string, empty: T, isStored = true): Signal<T> {
  const key = `wharf.draft.${me.value?.name}.${name}`;
  if (!drafts.has(key)) {
    const value = signal<unknown>(JSON.parse(sessionStorage.getItem(key) ?? "null") ?? empty);
    if (isStored) value.subscribe((it) => sessionStorage.setItem(key, JSON.stringify(it)));
    drafts.set(key, value);
  }
  return drafts.get(key) as Signal<T>;
}

me.subscribe((identity) => identity || drafts.clear());
