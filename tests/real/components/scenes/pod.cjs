// A session from a template, on a host that has only pods.

const { confirm, link, play, press, sees } = require("../stage.cjs");

play(async ({ newBrowser }) => {
  const page = await newBrowser();
  await page.goto(await link());
  await press(page, "New");
  await confirm(page, "Open", { Name: "boxed" });
  await sees(page, "/wharf/workspace");
});
