// Makes tool calls with the official TypeScript SDK: client.cjs SERVER CALLS.

const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

async function main(server, calls) {
  const requestInit = { headers: { Authorization: `Bearer ${server.token}` } };
  const transport = server.url
    ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit })
    : new StdioClientTransport({ ...server, args: ["mcp"] });
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { allow: true } }));
  await client.connect(transport);
  // The SDK checks results against the output schemas once it has listed them.
  await client.listTools();
  for (const [name, args] of calls) {
    const result = await client.callTool({ name, arguments: args }, undefined, { onprogress() {} });
    console.log(JSON.stringify(result));
  }
  await client.close();
}

main(JSON.parse(process.argv[2]), JSON.parse(process.argv[3]));
