"""usage: program_overhead.py ROUNDS, through scripts/program-benchmark. docs/reference/run.md has the method."""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness.lab import Lab
from harness.runner import Runner, finish

MAX_ADDED_MS = 0.3
MAX_BUILD_RATIO = 1.10
TOOLS = {"default": {}, "git": {"match": {"program": "git"}}, "packages": {"match": {"program": ["npm", "pip"]}}}
# Each prints its own time, so that starting the sandbox does not count.
CONNECT = """
import socket, subprocess, time
sleepers = [subprocess.Popen(["sleep", "600"]) for _ in range(500)]
with socket.create_server(("127.0.0.1", 0)) as server:
    start = time.perf_counter()
    for _ in range(2000):
        with socket.create_connection(server.getsockname()):
            server.accept()[0].close()
    print((time.perf_counter() - start) / 2000 * 1000)
for sleeper in sleepers:
    sleeper.kill()
"""
BUILD = """
import subprocess, time
start = time.perf_counter()
subprocess.run(["make", "-srBj2"], check=True)
print(time.perf_counter() - start)
"""
# For each file: the driver, the compiler and the assembler.
MAKEFILE = "all: $(addsuffix .o,$(shell seq 667))\n%.o: ; cc -c unit.c -o /dev/null\n"


def sandboxed(runner: Any, script: str, tools: dict[str, Any]) -> float:
    runner.allow(tools=tools)
    return float(runner.python(script).stdout)


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory(dir="/tmp") as home:
        with Lab(Path(scratch)) as lab:
            runner = Runner(lab, Path(home))
            runner.write("Makefile", MAKEFILE)
            runner.write("unit.c", "int one(void) { return 1; }\n")
            added, ratios = [], []
            for _ in range(rounds):
                outside = float(finish(runner.start(sys.executable, "-c", CONNECT)).stdout)
                added.append(sandboxed(runner, CONNECT, TOOLS) - outside)
                ratios.append(sandboxed(runner, BUILD, TOOLS) / sandboxed(runner, BUILD, {"default": {}}))
    print(f"added to a connection, in ms: {spread(added)}")
    print(f"a build's time with tools, over that without: {spread(ratios)}")
    if statistics.median(added) >= MAX_ADDED_MS or statistics.median(ratios) >= MAX_BUILD_RATIO:
        sys.exit("program-benchmark: failed")
    print("program-benchmark: passed")


if __name__ == "__main__":
    main(int(sys.argv[1]))
