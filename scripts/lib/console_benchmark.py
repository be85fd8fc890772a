"""usage: console_benchmark.py [PART [SIZE]], through scripts/console-benchmark. See docs/reference/steering.md."""

import contextlib
import hashlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.browser import Browser
from harness.faults import bytes_in, cpu_microseconds
from harness.lab import Lab
from harness.network import private_network
from harness.proxy import ANY_PORT
from harness.support import KIB, MIB, PENSTOCK, program

ROW = "#rows .row"
RATE = 2000
CONNECTIONS = 32
REQUESTS_EACH_ROUND = 50_000
SAMPLES = 6
CORES = os.sched_getaffinity(0)
PROXY_CORE = min(CORES)
MAX_OPENING = 3.0
MAX_KEY_MS = 200
MAX_HEAP_GROWTH = 4 * MIB
MAX_RESIDENT_GROWTH = 16 * MIB
MAX_RATIO = 1.10
WATCH = """
  window.longTasks = [];
  window.keyDelays = [];
  new PerformanceObserver((list) => longTasks.push(...list.getEntries().map((task) => task.duration)))
    .observe({type: "longtask"});
  addEventListener("keydown", (key) =>
    requestAnimationFrame(() => setTimeout(() => keyDelays.push(performance.now() - key.timeStamp))));
"""


