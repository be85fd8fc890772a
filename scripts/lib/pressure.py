"""usage: pressure.py memory | refusals, through scripts/pressure. docs/performance.md has the method."""

import contextlib
import functools
import json
import multiprocessing
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

from harness.faults import bytes_in
from harness.lab import Lab
from harness.network import private_network
from harness.support import MIB, PENSTOCK
from harness.upstream import Site
from pressure_clients import WAYS, Origins, behave

CAP = 512 * MIB
SECONDS_EACH = 8
MAX_P99 = 0.05
MAX_LEFT = 32 * MIB
MAX_LOG = 1 * MIB


def capped_proxy(lab: Any, rules: list[dict[str, Any]]) -> Any:
    capped = functools.partial(subprocess.Popen, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)))
    # A credential has every response scanned.
    credentials = {"key": {"source": {"env": "API_KEY"}}}
    with mock.patch("subprocess.Popen", capped):
        return lab.proxy(*rules, server={"workers": 1}, credentials=credentials)


def greedy_process(proxy: Any, origins: Origins, way: str, until: float) -> None:
    behave(proxy, origins, way, lambda: time.monotonic() > until)
    time.sleep(max(0.0, until - time.monotonic()))


def trial(proxy: Any, origins: Origins, site: Any, ways: list[str], seconds: float) -> list[str]:
    """One request every 10 ms from another client, each tenth on a new connection, while the greedy ones run."""
    until = time.monotonic() + seconds
    greedy = [multiprocessing.Process(target=greedy_process, args=(proxy, origins, way, until)) for way in ways]
    for process in greedy:
        process.start()
    times: list[float] = []
    errors: list[str] = []
    peak = 0
    client = proxy.open(site)
    while time.monotonic() < until:
        start = time.monotonic()
        try:
            if len(times) % 10 == 0:
                client.close()
                client = proxy.open(site)
            answer = client.request()
            if answer.status != 200:
                errors.append(f"{answer.status} {answer.body.decode()}")
        except OSError as error:
            errors.append(repr(error))
        times.append(time.monotonic() - start)
        peak = max(peak, bytes_in(proxy.process.pid, "VmRSS"))
        time.sleep(0.01)
    client.close()
    for process in greedy:
        process.kill()
        process.join()
    name, p99 = ways[0] if len(ways) == 1 else "all at once", statistics.quantiles(times, n=100)[-1]
    served = f"p99 {p99 * 1000:5.1f} ms, {len(errors)} errors in {len(times)}"
    print(f"{name:36} peak {peak / MIB:4.0f} MiB, {served}", *set(errors), sep="\n  ", flush=True)
    return [name] if errors or p99 > MAX_P99 else []


def memory(lab: Any) -> list[str]:
    origins, site = Origins(lab), lab.upstream(tls=False)
    proxy = capped_proxy(lab, [site.rule(), *origins.rules()])
    assert proxy.ca_file and proxy.fetch(site).status == 200
    rest = bytes_in(proxy.process.pid, "VmRSS")
    failures = [failure for way in WAYS for failure in trial(proxy, origins, site, [way], SECONDS_EACH)]
    failures += trial(proxy, origins, site, WAYS, 4 * SECONDS_EACH)
    time.sleep(10)
    after = bytes_in(proxy.process.pid, "VmRSS")
    print(f"resident: {rest / MIB:.0f} MiB at rest, {after / MIB:.0f} MiB 10 s after they left")
    return failures + ["memory was kept"] * (after > rest + MAX_LEFT)


def refusals(lab: Any) -> list[str]:
    proxy = lab.proxy()
    client, sent, until = proxy.absolute(Site("denied.test", 80, tls=False)), 0, time.monotonic() + 60
    while time.monotonic() < until:
        client.send(client.compose() * 100)
        sent += sum(client.read_response().status == 403 for _ in range(100))
    proxy.stop()
    size = proxy.audit.path.stat().st_size
    counted = json.loads(lab.run(PENSTOCK, "audit", "summary", "--json", proxy.audit.path).stdout)["denied"]
    print(f"{sent} refusals in a minute: {size / 1024:.0f} KiB of log, and the summary counts {counted}")
    return ["the log is too large"] * (size >= MAX_LOG) + ["the count is wrong"] * (counted != sent)


def main(what: str) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as stack:
        if not stack.enter_context(private_network()):
            sys.exit("pressure: cannot make a network namespace")
        lab = stack.enter_context(Lab(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        failures = {"memory": memory, "refusals": refusals}[what](lab)
    if failures:
        sys.exit("pressure: failed: " + "; ".join(failures))
    print("pressure: passed")


if __name__ == "__main__":
    main(*sys.argv[1:])
