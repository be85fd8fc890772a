"""usage: postgres_overhead.py ROUNDS, through scripts/postgres-benchmark. See docs/reference/protocols.md."""

import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness.faults import bytes_in, cpu_microseconds
from harness.lab import Lab
from harness.runner import Runner, finish
from harness.services.postgres import Postgres, postgres_program
from harness.support import MIB

MAX_RATIO = 1.2
MAX_GROWTH = 16 * MIB
CLIENTS, TRANSACTIONS = 8, 4000
GIBIBYTE = "copy (select repeat('x', 1023) from generate_series(1, 1048576)) to stdout"


def peak_memory(pid: int) -> float:
    return float(bytes_in(pid, "VmHWM"))


def growth(runner: Any, script: str, gauge: Any) -> float:
    """Of the gauge's reading of the proxy, while the script runs in its sandbox."""
    process = runner.pause(f"{script} >/dev/null && echo done; read -r _; true")
    before = gauge(process.pid)
    print(file=process.stdin, flush=True)
    if process.stdout.readline() != "done\n":
        sys.exit(finish(process).stderr)
    after = gauge(process.pid)
    finish(process)
    return float(after - before)


def measure(lab: Any, runner: Any, rounds: int) -> list[str]:
    server = Postgres(lab)
    runner.env |= {"DB_PASSWORD": server.password, "PATH": f"{Path(postgres_program('psql')).parent}:{os.defpath}"}
    credentials = {"db": {"source": {"env": "DB_PASSWORD"}}}
    tunnel = {key: server.rule()[key] for key in ("host", "ports", "addresses")} | {"mode": "tcp"}
    contenders = {
        "tcp, with TLS passing through": (tunnel, f"sslmode=require&user=agent_ro&password={server.password}"),
        "postgres, with TLS on both sides": (server.rule(), "sslmode=require"),
        "postgres, with TLS to the server": (server.rule(), "sslmode=disable"),
        "postgres, with no TLS": (server.rule(user="unencrypted", plaintext=True), "sslmode=disable"),
    }
    runner.allow(server.rule(), credentials=credentials)
    runner.run("pgbench", "--initialize", server.url())
    server.sql("create table notes (text text); grant all on all tables in schema public to public")
    psql = f"psql -XAtw {server.url()} -c"
    grown = growth(runner, f"{psql} \"{GIBIBYTE}\" | {psql} 'copy notes from stdin where false'", peak_memory)
    print(f"COPY of 1 GiB each way: the proxy's peak memory grew by {grown / MIB:.1f} MiB")

    costs: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (rule, query) in contenders.items():
            runner.allow(rule, credentials=credentials if "credential" in rule else {})
            script = f"pgbench -nS -c {CLIENTS} -t {TRANSACTIONS} '{server.url(query=query)}'"
            costs[name].append(growth(runner, script, cpu_microseconds) / CLIENTS / TRANSACTIONS)
    medians = []
    for name, each in costs.items():
        ratios = sorted(own / base for own, base in zip(each, next(iter(costs.values()))))
        medians.append(statistics.median(ratios))
        print(
            f"{name}: {statistics.median(each):.1f} us, ratio {medians[-1]:.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        )
    return ["COPY grows"] * (grown > MAX_GROWTH) + ["a transaction costs too much"] * (medians[1] > MAX_RATIO)


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory(dir="/tmp") as home:
        with Lab(Path(scratch)) as lab:
            failures = measure(lab, Runner(lab, Path(home)), rounds)
    if failures:
        sys.exit("postgres-benchmark: failed: " + "; ".join(failures))
    print("postgres-benchmark: passed")


if __name__ == "__main__":
    main(int(sys.argv[1]))
