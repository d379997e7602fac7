// Draws markdown-it's tokens as elements, so that no text is ever parsed as HTML.

import MarkdownIt from "markdown-it";
import { type ComponentChildren, type VNode, h } from "preact";
import { useMemo } from "preact/hooks";
import { highlight } from "./code";

const parser = new MarkdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
parser.validateLink = (url) => /^https?:\/\//i.test(url);
// By CommonMark, globs, products and Python's special names are emphasis, and would lose their marks.
parser.inline.ruler.before("emphasis", "marks_in_code", (state, silent) => {
  const pattern = /(?<=\/)\*+|(?<=\w)\*+(?=\w)|__\w+__/y;
  pattern.lastIndex = state.pos;
  const [marks] = pattern.exec(state.src) ?? [];
  if (!marks || state.pos + marks.length > state.posMax) return false;
  if (!silent) state.pending += marks;
  state.pos += marks.length;
  return true;
});

type Token = ReturnType<typeof parser.parse>[number];

const Link = ({ href, children }: { href: unknown; children: ComponentChildren }): VNode => (
  <a href={String(href)} target="_blank" rel="noreferrer">
    {children}
  </a>
);

function leaf(token: Token): ComponentChildren {
  switch (token.type) {
    case "inline":
      return draw(token.children ?? []);
    case "softbreak":
    case "hardbreak":
      return "\n";
    case "hr":
      return <hr />;
    case "code_inline":
      return <code>{token.content}</code>;
    case "fence":
    case "code_block":
      return (
        <pre tabIndex={0}>
          <code>{highlight(token.content, token.info.trim().split(" ")[0])}</code>
        </pre>
      );
    // A picture from elsewhere is not loaded, because that would tell its server what the session says.
    case "image":
      return <Link href={token.attrGet("src")}>{token.content || "picture"}</Link>;
    default:
      return token.content;
  }
}

function element(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  if (token.tag === "a") return <Link href={token.attrGet("href")}>{children}</Link>;
  // The page's own headings are of the first two levels.
  const tag = /^h\d$/.test(token.tag) ? (token.tag <= "h2" ? "h3" : "h4") : token.tag;
  return h(tag, { start: token.attrGet("start"), tabIndex: tag === "table" ? 0 : undefined }, children);
}

function draw(tokens: Token[]): ComponentChildren[] {
  const [opened, levels]: [Token[], ComponentChildren[][]] = [[], [[]]];
  for (const token of tokens) {
    if (token.nesting > 0) {
      opened.push(token);
      levels.push([]);
    } else {
      const drawn = token.nesting < 0 ? element(opened.pop() ?? token, levels.pop() ?? []) : leaf(token);
      levels.at(-1)?.push(drawn);
    }
  }
  return levels[0];
}

export const Markdown = ({ text }: { text: string }): VNode =>
  useMemo(() => <div class="markdown">{draw(parser.parse(text, {}))}</div>, [text]);
