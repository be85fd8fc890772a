"""usage: training.py PENSTOCK

Sends an instrumented build a mix of traffic, and lets it exit, which writes its profile. See scripts/profiled-build.
"""

import sys
from pathlib import Path

from clients import H1_LOAD, H2_LOAD, Load
from contenders import all_contenders
from fresh_connections import RECONNECTING
from lab import LARGE_BYTES, isolate, open_lab
from processes import Failure
from trial import Trial, first_connection, launched


def main(binary: str) -> None:
    with open_lab(isolate()) as lab:
        contender = all_contenders({"product": Path(binary)})["product"]
        upload = (f"--data={lab.prompt}", "--header=content-type: application/json")
        mix = {
            H1_LOAD: 20_000,
            H2_LOAD: 20_000,
            Load(): 2_000,
            RECONNECTING: 2_000,
            Load("/sink", connections=8, options=upload): 1_000,
            Load("/sink", connections=2, streams=4, protocol="h2", options=upload): 1_000,
            Load("/large.txt", LARGE_BYTES): 1,
            Load("/large.txt", LARGE_BYTES, protocol="h2"): 1,
        }
        with launched(Trial(lab, contender, seconds=0)) as proxy:
            first_connection(proxy).close()
            for load, requests in mix.items():
                proxy.client.send(load, requests)
            proxy.server.end_gracefully()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except Failure as failure:
        sys.exit(f"training: {failure}")
