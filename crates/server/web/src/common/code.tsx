// Highlighted code, and output with colour codes. The libraries give trees and lists, and never HTML.

import Anser from "anser";
import { common, createLowlight } from "lowlight";
import type { ComponentChildren, VNode } from "preact";

const lowlight = createLowlight(common);
/** Longer text is probably generated, and is left plain to save time. */
const LONGEST_CODE = 20_000;

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

function draw(node: Node): ComponentChildren {
  if (node.type === "text") return node.value;
  if (node.type !== "element") return null;
  return <span class={[node.properties.className].flat().join(" ")}>{node.children.map(draw)}</span>;
}

/** `language` is a name such as "rust", or a file's path. */
export function highlight(text: string, language: string): ComponentChildren {
  const name = language.toLowerCase().split(/[./]/).at(-1) ?? "";
  const isKnown = lowlight.registered(name) && text.length <= LONGEST_CODE;
  return isKnown ? lowlight.highlight(name, text).children.map(draw) : text;
}

export const Coloured = ({ text }: { text: string }): VNode => (
  <>
    {Anser.ansiToJson(text, { use_classes: true, remove_empty: true }).map(({ content, fg, decorations }) =>
      fg || decorations.length ? (
        <span class={[fg, ...decorations.map((it) => `ansi-${it}`)].join(" ")}>{content}</span>
      ) : (
        content
      ),
    )}
  </>
);
