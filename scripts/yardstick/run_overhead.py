"""usage: run_overhead.py PENSTOCK [ROUNDS]

Measures how much longer `penstock run -- true` takes than `true`, with the built-in policy. Under root, it measures as
an unprivileged user.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

UNUSED_ID = 61234


def milliseconds(command: list[str], home: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, env={"PATH": os.defpath, "HOME": home}, cwd=home, check=True)
    return (time.perf_counter() - started) * 1000


def main(product: str, rounds: str = "100") -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        penstock = shutil.copy(product, home)
        if os.geteuid() == 0:
            os.chown(home, UNUSED_ID, UNUSED_ID)
            os.setgroups([])
            os.setgid(UNUSED_ID)
            os.setuid(UNUSED_ID)
        added = [
            milliseconds([penstock, "run", "--", "true"], home) - milliseconds(["true"], home)
            for _ in range(int(rounds))
        ]
    slow = statistics.quantiles(added, n=20)[-1]
    print(f"run -- true adds {statistics.median(added):.1f} ms (median of {rounds}), {slow:.1f} ms (95th percentile)")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