def write_log(path: Path, records: int) -> None:
    """100 records a second. One in ten is a refusal of a host that is never seen again."""
    prev, start = "0" * 64, time.time() - records / 100
    with open(path, "w") as log:
        for seq in range(1, records + 1):
            if seq % 10:
                host, outcome = f"api{seq % 50}.test", '"allow","rule":"coder.allow[2]","status":200'
            else:
                host, outcome = f"new{seq}.test", '"deny","reason":"host_not_allowed","status":403'
            when = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(start + seq // 100))
            line = (
                f'{{"v":1,"seq":{seq},"time":"{when}.{seq % 100:02}0Z","event":"request","id":"{prev[:32]}",'
                f'"tool":"coder","client":"172.18.0.5:40022","protocol":"h2","method":"GET","scheme":"https",'
                f'"host":"{host}","port":443,"path":"/v1/items/{seq}","decision":{outcome},"bytes_up":812,'
                f'"bytes_down":4096,"duration_ms":93.204,"prev":"{prev}"}}'
            )
            print(line, file=log)
            prev = hashlib.sha256(line.encode()).hexdigest()


@contextlib.contextmanager
def console(lab: Any, page: Any, *arguments: Path | str) -> Iterator[int]:
    """Starts one, opens it in the page, and yields its process id."""
    with subprocess.Popen([PENSTOCK, "console", *arguments], env=lab.env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            page.go(process.stdout.readline().strip() or sys.exit("the console did not start"))
            yield process.pid
        finally:
            process.terminate()


def origin(lab: Any) -> Any:
    site = lab.nginx(port=443, http2=True)
    (site.content / "small").write_bytes(b"x" * KIB)
    return site


def serve(lab: Any, site: Any, name: str) -> Any:
    listen = [{"address": ANY_PORT, "mode": "transparent"}]
    server = {"listen": listen, "workers": 1, "admin": {"socket": f"{name}.sock"}}
    proxy = lab.injecting_proxy(site, server=server, audit={"path": f"{name}.jsonl"})
    # The harness would read the whole log when the proxy stops.
    lab.callback(proxy.crash)
    return proxy


def h2load(proxy: Any, site: Any, *options: str) -> subprocess.Popen[str]:
    target = [f"--connect-to=127.0.0.1:{proxy.ports[0]}", site.url("/small")]
    command = [program("h2load"), "--h1", f"--clients={CONNECTIONS}", *options, *target]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def rate_of(load: subprocess.Popen[str]) -> float:
    """Waits for its end."""
    report = load.communicate()[0]
    rate = re.search(r"([\d.]+) req/s", report)
    if not rate or " 0 failed, 0 errored" not in report or " 0 3xx, 0 4xx, 0 5xx" not in report:
        sys.exit(f"requests failed:\n{report}")
    return float(rate[1])


def opening(lab: Any, page: Any, records: int = 1_000_000) -> list[str]:
    write_log(log := lab.directory / "large.jsonl", records)
    start = time.monotonic()
    with console(lab, page, log) as pid:
        page.see(ROW, f"/v1/items/{records}")
        shown = time.monotonic() - start
        page.see("#extent", "record")  # Until then it says how much is added up.
        added = time.monotonic() - start
        print(f"{records} records, {log.stat().st_size / MIB:.0f} MiB: first rows after {shown:.2f} s,", end=" ")
        print(f"added up after {added:.2f} s, {bytes_in(pid, 'VmRSS') / MIB:.0f} MiB resident")
    return ["the log opens slowly"] * (shown >= MAX_OPENING)


def following(lab: Any, page: Any, seconds: int = 120) -> list[str]:
    site = origin(lab)
    proxy = serve(lab, site, "followed")
    heaps, residents = [], []
    with console(lab, page, "--policy", proxy.policy_file) as pid:
        with h2load(proxy, site, f"--rps={RATE / CONNECTIONS}", f"--duration={seconds}") as load:
            start = time.monotonic()
            page.see(ROW, "/small")
            page.evaluate(WATCH)
            for sample in range(1, SAMPLES + 1):
                while time.monotonic() < start + seconds * sample / SAMPLES:
                    page.press("t")  # A change of theme repaints everything, and does not hold the rows.
                    time.sleep(0.5)
                page.call("HeapProfiler.collectGarbage")
                heaps.append(page.call("Runtime.getHeapUsage")["usedSize"])
                residents.append(bytes_in(pid, "VmRSS"))
                nodes = page.call("Memory.getDOMCounters")["nodes"]
                print(f"{time.monotonic() - start:4.0f} s: {page.see('#summary strong'):>7} requests,", end=" ")
                print(f"heap {heaps[-1] / MIB:.1f} MiB, {nodes} nodes, console {residents[-1] / MIB:.1f} MiB")
            rate = rate_of(load)
        tasks, keys = page.evaluate("[longTasks, keyDelays]")
    slow = statistics.quantiles(keys, n=100, method="inclusive")[-1]
    print(f"{rate:.0f} requests a second: {len(tasks)} tasks over 50 ms, the longest {max(tasks, default=0):.0f} ms")
    print(f"from a key to its frame: median {statistics.median(keys):.0f} ms, p99 {slow:.0f} ms")
    faults = {
        "the load fell short": rate < 0.95 * RATE,
        "keys are slow": slow > MAX_KEY_MS,
        "the heap grows": heaps[-1] > heaps[0] + MAX_HEAP_GROWTH,
        "the console grows": residents[-1] > residents[0] + MAX_RESIDENT_GROWTH,
    }
    return [fault for fault, found in faults.items() if found]


def overhead(lab: Any, page: Any, rounds: int = 9) -> list[str]:
    site = origin(lab)
    alone, watched = serve(lab, site, "alone"), serve(lab, site, "watched")

    def trial(proxy: Any) -> tuple[float, float]:
        before = cpu_microseconds(proxy.process.pid)
        rate = rate_of(h2load(proxy, site, f"--requests={REQUESTS_EACH_ROUND}"))
        return (cpu_microseconds(proxy.process.pid) - before) / REQUESTS_EACH_ROUND, rate

    # As in scripts/benchmark, the proxy has a core to itself.
    for proxy in (alone, watched):
        for thread in Path(f"/proc/{proxy.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), {PROXY_CORE})
    with console(lab, page, "--policy", watched.policy_file) as pid:
        page.see("#flow", "Following")
        trials = [(trial(alone), trial(watched)) for _ in range(rounds)]
        page.see(ROW, "/small")
        own = cpu_microseconds(pid) / rounds / REQUESTS_EACH_ROUND
    for name, column in zip(("no console", "a console"), zip(*trials)):
        cpu, rate = map(statistics.median, zip(*column))
        print(f"with {name}: {cpu:.1f} us of the proxy's CPU a request, {rate:.0f} requests a second")
    ratios = sorted(second[0] / first[0] for first, second in trials)
    ratio = statistics.median(ratios)
    print(f"median ratio {ratio:.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}); the console itself: {own:.1f} us a request")
    return ["the console slows the proxy"] * (ratio >= MAX_RATIO)


PARTS = {"open": opening, "follow": following, "overhead": overhead}


def measure(part: str, *size: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        if not stack.enter_context(private_network()):
            sys.exit("console-benchmark: cannot make a network namespace")
        lab = stack.enter_context(Lab(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        if part == "overhead":
            stack.callback(os.sched_setaffinity, 0, CORES)
            os.sched_setaffinity(0, CORES - {PROXY_CORE} or CORES)
        browser = stack.enter_context(contextlib.closing(Browser(lab.directory, lab.env)))
        failures = PARTS[part](lab, browser.open("about:blank"), *size)
    return failures


def main(*arguments: str) -> None:
    failures = [each for part in arguments[:1] or PARTS for each in measure(part, *map(int, arguments[1:]))]
    if failures:
        sys.exit("console-benchmark: failed: " + "; ".join(failures))
    print("console-benchmark: passed")


if __name__ == "__main__":
    main(*sys.argv[1:])
