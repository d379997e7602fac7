// Steering, cancelling and denying a turn, then fork, rewind and apply.

const { readdirSync } = require("node:fs");
const { ask, assert, call, confirm, misses, play, press, row, say, sees, showTab } = require("../stage.cjs");

play(async ({ signedIn }) => {
  const source = await ask("folder", "repo", "echo hello >readme");
  await call("session_new", { cwd: source, isolate: true, name: "clone", approval: "ask" });
  const page = await signedIn();
  const [log, scope] = [page.getByRole("log"), page.getByLabel("Changes of")];
  const idle = () => sees(page.locator(".session .badge"), "Idle");
  const chooseTurn = async (words) =>
    scope.selectOption(await scope.locator("option", { hasText: words }).getAttribute("value"));
  await sees(page.locator(".group"), "repo");
  await row(page, "clone").click();

  await ask("model begins");
  await say(page, "Think aloud");
  await ask("model goes on", "Thinking");
  await sees(page.locator(".live-text"), "Thinking");
  await sees(page, "Cancel turn");
  await say(page, "Be brief");
  await sees(log, "steered");
  await press(page, "Cancel turn");
  await sees(log, "Cancelled");
  await idle();

  for (const [path, answer] of [["denied.txt", "Deny"], ["first.txt", "Always allow write_file"], ["second.txt"]]) {
    await ask("model calls", "write_file", { path, content: "text\n" });
    await ask("model says", `Done with ${path}`);
    await say(page, `Write ${path}`);
    if (answer) await press(page, answer);
    await sees(log, `Done with ${path}`);
    await idle();
  }
  await sees(log.locator(".call", { hasText: "denied.txt" }), "Denied by owner");

  await showTab(page, "Changes");
  await sees(page.locator(".file"), "second.txt");
  await chooseTurn("Write first.txt");
  await misses(page.locator(".file"), "second.txt");
  await press(page, "Fork after it");
  await confirm(page, "Fork", { Name: "branch" });
  await sees(page.locator(".title"), "branch");
  assert.deepEqual((await call("list_files", { session_id: "branch" })).files, ["first.txt", "readme"]);

  await row(page, "clone").click();
  await sees(page.locator(".title h1"), "clone");
  await showTab(page, "Changes");
  await chooseTurn("Write second.txt");
  await press(page, "Rewind");
  await confirm(page, "Rewind");
  await sees(page.locator(".file"), "first.txt");
  await misses(page.locator(".file"), "second.txt");
  await press(page, "Apply to source");
  await confirm(page, "Apply");
  assert.deepEqual(readdirSync(source).sort(), ["first.txt", "readme"]);

  await showTab(page, "Conversation");
  await sees(log.locator(".undone"), "Write second.txt");
  await showTab(page, "Changes");
  await chooseTurn("The rewind");
  await press(page, "Rewind");
  await confirm(page, "Rewind");
  assert.deepEqual((await call("list_files", { session_id: "clone" })).files, ["first.txt", "readme", "second.txt"]);
  await showTab(page, "Conversation");
  await sees(log, "Write second.txt");
  await misses(log.locator(".undone"), "Write second.txt");
});
