"""The admin API of a proxy under test."""

import json
import re
import socket

from harness.protocols.wire import Message, head
from harness.proxy import basic
from harness.support import PATIENCE, wait_for

SOCKET = {"socket": "admin.sock"}


class Admin:
    def __init__(self, proxy, token=None):
        self.address = re.search(r"^penstock: admin API on (.*)$", proxy.stderr, re.M)[1]
        self.token = token

    def dial(self):
        if not self.address.startswith("/"):
            return socket.create_connection(("127.0.0.1", int(self.address.rpartition(":")[2])), PATIENCE)
        sock = socket.socket(socket.AF_UNIX)
        sock.settimeout(PATIENCE)
        sock.connect(self.address)
        return sock

    def call(self, method, path, body=b""):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        fields = {"Host": "localhost", "Connection": "close", "Content-Length": len(body)}
        if self.token:
            fields["Authorization"] = f"Bearer {self.token}"
        with self.dial() as sock, sock.makefile("rb") as incoming:
            sock.sendall(head(f"{method} {path} HTTP/1.1", fields) + body)
            top, _, content = incoming.read().partition(b"\r\n\r\n")
        line, *rest = top.decode().split("\r\n")
        return Message(line, [tuple(each.split(": ", 1)) for each in rest], content)

    def create(self, tool="task", **terms):
        answer = self.call("POST", "/v1/grants", {"tool": tool, **terms})
        assert answer.status == 201, answer
        return answer.json()

    def revoke(self, grant):
        assert self.call("DELETE", f"/v1/grants/{grant['id']}").status == 204

    def list(self):
        return self.call("GET", "/v1/grants").json()["grants"]


class Desk(Admin):
    """Where a person decides."""

    def __init__(self, proxy, token=None):
        super().__init__(proxy, token)
        self.proxy = proxy

    def waiting(self):
        return self.call("GET", "/v1/approvals").json()["approvals"]

    def wait(self, count=1):
        """Returns the newest, once exactly this many wait."""
        return wait_for(lambda: len(found := self.waiting()) == count and found, f"{count} requests to wait")[-1]

    def show(self, request):
        return self.call("GET", f"/v1/approvals/{request['id']}").json()

    def decide(self, request, decision="approve", **remarks):
        return self.call("POST", f"/v1/approvals/{request['id']}", {"decision": decision, **remarks})

    def actions(self, count):
        return [record["action"] for record in self.proxy.audit.wait(count, event="approval")]


def login(grant):
    return {"Proxy-Authorization": basic(grant["tool"], grant["token"])}


def granting_proxy(lab, *rules, tools=None, server=None, **tool_keys):
    """A proxy whose tool `task` is grant_only, and its admin API."""
    task = {"allow": list(rules), "grant_only": True, **tool_keys}
    proxy = lab.proxy(tools={"task": task, **(tools or {})}, server={"admin": SOCKET, **(server or {})})
    return proxy, Admin(proxy)
