"""`penstock run` as an unprivileged user, with a home directory and a project of its own."""

import contextlib
import json
import os
import pty
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness.audit import AuditLog
from harness.support import PATIENCE, PENSTOCK, clean_environment, program, unavailable, wait_for

UNUSED_ID = 61234
CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', '\\0'))"
IDENTITY = {"user": UNUSED_ID, "group": UNUSED_ID, "extra_groups": []} if os.geteuid() == 0 else {}


@pytest.fixture
def runner(lab):
    # That user may be unable to reach pytest's directories, or the checkout.
    made = Runner(lab, lab.scratch("/tmp"))
    if made.start("unshare", "--user", "--net", "true").wait() != 0:
        unavailable("needs unprivileged user namespaces")
    yield made
    for process in made.processes:
        with process:
            process.kill()


@pytest.fixture
def terminal(runner):
    with contextlib.closing(Terminal(runner)) as opened:
        yield opened


class Runner:
    def __init__(self, lab, home):
        self.home = own(home)
        self.project = home / "project"
        self.project.mkdir()
        own(self.project)
        self.processes = []
        self.binary = shutil.copy(PENSTOCK, self.project / "penstock")
        self.env = clean_environment(home) | {"PATH": "/usr/local/bin:/usr/bin:/bin", "API_KEY": lab.secret}
        self._upstream = {"resolvers": [lab.dns.address], "ca_file": str(self.write("ca.pem", lab.ca.cert.read_text()))}
        self.allow()

    def write(self, name, text, mode=0o644):
        """A name is relative to the project, or starts with ~/."""
        path = self.home / name[2:] if name.startswith("~/") else self.project / name
        for parent in reversed(path.relative_to(self.home).parents):
            (self.home / parent).mkdir(exist_ok=True)
            own(self.home / parent)
        path.write_text(text)
        path.chmod(mode)
        return own(path)

    def allow(self, *rules, **sections):
        """Writes the policy that later runs use."""
        policy = {"version": 1, "tools": {"default": {"allow": list(rules)}}, "upstream": self._upstream} | sections
        self.env["PENSTOCK_POLICY"] = str(self.write("rules/policy.json", json.dumps(policy)))

    @property
    def audit(self):
        """That of the latest run."""
        return AuditLog(max((self.home / "state/penstock").glob("run-*.jsonl"), key=lambda log: log.stat().st_mtime_ns))

    def start(self, *command, **options):
        """Starts a program as the user, outside any sandbox."""
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | {"cwd": self.project} | options
        self.processes.append(subprocess.Popen(list(map(str, command)), env=self.env, text=True, **IDENTITY, **options))
        return self.processes[-1]

    def launch(self, *command, flags=(), **options):
        return self.start(self.binary, "run", *flags, "--", *command, **options)

    def run(self, *command, check=True, **options):
        return finish(self.launch(*command, **options), check)

    def sh(self, script, **options):
        return self.run("sh", "-ec", script, **options)

    def outside(self, script, **options):
        return finish(self.start("sh", "-ec", script, **options))

    def succeeding(self, *scripts, sandbox=True, **options):
        """Those of the scripts that succeed, in one sandbox or in none."""
        each = 'for script; do if sh -c "$script" >/dev/null 2>&1; then echo "$script"; fi; done'
        start = self.launch if sandbox else self.start
        return finish(start("sh", "-c", each, "sh", *scripts, **options)).stdout.splitlines()

    def pause(self, script, **options):
        """Starts a sandbox that runs the script once `finish` is called, or once it is sent a line."""
        process = self.launch("sh", "-c", f"echo; read -r _; {script}", **options)
        assert process.stdout.readline() == "\n", finish(process, check=False).stderr
        return process

    def python(self, script, *arguments, **options):
        return self.run(sys.executable, "-c", script, *arguments, **options)


def own(path):
    if IDENTITY:
        os.chown(path, UNUSED_ID, UNUSED_ID, follow_symlinks=False)
    return path


def listen(path):
    """On a Unix socket that the user owns."""
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen()
    own(path)
    return server


def finish(process, check=True):
    stdout, stderr = process.communicate(timeout=3 * PATIENCE)
    assert not check or process.returncode == 0, f"{process.args} exited with {process.returncode}:\n{stdout}{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


class Terminal:
    """An interactive bash on a pseudo-terminal, outside any sandbox."""

    def __init__(self, runner):
        self._master, slave = pty.openpty()
        self._unread = ""
        runner.env |= {"PS1": "outer> ", "TERM": "dumb"}
        runner.start(program("setsid"), "--ctty", "bash", "--norc", stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.expect("outer> ")

    def type(self, keys, then):
        os.write(self._master, keys.encode())
        return self.expect(then)

    def expect(self, text):
        """Returns what came before the text."""
        while text not in self._unread:
            assert select.select([self._master], [], [], PATIENCE)[0], f"no {text!r} in {self._unread!r}"
            self._unread += os.read(self._master, 4096).decode()
        before, _, self._unread = self._unread.partition(text)
        return before

    def await_foreground(self):
        """Waits until a Python that is not stopped has the terminal."""

        def is_running(path):
            with contextlib.suppress(OSError):
                _, name, state, _, group = path.read_text().split()[:5]
                return "python" in name and state != "T" and group == str(os.tcgetpgrp(self._master))

        wait_for(lambda: any(map(is_running, Path("/proc").glob("[0-9]*/stat"))), "the job to continue")

    def close(self):
        os.close(self._master)
