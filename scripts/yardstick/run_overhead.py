"""usage: run_overhead.py PENSTOCK [ROUNDS]

Measures how much longer `penstock run -- true` takes than `true`, with the built-in policy, in a git repository.
The home and the project are first empty, and then hold 100,000 files each. Under root, it runs as an unprivileged user.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

UNUSED_ID = 61234
FILES = 100_000


def milliseconds(command: list[str], project: Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, env={"PATH": os.defpath, "HOME": str(project.parent)}, cwd=project, check=True)
    return (time.perf_counter() - started) * 1000


def fill(tree: Path, directories: int) -> None:
    """Each directory above those with the files has ten subdirectories."""
    for number in range(directories):
        directory = tree.joinpath(*str(number).zfill(len(str(directories - 1))))
        directory.mkdir(parents=True)
        for name in range(FILES // directories):
            (directory / f"{name}.txt").touch()


def measure(penstock: str, home: Path, directories: int, rounds: int) -> None:
    project = home / "project"
    subprocess.run(["git", "init", "-q", project], env={"PATH": os.defpath}, check=True)
    for tree in (home / ".cache", project / "src"):
        fill(tree, directories)
    os.sync()
    run = [penstock, "run", "--", "true"]
    milliseconds(run, project)  # The first run asks npm for its registry.
    added = [milliseconds(run, project) - milliseconds(["true"], project) for _ in range(rounds)]
    slow = statistics.quantiles(added, n=20)[-1]
    files = f"{FILES:,} files in {directories:,} directories" if directories else "no files"
    print(f"{files}: run adds {statistics.median(added):.1f} ms (median of {rounds}), {slow:.1f} ms (95th percentile)")


def main(product: str, rounds: str = "100") -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        penstock = shutil.copy(product, scratch)
        if os.geteuid() == 0:
            os.chown(scratch, UNUSED_ID, UNUSED_ID)
            os.setgroups([])
            os.setgid(UNUSED_ID)
            os.setuid(UNUSED_ID)
        for directories in (0, 1_000, 10_000):
            measure(penstock, Path(scratch, str(directories)), directories, int(rounds))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
