"""The clients: h2load for volume, and Python's own for connections that need a steady hand."""

import http.client
import re
import socket
import ssl
from collections.abc import Iterable
from dataclasses import dataclass

from http2 import Http2Connection
from lab import (
    CIPHER,
    CLIENT_ADDRESS,
    CLIENT_UID,
    CONNECT_PORT,
    KEY_EXCHANGE,
    ORIGIN_HOST,
    PLACEHOLDER_AUTHORIZATION,
    PROXY_ADDRESS,
    REAL_AUTHORIZATION,
    SMALL_BYTES,
    Lab,
)
from processes import Failure, run

NETWORK_ERRORS = (OSError, http.client.HTTPException)


@dataclass(frozen=True)
class Load:
    """The shape of the traffic h2load generates."""

    path: str = "/small.json"
    response_bytes: int = SMALL_BYTES
    connections: int = 1
    streams: int = 1
    protocol: str = "http/1.1"
    options: tuple[str, ...] = ()

    @property
    def concurrency(self) -> int:
        return self.connections * self.streams


H1_LOAD = Load(connections=32)
H2_LOAD = Load(connections=8, streams=16, protocol="h2")


class Client:
    """Talks to the origin and counts good responses. An intercepted client lacks the real token."""

    def __init__(self, lab: Lab, *, proxied: bool, tunnelled: bool = False) -> None:
        intercepted = proxied and not tunnelled
        self.responses = 0
        self._authorization = PLACEHOLDER_AUTHORIZATION if intercepted else REAL_AUTHORIZATION
        self._uid = CLIENT_UID if proxied else None
        self._source = (CLIENT_ADDRESS, 0) if proxied else None
        trusted_ca = lab.interception_ca if intercepted else lab.origin_ca
        self._tls, self._http2_tls = (ssl.create_default_context(cafile=trusted_ca.certificate) for _ in range(2))
        self._tls.minimum_version = self._http2_tls.minimum_version = ssl.TLSVersion.TLSv1_3
        self._http2_tls.set_alpn_protocols(["h2"])

    def http2_connection(self) -> Http2Connection:
        plain = socket.create_connection((ORIGIN_HOST, 443), 20, self._source)
        return Http2Connection(self._http2_tls.wrap_socket(plain, server_hostname=ORIGIN_HOST), self._authorization)

    def connection(self, host: str = ORIGIN_HOST) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(host, context=self._tls, source_address=self._source, timeout=20)

    def connection_by_connect(self) -> http.client.HTTPSConnection:
        connection = http.client.HTTPSConnection(PROXY_ADDRESS, CONNECT_PORT, context=self._tls, timeout=20)
        connection.set_tunnel(ORIGIN_HOST, 443)
        return connection

    def connection_without_lookup(self, host: str, address: str) -> http.client.HTTPSConnection:
        connection = self.connection(host)
        plain = socket.create_connection((address, 443), 20, self._source)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sock = self._tls.wrap_socket(plain, server_hostname=host)
        return connection

    def get(self, connection: http.client.HTTPSConnection, path: str = "/small.json") -> http.client.HTTPResponse:
        connection.request("GET", path, headers={"Authorization": self._authorization})
        response = connection.getresponse()
        if response.status != 200:
            raise Failure(f"GET {path} answered {response.status}")
        return response

    def post(self, connection: http.client.HTTPSConnection, path: str, text: Iterable[bytes], size: int) -> str:
        headers = {"Authorization": self._authorization, "Content-Type": "text/plain", "Content-Length": str(size)}
        connection.request("POST", path, text, headers)
        response = connection.getresponse()
        if response.status != 200:
            raise Failure(f"POST {path} answered {response.status}")
        self.responses += 1
        return response.read().decode()

    def finish(self, response: http.client.HTTPResponse, remaining_bytes: int = SMALL_BYTES) -> None:
        if (received := len(response.read())) != remaining_bytes:
            raise Failure(f"received {received} body bytes instead of {remaining_bytes}")
        self.responses += 1

    def send(self, load: Load, requests: int, *options: str) -> float:
        """Sends exactly this many requests, checks the outcome and returns the seconds taken."""
        output = run(
            "h2load",
            f"--requests={requests}",
            f"--clients={load.connections}",
            f"--max-concurrent-streams={load.streams}",
            f"--npn-list={load.protocol}",
            f"--tls13-ciphers={CIPHER}",
            f"--groups={KEY_EXCHANGE}",
            f"--header=authorization: {self._authorization}",
            *load.options,
            *options,
            f"https://{ORIGIN_HOST}{load.path}",
            timeout=None,
            user=self._uid,
        )
        expectations = {
            "2xx responses": (r"(\d+) 2xx", requests),
            "completed requests": (r"(\d+) succeeded", requests),
            "body bytes": (r"\((\d+)\) data", requests * load.response_bytes),
            "cipher": (r"Cipher: (\S+)", CIPHER),
            "protocol": (r"(?i)(?:protocol:|falling back to) (h2|http/1\.1)", load.protocol),
        }
        for name, (pattern, expected) in expectations.items():
            if (actual := _field(output, pattern)).lower() != str(expected).lower():
                raise Failure(f"{name}: {actual} instead of {expected}")
        self.responses += requests
        amount, unit = _field(output, r"finished in ([\d.]+)"), _field(output, r"finished in [\d.]+(\w+)")
        return float(amount) * {"s": 1, "ms": 1e-3, "us": 1e-6}[unit]

    def warm_up(self, load: Load) -> float:
        """Applies the load in growing bursts and returns a rough rate in requests per second."""
        opening_seconds = self.send(load, load.concurrency)
        requests = 2 * load.concurrency
        while (elapsed := self.send(load, requests)) < opening_seconds + 0.15:
            requests *= 3
        marginal_rate = (requests - load.concurrency) / (elapsed - opening_seconds)
        return min(marginal_rate, 1.5 * requests / elapsed)  # A cold first burst inflates the former.


def _field(output: str, pattern: str) -> str:
    if match := re.search(pattern, output):
        return match[1]
    raise Failure(f"h2load reported nothing like {pattern!r}")
