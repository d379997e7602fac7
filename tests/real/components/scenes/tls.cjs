// Single sign-on and a streaming turn, through a proxy with TLS.

const { ask, assert, confirm, play, press, publicUrl, say, sees } = require("../stage.cjs");

play(async ({ newBrowser }) => {
  const page = await newBrowser({ ignoreHTTPSErrors: true });
  await page.goto(publicUrl);
  await press(page, "Continue with single sign-on");
  await page.getByLabel("Name").fill("alice");
  await press(page, "Log in");
  await sees(page.locator(".who"), "alice member");
  assert.equal(page.url(), `${publicUrl}/`);
  const cookies = (await page.context().cookies()).filter((it) => it.domain === "wharf.example.com");
  assert(cookies.length > 0 && cookies.every((it) => it.secure && it.httpOnly));

  await press(page, "New");
  await confirm(page, "Open");
  await ask("model begins");
  await say(page, "Speak");
  await ask("model goes on", "Not buffered");
  await sees(page.locator(".live-text"), "Not buffered");
  await ask("model goes on", null);
});
