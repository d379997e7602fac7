// The dialogs for opening, forking, sharing and closing a session.

import { call } from "./api.js";
import { button, fill, h, messageOf } from "./dom.js";

/**
 * Shows a form in a modal dialog, until `act` succeeds or the user cancels.
 * @param {string} title @param {Child[]} body @param {string} verb
 * @param {(fields: Record<string, string>) => Promise<unknown>} act
 * @returns {Promise<unknown>}
 */
export function showDialog(title, body, verb, act) {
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
    const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
    await act(Object.fromEntries(fields)).then(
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

/** @param {string} label @param {string} name @param {string[][]} options pairs of a value and its label */
const dropdown = (label, name, options) =>
  h(
    "label",
    {},
    label,
    h(
      "select",
      { name },
      options.map(([value, text]) => h("option", { value }, text)),
    ),
  );

/** @param {string} label @param {string} name */
const checkbox = (label, name, checked = false) =>
  h("label", "checkbox", h("input", { type: "checkbox", name, value: "true", checked }), label);

/** @param {{session_id: string}} session */
const goTo = ({ session_id }) => location.assign(`#/${session_id}`);

/** @param {Identity} me */
const engineChoices = (me) => [
  ...me.models.map((name) => [`model ${name}`, name]),
  ...me.agents.map((name) => [`agent ${name}`, `${name} (outside agent)`]),
];

/** @param {string} choice */
function engineArguments(choice) {
  const [kind, name] = choice.split(/ (.*)/);
  return { model: kind === "model" ? name : undefined, agent: kind === "agent" ? name : undefined };
}

/** @param {Identity} me */
export async function newSession(me) {
  let templateError = "";
  const { templates } = await call("host_templates", {}).catch((error) => {
    templateError = `Pod templates could not be loaded. ${messageOf(error)}`;
    return { templates: [] };
  });
  const places = [...templates.map(({ name }) => [name, `A pod: ${name}`]), ["", "The host"]];
  const engines = [["", "The host's default"], ...engineChoices(me)];
  const body = [
    field("Name", "name", "Generated if you leave it empty"),
    templateError ? h("p", "bad", templateError) : places.length > 1 && dropdown("Where", "template", places),
    field(
      "Folder on the host",
      "cwd",
      me.roots.length ? `Under ${me.roots[0]}, or empty for a new one` : "Leave empty for a new, private one",
    ),
    checkbox("Work in a private clone of the folder", "isolate"),
    engines.length > 2 && dropdown("Engine", "engine", engines),
    dropdown("Approval", "approval", [
      ["", "The host's default"],
      ["ask", "Ask before writes and commands"],
      ["auto", "Act without asking"],
      ["read_only", "Read only"],
    ]),
  ];
  return showDialog("New session", body, "Open", ({ name, template, cwd, isolate, engine = "", approval }) => {
    // The host treats an empty string as an argument that was not given.
    return call("session_new", {
      name,
      template,
      cwd,
      scratch: !cwd && !template,
      isolate: isolate === "true",
      ...engineArguments(engine),
      approval: /** @type {Input<"session_new">["approval"]} */ (approval),
    }).then(goTo);
  });
}

/** @param {OpenSession} session @param {string} [turn_id] */
export const forkSession = (session, turn_id) =>
  showDialog(
    "Fork this session",
    [
      "The fork gets this session's conversation, and a private copy of its files.",
      field("Name", "name", "Generated if you leave it empty"),
      engineChoices(session.me).length > 0 &&
        dropdown("Go on with", "engine", [["", "The same engine"], ...engineChoices(session.me)]),
    ],
    "Fork",
    ({ name, engine = "" }) => session.call("session_fork", { name, turn_id, ...engineArguments(engine) }).then(goTo),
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
    dropdown("They may", "access", [
      ["read", "Read"],
      ["write", "Prompt, run and write"],
    ]),
    shares,
  ];
  return showDialog("Share this session", body, "Share", (fields) => {
    const access = /** @type {Input<"session_share">["access"]} */ (fields.access);
    return session.call("session_share", { with: fields.with, access }).then(session.refresh);
  });
}

/** @param {OpenSession} session */
export function closeSession(session) {
  const { closed } = session.status;
  const close = () => session.call("session_close", { delete: closed }).then(() => location.assign("#/"));
  return closed
    ? showDialog(
        "Delete this session?",
        ["The session's log, and any folder that Wharf made for it, are permanently deleted."],
        "Delete session",
        close,
      )
    : showDialog(
        "Close this session?",
        ["The session's turn and terminals end, and it is hidden from the list. It reopens when it is used."],
        "Close session",
        close,
      );
}
