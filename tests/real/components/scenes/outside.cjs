// A turn of an outside agent, which the page picks because the host has no model.

const { confirm, play, press, sees, showTab } = require("../stage.cjs");

play(async ({ signedIn }) => {
  const page = await signedIn();
  await press(page, "New");
  await page.getByLabel("Approval").selectOption("ask");
  await confirm(page, "Open", { Task: "Make the file" });
  await sees(page.locator(".approval"), "echo new > made");
  await press(page, "Allow");
  await sees(page.getByRole("log"), "It is made.");
  await page.getByRole("log").getByLabel("Done").waitFor();
  await showTab(page, "Changes");
  await sees(page.locator(".line.added"), "new");
});
