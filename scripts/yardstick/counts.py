"""System calls and heap allocations per request."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from clients import H1_LOAD, H2_LOAD, Load
from processes import Failure, run
from trial import Metrics, Proxy, Trial, ready

REQUESTS = 10_000
SYSTEM_CALL = "raw_syscalls:sys_enter"


def system_calls_during(work: Callable[[], object], pids: list[int]) -> int:
    """Counted in the kernel. strace would slow the contender, which would then do more work in each call."""
    command = ["perf", "stat", "-x,", "-e", SYSTEM_CALL, "-p", ",".join(map(str, pids)), "--"]
    command += ["sh", "-c", "echo counting && cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as perf:
        assert perf.stdout
        if perf.stdout.readline():
            work()
        _, report = perf.communicate()
    count = next((line.partition(",")[0] for line in report.splitlines() if f",{SYSTEM_CALL}," in line), "")
    if not count.isdigit():
        raise Failure(f"perf counted nothing: {' '.join(report.split())[:300]}")
    return int(count)


def allocations_so_far(counter: Path) -> int:
    return int.from_bytes(counter.read_bytes(), sys.byteorder)


def marginal_counts(proxy: Proxy, counter: Path, load: Load) -> tuple[float, float]:
    """System calls and allocations for one more request: a long run, less one that only opens the connections."""

    def spend(requests: int) -> tuple[int, int]:
        def work() -> None:
            proxy.client.send(load, requests)
            time.sleep(0.15)  # Closing the connections and writing the log are part of the cost.

        before = allocations_so_far(counter)
        return system_calls_during(work, proxy.server.pids()), allocations_so_far(counter) - before

    proxy.client.warm_up(load)
    time.sleep(0.15)
    short, long = spend(load.concurrency), spend(load.concurrency + REQUESTS)
    if short[1] == 0:  # No TLS handshake goes without.
        raise Failure("no allocation was seen; malloc must come from a shared library")
    return (long[0] - short[0]) / REQUESTS, (long[1] - short[1]) / REQUESTS


def counts(trial: Trial) -> Metrics:
    shim, counter = trial.lab.directory / "count_allocations.so", trial.lab.directory / "allocations"
    if not shim.exists():
        run("cc", "-O2", "-shared", "-fPIC", "-o", shim, Path(__file__).with_name("count_allocations.c"))
    counter.write_bytes(bytes(8))
    counter.chmod(0o666)
    metrics = Metrics()
    for name, load in ({"h1": H1_LOAD, "h2": H2_LOAD} if trial.contender.speaks_http2 else {"h1": H1_LOAD}).items():
        with ready(trial.under("env", f"LD_PRELOAD={shim}", f"ALLOCATION_COUNTER={counter}")) as proxy:
            metrics[f"{name} calls/request"], metrics[f"{name} mallocs/request"] = marginal_counts(
                proxy, counter, load
            )
    return metrics
