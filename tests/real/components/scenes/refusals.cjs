// A failed sign-in says why, and a sign-in that starts at another of the host's names works.

const { assert, play, press, sees, url } = require("../stage.cjs");

play(async ({ newBrowser }) => {
  const logIn = async (name, start = url) => {
    const page = await newBrowser();
    await page.goto(start);
    await press(page, "Continue with single sign-on");
    await page.getByLabel("Name").fill(name);
    const back = page.waitForRequest(/\/auth\/callback/);
    await press(page, "Log in");
    return [page, (await back).url()];
  };
  await sees((await logIn(""))[0].getByRole("alert"), "access_denied");
  await sees((await logIn("guest"))[0].getByRole("alert"), "guest has no role");

  const [page, callback] = await logIn("vic", url.replace("127.0.0.1", "localhost"));
  await sees(page.locator(".who"), "vic viewer");
  assert.equal(await page.getByRole("button", { name: /^New/ }).count(), 0);

  const other = await newBrowser();
  await other.goto(callback);
  await sees(other.getByRole("alert"), "began in another browser");
});
