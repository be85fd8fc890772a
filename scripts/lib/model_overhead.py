"""usage: model_overhead.py ROUNDS, through scripts/model-benchmark."""

import json
import secrets
import statistics
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from harness.faults import cpu_microseconds
from harness.lab import Lab
from harness.protocols.models import JSON, MESSAGES
from harness.support import KIB

CALLS = 100
SIZE = 512 * KIB


def conversation() -> bytes:
    """An agent that has read source files, 4 KiB at a time. One of them holds a token."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    source = f"TOKEN = 'ghp_{secrets.token_hex(18)}'\n" + "".join(file.read_text() for file in files[:40])
    messages: list[dict[str, Any]] = []
    while len(json.dumps(messages)) < SIZE:
        start, name = len(messages) * 2 * KIB, f"toolu_{len(messages)}"
        use = {"type": "tool_use", "id": name, "name": "Read", "input": {"file_path": f"/src/{name}.py"}}
        result = {"type": "tool_result", "tool_use_id": name, "content": source[start:start + 4 * KIB]}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return json.dumps({"model": "m-1", "max_tokens": 8192, "stream": True, "messages": messages}).encode()


def microseconds_per_call(proxy: Any, site: Any, body: bytes) -> float:
    client, before = proxy.open(site), cpu_microseconds(proxy.process.pid)
    for _ in range(CALLS):
        if client.request("POST", MESSAGES.path, JSON, body).status != 200:
            sys.exit("a call failed")
        site.requests.clear()
    return float(cpu_microseconds(proxy.process.pid) - before) / CALLS


def main(rounds: str) -> None:
    with tempfile.TemporaryDirectory() as directory, Lab(Path(directory)) as lab:
        site, body = lab.upstream(), conversation()
        site.reply(MESSAGES.streamed(["some words "] * 50))
        checked = site.rule(model={"names": "m-*"}, limits={"tokens": "900G/day", "spend": "900000/day"})
        prices = {"m-*": {"input": 3, "output": 15}}
        proxies = [
            lab.injecting_proxy(site, *rules, audit={"path": f"{len(rules)}.jsonl"}, prices=prices)
            for rules in ([], [checked])
        ]
        trials = [[microseconds_per_call(each, site, body) for each in proxies] for _ in range(int(rounds))]
    plain, model = (statistics.median(column) for column in zip(*trials))
    ratios = sorted(second / first for first, second in trials)
    print(f"{len(body) // KIB} KiB: {plain:.0f} us under a plain rule, {model:.0f} us under a model rule")
    print(f"median ratio {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
