// The workspace's files, and the one that is chosen.

import { colouring } from "./code.js";
import { button, empty, fill, h, messageOf, redraw, serial } from "./dom.js";

const PAGE = 10_000;
/** With more files than this, or ten times as many matches, folders start folded. */
const FEW = 60;

/** @param {OpenSession} session @param {AbortSignal} signal @returns {Tab} */
export function files(session, signal) {
  const filter = h("input", { type: "search", placeholder: "Filter by name or glob", ariaLabel: "Filter files" });
  const [list, viewer] = [
    h("nav", { className: "scroll paths", ariaLabel: "Files" }),
    h("div", "scroll", empty("Choose a file")),
  ];
  let [most, chosen, seen] = [PAGE, "", -1];
  /** What the person has chosen for a folder. @type {Map<string, boolean>} */
  const unfolded = new Map();

  /** @param {string} path */
  const show = async (path) => {
    chosen = path;
    for (const item of list.querySelectorAll("button")) item.ariaCurrent = item.title === path ? "true" : null;
    const [lines, rest, colour] = [h("div", "lines"), h("div"), colouring(path)];
    let text = "";
    /** @param {string} [cursor] */
    const read = async (cursor) => {
      const { content, next_cursor, base64, mime_type } = await session.call("read_file", { path, cursor }, signal);
      text += content;
      const numbered = text
        .replace(/\n$/, "")
        .split("\n")
        .map((line, at) => h("div", "line", h("i", {}, String(at + 1)), h("span", {}, colour(line))));
      fill(lines, base64 ? h("img", { src: `data:${mime_type};base64,${base64}`, alt: path }) : numbered);
      fill(rest, next_cursor && button("Show more", () => read(next_cursor), "quiet"));
    };
    const shown = await read().then(
      () => [h("h2", "path", path), lines, rest],
      (error) =>
        empty(
          "This file cannot be shown",
          error.code === "not_text" ? "It is neither text nor a picture." : messageOf(error),
        ),
    );
    if (chosen === path) fill(viewer, shown);
  };
  /** @param {string[]} paths all under `parent` @param {boolean} unfolds @returns {Child} */
  const tree = (paths, unfolds, parent = "") => {
    const groups = Map.groupBy(paths, (path) => path.slice(0, path.indexOf("/", parent.length) + 1));
    const folders = [...groups]
      .filter(([folder]) => folder)
      .map(([folder, inside]) => {
        const [element, content] = [h("details", { open: unfolded.get(folder) ?? unfolds }), h("div")];
        const drawInside = () => element.open && redraw(content, null, () => tree(inside, unfolds, folder));
        element.ontoggle = drawInside;
        drawInside();
        const name = h(
          "summary",
          { onclick: () => unfolded.set(folder, !element.open) },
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
            { title: path, ariaCurrent: path === chosen ? "true" : null, onclick: () => show(path) },
            path.slice(parent.length),
          ),
        ),
    ];
  };
  const load = serial(async () => {
    const glob = /[*?[{]|^$/.test(filter.value) ? filter.value : `{**/*${filter.value}*,**/*${filter.value}*/**}`;
    try {
      /** @type {string[]} */
      const paths = [];
      /** @type {string | undefined} */
      let cursor;
      do {
        /** @type {Results["list_files"]} */
        const page = await session.call("list_files", { glob, cursor, limit: PAGE }, signal);
        paths.push(...page.files);
        cursor = page.next_cursor;
      } while (cursor && paths.length < most);
      redraw(list, [paths, cursor], () =>
        paths.length
          ? [
              tree(paths, paths.length <= (glob ? 10 * FEW : FEW)),
              cursor && button("Show more", () => ((most += PAGE), load()), "quiet"),
            ]
          : empty(glob ? "No file matches" : "No files", "What .gitignore names is left out."),
      );
    } catch (error) {
      redraw(list, messageOf(error), () => empty("No files", messageOf(error)));
    }
  });
  filter.oninput = () => (unfolded.clear(), load());

  const update = () => {
    const latest = session.entries.findLast((entry) => entry.type === "checkpoint")?.seq ?? 0;
    if (latest === seen) return;
    seen = latest;
    void load();
    if (chosen) void show(chosen);
  };
  return { element: h("div", "split", h("div", "stack", h("div", "tools", filter), list), viewer), update };
}
