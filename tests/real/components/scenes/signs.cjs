// What the page shows is true to the session, and what a person types or picks is not lost.

const { randomBytes } = require("node:crypto");
const { writeFileSync } = require("node:fs");
const { ask, assert, call, confirm, play, press, row, say, sees, showTab } = require("../stage.cjs");

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

play(async ({ signedIn }) => {
  const cwd = await ask("folder", "repo", "mkdir src; echo one >lines.txt; touch README.md src/a.py 'src/[slug].tsx'");
  const session_id = "signs";
  const { workspace } = await call("session_new", { cwd, isolate: true, name: session_id });
  const page = await signedIn();
  const log = page.getByRole("log");
  await row(page, session_id).click();

  await call("run_command", { session_id, command: "printf '\\033[31mred\\033[0m'; exit 3" });
  await log.getByLabel("Failed").click();
  await sees(log.locator(".result"), /^red\s\[Exit code 3]$/);
  await call("write_file", { session_id, path: "lines.txt", content: "one\r\n" });
  await log.getByLabel("Done").click();
  await sees(log.locator("dt"), "bytes");

  const plain = ["src/*.py and tests/*.py", "handlers[name](arg)", "*args and **kwargs", "2*3*4 in __init__.py"];
  await ask("model says", `${plain.join("\n\n")}\n\n    a * b * c\n\n[link](https://example.com/a_(b))`);
  await say(page, "Speak");
  for (const text of [...plain, "a * b * c"]) await sees(log, text);
  assert.equal(await log.getByText("link").getAttribute("href"), "https://example.com/a_(b)");

  // A selection and the focus outlast what arrives meanwhile.
  await log.getByText(plain[1]).selectText();
  await call("session_wait", { session_id });
  await call("session_prompt", { session_id, text: "Meanwhile" });
  await sees(log, "echo: Meanwhile");
  assert.equal(await page.evaluate(() => String(getSelection()).trim()), plain[1]);
  await page.getByRole("button", { name: "Share" }).focus();
  await call("session_prompt", { session_id, text: "Again" });
  await sees(log, "echo: Again");
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Share");

  // The host gets each of these requests, and the page does not get the reply.
  const loseReply = (tool) =>
    page.route(`**/${tool}`, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await loseReply("session_prompt");
  await page.getByLabel("Message").fill("Only once");
  await page.keyboard.press("Enter");
  await sees(page.getByRole("alert"), "not responding");
  await say(page, "Only once");
  await sees(log, "echo: Only once");
  await say(page, "Last");
  assert.equal(await log.getByText("Only once", { exact: true }).count(), 1);

  writeFileSync(`${workspace}/big.png`, Buffer.concat([Buffer.from(PIXEL, "base64"), randomBytes(400_000)]));
  await showTab(page, "Changes");
  await sees(page.locator(".line.added"), "one␍");
  await page.waitForFunction(() => document.querySelector(".file img")?.naturalWidth === 1);

  await showTab(page, "Files");
  for (const [filter, path] of [
    ["readme", "README.md"],
    ["[slug].tsx", "src/[slug].tsx"],
    ["./src/a.py", "src/a.py"],
  ]) {
    await page.getByLabel("Filter files").fill(filter);
    const isOnly = (path) => [...document.querySelectorAll(".paths button")].map((it) => it.title).join() === path;
    await page.waitForFunction(isOnly, path);
  }
  await page.getByTitle("src/a.py").click();
  await page.reload();
  await sees(page.locator(".path"), "src/a.py");

  await call("terminal_open", { session_id, command: "printf '\\033[?1000h\\033[?1006hready\\n'; cat -v" });
  await call("terminal_open", { session_id, command: "sleep 600" });
  await showTab(page, "Terminals");
  await page.locator(".chip", { hasText: "ready" }).click();
  await page.reload();
  await sees(page.locator(".screen"), "ready");
  await page.locator(".console textarea").focus();
  for (const key of ["F5", "F12", "Alt+b"]) await page.keyboard.press(key);
  await sees(page.locator(".screen"), "^[[15~^[[24~^[b");
  await page.locator(".xterm-screen").hover();
  await page.mouse.wheel(0, -200);
  await sees(page.locator(".screen"), "^[[<64;");

  await press(page, "Fork");
  await confirm(page, "Fork", { Name: "copy" });
  await sees(page.locator(".title"), "copy");
  await showTab(page, "Usage");
  await sees(page, "No turn has ended yet");
  assert.equal(await page.locator(".cards dd").first().innerText(), "0");

  await loseReply("session_new");
  await press(page, "New");
  await press(page, "Open");
  await sees(page.getByRole("dialog"), "not responding");
  await confirm(page, "Open");
  assert.equal((await call("session_list")).sessions.length, 3);
}, /net::ERR_FAILED/);
