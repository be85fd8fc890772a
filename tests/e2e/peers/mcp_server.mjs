// usage: node mcp_server.mjs CERT KEY
// Prints its port, then a line of JSON for each tool that runs. It answers in JSON at /json, and in events elsewhere.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const pages = [["get_issue", "delete_repo"], ["drop_table"], ["create_issue", "get_consent"]];
const sessions = new Map();

async function openSession(enableJsonResponse) {
  const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: {}, prompts: {}, resources: {} } });
  server.setRequestHandler(types.ListToolsRequestSchema, ({ params }) => {
    const page = Number(params?.cursor ?? 0);
    const tools = pages[page].map((name) => ({ name, inputSchema: { type: "object" } }));
    return page + 1 < pages.length ? { tools, nextCursor: String(page + 1) } : { tools };
  });
  server.setRequestHandler(types.ListPromptsRequestSchema, () => ({ prompts: [{ name: "greet" }] }));
  server.setRequestHandler(types.ListResourcesRequestSchema, () => ({ resources: [] }));
  server.setRequestHandler(types.CallToolRequestSchema, async ({ params }, extra) => {
    console.log(JSON.stringify([params.name, params.arguments]));
    let text = `ran ${params.name}`;
    if (params.name === "get_consent") {
      const { roots } = await extra.sendRequest({ method: "roots/list" }, types.ListRootsResultSchema);
      text = roots[0].uri;
    }
    return { content: [{ type: "text", text }] };
  });
  const transport = new StreamableHTTPServerTransport({
    enableJsonResponse,
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
    onsessionclosed: () => console.log(JSON.stringify("closed")),
  });
  await server.connect(transport);
  return transport;
}

const [cert, key] = process.argv.slice(2).map((path) => readFileSync(path));
const listener = createServer({ cert, key }, async (request, response) => {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await openSession(request.url === "/json"));
  await transport.handleRequest(request, response);
});
listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
setTimeout(() => process.exit(1), 60_000).unref(); // The test waits on this output.
