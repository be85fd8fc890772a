"""usage: soak.py MINUTES, through scripts/soak. docs/performance.md has the method."""

import collections
import contextlib
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from harness.faults import bytes_in, descriptors, is_sanitized
from harness.lab import Lab
from harness.network import private_network
from harness.support import MIB, PENSTOCK
from soak_traffic import Traffic, name_of

SHARE_OF_A_CORE = 0.2
CLIENTS_AT_ONCE = 4
LEAST_WARM_UP = 40  # Seconds, for pools and caches to fill.
MEMORY_SLACK = 1 * MIB
DESCRIPTOR_SLACK = 4


class Sample(NamedTuple):
    memory: int
    descriptors: int


def cpu_seconds(proxy: Any) -> float:
    """Of the proxy, and of this program with all its clients and servers."""
    user, system = Path(f"/proc/{proxy.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return time.process_time() + (int(user) + int(system)) / 100


def perform(kind: Callable[[contextlib.ExitStack], None]) -> None:
    with contextlib.ExitStack() as stack:
        kind(stack)


def run_rounds(traffic: Traffic, seconds: float) -> list[Sample]:
    """A round has every kind of traffic, in a random order. Takes a sample after each, once the warm-up is over."""
    proxy, samples = traffic.proxy, []
    start, cpu_at_start, minutes_told = time.monotonic(), cpu_seconds(proxy), 0
    with ThreadPoolExecutor(CLIENTS_AT_ONCE) as pool:
        while time.monotonic() - start < seconds:
            kinds = traffic.kinds()
            list(pool.map(perform, random.sample(kinds, len(kinds))))
            used = cpu_seconds(proxy) - cpu_at_start
            time.sleep(max(0.0, start + used / SHARE_OF_A_CORE - time.monotonic()))
            sample = Sample(bytes_in(proxy.process.pid, "RssAnon"), len(descriptors(proxy)))
            elapsed = time.monotonic() - start
            if elapsed > max(seconds / 4, LEAST_WARM_UP):
                samples.append(sample)
            if elapsed // 60 > minutes_told:
                minutes_told += 1
                print(
                    f"{minutes_told} min: {len(traffic.owed)} exchanges, {sample.memory / MIB:.1f} MiB, "
                    f"{sample.descriptors} descriptors, {used / elapsed:.2f} of a core",
                    flush=True,
                )
    return samples


def median_of(samples: list[Sample]) -> Sample:
    return Sample(
        statistics.median_low(each.memory for each in samples),
        statistics.median_low(each.descriptors for each in samples),
    )


def check_growth(samples: list[Sample]) -> list[str]:
    third = len(samples) // 3
    if third == 0:
        return ["there were too few rounds to judge growth"]
    early, late = median_of(samples[:third]), median_of(samples[-third:])
    print(f"memory: {early.memory / MIB:.2f} MiB after the warm-up, {late.memory / MIB:.2f} MiB at the end")
    print(f"descriptors: {early.descriptors} after the warm-up, {late.descriptors} at the end")
    failures = []
    if is_sanitized():
        print("memory is not judged: a sanitizer holds on to what is freed")
    elif late.memory > early.memory + MEMORY_SLACK:
        failures.append("memory grew")
    if late.descriptors > early.descriptors + DESCRIPTOR_SLACK:
        failures.append("descriptors grew")
    return failures


def check_records(traffic: Traffic) -> list[str]:
    records = traffic.proxy.audit.find()
    written, owed = collections.Counter(map(name_of, records)), collections.Counter(traffic.owed)
    print(f"{len(records)} records of {len(traffic.owed)} exchanges; ", end="")
    print(f"{traffic.reloads} reloads, {traffic.revocations} revocations")
    print("outcomes:", dict(collections.Counter(record.get("reason", "ok") for record in records).most_common()))
    differences = {"missing": owed - written, "unexpected": written - owed}
    return [f"{kind} records: {list(names)[:10]}" for kind, names in differences.items() if names]


def main(minutes: str) -> None:
    with private_network() as private, tempfile.TemporaryDirectory() as directory, Lab(Path(directory)) as lab:
        if not private:
            sys.exit("soak: cannot make a network namespace")
        traffic = Traffic(lab)
        samples = run_rounds(traffic, 60 * int(minutes))
        proxy = traffic.proxy
        proxy.stop()  # Fails unless it was still running and ends cleanly.
        files = [*proxy.audit.rotated(), proxy.audit.path]
        print(lab.run(PENSTOCK, "audit", "verify", "--no-key", *files).stdout, end="")
        failures = check_growth(samples) + check_records(traffic)
    if failures:
        sys.exit("soak: failed: " + "; ".join(failures))
    print("soak: passed")


if __name__ == "__main__":
    main(*sys.argv[1:])
