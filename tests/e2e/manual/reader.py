"""Follows a page of the manual as its reader would, in a shell whose whole internet is the test's mocks.

| A fenced block | The reader |
| `console` | Types each `$` line, and must see the lines below it. A line of `...` stands for any lines. |
| One whose first comment is a file's name | Saves that file, or with `diff` edits it |
| Any other | Skips it |
"""

import os
import re
import shlex
import signal
import subprocess
import threading
from collections import namedtuple

from harness.authority import server_context
from harness.resolver import StubResolver
from harness.runner import UNUSED_ID
from harness.services.containers import SYSTEM_ROOTS
from harness.support import PATIENCE, ROOT, program, wait_for
from harness.topology import Host
from harness.upstream import Upstream

Command = namedtuple("Command", "text shown")
File = namedtuple("File", "name text is_edit")

PROMPT = "\0prompt "
ID = r"psgrant_[\w.]+|\b(?=[0-9a-f]{8}\b|[0-9a-f]{16}\b|[0-9a-f]{32}\b|[0-9a-f]{64}\b)[0-9a-f]+"
# What differs from one run to the next.
VARYING = {
    r"\d{4}-\d\d-\d\dT[\d:.]+Z|\d{8}T\d{6}Z": "TIME",
    ID: "ID",
    r"(?<=\d:)[3-6]\d{4}\b": "PORT",
    r"\b[\d.]+ (k?B|ms)\b|(?<=duration_ms) +[\d.]+": "AMOUNT",
    r"(?<=process )\d+": "PID",
    r"(?<=api\.anthropic\.com \()\d+|(?<=telemetry \()\d+": "COUNT",  # What Claude Code asks for in the background.
    r"(?<=retry in )\d+": "SECONDS",
    r" +": " ",
}


def steps_of(page):
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "console":
            for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                yield Command(command, shown)
        elif name := re.match(r"(?:#!.*\n)?# (\S+\.\w+)\n", text):
            is_edit = language == "diff"
            yield File(name[1], text.removeprefix(name[0]) if is_edit else text, is_edit)


def steady(text):
    for pattern, name in VARYING.items():
        text = re.sub(pattern, name, text)
    return [line.strip() for line in text.splitlines()]


class Internet:
    """Servers under real host names, and a resolver for them on port 53. Only in a private network."""

    # Policies need no `addresses` for this range. It is reserved for stray traffic, and here it is on the loopback.
    NETWORK = "192.31.196"

    def __init__(self, lab):
        self._lab, self._servers = lab, 1
        self.resolver = f"{self.NETWORK}.1"
        self._host = Host(lab, new=False)
        self._host.ip(f"address add {self.resolver} dev lo")
        self.dns = StubResolver(self.resolver, 53)
        lab.callback(self.dns.close)
        self.resolv_conf = lab.directory / "resolv.conf"
        self.resolv_conf.write_text(f"nameserver {self.resolver}\n")

    def site(self, host, address=None, ca=None):
        self._servers += 1
        address = address or f"{self.NETWORK}.{self._servers}"
        self._host.ip(f"address add {address} dev lo")
        self.dns.add(host, address)
        site = Upstream(host, server_context((ca or self._lab.ca).issue(host)), address, 443)
        self._lab.callback(site.close)
        return site


