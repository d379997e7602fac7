// A session from a template, on a host that has only pods.

const { ask, confirm, link, play, press, sees, showTab } = require("../stage.cjs");

play(async ({ newBrowser }) => {
  const page = await newBrowser();
  await page.goto(await link());

  const error = { code: "unavailable", message: "The cluster does not answer." };
  await page.route("**/host_templates", (route) => route.fulfill({ status: 503, json: { error } }), { times: 1 });
  await press(page, "New");
  await sees(page.getByRole("dialog"), error.message);
  await confirm(page, "Cancel");

  await press(page, "New");
  await page.getByLabel("Where").waitFor();
  await ask("model calls", "write_file", { path: "made.txt", content: "in a pod\n" });
  await confirm(page, "Open", { Name: "boxed", Task: "Write it" });
  await sees(page, "/wharf/workspace");
  await sees(page.locator(".group"), "box");
  await sees(page.getByRole("log"), "echo: Write it");
  await showTab(page, "Changes");
  await sees(page.locator(".line.added"), "in a pod");
  await showTab(page, "Files");
  await sees(page.locator(".paths"), "made.txt");
}, /status of 503/);
