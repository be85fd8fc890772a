// usage: node mcp_client.mjs URL...
// Holds a session with each URL, and prints a line of JSON with what came of each step.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { EnvHttpProxyAgent, fetch } from "undici";

// Node 20's own fetch ignores the proxy variables.
const dispatcher = new EnvHttpProxyAgent();
const throughProxy = (url, options) => fetch(url, { ...options, dispatcher });
const outcome = (promise) => promise.catch((error) => `${error.constructor.name}: ${error.message}`);

for (const url of process.argv.slice(2)) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: { roots: {} } });
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///project" }] }));
  const transport = new StreamableHTTPClientTransport(new URL(url), { fetch: throughProxy });
  await client.connect(transport);
  const call = (name, values) => outcome(client.callTool({ name, arguments: values }).then((r) => r.content[0].text));

  const seen = { pages: [] };
  let cursor;
  do {
    const page = await client.listTools({ cursor });
    seen.pages.push(page.tools.map((tool) => tool.name));
    cursor = page.nextCursor;
  } while (cursor);
  seen.unlisted = await call("delete_repo", {});
  seen.other_repo = await call("create_issue", { repo: "other/app" });
  seen.resources = await outcome(client.listResources());
  seen.own_repo = await call("create_issue", { repo: "acme/app" });
  seen.prompts = await outcome(client.listPrompts());
  seen.ping = await client.ping();
  // A server can ask something of its client only inside a stream.
  if (!url.endsWith("/json")) seen.asked_back = await call("get_consent", {});
  await transport.terminateSession();
  await client.close();
  console.log(JSON.stringify(seen));
}
await dispatcher.destroy();
