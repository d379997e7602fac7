// The workspace's files, and the one that is chosen.

import { button, empty, fill, h, messageOf, redraw, serial } from "./dom.js";

const PAGE = 500;

/** @param {Open} session @param {AbortSignal} signal @returns {Tab} */
export function files(session, signal) {
  const filter = h("input", { type: "search", placeholder: "Filter by name or glob", ariaLabel: "Filter files" });
  const [list, viewer] = [h("nav", { className: "scroll paths", ariaLabel: "Files" }), h("div", "scroll", empty("Choose a file"))];
  let [most, chosen, seen] = [PAGE, "", -1];

  /** @param {string} path */
  const show = async (path) => {
    chosen = path;
    for (const item of list.querySelectorAll("button")) item.ariaCurrent = item.title === path ? "true" : null;
    const [lines, rest] = [h("div", "lines"), h("div")];
    let text = "";
    /** @param {string} [cursor] */
    const read = async (cursor) => {
      const { content, next_cursor, base64, mime_type } = await session.call("read_file", { path, cursor }, signal);
      text += content;
      const numbered = text.replace(/\n$/, "").split("\n").map((line, at) => h("div", "line", h("i", {}, String(at + 1)), h("span", {}, line)));
      fill(lines, base64 ? h("img", { src: `data:${mime_type};base64,${base64}`, alt: path }) : numbered);
      fill(rest, next_cursor && button("Show more", () => read(next_cursor), "quiet"));
    };
    const shown = await read().then(() => [h("h2", "path", path), lines, rest], (error) => empty("This file cannot be shown", messageOf(error)));
    if (chosen === path) fill(viewer, shown);
  };
  /** @param {string} path */
  const item = (path) => {
    const cut = path.lastIndexOf("/") + 1;
    return h("button", { title: path, ariaCurrent: path === chosen ? "true" : null, onclick: () => show(path) }, h("span", "muted", path.slice(0, cut)), path.slice(cut));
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
      redraw(list, [paths, cursor], () => (paths.length ? [paths.map(item), cursor && button("Show more", () => ((most += PAGE), load()), "quiet")] : empty(glob ? "No file matches" : "No files", "What .gitignore names is left out.")));
    } catch (error) {
      redraw(list, messageOf(error), () => empty("No files", messageOf(error)));
    }
  });
  filter.oninput = load;

  const update = () => {
    const latest = session.entries.findLast((entry) => entry.type === "checkpoint")?.seq ?? 0;
    if (latest === seen) return;
    seen = latest;
    void load();
    if (chosen) void show(chosen);
  };
  return { element: h("div", "split", h("div", "stack", h("div", "tools", filter), list), viewer), update };
}
