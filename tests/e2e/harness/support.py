"""Waiting, running programs and making up test data."""

import json
import os
import secrets
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
PENSTOCK = Path(os.environ.get("PENSTOCK", ROOT / "build" / "penstock")).resolve()
POLICY_SCHEMA = json.loads((ROOT / "configs" / "policy.schema.json").read_text())
PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
PATIENCE = 20  # Seconds. Only a failing test waits this long.
KIB = 1 << 10
MIB = 1 << 20


def wait_for(condition, what):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.005)
    return value


def unavailable(why):
    """Skips the test, except in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)


def program(name):
    return shutil.which(name, path=PATH) or pytest.fail(f"{name} is missing; scripts/test installs it")


def clean_environment(home):
    """No proxy, trust or policy setting is inherited."""
    environment = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    environment |= {f"XDG_{kind.upper()}_HOME": str(home / kind) for kind in ("config", "state", "cache")}
    return environment | {"PATH": PATH, "HOME": str(home), "LC_ALL": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}


def run(name, *arguments, env, check=True, timeout=3 * PATIENCE, **options):
    command = [program(str(name)), *map(str, arguments)]
    options.setdefault("input", "")
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=timeout, **options)
    assert not check or done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def new_secret():
    return f"made-up-{secrets.token_hex(16)}"


def masked(secret):
    return "*" * len(secret)


def text_of(size):
    """Text in which no two lines are alike, so that bytes out of place show."""
    return b"".join(b"line %010d\n" % number for number in range(size // 16 + 1))[:size]
