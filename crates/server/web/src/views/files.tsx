// The Files tab: a tree of the workspace's files, and the content of the one that the URL names.

import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Empty, Picture } from "../common/basics";
import { highlight } from "../common/code";
import { messageOf } from "../common/words";
import { call, hasCode } from "../state/api";
import { useLoad } from "../state/hooks";
import { filesVersion, href, route } from "../state/store";
import { Button } from "./controls";
import { Tree } from "./tree";

const PAGE_SIZE = 10_000;
/** Folders start expanded if there are at most this many files, or ten times as many with a filter. */
const EXPAND_LIMIT = 60;

/** Text with a star is a glob. Any other is part of a path, in either case. */
function globFor(filter: string): string {
  const text = filter.trim().replace(/^\.?\//, "");
  if (!text || text.includes("*")) return text;
  const part = text
    .replace(/[\\?[\]{},]/g, "\\$&")
    .replace(/[a-z]/gi, (it) => `[${it.toLowerCase()}${it.toUpperCase()}]`);
  return `{**/*${part}*,**/*${part}*/**}`;
}

function Viewer({ session_id, path }: { session_id: string; path: string }): VNode {
  const [pages, setPages] = useState(1);
  const { data, error } = useLoad(path, `${filesVersion.value} ${pages}`, async (signal) => {
    let page = await call("session_peek", { session_id, path }, signal);
    for (let read = 1; read < pages && page.next_cursor; read++) {
      const next = await call("session_peek", { session_id, path, cursor: page.next_cursor }, signal);
      page = { ...next, content: page.content + next.content };
    }
    return page;
  });
  const lines = useMemo(
    () =>
      data?.content
        .replace(/\n$/, "")
        .split("\n")
        .map((line, index) => (
          <div class="line">
            <i>{index + 1}</i>
            <span>{highlight(line, path)}</span>
          </div>
        )),
    [data?.content],
  );
  if (error)
    return (
      <Empty title="This file cannot be shown">
        {hasCode(error, "not_text") ? "It is neither text nor an image." : messageOf(error)}
      </Empty>
    );
  const { base64, mime_type = "", next_cursor } = data ?? {};
  return (
    <>
      <h2 class="path">{path}</h2>
      <div class="lines">{base64 ? <Picture image={{ base64, mime_type }} alt={path} /> : lines}</div>
      {next_cursor && (
        <Button class="quiet" onPress={() => setPages(pages + 4)}>
          Show more
        </Button>
      )}
    </>
  );
}

export function Files({ session: { session_id } }: { session: Status }): VNode {
  const [[filter, setFilter], [limit, setLimit]] = [useState(""), useState(PAGE_SIZE)];
  const [glob, { session: name, item }] = [globFor(filter), route.value];
  const { data, error } = useLoad(session_id, `${filesVersion.value} ${limit} ${glob}`, async (signal) => {
    const paths: string[] = [];
    let cursor: string | undefined;
    do {
      const page: Output<"session_browse"> = await call(
        "session_browse",
        { session_id, glob, cursor, limit: PAGE_SIZE },
        signal,
      );
      paths.push(...page.files);
      cursor = page.next_cursor;
    } while (cursor && paths.length < limit);
    return { paths, hasMore: Boolean(cursor) };
  });
  return (
    <div class="split">
      <div class="stack">
        <div class="tools">
          <input
            type="search"
            placeholder="Filter by name or glob"
            aria-label="Filter files"
            onInput={(event) => setFilter(event.currentTarget.value)}
          />
        </div>
        <nav class="scroll paths" aria-label="Files">
          {error !== undefined && <Empty title="The files cannot be listed">{messageOf(error)}</Empty>}
          {data?.paths.length === 0 && (
            <Empty title={glob ? "No file matches" : "No files"}>Files that git ignores are not listed.</Empty>
          )}
          {data && (
            <Tree
              paths={data.paths}
              selected={item}
              isExpanded={data.paths.length <= (glob ? 10 * EXPAND_LIMIT : EXPAND_LIMIT)}
              onPick={(path) => location.assign(href(name, "files", path))}
            />
          )}
          {data?.hasMore && (
            <Button class="quiet" onPress={() => setLimit(limit + PAGE_SIZE)}>
              Show more
            </Button>
          )}
        </nav>
      </div>
      <div class="scroll" tabIndex={0} role="region" aria-label="The file">
        {item ? <Viewer key={item} session_id={session_id} path={item} /> : <Empty title="Choose a file" />}
      </div>
    </div>
  );
}
