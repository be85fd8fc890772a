"""Workloads that open a connection for each request."""

import contextlib
import itertools
import ssl
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection

from clients import Load
from lab import CIPHER, KEY_EXCHANGE, WILDCARD_ADDRESS, WILDCARD_DOMAIN, datagrams_received, tcp_connections_opened
from processes import Failure
from trial import Cost, Metrics, Proxy, Trial, cost_of, marginal_cost, ready, request_metrics

CLIENTS = 8
WARM_UP_SECONDS = 0.2
# h2load reconnects when the server closes, and resumes its session if it was given a ticket.
RECONNECTING = Load(connections=CLIENTS, options=("--header=connection: close",))


def with_tls_defaults(trial: Trial, *lines: str) -> Trial:
    """The same trial, with these lines in the contender's OpenSSL configuration."""
    settings = trial.lab.directory / "openssl.cnf"
    opening = ["openssl_conf = library", "[library]", "ssl_conf = tls", "[tls]", "system_default = defaults"]
    settings.write_text("\n".join([*opening, "[defaults]", *lines, ""]))
    return trial.under("env", f"OPENSSL_CONF={settings}")


def with_fixed_cryptography(trial: Trial) -> Trial:
    """Python's client cannot choose these as h2load does, and a machine's default group may cost many times more."""
    return with_tls_defaults(trial, f"Groups = {KEY_EXCHANGE}", f"Ciphersuites = {CIPHER}")


def metrics_if_fresh(cost: Cost) -> Metrics:
    if cost.connections_per_request < 0.9:
        raise Failure("connections were reused")
    return request_metrics(cost)


def gives_tickets(proxy: Proxy) -> bool:
    with contextlib.closing(proxy.client.connection()) as connection:
        proxy.client.finish(proxy.client.get(connection))
        assert isinstance(connection.sock, ssl.SSLSocket)
        return connection.sock.session is not None and connection.sock.session.has_ticket


def handshake(trial: Trial) -> Metrics:
    with ready(with_tls_defaults(trial, "NumTickets = 0")) as proxy:
        if gives_tickets(proxy):
            raise Failure("it gives session tickets, so handshakes would be resumed")
        return metrics_if_fresh(marginal_cost(proxy.client, proxy.server.cpu_seconds, RECONNECTING, trial.seconds))


def reconnect(trial: Trial) -> Metrics:
    return metrics_if_fresh(cost_of(trial, RECONNECTING))


def request_for(seconds: float, proxy: Proxy, dial: Callable[[], HTTPSConnection]) -> int:
    """Returns how many requests were made."""
    deadline = time.monotonic() + seconds

    def keep_requesting(_: int) -> int:
        for made in itertools.count(1):
            with contextlib.closing(dial()) as connection:
                proxy.client.finish(proxy.client.get(connection))
            if time.monotonic() > deadline:
                break
        return made

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(keep_requesting, range(CLIENTS)))


def cost_of_dialling(seconds: float, proxy: Proxy, dial: Callable[[], HTTPSConnection]) -> tuple[Cost, float]:
    """The cost of a request together with its connection, and the DNS queries that it caused."""
    request_for(WARM_UP_SECONDS, proxy, dial)
    time.sleep(0.05)
    cpu, connections, datagrams = proxy.server.cpu_seconds(), tcp_connections_opened(), datagrams_received()
    started = time.monotonic()
    requests = request_for(seconds, proxy, dial)
    rate = requests / (time.monotonic() - started)
    time.sleep(0.05)  # Closing the connections is part of the cost.
    cpu, connections = proxy.server.cpu_seconds() - cpu, tcp_connections_opened() - connections
    return Cost(cpu / requests, rate, connections / requests), (datagrams_received() - datagrams) / 2 / requests


def connect(trial: Trial) -> Metrics:
    with ready(with_fixed_cryptography(trial)) as proxy:
        cost, _ = cost_of_dialling(trial.seconds, proxy, proxy.client.connection_by_connect)
    if cost.connections_per_request < 1:
        raise Failure("connections were reused")
    return request_metrics(cost)


def new_host(trial: Trial) -> Metrics:
    numbers = itertools.count()

    def dial() -> HTTPSConnection:
        host = f"host-{next(numbers)}.{WILDCARD_DOMAIN}"
        connection = proxy.client.connection_without_lookup(host, WILDCARD_ADDRESS)
        assert isinstance(connection.sock, ssl.SSLSocket)
        if (names := (connection.sock.getpeercert() or {}).get("subjectAltName")) != (("DNS", host),):
            raise Failure(f"the certificate for {host} was made for {names}")
        return connection

    with ready(with_fixed_cryptography(trial)) as proxy:
        cost, queries = cost_of_dialling(trial.seconds, proxy, dial)
    if cost.connections_per_request < 2:
        raise Failure("origin connections were shared between host names")
    if queries < 1:
        raise Failure("not every host name was looked up")
    return request_metrics(cost) | {"DNS queries/request": round(queries, 2)}
