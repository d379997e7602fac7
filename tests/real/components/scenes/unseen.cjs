// Nothing is applied, undone, deleted or allowed that the page has not shown, and looking changes nothing.

const { readdirSync, rmSync, writeFileSync } = require("node:fs");
const { ask, assert, call, confirm, misses, play, press, row, sees, showTab } = require("../stage.cjs");

play(async ({ signedIn }) => {
  const source = await ask("folder", "repo", "echo keep >keep");
  const session_id = "clone";
  const { workspace } = await call("session_new", { cwd: source, isolate: true, name: session_id });
  for (const path of ["one", "two", "three"]) {
    await ask("model calls", "write_file", { path, content: "text\n" });
    await call("session_prompt", { session_id, text: `Write ${path}` });
  }
  const page = await signedIn();
  const [dialog, scope] = [page.getByRole("dialog"), page.getByLabel("Changes of")];
  await row(page, session_id).click();
  await showTab(page, "Changes");
  await sees(page.locator(".file"), "three");

  // The files change after the page has shown them, and again after the dialog has.
  rmSync(`${workspace}/keep`);
  writeFileSync(`${workspace}/big`, "line\n".repeat(500_000));
  await press(page, "Apply to source");
  await sees(dialog.locator("li", { hasText: "keep" }), "deleted");
  writeFileSync(`${workspace}/keep`, "keep\n");
  rmSync(`${workspace}/big`);
  await press(dialog, "Apply");
  await sees(dialog, "has changed since you looked");
  assert.deepEqual(readdirSync(source), ["keep"]);
  await sees(dialog, "3 files");
  await confirm(page, "Apply");
  await sees(page.locator(".file summary"), "applied");

  await scope.selectOption({ label: "Write two" });
  await misses(page, "Apply to source");
  await press(page, "Rewind");
  await sees(dialog, "Write three");
  await sees(dialog, "2 files");
  await sees(dialog.locator("li", { hasText: /two$/ }), "deleted");
  await confirm(page, "Rewind");
  await scope.locator("option", { hasText: "Write three (rewound)" }).waitFor({ state: "attached" });
  await press(page, "Apply to source");
  await sees(dialog.locator("li", { hasText: "three" }), "deleted");
  await confirm(page, "Cancel");

  await call("terminal_open", { session_id, command: "cat" });
  await call("terminal_open", { session_id, command: "cat -n" });
  await showTab(page, "Terminals");
  await page.getByRole("button", { name: "End", exact: true }).dblclick();
  await sees(dialog, "cat -n");
  await confirm(page, "End terminal");
  assert.equal((await call("session_status", { session_id })).terminals.length, 1);

  // Neither the terminal that was on screen nor a look at the files reopens the session.
  await call("session_close", { session_id });
  await sees(page, "No terminals");
  await showTab(page, "Files");
  await page.getByTitle("one").click();
  await sees(page.locator(".lines"), "text");
  assert((await call("session_status", { session_id })).closed);

  await press(page, "Delete");
  await sees(dialog, "Delete clone?");
  await page.goBack();
  await dialog.waitFor({ state: "detached" });
  await press(page, "Delete");
  await sees(dialog, "1 file");
  await call("session_prompt", { session_id, text: "Back in use" });
  await press(dialog, "Delete session");
  await sees(dialog, "in use again");
  await page.close();

  // A long command can be read whole on a phone, and a second tap does not allow the next request.
  await call("session_new", { scratch: true, name: "asking", approval: "ask" });
  await ask("model calls", "run_command", { command: `echo ${"long ".repeat(140)}; touch end` });
  await ask("model calls", "run_command", { command: "touch second" });
  await call("session_prompt", { session_id: "asking", text: "Go" });
  const phone = await signedIn({ viewport: { width: 360, height: 640 }, hasTouch: true, isMobile: true });
  await phone.clock.install();
  await row(phone, "asking").tap();
  await sees(phone.locator(".approval"), "touch end");
  const isCut = (it) => [it, ...it.querySelectorAll("*")].some((part) => part.scrollHeight > part.clientHeight + 2);
  assert(!(await phone.locator(".approval .fields").evaluate(isCut)));
  const allow = phone.getByRole("button", { name: "Allow", exact: true });
  await allow.click({ trial: true });
  await phone.clock.pauseAt(Date.now() + 60_000);
  await allow.click({ force: true });
  await sees(phone.locator(".approval"), "touch second");
  await phone.clock.runFor(600);
  await allow.click({ force: true });
  await phone.clock.resume();
  await press(phone, "Always allow run_command");
  await sees(phone, "is always allowed");
  await press(phone, "Ask again");
  await misses(phone, "is always allowed");
  assert.equal((await call("session_status", { session_id: "asking" })).allowed_tools, undefined);
}, /status of 40[49]/);