class Reader:
    """Has bash in the runner's project, with `penstock` on its PATH. It is an ordinary user unless `root` is true."""

    def __init__(self, lab, runner, internet, page, *, root=False):
        self.page = ROOT / page
        self._steps = list(steps_of(self.page))
        self._home = str(runner.home)
        self._ids = {}  # From an id or a token on the page to the one that this run has in its place.
        self._screen, self._written = "", threading.Condition()
        self._has_jobs = False
        env = {name: value for name, value in runner.env.items() if not name.startswith(("XDG_", "PENSTOCK_", "API_"))}
        setup = [
            f"mount --bind {internet.resolv_conf} /etc/resolv.conf",
            f"mount -t tmpfs -o mode=755 tmpfs {os.path.dirname(SYSTEM_ROOTS)}",
            f"cp {lab.ca.cert} {SYSTEM_ROOTS}",
            "mount -t tmpfs tmpfs /run",
            "exec bash" if root else f"exec setpriv --reuid={UNUSED_ID} --regid={UNUSED_ID} --clear-groups bash",
        ]
        self._shell = subprocess.Popen(
            [program("unshare"), "--mount", "sh", "-ec", "\n".join(setup)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=runner.project,
            env=env,
            start_new_session=True,
        )
        threading.Thread(target=self._watch, daemon=True).start()
        lab.callback(self._leave)

    def follow(self, until=None):
        """Takes the page's next steps, up to the command that starts with `until`, or to the end."""
        assert self._steps, f"{self.page.name} has no more steps"
        while self._steps:
            step = self._steps[0]
            if until and isinstance(step, Command) and step.text.startswith(until):
                return
            (self._type if isinstance(step, Command) else self._save)(self._steps.pop(0))
        assert until is None, f"{self.page.name} has no command `{until}`"

    def run(self, command):
        """For what the page does not show. Returns the output."""
        status, output = self._enter(command)
        assert status == 0, f"`{command}` exited with {status}:\n{output}"
        return output

    def _type(self, command):
        self._has_jobs |= command.text.endswith("&")
        status, output = self._enter(re.sub(ID, lambda shown: self._ids.get(shown[0], shown[0]), command.text))
        assert status == 0 or command.shown not in ("", "...\n"), f"`{command.text}` exited with {status}:\n{output}"
        self._compare(command, output)
        self._ids |= zip(re.findall(ID, command.shown), re.findall(ID, output))

    def _compare(self, command, output):
        shown = steady(command.shown)
        if self._has_jobs and "..." not in shown:
            # Jobs write after the prompt has come back, and in any order.
            wait_for(lambda: len(steady(output + self._screen)) >= len(shown), f"all that `{command.text}` shows")
            output += self._take(len(self._screen))
            assert sorted(steady(output)) == sorted(shown), f"`{command.text}` printed:\n{output}"
            return
        pattern = "".join(r"(.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in shown)
        seen = "".join(line + "\n" for line in steady(output))
        assert re.fullmatch(pattern, seen), f"`{command.text}` printed:\n{output}\nand not:\n{command.shown}"

    def _save(self, file):
        text = file.text
        if file.is_edit:
            lines = [line if line != "\n" else " \n" for line in text.splitlines(keepends=True)]
            old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
            text = self.run(f"cat {file.name}")
            assert text.count(old) == 1, f"{file.name} does not have, once:\n{old}"
            text = text.replace(old, new)
        self.run(f"printf %s {shlex.quote(text)} > {file.name}")

    def _enter(self, command):
        # `(exit)` keeps $? as the last command left it.
        line = f"(exit ${{status-0}}); {{ {command}\n}} </dev/null; status=$?; printf '\\0prompt %3d' $status\n"
        self._shell.stdin.write(line.encode())
        self._shell.stdin.flush()
        with self._written:
            has_ended = self._written.wait_for(lambda: PROMPT in self._screen, 3 * PATIENCE)
        assert has_ended, f"`{command}` did not end, and printed:\n{self._screen}"
        output = self._take(self._screen.index(PROMPT))
        return int(self._take(len(PROMPT) + 3).removeprefix(PROMPT)), output

    def _take(self, size):
        with self._written:
            taken, self._screen = self._screen[:size], self._screen[size:]
        return taken.replace(self._home, "/home/me")

    def _watch(self):
        with self._shell.stdout as output:
            while data := output.read1():
                with self._written:
                    self._screen += data.decode(errors="replace")
                    self._written.notify()

    def _leave(self):
        os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.stdin.close()
        self._shell.wait()
