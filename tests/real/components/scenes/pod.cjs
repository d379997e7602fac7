// A session from a template, on a host that has only pods.

const { confirm, link, play, press, sees } = require("../stage.cjs");

play(async ({ newBrowser }) => {
  const page = await newBrowser();
  await page.goto(await link());

  const error = { code: "unavailable", message: "The cluster does not answer." };
  await page.route("**/host_templates", (route) => route.fulfill({ status: 503, json: { error } }), { times: 1 });
  await press(page, "New");
  await sees(page.getByRole("dialog"), error.message);
  await confirm(page, "Cancel");

  await press(page, "New");
  await confirm(page, "Open", { Name: "boxed" });
  await sees(page, "/wharf/workspace");
}, /status of 503/);
