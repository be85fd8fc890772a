"""A proxy that outlasts its processes, as one under a service manager does."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess

from harness.admin import SOCKET, Admin
from harness.audit import AuditLog
from harness.operations import METRICS
from harness.proxy import ANY_PORT, Proxy
from harness.support import PATIENCE, PENSTOCK, wait_for


class Process:
    """One that need not be the test's own child."""

    def __init__(self, stack, pid):
        self.pid = pid
        self._handle = os.pidfd_open(pid)
        stack.callback(os.close, self._handle)

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle, number)

    def has_ended(self, patience=0):
        return bool(select.select([self._handle], [], [], patience)[0])

    def await_end(self):
        assert self.has_ended(PATIENCE), f"process {self.pid} is still running"


def write_policy(lab, tools, server=None, **sections):
    """Replaces the one policy that all of a lab's services read."""
    own = {"listen": [{"address": ANY_PORT}], "workers": 2, "admin": SOCKET, "drain_timeout": "5m", **METRICS}
    upstream = {"resolvers": [lab.dns.address], "ca_file": str(lab.ca.cert)}
    policy = {"version": 1, "tools": tools, "server": own | (server or {}), "upstream": upstream}
    draft = lab.directory / "draft"
    draft.write_text(json.dumps(policy | {"audit": {"path": "audit.jsonl"}} | sections))
    return draft.replace(lab.directory / "service.json")


class Service(Proxy):
    """`processes` lists those that have served, oldest first. They share a stdout and a stderr."""

    def __init__(self, lab, *flags, name="audit", env=None):
        self._handles = lab.enter_context(contextlib.ExitStack())
        self._clients = []
        self._children = []
        self._stderr = lab.directory / f"{name}.stderr"
        self._manager = lab.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self._manager.bind("")
        self._manager.settimeout(PATIENCE)
        self.directory = lab.directory
        self.policy_file = lab.directory / "service.json"
        self.stdout = lab.directory / f"{name}.stdout"
        self.audit = AuditLog(lab.directory / f"{name}.jsonl")
        self.installed = lab.directory / f"{name}.bin"
        self.env = lab.env | {"NOTIFY_SOCKET": "@" + self._manager.getsockname()[1:].decode()} | (env or {})
        self.command = [self.installed, "serve", "--policy", self.policy_file, *flags]
        self.processes = []
        self.install(PENSTOCK)
        lab.callback(self.stop)
        self.start()
        self.admin = Admin(self)

    @property
    def stderr(self):
        return self._stderr.read_text()

    def install(self, program):
        self.installed.unlink(missing_ok=True)
        self.installed.symlink_to(program)

    def start(self, *flags):
        with open(self.stdout, "ab") as out, open(self._stderr, "ab") as errors:
            command = [*self.command, *flags]
            child = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=out, stderr=errors)
        self._children.append(child)
        self._await_ready()

    def upgrade(self):
        """Returns the process that now drains."""
        self.processes[-1].signal(signal.SIGUSR2)
        self._await_ready()
        return self.processes[-2]

    def fail_to_upgrade(self):
        """Returns what was said about it."""
        before = len(self.stderr)
        self.processes[-1].signal(signal.SIGUSR2)
        wait_for(lambda: re.search("without taking over|cannot start", self.stderr[before:]), "the upgrade to fail")
        return self.stderr[before:]

    def reload(self):
        return self.admin.call("POST", "/v1/reload")

    def stop(self):
        for client in self._clients:
            client.close()
        for process in self.processes:
            process.signal(signal.SIGINT)
            if not process.has_ended(PATIENCE):
                process.signal(signal.SIGKILL)
        for child in self._children:
            child.kill()
            child.wait()
        assert not re.search(r"Sanitizer|runtime error:", self.stderr), self.stderr
        self.audit.check_chain()
        self.audit.check_schema()

    def _await_ready(self):
        notice = {}
        while "READY" not in notice:
            try:
                notice = dict(line.split("=") for line in self._manager.recv(4096).decode().splitlines())
            except TimeoutError:
                raise AssertionError(self.stderr) from None
        self.processes.append(Process(self._handles, int(notice["MAINPID"])))
        wait_for(lambda: self.stderr.count("penstock: ready\n") == len(self.processes), "penstock to start")
        latest = self.stderr.split("penstock: ready\n")[-2]
        self.ports = [int(port) for port in re.findall(r"^penstock: listening on \S+:(\d+) \(", latest, re.M)]
