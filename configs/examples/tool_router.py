#!/usr/bin/env python3
"""Runs one tool call under a grant of its own: tool_router.py ADMIN_SOCKET TOOL CALL_ID COMMAND...

A real router starts COMMAND in a sandbox whose only network path is the proxy, and which cannot see the socket.
"""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator


def call_admin(admin: str, method: str, path: str, body: object = None) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(admin)
        connection.request(method, path, None if body is None else json.dumps(body))
        reply = connection.getresponse()
        return reply.status, reply.read()


@contextlib.contextmanager
def grant(admin: str, tool: str, call_id: str) -> Iterator[str]:
    """Yields a proxy URL that works until the block ends. The ttl ends it even if the router dies."""
    status, body = call_admin(admin, "POST", "/v1/grants", {"tool": tool, "ttl": "5m", "labels": {"call": call_id}})
    reply = json.loads(body)
    if status != 201:
        raise RuntimeError(reply["error"]["message"])
    try:
        yield reply["proxy_url"]
    finally:
        call_admin(admin, "DELETE", f"/v1/grants/{reply['id']}")


def main(admin: str, tool: str, call_id: str, *command: str) -> int:
    with grant(admin, tool, call_id) as url:
        proxies = dict.fromkeys(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], url)
        return subprocess.run(command, env=os.environ | proxies, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 4 else __doc__)
