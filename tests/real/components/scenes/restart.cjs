// The host is killed during a streaming turn, and while a terminal is open. The page is never
// reloaded.

const { ask, assert, call, misses, play, press, row, say, sees, showTab } = require("../stage.cjs");

play(async ({ signedIn }) => {
  await call("session_new", { scratch: true, name: "steady" });
  await call("terminal_open", { session_id: "steady" });
  const page = await signedIn();
  page.on("load", () => assert.fail("the page was reloaded"));
  const restart = async () => {
    await ask("kill");
    await sees(page, "Reconnecting");
    await ask("revive");
    await misses(page, "Reconnecting");
  };
  await row(page, "steady").click();

  await ask("model begins");
  await say(page, "Tell a story");
  await ask("model goes on", "Lost words");
  await sees(page, "Lost words");
  await page.getByLabel("Message").fill("A draft");
  await ask("model begins");
  await ask("model goes on", "Once upon a time, anew");
  await restart();
  await sees(page.locator(".live-text"), "Once upon a time, anew");
  await ask("model goes on", null);
  await sees(page.getByRole("log"), "Once upon a time, anew");
  await misses(page, "Lost words");
  assert.equal(await page.getByRole("log").getByText("Tell a story").count(), 1);
  assert.equal(await page.getByLabel("Message").inputValue(), "A draft");

  await showTab(page, "Terminals");
  await page.locator(".console").click();
  await page.keyboard.type("kept=7; echo before-$kept\n");
  await sees(page.locator(".screen"), "before-7");
  await restart();
  await page.keyboard.type("echo after-$kept\n");
  await sees(page.locator(".screen"), "after-7");

  // Keys that are typed through a cut are not followed by an Enter that would run what is left of the line.
  await page.route("**/terminal_type", (route) => route.abort());
  await page.keyboard.type("echo lost");
  await sees(page, "Some keys may not have arrived");
  await page.unroute("**/terminal_type");
  await page.keyboard.type("kept=8\n");
  await press(page, "Type on");
  await page.keyboard.type("echo still-$kept\n");
  await sees(page.locator(".screen"), "still-7");

  for (const [tab, text] of [
    ["Changes", "No changes"],
    ["Files", "No files"],
  ]) {
    await ask("kill");
    await showTab(page, tab);
    await sees(page.locator(".empty"), "not responding");
    await ask("revive");
    await sees(page, text);
  }
  await call("session_new", { scratch: true, name: "later" });
  await row(page, "later").waitFor();
}, /net::ERR_/);
