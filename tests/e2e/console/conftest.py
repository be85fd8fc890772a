import contextlib
import subprocess

import pytest
from harness.browser import Browser
from harness.support import PENSTOCK

from .support import Console


@pytest.fixture
def browser(lab):
    """In the lab's network. An uncaught exception in a page fails the test."""
    with contextlib.closing(Browser(lab.directory, lab.env)) as chromium:
        yield chromium
        assert [event for event in chromium.events if event.get("method") == "Runtime.exceptionThrown"] == []


@pytest.fixture
def console(lab):
    """Starts one beside the lab's proxies."""

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen([PENSTOCK, "console", *arguments], env=lab.env, cwd=lab.directory, **pipes)
        return lab.enter_context(contextlib.closing(Console(process)))

    return start


@pytest.fixture
def users_console(runner):
    """One that finds the runner's runs."""
    with contextlib.closing(Console(runner.start(runner.binary, "console"))) as started:
        yield started


@pytest.fixture
def site(runner, upstream):
    """Runs may reach only /open. The rules that the console offers take their loopback `addresses` from that rule."""
    runner.allow(upstream.rule(paths="/open"))
    return upstream
