// What the session or one turn has changed, with rewind, fork and apply.

import { colouring } from "./code.js";
import { ask, forkSession } from "./dialogs.js";
import { button, counted, empty, fill, h, messageOf, redraw, serial, toast } from "./dom.js";

/** More of a patch than this is drawn only when asked for. */
const SHOWN_CHARACTERS = 300_000;

/** The path in a patch's `a/PATH b/PATH`, where odd bytes are quoted in octal. @param {string} pair */
function pathOf(pair) {
  const second = pair.slice(Math.ceil(pair.length / 2));
  if (!second.startsWith('"')) return second.slice(2);
  const bytes = (second.slice(3, -1).match(/\\[0-7]{3}|./g) ?? []).map((it) =>
    it.length > 1 ? parseInt(it.slice(1), 8) : it.charCodeAt(0),
  );
  return new TextDecoder().decode(Uint8Array.from(bytes));
}

/** @param {string} part one file's part of a patch */
function fileDiff(part) {
  const lines = part.replace(/\n$/, "").split("\n");
  const start = lines.findIndex((line) => line.startsWith("@@"));
  const path = pathOf(lines[0]);
  const colour = colouring(path);
  let [before, after, added, removed] = [0, 0, 0, 0];
  const rows = lines.slice(start < 0 ? lines.length : start).map((line) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || line.startsWith("\\")) return h("div", "line hunk", h("span", {}, line));
    const [isAdded, isRemoved] = [line.startsWith("+"), line.startsWith("-")];
    [added, removed] = [added + Number(isAdded), removed + Number(isRemoved)];
    return h(
      "div",
      `line ${isAdded ? "added" : isRemoved ? "removed" : ""}`,
      h("i", {}, !isAdded && String(before++)),
      h("i", {}, !isRemoved && String(after++)),
      h("i", "sign", line[0]),
      h("span", {}, colour(line.slice(1))),
    );
  });
  const kind = /^(new|deleted) file/m.exec(lines.slice(0, 3).join("\n"))?.[1];
  const title = h(
    "summary",
    {},
    h("code", {}, path),
    kind && h("span", "badge", kind),
    added > 0 && h("span", "good", `+${added}`),
    removed > 0 && h("span", "bad", `−${removed}`),
  );
  return h(
    "details",
    { className: "file", open: true },
    title,
    rows.length
      ? h("div", "lines", rows)
      : h("p", "muted", "No lines to show: it is binary or empty, or only its mode changed."),
  );
}

/** @param {OpenSession} session @param {AbortSignal} signal @returns {Tab} */
export function changes(session, signal) {
  const [scope, actions, body] = [
    h("select", { ariaLabel: "Changes of" }),
    h("div", "actions"),
    h("div", "scroll padded"),
  ];
  const tally = h("span", "muted");
  let [most, seen] = [SHOWN_CHARACTERS, ""];

  const isRewind = () =>
    session.entries.some((entry) => entry.type === "restore_started" && `turn_${entry.seq}` === scope.value);
  const load = serial(async () => {
    if (isRewind()) {
      fill(tally);
      return redraw(body, "rewind", () =>
        empty("A rewind", "Rewind to before it to bring back the turns and changes that it took away."),
      );
    }
    try {
      let patch = "";
      /** @type {Results["session_diff"] | undefined} */
      let page;
      do {
        page = await session.call("session_diff", { turn_id: scope.value, cursor: page?.next_cursor }, signal);
        patch += page.patch;
      } while (page.next_cursor && patch.length < most);
      const { total_files, next_cursor, left_out, checkpoint_error } = page;
      fill(tally, total_files > 0 && counted(total_files, "file"));
      redraw(body, [patch, left_out, checkpoint_error], () => [
        total_files
          ? patch
              .split(/^diff --git /m)
              .slice(1)
              .map(fileDiff)
          : empty("No changes", "What the agent, commands and file tools change appears here."),
        next_cursor && button("Show more", () => ((most += SHOWN_CHARACTERS), load())),
        left_out && h("p", "muted", `Left out as ignored, too large or unreadable: ${left_out.join(", ")}`),
        checkpoint_error && h("p", "muted", checkpoint_error),
      ]);
    } catch (error) {
      redraw(body, messageOf(error), () => empty("The changes cannot be shown", messageOf(error)));
    }
  });
  const rewind = () =>
    ask(
      isRewind() ? "Undo this rewind?" : "Rewind to before this turn?",
      ["The conversation, and the files that this session changed, go back to how they were."],
      "Rewind",
      async () => {
        const { total_files } = await session.call("session_rewind", { turn_id: scope.value });
        toast(`Rewound ${counted(total_files, "file")}. To undo that, choose the rewind in the list and rewind again.`);
        scope.value = "";
        update();
      },
    );
  const apply = () =>
    ask(
      "Apply the changes?",
      [h("p", {}, "They are merged into ", h("code", {}, session.status.source), ", all or nothing.")],
      "Apply",
      async () => {
        toast(`Applied ${counted((await session.call("session_apply")).total_files, "file")}.`);
      },
    );

  const update = () => {
    const turns = session.entries.flatMap((entry) => {
      if (entry.type === "restore_started" && entry.to) return [[`turn_${entry.seq}`, `The rewind by ${entry.by}`]];
      return entry.type === "turn_started"
        ? [[`turn_${entry.seq}`, `${entry.text.slice(0, 60)}${entry.text.length > 60 ? "…" : ""}`]]
        : [];
    });
    const chosen = scope.value;
    redraw(scope, turns, () => [
      h("option", { value: "" }, "The whole session"),
      turns.toReversed().map(([value, words]) => h("option", { value }, words)),
    ]);
    scope.value = chosen;
    const { agent, source } = session.status;
    const ofTurn = chosen !== "" && !agent;
    redraw(actions, [ofTurn, isRewind(), session.status.access], () => [
      ofTurn &&
        !isRewind() &&
        session.may("session_fork") &&
        button("Fork after it", () => forkSession(session, scope.value)),
      ofTurn && session.may("session_rewind") && button("Rewind", rewind, "danger"),
      source && session.may("session_apply") && button("Apply to source", apply, "primary"),
    ]);
    const state = `${chosen} ${session.entries.findLast((entry) => entry.type === "checkpoint")?.seq}`;
    if (state !== seen) void load();
    seen = state;
  };
  scope.onchange = update;
  fill(body, h("p", "muted", "Loading…"));
  return { element: h("div", "stack", h("div", "tools", scope, tally, actions), body), update };
}
