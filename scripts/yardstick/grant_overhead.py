"""usage: grant_overhead.py PENSTOCK [ROUNDS]

The proxy's CPU time for a request with 10,000 live grants, over that with one. Needs nginx.
"""

import base64
import contextlib
import http.client
import json
import re
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

GRANTS = 10_000
REQUESTS = 10_000
NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http { access_log off; keepalive_requests 1000000;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen 127.0.0.1:%d; return 200 ok; } }"""


@contextlib.contextmanager
def running(*command: str | Path, env: dict[str, str] | None = None) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


class Proxy:
    """Has `count` grants, each with a source of its own. The first is this program's."""

    def __init__(self, stack: contextlib.ExitStack, program: str, home: Path, origin: int, count: int) -> None:
        home.mkdir()
        token = secrets.token_hex()
        rule = {"host": "127.0.0.1", "ports": origin, "addresses": "127.0.0.1"}
        server = {"listen": "127.0.0.1:0", "workers": 1, "admin": {"address": "127.0.0.1:0", "token": {"env": "TOKEN"}}}
        tools = {"task": {"grant_only": True, "allow": [rule]}}
        policy = home / "policy.json"
        policy.write_text(json.dumps({"version": 1, "tools": tools, "server": server, "audit": {"path": "log"}}))
        env = {"HOME": str(home), "TOKEN": token}
        self.process = stack.enter_context(running(program, "serve", "--policy", policy, env=env))
        assert self.process.stderr
        banner = self.process.stderr.readline() + self.process.stderr.readline()
        self.port, admin_port = map(int, re.findall(r"127\.0\.0\.1:(\d+)", banner))
        self.origin = origin
        admin = stack.enter_context(contextlib.closing(http.client.HTTPConnection("127.0.0.1", admin_port)))
        for number in range(count, 0, -1):
            terms = {"tool": "task", "ttl": "1h", "source": f"127.0.{number // 256}.{number % 256}"}
            admin.request("POST", "/v1/grants", json.dumps(terms), {"Authorization": f"Bearer {token}"})
            self.token = json.load(admin.getresponse())["token"]

    def cpu_nanoseconds(self) -> int:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads)

    def microseconds_per_request(self, by_token: bool) -> float:
        login = base64.b64encode(f"task:{self.token}".encode()).decode()
        head = f"GET http://127.0.0.1:{self.origin}/ HTTP/1.1\r\nHost: 127.0.0.1:{self.origin}\r\n"
        request = (head + (f"Proxy-Authorization: Basic {login}\r\n" if by_token else "") + "\r\n").encode()
        before = self.cpu_nanoseconds()
        with socket.create_connection(("127.0.0.1", self.port)) as client:
            for _ in range(REQUESTS):
                client.sendall(request)
                reply = client.recv(4096)
                if reply.endswith(b"\r\n\r\n"):
                    reply += client.recv(4096)
                if not (reply.startswith(b"HTTP/1.1 200") and reply.endswith(b"ok")):
                    sys.exit(f"a request failed: {reply!r}")
        return (self.cpu_nanoseconds() - before) / REQUESTS / 1000


def main(program: str, rounds: str = "9") -> None:
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            origin = spare.getsockname()[1]
        (home / "nginx.conf").write_text(NGINX % origin)
        stack.enter_context(running("nginx", "-p", home, "-c", "nginx.conf", "-e", "stderr"))
        proxies = [Proxy(stack, program, home / str(count), origin, count) for count in (1, GRANTS)]
        for by_token in (True, False):
            trials = [[each.microseconds_per_request(by_token) for each in proxies] for _ in range(int(rounds))]
            one, many = (statistics.median(column) for column in zip(*trials))
            ratios = sorted(second / first for first, second in trials)
            print(
                f"by {'token' if by_token else 'source'}: {one:.1f} us with 1 grant, {many:.1f} us with {GRANTS}; "
                f"median ratio {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
