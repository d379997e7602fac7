// Helpers that build the page. A string always becomes a text node, so text from a session is never
// parsed as HTML.

/**
 * Creates an element.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string | Partial<HTMLElementTagNameMap[K]>} [properties] a string is taken as the class name
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  return fill(element, children);
}

/** @param {Child} child @returns {(Node | string)[]} */
const nodes = (child) => (Array.isArray(child) ? child.flatMap(nodes) : child ? [child] : []);

/** Replaces an element's children. @template {Element} E @param {E} element @param {Child[]} children */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const node of nodes(children)) fragment.append(node);
  element.replaceChildren(fragment);
  return element;
}

/** @type {WeakMap<Element, string>} */
const drawnStates = new WeakMap();

/**
 * Replaces the element's children only if `state` has changed, so that focus and selection are kept.
 * @param {Element} element @param {unknown} state @param {() => Child} draw
 */
export function redraw(element, state, draw) {
  const key = JSON.stringify(state ?? null);
  if (drawnStates.get(element) !== key) fill(element, draw());
  drawnStates.set(element, key);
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
export const showError = (error) => toast(messageOf(error), "bad");

/**
 * A button that ignores clicks while its action runs, and shows the error if the action fails.
 * @param {string} label @param {() => unknown} action
 */
export function button(label, action, className = "") {
  const element = h("button", { type: "button", className }, label);
  element.onclick = async ({ detail: clicks }) => {
    // The second click of a double click could otherwise answer the next approval request.
    if (element.ariaBusy || (clicks > 1 && element.closest(".approval"))) return;
    element.ariaBusy = "true";
    await Promise.resolve().then(action).catch(showError);
    element.ariaBusy = null;
  };
  return element;
}

/** The placeholder for a view that has nothing to show. @param {string} title @param {Child[]} advice */
export const emptyState = (title, ...advice) =>
  h(
    "div",
    "empty",
    h("h2", {}, title),
    advice.map((it) => h("p", {}, it)),
  );

/** Whether the element is scrolled to within `slack` pixels of its end. @param {Element} element */
export const isAtEnd = (element, slack = 40) => element.scrollHeight - element.scrollTop - element.clientHeight < slack;

/** Whether a key press is meant for the page, and not for a field or the browser. @param {KeyboardEvent} event */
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

/** @param {number} count @param {string} noun */
export const pluralize = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Wraps `work` so that its runs never overlap. All calls made during a run share the next run.
 * @param {() => Promise<void>} work
 */
export function serialized(work) {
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
