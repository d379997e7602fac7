// The MCP App, found through a tool's metadata and shown by the official bridge.

const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { buildSync } = require("esbuild");
const { ask, assert, call, play, press, sees, token, url } = require("../stage.cjs");

play(async ({ newBrowser }) => {
  const name = "<blink>api";
  await call("session_new", { scratch: true, name });
  await ask("model says", "A **bold** <blink> and [a link](https://example.com/docs)");
  await call("session_prompt", { session_id: name, text: "Speak" });

  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${url}/mcp`), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
    }),
  );
  const { tools } = await client.listTools();
  const page = await newBrowser();
  const bundle = buildSync({
    entryPoints: [require.resolve("../app-host.mjs")],
    bundle: true,
    write: false,
    nodePaths: [process.env.NODE_PATH],
  });
  await page.exposeFunction("mcp", (request) => client.callTool(request));
  await page.addScriptTag({ content: bundle.outputFiles[0].text });
  const show = async (tool, input) => {
    const [resource] = (await client.readResource({ uri: tools.find((it) => it.name === tool)._meta.ui.resourceUri }))
      .contents;
    assert.equal(resource.mimeType, "text/html;profile=mcp-app");
    await page.evaluate(
      (given) => window.showApp(...given),
      [resource.text, input, await client.callTool({ name: tool, arguments: input })],
    );
  };
  const app = page.frameLocator("iframe");
  const scheme = (theme) => app.locator(`html[style*=${theme}]`).waitFor();

  await show("session_list", {});
  await scheme("dark");
  await app.getByText(name).click();
  await sees(app.locator("strong"), "bold");
  assert.equal(await app.locator("blink").count(), 0);
  await app.getByText("a link").click();
  await page.waitForFunction(
    () => document.title === "https://example.com/docs" && document.querySelector("iframe").height > 100,
  );
  await call("session_prompt", { session_id: name, text: "Later" });
  await sees(app, "echo: Later");
  await press(app, "← Sessions");
  await call("session_new", { scratch: true, name: "second" });
  await sees(app, "second");
  await page.evaluate(() => window.bridge.setHostContext({ theme: "light" }));
  await scheme("light");

  await show("session_status", { session_id: name });
  await sees(app, "echo: Later");
  await call("session_close", { session_id: name, delete: true });
  await press(app, "Show all sessions");
  await sees(app, "second");
});
