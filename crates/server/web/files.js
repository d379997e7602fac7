// The Files tab: a tree of the workspace's files, and the content of the selected file.

import { Failure } from "./api.js";
import { highlighter } from "./code.js";
import { button, emptyState, fill, h, messageOf, redraw, serialized } from "./dom.js";

const PAGE_SIZE = 10_000;
/** Folders start expanded if there are at most this many files, or ten times as many with a filter. */
const EXPAND_LIMIT = 60;

/** @param {OpenSession} session @param {AbortSignal} signal @returns {Tab} */
export function files(session, signal) {
  const filter = h("input", { type: "search", placeholder: "Filter by name or glob", ariaLabel: "Filter files" });
  const [list, viewer] = [
    h("nav", { className: "scroll paths", ariaLabel: "Files" }),
    h("div", "scroll", emptyState("Choose a file")),
  ];
  let [limit, selected, shownCheckpoint] = [PAGE_SIZE, "", -1];
  /** Whether each folder that the user has clicked is expanded. @type {Map<string, boolean>} */
  const expanded = new Map();

  /** @param {string} path */
  const show = async (path) => {
    selected = path;
    for (const item of list.querySelectorAll("button")) item.ariaCurrent = item.title === path ? "true" : null;
    const [lines, footer, highlight] = [h("div", "lines"), h("div"), highlighter(path)];
    let text = "";
    /** @param {string} [cursor] */
    const read = async (cursor) => {
      const { content, next_cursor, base64, mime_type } = await session.call("read_file", { path, cursor }, signal);
      text += content;
      const numbered = text
        .replace(/\n$/, "")
        .split("\n")
        .map((line, index) => h("div", "line", h("i", {}, String(index + 1)), h("span", {}, highlight(line))));
      fill(lines, base64 ? h("img", { src: `data:${mime_type};base64,${base64}`, alt: path }) : numbered);
      fill(footer, next_cursor && button("Show more", () => read(next_cursor), "quiet"));
    };
    const shown = await read().then(
      () => [h("h2", "path", path), lines, footer],
      (error) =>
        emptyState(
          "This file cannot be shown",
          error instanceof Failure && error.code === "not_text" ? "It is neither text nor an image." : messageOf(error),
        ),
    );
    if (selected === path) fill(viewer, shown);
  };
  /** @param {string[]} paths all under `parent` @param {boolean} expandByDefault @returns {Child} */
  const tree = (paths, expandByDefault, parent = "") => {
    const groups = Map.groupBy(paths, (path) => path.slice(0, path.indexOf("/", parent.length) + 1));
    const folders = [...groups]
      .filter(([folder]) => folder)
      .map(([folder, inside]) => {
        const [element, content] = [h("details", { open: expanded.get(folder) ?? expandByDefault }), h("div")];
        const drawInside = () => element.open && redraw(content, null, () => tree(inside, expandByDefault, folder));
        element.ontoggle = drawInside;
        drawInside();
        const name = h(
          "summary",
          { onclick: () => expanded.set(folder, !element.open) },
          folder.slice(parent.length, -1),
        );
        return fill(element, name, content);
      });
    return [
      folders,
      groups
        .get("")
        ?.map((path) =>
          h(
            "button",
            { title: path, ariaCurrent: path === selected ? "true" : null, onclick: () => show(path) },
            path.slice(parent.length),
          ),
        ),
    ];
  };
  const load = serialized(async () => {
    const glob = /[*?[{]|^$/.test(filter.value) ? filter.value : `{**/*${filter.value}*,**/*${filter.value}*/**}`;
    try {
      /** @type {string[]} */
      const paths = [];
      /** @type {string | undefined} */
      let cursor;
      do {
        /** @type {Output<"list_files">} */
        const page = await session.call("list_files", { glob, cursor, limit: PAGE_SIZE }, signal);
        paths.push(...page.files);
        cursor = page.next_cursor;
      } while (cursor && paths.length < limit);
      redraw(list, [paths, cursor], () =>
        paths.length
          ? [
              tree(paths, paths.length <= (glob ? 10 * EXPAND_LIMIT : EXPAND_LIMIT)),
              cursor && button("Show more", () => ((limit += PAGE_SIZE), load()), "quiet"),
            ]
          : emptyState(glob ? "No file matches" : "No files", "Files that match .gitignore are not listed."),
      );
    } catch (error) {
      redraw(list, messageOf(error), () => emptyState("No files", messageOf(error)));
    }
  });
  filter.oninput = () => (expanded.clear(), load());

  const update = () => {
    const latest = session.entries.findLast((entry) => entry.type === "checkpoint")?.seq ?? 0;
    if (latest === shownCheckpoint) return;
    shownCheckpoint = latest;
    void load();
    if (selected) void show(selected);
  };
  return { element: h("div", "split", h("div", "stack", h("div", "tools", filter), list), viewer), update };
}
