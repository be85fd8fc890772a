"""usage: backend.py PORT REPOSITORY

What stands behind the distant origin's nginx: git's smart HTTP, and a model that answers at once.
"""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.start("application/x-git-upload-pack-advertisement")
        self.upload_pack(b"", "--advertise-refs")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/messages":
            self.answer_call(len(body))
        else:
            self.start("application/x-git-upload-pack-result")
            self.upload_pack(body)

    def start(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def upload_pack(self, request: bytes, *options: str) -> None:
        command = ["git", "upload-pack", "--stateless-rpc", *options, sys.argv[2]]
        environment = {"PATH": os.environ["PATH"], "GIT_PROTOCOL": self.headers["Git-Protocol"]}
        subprocess.run(command, input=request, stdout=self.connection.fileno(), env=environment, check=True)

    def answer_call(self, size: int) -> None:
        """The count of input tokens is the call's size, so that the client can check that all of it came."""
        self.start("text/event-stream")
        message = {"role": "assistant", "model": "m-1", "content": [], "usage": {"input_tokens": size}}
        events: dict[str, dict[str, object]] = {
            "message_start": {"message": message},
            "message_delta": {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
            "message_stop": {},
        }
        for name, members in events.items():
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name} | members)}\n\n".encode())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
