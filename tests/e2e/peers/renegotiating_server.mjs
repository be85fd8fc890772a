// usage: node renegotiating_server.mjs CERT KEY
// Prints its port. Like IIS, it asks for an optional client certificate once it has read a request.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const [cert, key] = process.argv.slice(2).map((path) => readFileSync(path));
const listener = createServer({ cert, key, maxVersion: "TLSv1.2" }, (request, response) => {
  request.socket.renegotiate({ requestCert: true, rejectUnauthorized: false }, () => response.end("the page"));
});
listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
