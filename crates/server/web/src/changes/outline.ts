// All the points to which a session can be rewound, however few of its entries the page has.

import { computed } from "@preact/signals";
import { undoneTest } from "../common/items";
import { call } from "../state/api";
import { useLoad } from "../state/hooks";
import { entries } from "../state/store";

const OUTLINE_TYPES = ["turn_started", "turn_ended", "restore_finished", "sync_started"];
const outlineVersion = computed(() => entries.value.findLast((entry) => OUTLINE_TYPES.includes(entry.type))?.seq);

export type Point = {
  id: string;
  kind: "turn" | "rewind" | "sync" | "apply";
  label: string;
  at: string;
  isUndone: boolean;
  /** True for a fork's copy of its parent's turn. */
  isInherited: boolean;
  ended?: EntryOf<"turn_ended">;
};

function describe(entry: Entry): Pick<Point, "kind" | "label"> | undefined {
  if (entry.type === "turn_started")
    return { kind: "turn", label: entry.text.length > 60 ? `${entry.text.slice(0, 60)}…` : entry.text };
  if (entry.type === "sync_started") return { kind: "sync", label: `The sync with ${entry.from}` };
  return entry.type === "restore_started"
    ? { kind: entry.purpose, label: `The ${entry.purpose} by ${entry.by}` }
    : undefined;
}

/** The oldest comes first. */
export function useOutline(session_id: string): Point[] {
  const { data } = useLoad(session_id, outlineVersion.value, async (signal) => {
    const { entries, inherited } = await call("session_outline", { session_id }, signal);
    const isUndone = undoneTest(entries);
    const endings = new Map(entries.flatMap((it) => (it.type === "turn_ended" ? [[it.turn_id, it] as const] : [])));
    return entries.flatMap((entry): Point[] => {
      const [id, what] = [`turn_${entry.seq}`, describe(entry)];
      if (!what) return [];
      return [
        {
          ...what,
          id,
          at: entry.at,
          isUndone: isUndone(entry.seq),
          isInherited: entry.seq <= inherited,
          ended: endings.get(id),
        },
      ];
    });
  });
  return data ?? [];
}
