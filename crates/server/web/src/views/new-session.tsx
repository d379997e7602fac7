// The dialogs that make sessions: one or several for a task, or a fork.

import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { messageOf } from "../common/words";
import { call, hasCode, isTransient, randomHex } from "../state/api";
import { draft, useSnapshot } from "../state/hooks";
import { href, may, me, overview, say, triesHref } from "../state/store";
import { Checkbox, Choice, Dialog, Field } from "./controls";

const APPROVAL_MODES = [
  ["", "The host's default"],
  ["ask", "Ask before writes and commands"],
  ["auto", "Act without asking"],
  ["read_only", "Read only"],
];
const TRIES = [1, 2, 3, 4, 5].map((count) => [String(count), String(count)]);

function engineChoices(): string[][] {
  const { models = [], agents = [], ready_agents = [] } = me.value ?? {};
  const inOrder = [...ready_agents, ...agents.filter((name) => !ready_agents.includes(name))];
  return [
    ...models.map((name) => [`model ${name}`, name]),
    ...inOrder.map((name) => [
      `agent ${name}`,
      `${name} (${ready_agents.includes(name) ? "outside agent" : "not signed in"})`,
    ]),
  ];
}

function engineArguments(choice = ""): { model?: string; agent?: string } {
  const [kind, name] = choice.split(/ (.*)/);
  return kind ? { [kind]: name } : {};
}

/** The first words of a task, as the start of a name. */
const stemOf = (task: string): string => (task.toLowerCase().match(/[a-z\d]{3,12}/g) ?? ["run"]).slice(0, 3).join("-");

/** Every request has a key that follows from `attempt`, so that sending the form again does nothing twice. */
async function start(fields: Record<string, string>, attempt: string): Promise<void> {
  const { task, template, base, engine, approval } = fields;
  const [tries, cwd] = [Number(fields.tries), template ? "" : fields.cwd];
  if (tries > 1 && !task) throw new Error("Several tries need a task.");
  const name = fields.name || (task && `${stemOf(task)}-${attempt.slice(0, 4)}`);
  const sessions: Output<"session_new">[] = [];
  // Sessions that could not be given the task have no work in them.
  const discard = async (error: unknown): Promise<never> => {
    for (const { session_id } of isTransient(error) ? [] : sessions)
      await call("session_close", { session_id, delete: true });
    throw error;
  };
  for (let number = 1; number <= tries; number++) {
    // The host treats an empty string as an argument that was not given.
    const opened = await call("session_new", {
      name: tries > 1 ? `${name}-${number}` : name,
      cwd,
      template,
      base,
      scratch: !cwd && !template,
      isolate: Boolean(cwd) && (Boolean(fields.isolate || base) || tries > 1),
      approval: approval as Input<"session_new">["approval"],
      ...engineArguments(engine),
      idempotency_key: `${attempt}-${number}`,
    }).catch(discard);
    sessions.push(opened);
  }
  const show = (): void => location.assign(tries > 1 ? triesHref(name) : href(sessions[0].session_id));
  for (const { session_id } of task ? sessions : []) {
    const until_check = may("session_check") && Boolean((await call("session_status", { session_id })).check_command);
    const prompt = { session_id, text: task, until_check, wait_seconds: 0, idempotency_key: attempt };
    await call("session_prompt", prompt).catch(session_id === sessions[0].session_id ? discard : undefined);
  }
  if (sessions[0].warnings?.length) say(sessions[0].warnings.join(" "));
  show();
}

export function NewSession(): VNode {
  const { data, error } = useSnapshot(0, (signal) => call("host_templates", {}, signal));
  const [attempt, task] = [useRef(randomHex()), draft("task", "")];
  const [root, engines] = [me.value?.roots[0], engineChoices()];
  const folders = overview.value?.groups.map((group) => group.repository).filter((path) => path.startsWith("/"));
  const places = [...(data?.templates ?? []).map(({ name }) => [name, `A pod: ${name}`]), ["", "The host"]];
  const act = (fields: Record<string, string>): Promise<void> =>
    start(fields, attempt.current).then(
      () => void (task.value = ""),
      (error) => {
        if (!isTransient(error)) attempt.current = randomHex();
        throw error;
      },
    );
  return (
    <Dialog title="New session" verb="Open" act={data || error ? act : undefined}>
      <label>
        Task
        <textarea
          name="task"
          aria-label="Task"
          rows={3}
          placeholder="What should the agent do? You can also say later."
          value={task.value}
          onInput={(event) => (task.value = event.currentTarget.value)}
        />
      </label>
      {error !== undefined && <p class="bad">Pod templates could not be loaded. {messageOf(error)}</p>}
      {places.length > 1 && <Choice label="Where" name="template" options={places} />}
      <Field
        label="Folder on the host"
        name="cwd"
        list="recent-folders"
        placeholder={root ? `Under ${root}, or empty for a new one` : "Leave empty for a new, private one"}
      />
      <datalist id="recent-folders">
        {folders?.map((path) => (
          <option value={path} />
        ))}
      </datalist>
      <Checkbox label="Work in a private clone of the folder" name="isolate" isOn />
      <div class="pair">
        <Field label="Base" name="base" placeholder="Your files as they are" />
        <Choice label="Tries" name="tries" options={TRIES} />
        {engines.length > 0 && (
          <Choice
            label="Agent"
            name="engine"
            options={me.value?.lacks_default_engine ? engines : [["", "The host's default"], ...engines]}
          />
        )}
        <Choice label="Approval" name="approval" options={APPROVAL_MODES} />
      </div>
      <Field label="Name" name="name" placeholder="Generated if you leave it empty" />
    </Dialog>
  );
}

export function Fork({ session, turn }: { session: Status; turn?: string }): VNode {
  const [generated] = useState(`${session.name.slice(0, 80)}-${randomHex(2)}`);
  const act = async ({ name, engine }: Record<string, string>): Promise<void> => {
    const request = {
      session_id: session.session_id,
      name: name || generated,
      turn_id: turn,
      ...engineArguments(engine),
    };
    const fork = await call("session_fork", request).catch((error) => {
      // Then this dialog has made the fork already, and the reply was lost.
      if (hasCode(error, "name_taken") && !name) return call("session_status", { session_id: generated });
      throw error;
    });
    location.assign(href(fork.session_id));
  };
  return (
    <Dialog title={`Fork ${session.name}`} verb="Fork" act={act}>
      <p>The fork gets this session's conversation, and a private copy of its files.</p>
      <Field label="Name" name="name" placeholder={generated} />
      {engineChoices().length > 0 && (
        <Choice label="Go on with" name="engine" options={[["", "The same engine"], ...engineChoices()]} />
      )}
    </Dialog>
  );
}
