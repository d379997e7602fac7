// What every scene shares: a browser whose console errors fail the scene, the host, and a channel
// to the test that runs it.

const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { createInterface } = require("node:readline");
const { chromium } = require("playwright-core");

/** This time-out exists only to turn a hang into a failure. */
const PATIENCE = Number(process.env.WHARF_PATIENCE_MS ?? 50_000);
const LOOPBACK_ONLY = [
  "--no-proxy-server",
  "--host-resolver-rules=MAP wharf.example.com 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
];
const { url, publicUrl, token, chromium: executablePath } = JSON.parse(process.argv[2]);
const answers = createInterface(process.stdin)[Symbol.asyncIterator]();

/** Asks the Rust test to do something. `dashboard.rs` lists the requests. */
async function ask(...request) {
  console.log(JSON.stringify(request));
  return JSON.parse((await answers.next()).value);
}

/** Calls a tool as the host owner, directly and not through the page. */
async function call(tool, input = {}) {
  const response = await fetch(`${url}/api/tools/${tool}`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(input),
  });
  const result = await response.json();
  assert(response.ok, JSON.stringify(result));
  return result;
}

const link = async () => JSON.parse(await ask("wharf", ["open", "--json"])).url;
const sees = (place, text) => place.getByText(text).filter({ visible: true }).first().waitFor();
const misses = (place, text) => place.getByText(text).filter({ visible: true }).first().waitFor({ state: "detached" });
const press = (place, name) => place.getByRole("button", { name, exact: true }).click();
const row = (page, name) => page.locator(".row").filter({ has: page.getByText(name, { exact: true }) });
const showTab = (page, name) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).click();

async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
  await page.waitForFunction(() => document.querySelector("textarea").value === "");
  await sees(page.getByRole("log"), text);
}

/** Fills in the open dialog, finding fields by their labels, and waits until its action has finished. */
async function confirm(page, verb, fields = {}) {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
  await press(dialog, verb);
  await dialog.waitFor({ state: "detached" });
}

/**
 * Fails if axe-core has a serious finding on the page, or if the page is too wide. With `WHARF_SHOTS` set to a
 * folder, it also saves a screenshot there.
 */
async function audit(page, name) {
  if (process.env.WHARF_SHOTS) await page.screenshot({ path: `${process.env.WHARF_SHOTS}/${name}.png` });
  if (!(await page.evaluate(() => window.axe !== undefined)))
    await page.evaluate(readFileSync(require.resolve("axe-core/axe.min.js"), "utf8"));
  const findings = await page.evaluate(async () => {
    const { violations } = await window.axe.run({ preload: false, resultTypes: ["violations"] });
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    const tooWide = [...document.querySelectorAll("body, .scroll:not(.tries), dialog")].filter(
      (it) => it.scrollWidth > it.clientWidth,
    );
    return [
      ...serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
      ...tooWide.map((it) => `too wide: ${it.tagName} ${it.className}`),
    ];
  });
  assert.deepEqual(findings, [], name);
}

/** A git repository with one commit, which has what the shell text `script` makes. */
const repository = (name, script) =>
  ask(
    "folder",
    name,
    `${script}; git init -q -b main; git config user.name T; git config user.email t@example.com; git add -A; git commit -qm first`,
  );

/** Runs a scene. Any console error, including a CSP violation, fails it unless `expected` matches it. */
async function play(scene, expected = /^$/) {
  const browser = await chromium.launch({ executablePath, args: LOOPBACK_ONLY, timeout: PATIENCE });
  const complaints = [];
  const newBrowser = async (options) => {
    const context = await browser.newContext(options);
    context.setDefaultTimeout(PATIENCE);
    context.on(
      "console",
      (message) =>
        message.type() === "error" &&
        !expected.test(message.text()) &&
        complaints.push(`${message.text()} at ${message.location().url}`),
    );
    context.on("weberror", (failure) => complaints.push(failure.error().stack));
    return context.newPage();
  };
  const signedIn = async (options) => {
    const page = await newBrowser(options);
    await page.goto(await link());
    await sees(page, "Sign out");
    return page;
  };
  try {
    await scene({ newBrowser, signedIn });
    assert.deepEqual(complaints, []);
  } catch (error) {
    console.error(error, complaints);
    for (const page of browser.contexts().flatMap((context) => context.pages()))
      console.error(page.url(), await page.locator("body").innerText());
    process.exitCode = 1;
  }
  await browser.close();
  process.exit();
}

module.exports = {
  ask,
  assert,
  audit,
  call,
  confirm,
  link,
  misses,
  play,
  press,
  publicUrl,
  repository,
  row,
  say,
  sees,
  showTab,
  token,
  url,
};
