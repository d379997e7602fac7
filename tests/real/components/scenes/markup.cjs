// Puts HTML markup in every place where a session's text is shown.

const { ask, assert, call, play, press, row, say, sees, showTab } = require("../stage.cjs");

const MARKUP = "<img src=x onerror=alert(1)><blink> é";

play(async ({ signedIn }) => {
  const session_id = MARKUP;
  await call("session_new", { cwd: await ask("folder", MARKUP, ":"), name: MARKUP, approval: "ask" });
  const page = await signedIn();
  const isText = async (...places) => {
    for (const place of places) await sees(page.locator(place), MARKUP);
    assert.equal(
      await page.locator("blink, main img, .rows img, body script, a:not([href^='#/'], [href^='https://'])").count(),
      0,
    );
  };
  await row(page, MARKUP).click();
  await isText(".row .name", ".group", ".title h1", ".title p");

  await ask("model calls", "write_file", { path: MARKUP, content: `${MARKUP}\n` });
  await ask("model begins");
  await say(page, MARKUP);
  await isText(".prompt", ".approval", ".call summary");
  await press(page, "Allow");
  const links = "[bad](javascript:alert(1)) ![picture](https://example.com/x.png) <script>alert(1)</script>";
  await ask(
    "model goes on",
    `${MARKUP}\n\n# ${MARKUP}\n\n| a |\n|---|\n| ${MARKUP} |\n\n\`\`\`\n${MARKUP}\n\`\`\`\n${links}`,
  );
  await isText(".live-text p", ".live-text h3", ".live-text td", ".live-text pre");
  await ask("model goes on", null);
  await isText(".entries .markdown");
  assert.deepEqual(await page.locator(".entries a").evaluateAll((all) => all.map((it) => it.href)), [
    "https://example.com/x.png",
  ]);

  await showTab(page, "Changes");
  await isText(".file summary", ".line.added");
  await showTab(page, "Files");
  await page.locator(".paths button").click();
  await isText(".paths", ".path", ".lines");
  await call("terminal_open", {
    session_id,
    command: `printf '\\e[31m%s\\e]8;;javascript:alert(1)\\a link' '${MARKUP}'; cat`,
  });
  await showTab(page, "Terminals");
  await isText(".chip", ".screen");
  await showTab(page, "Usage");
  await isText(".turns");

  await assert.rejects(
    page.evaluate(() => (document.body.innerHTML = "<b>")),
    /TrustedHTML/,
  );

  await press(page, "Sign out");
  await sees(page, "Sign in to Wharf");
  await page.goto(`${new URL(page.url()).origin}/#error=${encodeURIComponent(MARKUP)}`);
  await sees(page.getByRole("alert"), MARKUP);
}, /status of 401|requires 'TrustedHTML'/);
