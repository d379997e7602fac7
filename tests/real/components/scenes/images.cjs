// A prompt with an image, and a denial with a reason.

const { ask, assert, call, link, play, press, row, say, sees } = require("../stage.cjs");

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

play(async ({ newBrowser }) => {
  await call("session_new", { scratch: true, name: "shots", approval: "ask" });
  const page = await newBrowser();
  await page.goto(await link());
  await row(page, "shots").click();

  const attach = async (name, mimeType) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Add image")]);
    await chooser.setFiles({ name, mimeType, buffer: Buffer.from(PIXEL, "base64") });
  };
  await attach("notes.txt", "text/plain");
  await sees(page.getByRole("alert"), "notes.txt is not a PNG");
  await attach("shot.png", "image/png");
  await page.getByAltText("Attached image 1").waitFor();

  await ask("model calls", "run_command", { command: "rm -r src" });
  await say(page, "Look at this");
  await page.getByRole("log").getByAltText("The prompt's image").waitFor();
  assert.equal(await page.getByAltText("Attached image 1").count(), 0);
  await page.getByLabel("Reason for a denial").fill("Keep src");
  await press(page, "Deny");
  await sees(page.getByRole("log"), "Denied by owner: Keep src");

  const { entries } = await call("session_history", { session_id: "shots" });
  assert.equal(entries.find((entry) => entry.type === "turn_started").images[0].base64, PIXEL);
});
