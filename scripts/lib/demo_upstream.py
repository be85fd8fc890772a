"""The demo's HTTPS upstream: it tells each caller what it received. Prints its port, then serves.

usage: demo_upstream.py CERTIFICATE KEY TOKEN_FILE
"""

import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        authorization = self.headers.get("Authorization")
        if self.path == "/account":
            genuine = authorization == f"Bearer {Path(sys.argv[3]).read_text()}"
            self.answer(200 if genuine else 401, f"the upstream got {'the real' if genuine else 'a wrong'} token")
        elif self.path == "/debug":
            self.answer(200, f"you sent Authorization: {authorization}")
        else:
            self.answer(200, "hello from the upstream")

    def do_POST(self) -> None:
        self.answer(200, f"the upstream got: {self.rfile.read(int(self.headers['Content-Length'])).decode()}")

    def answer(self, status: int, text: str) -> None:
        body = f"{text}\n".encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1], sys.argv[2])
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
