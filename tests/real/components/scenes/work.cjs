// From a one-time link to a finished turn, its diff, its files and a terminal.

const { ask, assert, confirm, link, misses, play, press, row, say, sees, showTab, url } = require("../stage.cjs");

play(async ({ newBrowser }) => {
  const [page, once] = [await newBrowser(), await link()];
  await page.goto(url);
  await sees(page, "wharf open");
  await page.goto(once);
  await sees(page, "No sessions yet");
  assert.equal(page.url(), `${url}/`);
  assert.equal(await page.evaluate(() => document.cookie), "");
  const late = await newBrowser();
  await late.goto(once);
  await sees(late, "This link has been used");
  await late.close();
  await page.goto(once);
  await sees(page.getByRole("alert"), "still signed in");

  await press(page, "New");
  await page.getByLabel("Approval").selectOption("ask");
  await page.getByLabel("private clone").uncheck();
  await page.getByLabel("Folder on the host").fill("/no/such/folder");
  await press(page, "Open");
  await sees(page.getByRole("alert"), "/no/such/folder");
  assert.doesNotMatch(await page.getByRole("dialog").innerText(), /cwd|scratch/);
  const folder = await ask("folder", "api", "mkdir src; printf 'one\\ntwo\\n' >src/a.txt; echo other >b.txt");
  await confirm(page, "Open", { Name: "api", "Folder on the host": `${folder} ` });
  await sees(page, "Nothing has happened here yet");

  await ask("model calls", "edit_file", { path: "src/a.txt", old_text: "two", new_text: "three" });
  await ask("model begins");
  await say(page, "Count on");
  await sees(page.locator(".rows"), "Needs approval");
  assert.equal(await page.title(), "(1) Wharf");
  await sees(page.locator(".approval"), "three");
  await press(page, "Allow");
  await ask("model goes on", "I have **changed** ");
  await sees(page.locator(".live-text strong"), "changed");
  await ask("model goes on", "it:\n\n- `two` is gone");
  await sees(page.locator(".live-text li code"), "two");
  await ask("model goes on", null);
  await sees(page.locator(".session .badge"), "Idle");
  await sees(page.getByRole("log"), "is gone");
  assert.equal(await page.getByText("is gone").count(), 1);
  await misses(page.getByRole("log"), "old_text");
  await page.locator(".call summary").click();
  await sees(page.getByRole("log"), "old_text");

  await showTab(page, "Changes");
  await sees(page.locator(".file summary"), "src/a.txt");
  await sees(page.locator(".line.removed"), "two");
  await sees(page.locator(".line.added"), "three");

  await showTab(page, "Files");
  await sees(page.locator(".paths"), "b.txt");
  await page.getByLabel("Filter files").fill("src");
  await misses(page.locator(".paths"), "b.txt");
  await page.getByTitle("src/a.txt").click();
  await sees(page.locator(".lines"), "three");

  await showTab(page, "Terminals");
  await press(page, "New terminal");
  await page.keyboard.type("echo early-$((3 + 1))\n");
  await sees(page.locator(".screen"), "early-4");
  await page.keyboard.type("seq 1000 1200; echo $((6 * 7))!x");
  await page.keyboard.press("Backspace");
  await page.keyboard.type("\necho listening-$((1 + 1)); tr a-z A-Z\n");
  await sees(page.locator(".screen"), "42!");
  // Wait until tr is running. An Enter typed while the shell is still editing its line would reach
  // tr as a bare carriage return.
  await sees(page.locator(".screen"), "listening-2");
  await page.keyboard.type("shout\n");
  await sees(page.locator(".screen"), "SHOUT");
  await page.keyboard.press("Control+c");
  await sees(page.locator(".screen"), "^C");
  await page.keyboard.type("echo awake-$((1 + 2))\n");
  await sees(page.locator(".screen"), "awake-3");
  await page.locator(".xterm-screen").hover();
  await page.mouse.wheel(0, -100);
  await sees(page.locator(".scrollback"), "1001");
  await page.keyboard.type("echo back-$((4 + 1))\n");
  await sees(page.locator(".screen"), "back-5");
  assert.equal(await page.locator(".scrollback").count(), 0);
  await press(page, "End");
  await confirm(page, "End terminal");
  await sees(page, "No terminals");

  await showTab(page, "Usage");
  await sees(page.getByRole("table"), "Count on");
  await page.reload();
  await sees(page.getByRole("table"), "Count on");

  await press(page, "Close");
  await confirm(page, "Close session");
  await row(page, "api").waitFor({ state: "detached" });
  await page.getByRole("checkbox", { name: "Closed" }).check();
  await row(page, "api").click();
  await sees(page.locator(".session .badge"), "Closed");
  await press(page, "Delete");
  await confirm(page, "Delete session");
  await sees(page, "No sessions yet");
}, /status of 40[014]/);
