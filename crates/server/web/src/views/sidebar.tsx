// The sidebar: the sessions by repository, the search box, and the signed-in principal.

import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { Empty } from "../common/basics";
import { SessionRow } from "../common/row";
import { signOut } from "../state/account";
import { askToNotify, mayAskToNotify } from "../state/notifications";
import { LIST_PAGE, dialog, listFilter, may, overview, rows, status } from "../state/store";
import { Button, useShortcuts } from "./controls";
import { NewSession } from "./new-session";

/** The host lists no more than this. */
const MOST_ROWS = 1000;

function switchTheme(): void {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("wharf.theme", style.colorScheme);
}

const filterBy = (change: Partial<typeof listFilter.value>): void =>
  void (listFilter.value = { ...listFilter.value, limit: LIST_PAGE, ...change });

function Groups({ groups, total, needs_approval, running }: Overview): VNode {
  const { search, limit } = listFilter.value;
  const current = status.value?.session_id;
  // The list is one stop for the Tab key, and the arrow keys move within it.
  const tabStop = rows.value.some((row) => row.session_id === current) ? current : rows.value[0]?.session_id;
  if (search && !total) return <Empty title="Nothing matches">Search looks in names, owners and folders.</Empty>;
  if (!total)
    return (
      <Empty title="No sessions yet">
        {may("session_new")
          ? "Press New, or run wharf run in a repository."
          : "Sessions that others share with you appear here."}
      </Empty>
    );
  return (
    <>
      <p class="totals">
        {total.toLocaleString("en")} in all
        {running > 0 && <span class="tinted running">{running} running</span>}
        {needs_approval > 0 && <span class="tinted waiting">{needs_approval} waiting</span>}
      </p>
      {groups.map(({ repository, total, sessions }) => (
        <section key={repository}>
          <h2 class="group" title={repository}>
            {repository ? (
              <button tabIndex={-1} onClick={() => filterBy({ search: repository })}>
                {repository.split("/").at(-1) || repository}
              </button>
            ) : (
              <span>Private folders</span>
            )}
            <span class="count">{total.toLocaleString("en")}</span>
          </h2>
          {sessions.map((row) => (
            <SessionRow
              key={row.session_id}
              row={row}
              isCurrent={row.session_id === current}
              tabIndex={row.session_id === tabStop ? 0 : -1}
            />
          ))}
        </section>
      ))}
      {rows.value.length < total && limit < MOST_ROWS && (
        <Button class="quiet" onPress={() => filterBy({ limit: limit + LIST_PAGE })}>
          Show more
        </Button>
      )}
    </>
  );
}

export function Sidebar({ identity }: { identity: Identity }): VNode {
  const element = useRef<HTMLElement>(null);
  const stops = (): HTMLElement[] => [...(element.current?.querySelectorAll<HTMLElement>("[type=search], .row") ?? [])];
  const move = (key: string): (() => void) | undefined => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    return step ? () => stops()[stops().indexOf(document.activeElement as HTMLElement) + step]?.focus() : undefined;
  };
  useShortcuts((key) =>
    key === "/" ? () => stops()[0].focus() : document.activeElement === document.body ? move(key) : undefined,
  );
  const onKeyDown = (event: KeyboardEvent): void => {
    const action = move(event.key);
    if (action) event.preventDefault();
    action?.();
  };
  return (
    <aside class="sidebar" ref={element} onKeyDown={onKeyDown}>
      <header class="bar">
        <a class="brand" href="#/">
          <img src="/web/icon.svg" alt="" />
          Wharf
        </a>
        {mayAskToNotify.value && (
          <Button class="quiet" onPress={askToNotify}>
            Notify me
          </Button>
        )}
        {may("session_new") && (
          <button class="primary" onClick={() => (dialog.value = <NewSession />)}>
            New
          </button>
        )}
      </header>
      <search>
        <div class="field">
          <input
            type="search"
            placeholder="Search"
            aria-label="Search sessions"
            value={listFilter.value.search}
            onInput={(event) => filterBy({ search: event.currentTarget.value })}
          />
          <kbd>/</kbd>
        </div>
        <label>
          <input
            type="checkbox"
            checked={listFilter.value.include_closed}
            onChange={(event) => filterBy({ include_closed: event.currentTarget.checked })}
          />
          Closed
        </label>
      </search>
      <nav class="rows" aria-label="Sessions">
        {overview.value && <Groups {...overview.value} />}
      </nav>
      <footer class="bar">
        <span class="who">
          <b>{identity.name}</b> {identity.role}
        </span>
        <Button class="quiet" onPress={switchTheme}>
          Theme
        </Button>
        <Button class="quiet" onPress={signOut}>
          Sign out
        </Button>
      </footer>
    </aside>
  );
}
