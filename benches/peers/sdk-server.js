// Serves read_file with the official TypeScript SDK. It makes a server for each request, as the SDK's examples do.
// Usage: node sdk-server.js PORT FOLDER TOKEN
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const [port, folder, token] = process.argv.slice(2);

createServer(async (request, response) => {
  if (request.headers.authorization !== `Bearer ${token}`) {
    response.writeHead(401).end();
    return;
  }
  const server = new McpServer({ name: "peer", version: "1" });
  server.registerTool("read_file", { inputSchema: { path: z.string() } }, async ({ path }) => ({
    content: [{ type: "text", text: await readFile(join(folder, path), "utf8") }],
  }));
  const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
  response.on("close", () => server.close());
  await server.connect(transport);
  await transport.handleRequest(request, response);
}).listen(Number(port), "127.0.0.1");
