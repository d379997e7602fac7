// More sessions and entries than fit on one page, used by keyboard and at a phone's width.

const { ask, assert, call, play, press, row, sees, showTab } = require("../stage.cjs");

play(async ({ signedIn }) => {
  await call("session_new", { scratch: true, name: "oldest", approval: "ask" });
  await ask("model calls", "run_command", { command: `echo ${"long".repeat(100)}` });
  await call("session_prompt", { session_id: "oldest", text: "Run it" });
  for (let number = 1; number <= 55; number++) await call("session_new", { scratch: true, name: `job-${number}` });

  const page = await signedIn();
  await row(page, "job-55").waitFor();
  assert.equal(await page.locator(".row .name").first().innerText(), "oldest");
  assert.equal(await row(page, "job-1").count(), 0);
  await sees(page.locator(".totals"), "56 in all");
  await press(page, "Show more");
  await row(page, "job-1").waitFor();
  await call("session_new", { scratch: true, name: "newcomer" });
  await row(page, "newcomer").waitFor();
  await ask("model fails");
  await call("session_prompt", { session_id: "newcomer", text: "Try" });
  await row(page, "newcomer").getByLabel("Failed").waitFor();

  await page.keyboard.press("/");
  await page.keyboard.type("JOB-42");
  await page.waitForFunction(() => document.querySelectorAll(".row").length === 1);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await sees(page.locator(".title"), "job-42");
  await page.keyboard.press("3");
  await sees(page, "No files");
  await page.getByLabel("Search sessions").fill("100%_");
  await sees(page, "Nothing matches");

  for (let number = 1; number <= 110; number++)
    await call("session_prompt", { session_id: "job-42", text: `Prompt ${number}.` });
  await showTab(page, "Conversation");
  await page.reload();
  await sees(page, "echo: Prompt 110.");
  assert.equal(await page.getByText("echo: Prompt 1.").count(), 0);
  await showTab(page, "Changes");
  await page.locator("option", { hasText: /^Prompt 1\.$/ }).waitFor({ state: "attached" });
  await showTab(page, "Conversation");
  await press(page, "Show earlier");
  await sees(page, "echo: Prompt 1.");
  assert.equal(await page.locator(".prompt").count(), 110);

  const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await paper();
  await press(page, "Theme");
  await page.reload();
  await sees(page, "Sign out");
  assert.notEqual(await paper(), light);
  await page.close();

  const phone = await signedIn({ viewport: { width: 375, height: 700 }, hasTouch: true, isMobile: true });
  await row(phone, "oldest").tap();
  await sees(phone, "The agent wants to call");
  await press(phone, "Allow");
  await sees(phone.getByRole("log"), "echo: Run it");
  for (const tab of ["Changes", "Files", "Terminals", "Usage", "Conversation"]) {
    await showTab(phone, tab);
    await sees(phone.locator(".tabs [aria-current]"), tab);
    const wide = await phone.evaluate(
      () => [...document.querySelectorAll("body, .scroll")].filter((it) => it.scrollWidth > it.clientWidth).length,
    );
    assert.equal(wide, 0, tab);
  }
  await phone.getByLabel("All sessions").tap();
  await row(phone, "newcomer").waitFor();
});
