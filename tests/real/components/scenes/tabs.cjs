// Several tabs of one browser sign in through the provider, and no sign-in breaks another.

const { ask, assert, call, confirm, play, press, row, say, sees, url } = require("../stage.cjs");

play(async ({ newBrowser }) => {
  const first = await newBrowser();
  const newTab = async (address) => {
    const tab = await first.context().newPage();
    await tab.goto(address);
    return tab;
  };
  const logIn = async (tab) => {
    await tab.getByLabel("Name").fill("alice");
    await press(tab, "Log in");
    await sees(tab.locator(".who"), "alice member");
  };
  await first.goto(url);
  await press(first, "Continue with single sign-on");
  await first.getByLabel("Name").waitFor();
  const [slow, bystander] = [await newTab(`${url}/#/shared/usage`), await newTab(url)];
  await press(slow, "Continue with single sign-on");
  await slow.getByLabel("Name").waitFor();
  await sees(bystander, "Sign in to Wharf");
  await logIn(first);
  assert.equal(first.url(), `${url}/`);
  await sees(bystander.locator(".who"), "alice");
  await bystander.close();

  await press(first, "New");
  await confirm(first, "Open", { Name: "shared" });
  await ask("model begins");
  await say(first, "Speak");
  await ask("model goes on", "One, ");
  await sees(first, "One,");
  const second = await newTab(first.url());
  await sees(second, "One,");

  // Finishing this sign-in replaces the cookie while the other two tabs are streaming. The tab
  // returns to the view where it started.
  await logIn(slow);
  assert.equal(slow.url(), `${url}/#/shared/usage`);
  await sees(slow, "Input tokens");
  await row(slow, "shared").and(slow.locator("[aria-current]")).waitFor();
  await ask("model goes on", "two.");
  await ask("model goes on", null);
  for (const tab of [first, second]) await sees(tab.getByRole("log"), "One, two.");
  for (const [tab, other, words] of [
    [first, second, "From the first"],
    [second, first, "From the second"],
  ]) {
    await call("session_wait", { session_id: "alice/shared" });
    await say(tab, words);
    for (const it of [tab, other]) await sees(it.getByRole("log"), `echo: ${words}`);
  }

  await press(second, "Sign out");
  for (const tab of [first, second, slow]) await sees(tab, "Sign in to Wharf");
}, /status of 401/);
