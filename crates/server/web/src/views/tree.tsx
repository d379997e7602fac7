// A tree of paths. A folder's content is drawn only once it is opened.

import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";

type Props = {
  /** All are under `parent`. */
  paths: string[];
  parent?: string;
  selected?: string;
  isExpanded: boolean;
  onPick(path: string): void;
  mark?(path: string): ComponentChildren;
};

function Folder({ name, ...inside }: Props & { name: string; parent: string }): VNode {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? (inside.isExpanded || Boolean(inside.selected?.startsWith(inside.parent)));
  return (
    <details open={isOpen}>
      <summary onClick={(event) => (event.preventDefault(), setChosen(!isOpen))}>{name}</summary>
      <div>{isOpen && <Tree {...inside} />}</div>
    </details>
  );
}

export function Tree({ paths, parent = "", ...rest }: Props): VNode {
  const groups = Map.groupBy(paths, (path) => path.slice(0, path.indexOf("/", parent.length) + 1));
  return (
    <>
      {[...groups].map(
        ([folder, inside]) =>
          folder && (
            <Folder key={folder} name={folder.slice(parent.length, -1)} paths={inside} parent={folder} {...rest} />
          ),
      )}
      {groups.get("")?.map((path) => (
        <button key={path} title={path} aria-current={path === rest.selected} onClick={() => rest.onPick(path)}>
          <span>{path.slice(parent.length)}</span>
          {rest.mark?.(path)}
        </button>
      ))}
    </>
  );
}
