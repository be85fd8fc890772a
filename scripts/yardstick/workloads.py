"""The workloads. Each measures one freshly started contender once."""

import contextlib
import dataclasses
import select
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path

from clients import NETWORK_ERRORS, Client, Load
from contenders import Contender, Job
from lab import (
    BULK_BYTES,
    DENIED_HOST,
    LARGE_BYTES,
    ORIGIN_HOST,
    REAL_AUTHORIZATION,
    SMALL_BYTES,
    Lab,
    source_text,
    tcp_connections_opened,
)
from processes import PROXY_CORE, Failure, Server, run, serving

IDLE_CONNECTIONS = 5000
SLOW_READERS = 4
STALLED_STREAMS = 64

Metrics = dict[str, float]  # The first entry is the headline; lower is better there.


@dataclass(frozen=True)
class Trial:
    lab: Lab
    contender: Contender
    seconds: float


@dataclass(frozen=True)
class Workload:
    measure: Callable[[Trial], Metrics]
    needs_proxy: bool = False
    needs_http2: bool = False
    repeated: bool = True
    extra_seconds: float = 0  # Added to the time limit, for work that --seconds does not scale.

    def applies_to(self, contender: Contender) -> bool:
        if self.needs_proxy and contender.configure is None:
            return False
        return contender.speaks_http2 or not self.needs_http2


@dataclass(frozen=True)
class Proxy:
    server: Server
    client: Client
    access_log: Path
    launched_at: float


@contextlib.contextmanager
def launched(trial: Trial) -> Iterator[Proxy]:
    """Starts the contender, without waiting for it to listen."""
    lab = trial.lab
    assert trial.contender.configure
    job = Job(Path(tempfile.mkdtemp(dir=lab.directory)), lab.interception_ca, lab.fixed_leaf, lab.origin_ca.certificate)
    job.directory.chmod(0o777)
    try:
        command = trial.contender.configure(job)
        client = Client(lab, proxied=True)
        launched_at = time.monotonic()
        with serving(command, PROXY_CORE, job.directory) as server:
            yield Proxy(server, client, job.access_log, launched_at)
    finally:
        shutil.rmtree(job.directory)


def first_connection(proxy: Proxy) -> HTTPSConnection:
    connection = proxy.client.connection()
    while True:
        with contextlib.suppress(ConnectionRefusedError):
            connection.connect()
            return connection
        proxy.server.require_alive()
        time.sleep(0.001)


@contextlib.contextmanager
def ready(trial: Trial) -> Iterator[Proxy]:
    """A contender that has served one request. Afterwards, it must have logged them all."""
    with launched(trial) as proxy:
        with contextlib.closing(first_connection(proxy)) as connection:
            proxy.client.finish(proxy.client.get(connection))
        yield proxy
        proxy.server.require_alive()
        deadline = time.monotonic() + 3
        while (lines := proxy.access_log.read_bytes().count(b"\n")) < proxy.client.responses:
            if time.monotonic() > deadline:
                raise Failure(f"{lines} access log lines for {proxy.client.responses} requests")
            time.sleep(0.05)


@contextlib.contextmanager
def route(trial: Trial) -> Iterator[tuple[Client, Callable[[], float]]]:
    """A client that reaches the origin by way of the contender, and the contender's CPU clock."""
    if trial.contender.configure is None:
        yield Client(trial.lab, proxied=False), lambda: 0.0
    else:
        with ready(trial) as proxy:
            yield proxy.client, proxy.server.cpu_seconds


@dataclass(frozen=True)
class Cost:
    cpu_per_request: float
    requests_per_second: float
    connections_per_request: float


def cost_of(trial: Trial, load: Load) -> Cost:
    """The marginal cost of a request: a long run, less a run that only opens the connections."""
    with route(trial) as (client, cpu_seconds):

        def spend(requests: int) -> tuple[float, float, int]:
            cpu, connections = cpu_seconds(), tcp_connections_opened()
            elapsed = client.send(load, requests)
            time.sleep(0.05)  # Closing the connections is part of the cost.
            return cpu_seconds() - cpu, elapsed, tcp_connections_opened() - connections

        requests = max(3 * load.concurrency, round(client.warm_up(load) * trial.seconds))
        time.sleep(0.05)
        short, long = spend(load.concurrency), spend(load.concurrency + requests)
    cpu, elapsed, connections = ((total - fixed) / requests for total, fixed in zip(long, short))
    if elapsed <= 0:
        raise Failure("the run was too short to measure; raise --seconds")
    return Cost(cpu, 1 / elapsed, connections)


def request_metrics(cost: Cost) -> Metrics:
    return {
        "CPU us/request": cost.cpu_per_request * 1e6,
        "requests/s": cost.requests_per_second,
        "TCP opens/request": round(cost.connections_per_request, 2),
    }


def h1_keepalive(trial: Trial) -> Metrics:
    return request_metrics(cost_of(trial, Load(connections=32)))


def h2(trial: Trial) -> Metrics:
    return request_metrics(cost_of(trial, Load(connections=8, streams=16, protocol="h2")))


def handshake(trial: Trial) -> Metrics:
    # h2load reconnects when the server closes, and never offers a session for resumption.
    cost = cost_of(trial, Load(connections=8, options=("--header=connection: close",)))
    if cost.connections_per_request < 0.9:
        raise Failure("connections were reused")
    return request_metrics(cost)


def post(trial: Trial) -> Metrics:
    options = (f"--data={trial.lab.prompt}", "--header=content-type: application/json")
    return request_metrics(cost_of(trial, Load("/sink", connections=8, options=options)))


def download(trial: Trial) -> Metrics:
    cost = cost_of(trial, Load("/large.txt", LARGE_BYTES))
    return {
        "CPU s/GiB": cost.cpu_per_request * (1 << 30) / LARGE_BYTES,
        "MiB/s": cost.requests_per_second * LARGE_BYTES / (1 << 20),
    }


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
    "policy": Workload(policy, needs_proxy=True, repeated=False),
    "h1": Workload(h1_keepalive),
    "h2": Workload(h2, needs_http2=True),
    "handshake": Workload(handshake),
    "post": Workload(post),
    "download": Workload(download),
    "latency": Workload(latency),
    "idle": Workload(idle_memory, needs_proxy=True, repeated=False),
    "slow-reader": Workload(slow_reader, needs_proxy=True, repeated=False),
    "h2-stalled": Workload(h2_stalled, needs_proxy=True, needs_http2=True, repeated=False),
    "bulk": Workload(bulk, needs_proxy=True, repeated=False, extra_seconds=120),
    "startup": Workload(startup, needs_proxy=True),
}
