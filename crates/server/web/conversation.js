// The Conversation tab: the live transcript, the call that waits for approval, and the message box.

import { Attachments } from "./attachments.js";
import { button, emptyState, h, isAtEnd, redraw, showError } from "./dom.js";
import { Transcript, callDetails } from "./transcript.js";

/** @param {OpenSession} session @param {Approval} approval */
function approvalPrompt(session, { approval_id, tool, arguments: input }) {
  const why = h("input", { placeholder: "Why deny it? (optional)", ariaLabel: "Reason for a denial" });
  /** @param {boolean} allow */
  const decide = (allow, remember = false) => {
    const reason = allow ? undefined : why.value;
    return session
      .call("session_approve", { approval_id, allow, remember, reason, wait_seconds: 0 })
      .then(session.refresh);
  };
  const answers = session.mayCall("session_approve")
    ? [
        button("Allow", () => decide(true), "primary"),
        button("Deny", () => decide(false), "danger"),
        button(`Always allow ${tool}`, () => decide(true, true), "quiet"),
        why,
      ]
    : h("span", "muted", "Waiting for someone who can approve this call.");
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
  const [transcript, top, bottom, actions] = [new Transcript(), h("div"), h("div"), h("div", "actions")];
  const scroller = h(
    "div",
    { className: "scroll", tabIndex: 0, ariaLabel: "Transcript", role: "region" },
    h("div", "column", top, transcript.element, bottom),
  );
  const draftKey = `wharf.draft.${session.status.session_id}`;
  const text = h("textarea", { rows: 1, ariaLabel: "Message", value: sessionStorage.getItem(draftKey) ?? "" });
  const composer = h("div", "composer", text, actions);
  const attachments = new Attachments(text);
  let [sticksToEnd, sending] = [true, false];

  const send = async () => {
    const [message, images] = [text.value, attachments.urls];
    if (!message.trim() || sending) return;
    sending = true;
    // Refresh first, because a turn may have started or ended since the last poll.
    const sent = session.refresh().then(async () => {
      if (!session.status.busy) return session.call("session_prompt", { text: message, images, wait_seconds: 0 });
      if (images.length) throw new Error("Steering cannot have images. Wait for the turn, or remove them.");
      return session.call("session_steer", { text: message });
    });
    await sent.finally(() => (sending = false));
    if (text.value === message) text.value = "";
    attachments.set(attachments.urls.filter((url) => !images.includes(url)));
    sessionStorage.removeItem(draftKey);
    sticksToEnd = true;
    await session.refresh();
  };
  text.oninput = () => sessionStorage.setItem(draftKey, text.value);
  text.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    send().catch(showError);
  };
  const noteScroll = () => (sticksToEnd = isAtEnd(scroller, 60));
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
    const distanceFromEnd = scroller.scrollHeight - scroller.scrollTop;
    await session.loadEarlier();
    scroller.scrollTop = scroller.scrollHeight - distanceFromEnd;
  };

  const update = () => {
    const { entry_count, busy, pending_approval, last_turn, model, agent } = session.status;
    const [canPrompt, hasEarlier] = [session.mayCall("session_prompt"), session.entries[0]?.seq > 1];
    const advice =
      model || agent
        ? `Give ${agent ?? model} a task below.`
        : "This host has no model yet. Files and terminals work without one.";
    redraw(top, [entry_count === 0, hasEarlier], () =>
      entry_count === 0
        ? emptyState("Nothing has happened here yet", canPrompt && advice)
        : hasEarlier && button("Show earlier", showEarlier, "quiet"),
    );
    transcript.show(session.entries, session.liveText);
    const activity = busy && !session.liveText && last_turn?.activity;
    redraw(bottom, [pending_approval, activity, canPrompt], () =>
      pending_approval
        ? approvalPrompt(session, pending_approval)
        : activity && h("p", "activity", h("span", "dot running"), activity),
    );
    text.disabled = !canPrompt;
    text.placeholder = !canPrompt
      ? "You can read this session, but not work in it"
      : busy
        ? "Steer the turn…"
        : "Give the agent a task…";
    const cancel = () => session.call("session_cancel", {}).then(session.refresh);
    redraw(actions, [busy, canPrompt], () => [
      busy && session.mayCall("session_cancel") && button("Cancel turn", cancel, "danger"),
      canPrompt && !busy && button("Add image", attachments.pick, "quiet"),
      canPrompt && button(busy ? "Steer" : "Send", send, "primary"),
    ]);
    if (sticksToEnd) scroller.scrollTop = scroller.scrollHeight;
  };
  return { element: h("div", "stack", scroller, h("div", "column", attachments.element, composer)), update };
}
