// The questions that the dashboard asks: opening, forking, sharing and closing a session.

import { call } from "./api.js";
import { button, fill, h, messageOf } from "./dom.js";

/**
 * Shows a form until `act` has succeeded or the person gives up.
 * @param {string} title @param {Child[]} body @param {string} verb @param {(fields: Fields) => Promise<unknown>} act
 * @returns {Promise<unknown>}
 */
export function ask(title, body, verb, act) {
  const [problem, submit] = [
    h("p", { className: "bad", role: "alert" }),
    h("button", verb.startsWith("Delete") ? "primary danger" : "primary", verb),
  ];
  const dialog = h("dialog", { ariaLabel: title });
  const form = h(
    "form",
    {},
    h("h2", {}, title),
    body,
    problem,
    h(
      "div",
      "actions",
      button("Cancel", () => dialog.close()),
      submit,
    ),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    await act(Object.fromEntries(new FormData(form))).then(
      () => dialog.close(),
      (error) => fill(problem, messageOf(error)),
    );
    submit.disabled = false;
  };
  document.body.append(fill(dialog, form));
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = resolve)).finally(() => dialog.remove());
}

/** @param {string} label @param {string} name @param {string} placeholder */
const field = (label, name, placeholder) =>
  h("label", {}, label, h("input", { name, placeholder, autocomplete: "off", spellcheck: false }));

/** @param {string} label @param {string} name @param {string[][]} options each a value and its words */
const choice = (label, name, options) =>
  h(
    "label",
    {},
    label,
    h(
      "select",
      { name },
      options.map(([value, words]) => h("option", { value }, words)),
    ),
  );

/** @param {string} label @param {string} name */
const flag = (label, name, checked = false) =>
  h("label", "flag", h("input", { type: "checkbox", name, value: "true", checked }), label);

/** @param {{session_id: string}} session */
const goTo = ({ session_id }) => location.assign(`#/${session_id}`);

/** @param {Identity} me */
export async function newSession(me) {
  let trouble = "";
  const { templates } = await call("host_templates", {}).catch((error) => {
    trouble = `No pod can be offered. ${messageOf(error)}`;
    return { templates: [] };
  });
  const places = [...templates.map(({ name }) => [name, `A pod: ${name}`]), ["", "The host"]];
  const engines = [
    ["", "The host's default"],
    ...me.models.map((name) => [`model ${name}`, name]),
    ...me.agents.map((name) => [`agent ${name}`, `${name} (outside agent)`]),
  ];
  const body = [
    field("Name", "name", "Generated if you leave it empty"),
    trouble ? h("p", "bad", trouble) : places.length > 1 && choice("Where", "template", places),
    field(
      "Folder on the host",
      "cwd",
      me.roots.length ? `Under ${me.roots[0]}, or empty for a new one` : "Leave empty for a new, private one",
    ),
    flag("Work in a private clone of the folder", "isolate"),
    engines.length > 2 && choice("Engine", "engine", engines),
    choice("Approval", "approval", [
      ["", "The host's default"],
      ["ask", "Ask before writes and commands"],
      ["auto", "Act freely"],
      ["read_only", "Read only"],
    ]),
  ];
  return ask("New session", body, "Open", ({ engine = "", ...fields }) => {
    const [kind, name] = String(engine).split(/ (.*)/);
    return call("session_new", {
      ...fields,
      scratch: !fields.cwd && !fields.template,
      ...(kind && { [kind]: name }),
    }).then(goTo);
  });
}

/** @param {OpenSession} session @param {string} [turn_id] */
export const forkSession = (session, turn_id) =>
  ask(
    "Fork this session",
    [
      "The fork has its conversation, and a private copy of its files.",
      field("Name", "name", "Generated if you leave it empty"),
    ],
    "Fork",
    (fields) => session.call("session_fork", { ...fields, turn_id }).then(goTo),
  );

/** @param {OpenSession} session */
export function shareSession(session) {
  const shares = session.status.shares.map((share) => {
    const line = h("div", "inline");
    const stop = () => session.call("session_share", { with: share.with, access: "none" }).then(() => line.remove());
    return fill(
      line,
      h("span", {}, h("b", {}, share.with === "*" ? "Everyone" : share.with), ` can ${share.access}`),
      button("Remove", stop, "quiet"),
    );
  });
  const body = [
    field("With", "with", "A name, or * for everyone"),
    choice("They may", "access", [
      ["read", "Read"],
      ["write", "Prompt, run and write"],
    ]),
    shares,
  ];
  return ask("Share this session", body, "Share", (fields) =>
    session.call("session_share", fields).then(session.refresh),
  );
}

/** @param {OpenSession} session */
export function closeSession(session) {
  const { closed } = session.status;
  const close = () => session.call("session_close", { delete: closed }).then(() => location.assign("#/"));
  return closed
    ? ask(
        "Delete this session?",
        ["Its log, and any folder that Wharf made for it, are removed for good."],
        "Delete session",
        close,
      )
    : ask(
        "Close this session?",
        ["Its turn and terminals end, and it leaves the list. It reopens when it is used."],
        "Close session",
        close,
      );
}
