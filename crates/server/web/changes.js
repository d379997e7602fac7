// The Changes tab: the diff of the session or of one turn, with buttons to rewind, fork and apply.

import { highlighter } from "./code.js";
import { forkSession, showDialog } from "./dialogs.js";
import { button, emptyState, fill, h, messageOf, pluralize, redraw, serialized, toast } from "./dom.js";

/** The rest of a longer patch is loaded only when the user asks for it. */
const SHOWN_CHARACTERS = 300_000;

/** The path in a patch's `a/PATH b/PATH`, in which unusual bytes are escaped in octal. @param {string} pair */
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
  const highlight = highlighter(path);
  let [oldLine, newLine, added, removed] = [0, 0, 0, 0];
  const rows = lines.slice(start < 0 ? lines.length : start).map((line) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [oldLine, newLine] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || line.startsWith("\\")) return h("div", "line hunk", h("span", {}, line));
    const [isAdded, isRemoved] = [line.startsWith("+"), line.startsWith("-")];
    [added, removed] = [added + Number(isAdded), removed + Number(isRemoved)];
    return h(
      "div",
      `line ${isAdded ? "added" : isRemoved ? "removed" : ""}`,
      h("i", {}, !isAdded && String(oldLine++)),
      h("i", {}, !isRemoved && String(newLine++)),
      h("i", "sign", line[0]),
      h("span", {}, highlight(line.slice(1))),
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
      : h("p", "muted", "No lines to show: the file is binary or empty, or only its mode changed."),
  );
}

/** @param {OpenSession} session @param {AbortSignal} signal @returns {Tab} */
export function changes(session, signal) {
  const [scope, actions, body] = [
    h("select", { ariaLabel: "Changes of" }),
    h("div", "actions"),
    h("div", "scroll padded"),
  ];
  const fileCount = h("span", "muted");
  let [limit, shownState] = [SHOWN_CHARACTERS, ""];

  const isRewind = () =>
    session.entries.some((entry) => entry.type === "restore_started" && `turn_${entry.seq}` === scope.value);
  const load = serialized(async () => {
    if (isRewind()) {
      fill(fileCount);
      return redraw(body, "rewind", () =>
        emptyState("A rewind", "To bring back the turns and changes that this rewind removed, press Rewind."),
      );
    }
    try {
      let patch = "";
      /** @type {Output<"session_diff"> | undefined} */
      let page;
      do {
        page = await session.call("session_diff", { turn_id: scope.value, cursor: page?.next_cursor }, signal);
        patch += page.patch;
      } while (page.next_cursor && patch.length < limit);
      const { total_files, next_cursor, left_out, checkpoint_error } = page;
      fill(fileCount, total_files > 0 && pluralize(total_files, "file"));
      redraw(body, [patch, left_out, checkpoint_error], () => [
        total_files
          ? patch
              .split(/^diff --git /m)
              .slice(1)
              .map(fileDiff)
          : emptyState("No changes", "Changes made by the agent, commands and file tools appear here."),
        next_cursor && button("Show more", () => ((limit += SHOWN_CHARACTERS), load())),
        left_out && h("p", "muted", `Left out as ignored, too large or unreadable: ${left_out.join(", ")}`),
        checkpoint_error && h("p", "muted", checkpoint_error),
      ]);
    } catch (error) {
      redraw(body, messageOf(error), () => emptyState("The changes cannot be shown", messageOf(error)));
    }
  });
  const rewind = () =>
    showDialog(
      isRewind() ? "Undo this rewind?" : "Rewind to before this turn?",
      ["The conversation, and the files that this session changed, go back to how they were."],
      "Rewind",
      async () => {
        const { total_files } = await session.call("session_rewind", { turn_id: scope.value });
        toast(
          `Rewound ${pluralize(total_files, "file")}. To undo that, choose the rewind in the list and rewind again.`,
        );
        scope.value = "";
        update();
      },
    );
  const apply = () =>
    showDialog(
      "Apply the changes?",
      [h("p", {}, "The changes are merged into ", h("code", {}, session.status.source), ", all or nothing.")],
      "Apply",
      async () => {
        toast(`Applied ${pluralize((await session.call("session_apply", {})).total_files, "file")}.`);
      },
    );

  const update = () => {
    const turns = session.entries.flatMap((entry) => {
      if (entry.type === "restore_started" && entry.purpose === "rewind")
        return [[`turn_${entry.seq}`, `The rewind by ${entry.by}`]];
      return entry.type === "turn_started"
        ? [[`turn_${entry.seq}`, `${entry.text.slice(0, 60)}${entry.text.length > 60 ? "…" : ""}`]]
        : [];
    });
    const selected = scope.value;
    redraw(scope, turns, () => [
      h("option", { value: "" }, "The whole session"),
      turns.toReversed().map(([value, label]) => h("option", { value }, label)),
    ]);
    scope.value = selected;
    const { source } = session.status;
    const canRestoreTurn = selected !== "";
    redraw(actions, [canRestoreTurn, isRewind(), session.status.access], () => [
      canRestoreTurn &&
        !isRewind() &&
        session.mayCall("session_fork") &&
        button("Fork after it", () => forkSession(session, scope.value)),
      canRestoreTurn && session.mayCall("session_rewind") && button("Rewind", rewind, "danger"),
      source && session.mayCall("session_apply") && button("Apply to source", apply, "primary"),
    ]);
    const state = `${selected} ${session.entries.findLast((entry) => entry.type === "checkpoint")?.seq}`;
    if (state !== shownState) void load();
    shownState = state;
  };
  scope.onchange = update;
  fill(body, h("p", "muted", "Loading…"));
  return { element: h("div", "stack", h("div", "tools", scope, fileCount, actions), body), update };
}
