// A member signs in with a token and is given a share of a session. The share is removed, and then
// the token is revoked.

const { ask, assert, call, confirm, play, press, row, sees, showTab, url } = require("../stage.cjs");

play(async ({ newBrowser, signedIn }) => {
  await call("session_new", { scratch: true, name: "plans" });
  await call("session_prompt", { session_id: "plans", text: "The plan" });
  await call("terminal_open", { session_id: "plans", command: "echo on-screen; cat" });
  const [owner, guest] = [await signedIn(), await newBrowser()];
  await guest.goto(url);
  await guest.getByLabel("Token").fill("wrong");
  await press(guest, "Sign in");
  await sees(guest, "did not accept this token");
  await guest.getByLabel("Token").fill(await ask("wharf", ["token", "create", "bob"]));
  await press(guest, "Sign in");
  await sees(guest, "No sessions yet");

  await row(owner, "plans").click();
  await press(owner, "Share");
  await owner.getByLabel("With").fill("Bob");
  await press(owner.getByRole("dialog"), "Share");
  await sees(owner.getByRole("alert"), 'Did you mean "bob"?');
  await press(owner, "Remove");
  await confirm(owner, "Share", { With: "bob" });
  await row(guest, "plans").click();
  await sees(guest, "echo: The plan");
  assert(await guest.getByLabel("Message").isDisabled());
  await showTab(guest, "Terminals");
  await sees(guest.locator(".screen"), "on-screen");
  assert.equal(await guest.locator(".console textarea:enabled").count(), 0);
  assert.equal(await guest.getByRole("button", { name: /^(Share|Fork|Close|End|New terminal)$/ }).count(), 0);

  await call("session_share", { session_id: "plans", with: "bob", access: "write" });
  await sees(guest, "New terminal");
  await guest.locator(".console textarea:enabled").waitFor({ state: "attached" });

  await sees(owner, "owner let bob read");
  await press(owner, "Share");
  await press(owner, "Remove");
  await sees(guest, "This session cannot be shown");
  await call("session_share", { session_id: "plans", with: "*", access: "write" });
  await showTab(guest, "Conversation");
  await guest.getByLabel("Message").fill("Unsent and private");
  await ask("wharf", ["token", "revoke", "bob"]);
  await sees(guest, "You are signed out");
  await guest.getByLabel("Token").fill(await ask("wharf", ["token", "create", "cat"]));
  await press(guest, "Sign in");
  assert.equal(await guest.getByLabel("Message").inputValue(), "");
}, /status of 40[14]/);
