"""The basic workloads, and the list of all. Each measures one freshly started contender once."""

import contextlib
import dataclasses
import select
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection
from pathlib import Path

from clients import H1_LOAD, H2_LOAD, NETWORK_ERRORS, Load
from contenders import Variant
from counts import counts
from distant.real_work import agent_turn, install
from event_streams import event_streams
from fresh_connections import connect, handshake, new_host, reconnect
from lab import BULK_BYTES, DENIED_HOST, LARGE_BYTES, ORIGIN_HOST, REAL_AUTHORIZATION, SMALL_BYTES, source_text
from processes import PROXY_CORE, Failure, run
from trial import Metrics, Proxy, Trial, Workload, cost_of, first_connection, launched, ready, request_metrics, route
from workers import workers

IDLE_CONNECTIONS = 5000
SLOW_READERS = 4
STALLED_STREAMS = 64


def h1_keepalive(trial: Trial) -> Metrics:
    return request_metrics(cost_of(trial, H1_LOAD))


def h2(trial: Trial) -> Metrics:
    return request_metrics(cost_of(trial, H2_LOAD))


def post(trial: Trial) -> Metrics:
    options = (f"--data={trial.lab.prompt}", "--header=content-type: application/json")
    return request_metrics(cost_of(trial, Load("/sink", connections=8, options=options)))


def download(trial: Trial, *options: str) -> Metrics:
    cost = cost_of(trial, Load("/large.txt", LARGE_BYTES, options=options))
    return {
        "CPU s/GiB": cost.cpu_per_request * (1 << 30) / LARGE_BYTES,
        "MiB/s": cost.requests_per_second * LARGE_BYTES / (1 << 20),
    }


def tunnel(trial: Trial) -> Metrics:
    # A tunnel is logged once, so each download takes its own. The log then shows that none went round the contender.
    return download(trial, "--header=connection: close")


def latency(trial: Trial) -> Metrics:
    log = trial.lab.directory / "latency.tsv"
    log.write_text("")
    log.chmod(0o666)
    with route(trial) as (client, _):
        client.send(Load(), max(200, round(client.warm_up(Load()) * trial.seconds)), f"--log-file={log}")
    microseconds = [int(line.split()[2]) for line in log.read_text().splitlines()]
    percentiles = statistics.quantiles(microseconds[1:], n=100)
    return {"p50 us": percentiles[49], "p99 us": percentiles[98]}


def idle_memory(trial: Trial) -> Metrics:
    with ready(trial) as proxy, contextlib.ExitStack() as cleanup:
        at_rest = proxy.server.pss_kib()
        deadline = time.monotonic() + 9 * trial.seconds

        def open_idle(_: int) -> HTTPSConnection | None:
            if time.monotonic() > deadline:
                return None
            connection = cleanup.enter_context(contextlib.closing(proxy.client.connection()))
            proxy.client.finish(proxy.client.get(connection))
            return connection

        with ThreadPoolExecutor(4) as pool:
            held = [connection for connection in pool.map(open_idle, range(IDLE_CONNECTIONS)) if connection]
        time.sleep(0.5)
        loaded = proxy.server.pss_kib()
        hangups = select.poll()
        for connection in held:
            if connection.sock is None:
                raise Failure("keep-alive was refused")
            hangups.register(connection.sock, select.POLLRDHUP)
        if closed := len(hangups.poll(0)):
            raise Failure(f"{closed} of {len(held)} idle connections were closed")
    return {"KiB/connection": (loaded - at_rest) / len(held), "connections": len(held)}


def slow_reader(trial: Trial) -> Metrics:
    """Peak memory growth while clients take the large file at 160 KiB/s each."""
    sip_bytes, sips = 16 << 10, round(trial.seconds * 10)
    with ready(trial) as proxy, contextlib.ExitStack() as cleanup:
        peak = at_rest = proxy.server.pss_kib()
        readers = [cleanup.enter_context(contextlib.closing(proxy.client.connection())) for _ in range(SLOW_READERS)]
        responses = [proxy.client.get(reader, "/large.txt") for reader in readers]
        for _ in range(sips):
            for response in responses:
                response.read(sip_bytes)
            time.sleep(0.1)
            peak = max(peak, proxy.server.pss_kib())
        for response in responses:
            proxy.client.finish(response, LARGE_BYTES - sips * sip_bytes)
    return {"KiB/reader": (peak - at_rest) / SLOW_READERS}


def h2_stalled(trial: Trial) -> Metrics:
    """Peak memory growth while the streams of one connection take a window of the large file each, and no more."""
    with ready(trial) as proxy, contextlib.closing(proxy.client.http2_connection()) as connection:
        peak = at_rest = proxy.server.pss_kib()
        streams = [connection.get("/large.txt") for _ in range(STALLED_STREAMS)]
        for stream in streams:
            connection.stall(stream)
        for _ in range(max(1, round(trial.seconds * 10))):
            time.sleep(0.1)
            peak = max(peak, proxy.server.pss_kib())
        connection.finish(connection.get("/small.json"), SMALL_BYTES)
        connection.finish(streams[-1], LARGE_BYTES)
        proxy.client.responses += len(streams) + 1
    return {"KiB/stream": (peak - at_rest) / STALLED_STREAMS}


