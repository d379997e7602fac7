// The page of an MCP client that shows apps, built on the official app bridge. `mcp` calls the
// server.

import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

/** The specification's default content security policy, for an app that declares none. */
const POLICY =
  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; connect-src 'none'";

window.showApp = async (html, input, result) => {
  const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts", width: 700, height: 10 });
  document.body.replaceChildren(frame);
  const bridge = new AppBridge(
    null,
    { name: "test", version: "1" },
    { serverTools: {}, openLinks: {} },
    { hostContext: { theme: "dark" } },
  );
  bridge.oncalltool = (call) => window.mcp(call);
  bridge.onsizechange = ({ height }) => (frame.height = height);
  bridge.onopenlink = async ({ url }) => ((document.title = url), {});
  const started = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html.replace("<title>", `<meta http-equiv="content-security-policy" content="${POLICY}"><title>`);
  await started;
  await bridge.sendToolInput({ arguments: input });
  await bridge.sendToolResult(result);
  window.bridge = bridge;
};
