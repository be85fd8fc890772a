// usage: node anthropic_client.mjs BASE_URL h2|http/1.1
// Prints each piece of a streamed message on a line as it comes, then the stop reason; or the SDK's error.
import Anthropic from "@anthropic-ai/sdk";
import { EnvHttpProxyAgent, fetch } from "undici";

const [baseURL, version] = process.argv.slice(2);
// Node 20's own fetch ignores the proxy variables.
const dispatcher = new EnvHttpProxyAgent({ requestTls: { allowH2: version === "h2" } });
setTimeout(() => process.exit(1), 20_000).unref(); // The test waits on this output.
const client = new Anthropic({ baseURL, fetch, fetchOptions: { dispatcher } });
try {
  const stream = client.messages.stream({ model: "mock", max_tokens: 9, messages: [{ role: "user", content: "Hi" }] });
  stream.on("text", (text) => console.log(text));
  console.log((await stream.finalMessage()).stop_reason);
} catch (error) {
  console.log(error.constructor.name, error.message);
}
await dispatcher.close();
