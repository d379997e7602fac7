// Records what Claude Code, Codex and opencode send to Wharf over HTTP, and prints the recording.
// Each client talks to a scripted model and to a recording proxy, both on loopback.
//
//   tests/real/offline node tests/real/components/record-clients.cjs WHARF CLAUDE CODEX OPENCODE \
//     > tests/fixtures/client-requests.json
const { execFile, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const os = require("node:os");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { promisify } = require("node:util");

const [wharf, claude, codex, opencode] = process.argv.slice(2).map((name) => path.resolve(name));
const TOKEN = "recording-token";
const CALLS = [
  ["read_file", { session_id: "repo", path: "file.rs" }],
  ["run_command", { session_id: "repo", command: "echo hello" }],
  ["session_prompt", { session_id: "repo", text: "hello" }],
];
if (Object.keys(os.networkInterfaces()).join() !== "lo") throw new Error("run this with tests/real/offline");
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "record-clients-"));

function write(file, content) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, content);
}

async function listen(handle) {
  const server = http.createServer(async (request, response) => {
    handle(request, Buffer.concat(await request.toArray()).toString(), response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

// The events of a model's reply in each provider API. A reply is one tool call, or else "Done."
const REPLIES = {
  messages: (id, name, input) => [
    { type: "message_start", message: { id, role: "assistant", content: [], usage: { input_tokens: 1, output_tokens: 1 } } },
    { type: "content_block_start", index: 0, content_block: name ? { type: "tool_use", id, name: `mcp__wharf__${name}`, input: {} } : { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: name ? { type: "input_json_delta", partial_json: input } : { type: "text_delta", text: "Done." } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: name ? "tool_use" : "end_turn" }, usage: { output_tokens: 1 } },
    { type: "message_stop" },
  ],
  responses: (id, name, input) => [
    { type: "response.created", response: {} },
    {
      type: "response.output_item.done",
      item: name
        ? { type: "function_call", call_id: id, namespace: "mcp__wharf", name, arguments: input }
        : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] },
    },
    { type: "response.completed", response: { id } },
  ],
  completions: (id, name, input) => [
    { choices: [{ delta: name ? { tool_calls: [{ index: 0, id, function: { name: `wharf_${name}`, arguments: input } }] } : { content: "Done." } }] },
    { choices: [{ delta: {}, finish_reason: name ? "tool_calls" : "stop" }] },
  ],
};

// A model that makes `calls` in order. A request without Wharf's tools, such as for a title, gets text.
function model(calls) {
  let made = 0;
  return listen((request, body, response) => {
    const reply = REPLIES[request.url.split("?")[0].split("/").pop()];
    if (!reply) return response.writeHead(404).end();
    const [name, input] = (body.includes("session_prompt") && calls[made++]) || [];
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of reply(`call_${made}`, name, JSON.stringify(input))) {
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
}

// Forwards to the host and appends each request to `recorded`, without the headers that name the
// host, carry the token or give the body's length.
function proxy(target, recorded) {
  return listen((request, body, response) => {
    const { host: _host, authorization: _token, "content-length": _length, ...headers } = request.headers;
    const exchange = { method: request.method, headers, body: body ? JSON.parse(body.replaceAll(scratch, "/scratch")) : null };
    recorded.push(exchange);
    const forwarded = http.request(target + request.url, { method: request.method, headers: request.headers }, (answer) => {
      exchange.status = answer.statusCode;
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    forwarded.on("error", () => response.destroy()).end(body);
  });
}

// Each function writes a client's settings, and returns its program, arguments and variables.
const CLIENTS = {
  "Claude Code"(_home, modelUrl, url) {
    const servers = { mcpServers: { wharf: { type: "http", url, headers: { Authorization: `Bearer ${TOKEN}` } } } };
    const env = { ANTHROPIC_BASE_URL: modelUrl, ANTHROPIC_API_KEY: "scripted" };
    return [claude, ["--print", "work", "--allowedTools", "mcp__wharf", "--mcp-config", JSON.stringify(servers)], env];
  },
  Codex(home, modelUrl, url) {
    write(
      `${home}/.codex/config.toml`,
      `model = 'scripted'
       model_provider = 'scripted'
       model_providers.scripted = { name = 'scripted', base_url = '${modelUrl}', wire_api = 'responses' }
       web_search = 'disabled'
       check_for_update_on_startup = false
       analytics.enabled = false
       features = { apps = false, plugins = false, shell_snapshot = false, model_catalog_lookup = false, daemon_auto_start = false }
       mcp_servers.wharf = { url = '${url}', bearer_token_env_var = 'WHARF_TOKEN', required = true, default_tools_approval_mode = 'approve' }`,
    );
    return [codex, ["exec", "--skip-git-repo-check", "work"], { WHARF_TOKEN: TOKEN }];
  },
  opencode(home, modelUrl, url) {
    const scripted = { npm: "@ai-sdk/openai-compatible", options: { baseURL: modelUrl, apiKey: "scripted" }, models: { it: { tool_call: true } } };
    const mcp = { wharf: { type: "remote", url, oauth: false, headers: { Authorization: `Bearer ${TOKEN}` } } };
    const settings = { model: "scripted/it", enabled_providers: ["scripted"], provider: { scripted }, share: "disabled", mcp };
    write(`${home}/.config/opencode/opencode.json`, JSON.stringify(settings));
    return [opencode, ["run", "work"], { npm_config_offline: "true", OPENCODE_DISABLE_AUTOUPDATE: "1", OPENCODE_DISABLE_MODELS_FETCH: "1" }];
  },
};

async function run(home, program, args, env) {
  fs.mkdirSync(`${home}/desk`, { recursive: true });
  const options = { cwd: `${home}/desk`, env: { PATH: process.env.PATH, HOME: home, ...env }, timeout: 150_000 };
  const running = promisify(execFile)(program, args, options);
  running.child.stdin.end();
  return (await running).stdout;
}

async function main() {
  const env = { PATH: process.env.PATH, HOME: scratch, WHARF_HOME: `${scratch}/wharf`, WHARF_TOKEN: TOKEN };
  write(`${scratch}/repo/file.rs`, "fn main() {}\n");
  const hostModel = { WHARF_BASE_URL: await model([]), WHARF_MODEL: "scripted" };
  const host = spawn(wharf, ["serve", "--port", "0"], { env: { ...env, ...hostModel }, stdio: ["ignore", "ignore", "inherit"] });
  try {
    while (!fs.existsSync(`${scratch}/wharf/daemon.json`) && host.exitCode === null) await sleep(50);
    const { url } = JSON.parse(fs.readFileSync(`${scratch}/wharf/daemon.json`));
    const body = JSON.stringify({ cwd: `${scratch}/repo`, name: "repo" });
    await fetch(`${url}/api/sessions`, { method: "POST", headers: { authorization: `Bearer ${TOKEN}` }, body });
    const recordings = [];
    for (const [client, setUp] of Object.entries(CLIENTS)) {
      const [home, requests] = [`${scratch}/${recordings.length}`, []];
      const [program, args, variables] = setUp(home, await model(CALLS), `${await proxy(url, requests)}/mcp`);
      await run(home, program, args, variables);
      const [version] = (await run(home, program, ["--version"], variables)).match(/\d+\.\d+\.\d+/);
      // One request on each line, so that a new recording gives a readable diff.
      const lines = requests.map((request) => JSON.stringify(request)).join(",\n");
      recordings.push(`{"client":"${client}","version":"${version}","requests":[\n${lines}\n]}`);
    }
    fs.writeFileSync(1, `[${recordings.join(",\n")}]\n`);
  } finally {
    host.kill();
    await once(host, "exit");
    fs.rmSync(scratch, { recursive: true });
  }
}

main().then(() => process.exit());
