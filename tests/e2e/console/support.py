"""A console under test, and made-up logs for it."""

import contextlib
import json
import re
import signal
import socket

from harness.protocols.wire import Client
from harness.runner import finish
from harness.support import PATIENCE, wait_for


class Console:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        parts = re.fullmatch(r"(http://127\.0\.0\.1:(\d+))/#token=([0-9a-f]{32})", self.address)
        assert parts, finish(process, check=False)
        self.origin, self.port, self.token = parts[1], int(parts[2]), parts[3]

    def request(self, method, path, headers=None, body=None):
        """Sends no token unless the headers have it."""
        sock = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        with contextlib.closing(Client(sock, f"127.0.0.1:{self.port}")) as client:
            return client.request(method, path, headers, body)

    @property
    def login(self):
        return {"Authorization": f"Bearer {self.token}"}

    def call(self, name, **terms):
        method, body = ("POST", json.dumps(terms).encode()) if terms else ("GET", None)
        answer = self.request(method, f"/api/{name}", self.login, body)
        assert answer.status == 200, answer
        return answer.json()

    def until(self, condition, what):
        wait_for(lambda: condition(self.call("state")), f"the console to show {what}")

    def await_requests(self, count):
        """Waits until it has added up exactly this many."""
        self.until(lambda state: sum(each["totals"]["requests"] for each in state["sandboxes"]) == count, count)

    def close(self):
        """SIGTERM must end it cleanly."""
        if self.process.returncode is not None:
            return
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)
        try:
            assert not re.search(r"Sanitizer|runtime error:", stderr := finish(self.process).stderr), stderr
        finally:
            self.process.kill()


def log_lines(numbers, **fields):
    """A request for /item/NUMBER each."""
    record = {"event": "request", "tool": "coder", "method": "GET", "scheme": "https", "host": "api.test", "port": 443}
    record |= {"time": "2025-01-01T12:00:00.000Z", "decision": "allow", "status": 200, **fields}
    return "".join(json.dumps({"v": 1, "seq": seq, "path": f"/item/{seq}", **record}) + "\n" for seq in numbers)
