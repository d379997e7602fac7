// Building the page. Text only ever becomes text nodes, so nothing in a session can be markup.

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string | Partial<HTMLElementTagNameMap[K]>} [properties] or only its classes
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  return fill(element, children);
}

/** @param {Child} child @returns {(Node | string)[]} */
const nodes = (child) => (Array.isArray(child) ? child.flatMap(nodes) : child ? [child] : []);

/** @template {Element} E @param {E} element @param {Child[]} children */
export function fill(element, ...children) {
  const all = document.createDocumentFragment();
  for (const node of nodes(children)) all.append(node);
  element.replaceChildren(all);
  return element;
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Draws again only if `state` has changed, so that focus and selection stay.
 * @param {Element} element @param {unknown} state @param {() => Child} draw
 */
export function redraw(element, state, draw) {
  const key = JSON.stringify(state ?? null);
  if (drawn.get(element) !== key) fill(element, draw());
  drawn.set(element, key);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text @param {"good" | "bad"} tone */
export function toast(text, tone = "good") {
  const note = h("div", { className: `toast ${tone}`, role: tone === "bad" ? "alert" : "status" }, text);
  note.onclick = () => note.remove();
  document.querySelector(".toast")?.remove();
  document.body.append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 12_000 : 5000);
}

/** @param {unknown} error */
export const complain = (error) => toast(messageOf(error), "bad");

/**
 * A button that cannot be pressed twice at once, and shows why its action failed.
 * @param {string} label @param {() => unknown} action
 */
export function button(label, action, className = "") {
  const element = h("button", { type: "button", className }, label);
  element.onclick = async ({ detail: clicks }) => {
    // A double click's second half may land on the next question's button.
    if (element.ariaBusy || (clicks > 1 && element.closest(".approval"))) return;
    element.ariaBusy = "true";
    await Promise.resolve().then(action).catch(complain);
    element.ariaBusy = null;
  };
  return element;
}

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) =>
  h(
    "div",
    "empty",
    h("h2", {}, title),
    advice.map((it) => h("p", {}, it)),
  );

/** Whether it is scrolled to its end, or to within `slack` pixels. @param {Element} element */
export const isAtEnd = (element, slack = 40) => element.scrollHeight - element.scrollTop - element.clientHeight < slack;

/** Whether a key is meant for the page, and not for a field or the browser. @param {KeyboardEvent} event */
export const isShortcut = ({ ctrlKey, metaKey, altKey }) =>
  !(
    ctrlKey ||
    metaKey ||
    altKey ||
    document.activeElement?.matches("input:not([type=checkbox]), textarea, select, dialog *")
  );

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}

/** @param {number} count @param {string} thing */
export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Runs `work` one at a time. Calls made meanwhile share one more run.
 * @param {() => Promise<void>} work
 */
export function serial(work) {
  let last = Promise.resolve();
  let queued = false;
  return () => {
    if (queued) return last;
    queued = true;
    const run = () => {
      queued = false;
      return work();
    };
    return (last = last.then(run, run));
  };
}
