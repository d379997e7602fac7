// A day's work: two tries at a task, a review with comments, a sync with a conflict, a check and a land. Every
// view is audited, wide and narrow, and in light and dark.

const { execSync } = require("node:child_process");
const stage = require("../stage.cjs");

const { ask, assert, audit, call, confirm, play, press, repository, row, sees, showTab } = stage;
const CART = "def total(items):\n    # Prices are in cents.\n    return sum(item.price for item in items)\n";
const FIXED = CART.replace("item.price for", "item.price * item.count for");

play(async ({ signedIn }) => {
  const project = `mkdir src; printf '${CART}' >src/cart.py; echo 'check = "grep -q count src/cart.py"' >.wharf.toml`;
  const source = await repository("shop", project);
  const git = (command) => execSync(command, { cwd: source, encoding: "utf8" });
  const page = await signedIn({ viewport: { width: 1280, height: 800 }, permissions: ["notifications"] });
  await page.evaluate(() => {
    window.notified = [];
    window.Notification = Object.assign(
      function (title) {
        window.notified.push(title);
      },
      { permission: "granted" },
    );
  });

  const write = (path, content) => ["write_file", { path, content }];
  const script = (...calls) => `script:${JSON.stringify(calls.map((it) => [it]))}`;
  await press(page, "New");
  await page.getByLabel("Tries").selectOption("2");
  await page.getByLabel("Approval").selectOption("ask");
  await audit(page, "new");
  const Task = `Count each item in the cart\n${script(write("src/cart.py", FIXED))}`;
  await confirm(page, "Open", { Task, "Folder on the host": source, Base: "main", Name: "cart" });
  await sees(page.locator(".totals"), "2 waiting");
  await call("write_file", { session_id: "cart-1", path: "NOTES.md", content: "Longer\n" });
  for (const session_id of ["cart-1", "cart-2"]) {
    const { approval_id } = (await call("session_status", { session_id })).pending_approval;
    await call("session_approve", { session_id, approval_id, allow: true });
  }
  await page.waitForFunction(() => window.notified.includes("cart-2 has finished"));
  await sees(page.locator(".try").first(), "cart-2");
  await sees(page.locator(".try").first(), "Check passed");
  await sees(page.locator(".try").last(), "NOTES.md");
  await audit(page, "tries");

  // The review is done by keyboard.
  await page.locator(".try").getByRole("link", { name: "cart-1" }).click();
  await page.getByLabel("Split").check();
  await sees(page.locator(".halves"), "item.count");
  await page.locator("[data-path='src/cart.py'] button.sign").first().focus();
  for (const key of [...Array(5).fill("ArrowDown"), "Enter"]) await page.keyboard.press(key);
  await page.keyboard.type("What if");
  await call("write_file", { session_id: "cart-1", path: "src/cart.py", content: `# Moved\n${FIXED}` });
  await sees(row(page, "cart-1"), "+3");
  await page.keyboard.type(" count is 0?");
  await call("write_file", { session_id: "cart-1", path: "src/cart.py", content: FIXED });
  await audit(page, "changes");
  await ask("model calls", "run_command", { command: "python3 -m pytest -q tests/test_cart.py" });
  await ask(
    "model says",
    "A count of **0** adds nothing, so `total` is right:\n\n```python\nassert total([]) == 0\n```",
  );
  await press(page, "Send to the agent");
  await showTab(page, "Conversation");
  await sees(page.getByRole("log"), /src\/cart.py:3\s+> +return sum.*count.*\s+What if count is 0\?/);
  await sees(page, "The agent wants to call");
  await page.getByRole("button", { name: "Allow", exact: true }).click({ trial: true });
  await audit(page, "conversation");
  for (const key of ["a", "Tab", "Enter"]) await page.keyboard.press(key);
  await sees(page.locator(".session > .bar"), "Idle");

  git("sed -i 's/sum(/round(sum(/; s/in items)/in items))/' src/cart.py; git commit -qam round");
  await sees(page.locator(".notices"), "1 commit behind");
  await press(page, "Take them in");
  await confirm(page, "Sync");
  await sees(page.locator(".notices"), "Conflicts to resolve in src/cart.py");
  const resolved = FIXED.replace(/sum.*/, "round($&)");
  await call("write_file", { session_id: "cart-1", path: "src/cart.py", content: resolved });
  await showTab(page, "Changes");
  await sees(page.locator(".tools"), "Check outdated");
  await press(page, "Land");
  await sees(page.getByRole("dialog"), "2 files");
  await press(page.getByRole("dialog"), "Land");
  await sees(page.getByRole("dialog"), "files have changed since the check");
  await audit(page, "land");
  await confirm(page, "Cancel");
  await press(page, "Check");
  await sees(page.locator(".tools"), "Check passed");
  await press(page, "Land");
  await confirm(page, "Land", { Branch: "count" });
  assert.equal(git("git show count:src/cart.py"), resolved);
  await sees(row(page, "cart-1"), "Landed");

  await call("session_new", { cwd: source, isolate: true, name: "other", setup: "read -r" });
  await row(page, "other").click();
  await page.getByRole("link", { name: "See its output" }).click();
  await page.locator(".console").click();
  await page.keyboard.press("Enter");
  await call("write_file", { session_id: "other", path: "NOTES.md", content: "Other\n" });
  const command = `perl -MIO::Socket -E '$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1"); say "Serving"; <>'`;
  await call("terminal_open", { session_id: "other", command, wait_for: "Serving" });
  await sees(page.locator(".notices"), "Overlaps cart-1 in NOTES.md");
  await page.getByRole("link", { name: /^Port \d+$/ }).waitFor();
  await page.locator(".chip", { hasText: "perl" }).click();
  await sees(page.locator(".screen"), "Serving");
  await audit(page, "terminals");

  const tour = async (look) => {
    await page.goto(`${stage.url}/#/`);
    await audit(page, `list-${look}`);
    for (const [path, text] of [
      ["cart-1", "adds nothing"],
      ["cart-1/changes", "item.count"],
      ["cart-1/files/src%2Fcart.py", "item.count"],
      ["cart-1/usage", "Count each"],
    ]) {
      await page.goto(`${stage.url}/#/${path}`);
      await sees(page.locator(".session .scroll"), text);
      await audit(page, `${path.split("/")[1] ?? "conversation"}-${look}`);
    }
  };
  await page.emulateMedia({ colorScheme: "dark" });
  await tour("dark");
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize({ width: 360, height: 700 });
  await tour("narrow");
}, /status of 40[09]/);
