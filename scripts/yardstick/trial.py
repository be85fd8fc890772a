"""What all workloads share: a freshly started contender, and the cost of a request through it."""

import contextlib
import dataclasses
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path

from clients import Client, Load
from contenders import Contender, Job, Variant
from lab import Lab, tcp_connections_opened
from processes import PROXY_CORE, Failure, Server, serving

Metrics = dict[str, float]  # The first entry is the headline; lower is better there.


@dataclass(frozen=True)
class Trial:
    lab: Lab
    contender: Contender
    seconds: float
    variant: Variant = Variant.STANDARD

    def under(self, *launcher: str) -> "Trial":
        """The same trial, with the contender started by way of a command such as `env`."""
        configure = self.contender.configure
        assert configure
        contender = dataclasses.replace(self.contender, configure=lambda job: [*launcher, *configure(job)])
        return dataclasses.replace(self, contender=contender)


@dataclass(frozen=True)
class Workload:
    measure: Callable[[Trial], Metrics]
    needs_proxy: bool = False
    needs_http2: bool = False
    needs_direct: bool = False  # It is judged against no proxy at all.
    variant: Variant = Variant.STANDARD
    most_rounds: int | None = None
    extra_seconds: float = 0  # Added to the time limit, for work that --seconds does not scale.

    def applies_to(self, contender: Contender) -> bool:
        if self.needs_proxy and contender.configure is None:
            return False
        if self.variant not in (Variant.STANDARD, Variant.LARGE, *contender.variants):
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
    directory = Path(tempfile.mkdtemp(dir=lab.directory))
    job = Job(directory, lab.interception_ca, lab.fixed_leaf, lab.origin_ca.certificate, trial.variant)
    job.directory.chmod(0o777)
    try:
        command = trial.contender.configure(job)
        client = Client(lab, proxied=True, tunnelled=trial.variant is Variant.TUNNEL)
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
    with route(trial) as (client, cpu_seconds):
        return marginal_cost(client, cpu_seconds, load, trial.seconds)


def marginal_cost(client: Client, cpu_seconds: Callable[[], float], load: Load, seconds: float) -> Cost:
    """The cost of one more request: a long run, less a run that only opens the connections."""

    def spend(requests: int) -> tuple[float, float, int]:
        cpu, connections = cpu_seconds(), tcp_connections_opened()
        elapsed = client.send(load, requests)
        time.sleep(0.05)  # Closing the connections is part of the cost.
        return cpu_seconds() - cpu, elapsed, tcp_connections_opened() - connections

    requests = max(3 * load.concurrency, round(client.warm_up(load) * seconds))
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
