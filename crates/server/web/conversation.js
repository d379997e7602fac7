// The transcript as it streams, the call that waits for approval, and the box to write in.

import { button, complain, empty, h, isAtEnd, redraw } from "./dom.js";
import { Transcript, callDetails } from "./transcript.js";

/** @param {OpenSession} session @param {Approval} approval */
function question(session, { approval_id, tool, arguments: input }) {
  /** @param {boolean} allow */
  const decide = (allow, remember = false) =>
    session.call("session_approve", { approval_id, allow, remember, wait_seconds: 0 }).then(session.refresh);
  const answers = session.may("session_approve")
    ? [
        button("Allow", () => decide(true), "primary"),
        button("Deny", () => decide(false), "danger"),
        button(`Always allow ${tool}`, () => decide(true, true), "quiet"),
      ]
    : h("span", "muted", "It waits for someone who may approve.");
  return h(
    "section",
    { className: "approval", role: "alert" },
    h("h2", {}, "The agent wants to call ", h("code", {}, tool)),
    callDetails(input),
    h("div", "actions", answers),
  );
}

/** @param {OpenSession} session @returns {Tab} */
export function conversation(session) {
  const [transcript, top, foot, actions] = [new Transcript(), h("div"), h("div"), h("div", "actions")];
  const scroller = h(
    "div",
    { className: "scroll", tabIndex: 0, ariaLabel: "Transcript", role: "region" },
    h("div", "column", top, transcript.element, foot),
  );
  const draft = `wharf.draft.${session.status.session_id}`;
  const text = h("textarea", { rows: 1, ariaLabel: "Message", value: sessionStorage.getItem(draft) ?? "" });
  const composer = h("div", "composer", text, actions);
  let [follows, sending] = [true, false];

  const send = async () => {
    const said = text.value;
    if (!said.trim() || sending) return;
    sending = true;
    // The turn may have begun or ended since the page last heard.
    const sent = session
      .refresh()
      .then(() =>
        session.status.busy
          ? session.call("session_steer", { text: said })
          : session.call("session_prompt", { text: said, wait_seconds: 0 }),
      );
    await sent.finally(() => (sending = false));
    if (text.value === said) text.value = "";
    sessionStorage.removeItem(draft);
    follows = true;
    await session.refresh();
  };
  text.oninput = () => sessionStorage.setItem(draft, text.value);
  text.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    send().catch(complain);
  };
  const noteScroll = () => (follows = isAtEnd(scroller, 60));
  scroller.onscroll = noteScroll;
  scroller.addEventListener(
    "toggle",
    ({ target }) => {
      if (target instanceof Element) target.scrollIntoView({ block: "nearest" });
      noteScroll();
    },
    true,
  );

  const showEarlier = async () => {
    const below = scroller.scrollHeight - scroller.scrollTop;
    await session.loadEarlier();
    scroller.scrollTop = scroller.scrollHeight - below;
  };

  const update = () => {
    const { entry_count, busy, pending_approval, last_turn, model, agent } = session.status;
    const [writes, hasEarlier] = [session.may("session_prompt"), session.entries[0]?.seq > 1];
    const advice =
      model || agent
        ? `Give ${agent ?? model} a task below.`
        : "This host has no model yet. Files and terminals work without one.";
    redraw(top, [entry_count === 0, hasEarlier], () =>
      entry_count === 0
        ? empty("Nothing has happened here yet", writes && advice)
        : hasEarlier && button("Show earlier", showEarlier, "quiet"),
    );
    transcript.show(session.entries, session.speech);
    const doing = busy && !session.speech && last_turn?.activity;
    redraw(foot, [pending_approval, doing, writes], () =>
      pending_approval
        ? question(session, pending_approval)
        : doing && h("p", "activity", h("span", "dot running"), doing),
    );
    text.disabled = !writes;
    text.placeholder = !writes
      ? "You can read this session, but not work in it"
      : busy
        ? "Steer the turn…"
        : "Give the agent a task…";
    const cancel = () => session.call("session_cancel").then(session.refresh);
    redraw(actions, [busy, writes], () => [
      busy && session.may("session_cancel") && button("Cancel turn", cancel, "danger"),
      writes && button(busy ? "Steer" : "Send", send, "primary"),
    ]);
    if (follows) scroller.scrollTop = scroller.scrollHeight;
  };
  return { element: h("div", "stack", scroller, h("div", "column", composer)), update };
}