def bulk(trial: Trial) -> Metrics:
    """Peak memory growth while 1 GiB goes up to the origin and, through a fresh contender, comes back."""
    piece = source_text(4 << 20).encode()
    pieces = BULK_BYTES // len(piece)

    def sampling(proxy: Proxy, samples: list[int]) -> Iterator[bytes]:
        for _ in range(pieces):
            samples.append(proxy.server.pss_kib())
            yield piece
        samples.append(proxy.server.pss_kib())

    up: list[int] = []
    down: list[int] = []
    with contextlib.ExitStack() as cleanup:
        with ready(trial) as proxy, contextlib.closing(proxy.client.connection()) as connection:
            up.append(proxy.server.pss_kib())
            stored = Path(proxy.client.post(connection, "/store", sampling(proxy, up), BULK_BYTES))
            cleanup.callback(stored.unlink)
            up.append(proxy.server.pss_kib())
        if (size := stored.stat().st_size) != BULK_BYTES:
            raise Failure(f"the origin received {size} body bytes instead of {BULK_BYTES}")
        with ready(trial) as proxy, contextlib.closing(proxy.client.connection()) as connection:
            down.append(proxy.server.pss_kib())
            response = proxy.client.get(connection, f"/stored/{stored.name}")
            if any(response.read(len(expected)) != expected for expected in sampling(proxy, down)):
                raise Failure("the download differs from the upload")
            proxy.client.finish(response, 0)
    return {"download growth KiB": max(down) - down[0], "upload growth KiB": max(up) - up[0]}


def startup(trial: Trial) -> Metrics:
    with ready(trial) as proxy:
        elapsed = time.monotonic() - proxy.launched_at
        time.sleep(0.3)
        return {"ms to first response": elapsed * 1e3, "MiB at rest": proxy.server.pss_kib() / 1024}


def policy(trial: Trial) -> Metrics:
    """Shows that the checks being paid for are switched on. The origin would serve each request."""

    def require_refusal(connection: HTTPSConnection, method: str, what: str) -> None:
        with contextlib.closing(connection), contextlib.suppress(*NETWORK_ERRORS):
            connection.request(method, "/any-method", headers={"Authorization": REAL_AUTHORIZATION})
            if connection.getresponse().status < 400:
                raise Failure(f"let through {what}")

    with ready(trial) as proxy:
        require_refusal(proxy.client.connection(DENIED_HOST), "GET", "a host that is not allowed")
        require_refusal(proxy.client.connection(ORIGIN_HOST), "DELETE", "a method that is not allowed")
    wrong_trust = dataclasses.replace(trial.lab, origin_ca=trial.lab.interception_ca)
    with launched(dataclasses.replace(trial, lab=wrong_trust)) as proxy, contextlib.suppress(*NETWORK_ERRORS):
        require_refusal(first_connection(proxy), "GET", "an origin with an untrusted certificate")
    return {}


def cryptographic_floor() -> Metrics:
    """What the primitives alone cost on the proxy's core, according to `openssl speed`."""

    def speed(tag: str, *arguments: str) -> list[str]:
        output = run("taskset", "-c", str(PROXY_CORE), "openssl", "speed", "-mr", "-seconds", "1", *arguments)
        return next(line.split(":") for line in output.splitlines() if line.startswith(f"{tag}:"))

    def aes_bytes_per_second(record_bytes: int) -> float:
        return float(speed("+F", "-bytes", str(record_bytes), "-evp", "aes-128-gcm")[3])

    ecdsa = speed("+F4", "ecdsap256")
    return {
        "AES-128-GCM s/GiB in 16 KiB blocks": (1 << 30) / aes_bytes_per_second(16 << 10),
        "AES-128-GCM us per 1 KiB block": 1024e6 / aes_bytes_per_second(1 << 10),
        "X25519 us": 1e6 / float(speed("+F5", "ecdhx25519")[3]),
        "ECDSA P-256 sign us": 1e6 / float(ecdsa[3]),
        "ECDSA P-256 verify us": 1e6 / float(ecdsa[4]),
    }


WORKLOADS = {
    "policy": Workload(policy, needs_proxy=True, most_rounds=1),
    "h1": Workload(h1_keepalive),
    "h2": Workload(h2, needs_http2=True),
    "handshake": Workload(handshake, needs_proxy=True),
    "post": Workload(post),
    "download": Workload(download, variant=Variant.LARGE),
    "latency": Workload(latency, needs_direct=True),
    "tunnel": Workload(tunnel, variant=Variant.TUNNEL),
    "idle": Workload(idle_memory, needs_proxy=True, most_rounds=3),
    "slow-reader": Workload(slow_reader, needs_proxy=True),
    "install": Workload(install, needs_direct=True, variant=Variant.RUN, extra_seconds=120),
    "agent-turn": Workload(agent_turn, needs_direct=True, variant=Variant.RUN, extra_seconds=30),
    "h2-stalled": Workload(h2_stalled, needs_proxy=True, needs_http2=True, most_rounds=1),
    "bulk": Workload(bulk, needs_proxy=True, most_rounds=1, extra_seconds=120),
    "startup": Workload(startup, needs_proxy=True),
    "reconnect": Workload(reconnect, most_rounds=3),
    "connect": Workload(connect, variant=Variant.CONNECT, most_rounds=3),
    "new-host": Workload(new_host, variant=Variant.WILDCARD, most_rounds=3),
    "events": Workload(event_streams, needs_proxy=True, most_rounds=3, extra_seconds=60),
    "workers": Workload(workers, variant=Variant.TWO_WORKERS, most_rounds=3),
    "counts": Workload(counts, needs_proxy=True, most_rounds=1, extra_seconds=120),
}
