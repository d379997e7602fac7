// The smallest parts of the page. A string in a view always becomes a text node.

import type { ComponentChildren, VNode } from "preact";
import type { Sign } from "./words";

/** The placeholder for a view that has nothing to show. */
export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }): VNode => (
  <div class="empty">
    <h2>{title}</h2>
    {children && <div>{children}</div>}
  </div>
);

export const Dot = ({ tone, label }: Sign): VNode => (
  <span class={`dot ${tone}`} role="img" aria-label={label} title={label} />
);

export const Badge = ({ tone, label }: Sign): VNode => <span class={`badge ${tone}`}>{label}</span>;

export const LineCounts = ({ added, removed }: { added: number; removed: number }): VNode => (
  <span class="line-counts">
    <span class="good">+{added}</span> <span class="bad">−{removed}</span>
  </span>
);

export const Picture = ({ image, alt }: { image: { mime_type: string; base64: string }; alt: string }): VNode => (
  <img src={`data:${image.mime_type};base64,${image.base64}`} alt={alt} />
);
