"""Clients that try to make the proxy hold memory, or a worker. Each returns once it has done what it can."""

import contextlib
import gzip
import json
import os
import socket
import struct
from collections.abc import Callable, Iterator
from typing import Any

import zstandard
from harness.authority import client_context
from harness.faults import PREFACE, headers_frame
from harness.network import bound_socket
from harness.protocols.wire import CHUNKED, chunk, head
from harness.support import KIB, MIB
from harness.upstream import Site
from hyperframe import frame

JSON = {"Content-Type": "application/json"}


class Origins:
    """nginx with a file of 1 GiB, and a server that reads nothing."""

    def __init__(self, lab: Any) -> None:
        self.http2 = lab.nginx("h2.test", http2=True)
        listener = lab.enter_context(bound_socket())
        listener.listen(4096)
        lab.dns.add("deaf.test", "127.0.0.1")
        self.deaf = Site("deaf.test", listener.getsockname()[1], tls=False)
        with open(self.http2.content / "large", "wb") as file:
            file.truncate(1024 * MIB)

    def rules(self) -> list[dict[str, Any]]:
        graphql = self.deaf.rule(paths="/graphql", graphql={"mutations": "none"})
        tunnel = self.deaf.rule(host="127.0.0.1", mode="tcp")
        return [self.http2.rule(), self.deaf.rule(), graphql, tunnel]


class Greedy:
    """One client, at one address. It keeps every connection that it opens."""

    def __init__(self, proxy: Any, origins: Origins, source: str, is_over: Callable[[], bool]) -> None:
        self._proxy, self._origins, self._source, self._is_over = proxy, origins, source, is_over

    def _times(self, count: int) -> Iterator[int]:
        return (number for number in range(count) if not self._is_over())

    def _push(self, count: int, connect: Callable[[], Any], data: Callable[[Any], Any]) -> None:
        """Opens connections, and sends on each as much of its data as is taken promptly."""
        for _ in self._times(count):
            with contextlib.suppress(OSError, AssertionError):
                client = connect()
                client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 * KIB)
                # An orderly close would wait behind the unsent data, so the proxy could not know of it.
                client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.socket.settimeout(0.05)
                client.send(data(client))

    def _plain(self) -> Any:
        return self._proxy.absolute(self._origins.deaf, source=self._source)

    def _http2(self) -> Any:
        site = self._origins.http2
        client = self._proxy.connect(site.authority, source=self._source)[0]
        context = client_context(self._proxy.ca_file)
        context.set_alpn_protocols(["h2"])
        client.start_tls(context, server_hostname=site.host)
        return client

    def _streams(self, window: int, fields: dict[str, str]) -> bytes:
        request = {":method": "GET", ":scheme": "https", ":authority": self._origins.http2.authority, ":path": "/large"}
        opening = [frame.SettingsFrame(settings={4: window}), frame.WindowUpdateFrame(0, 1 << 30)]
        heads = (headers_frame(request | fields, "END_HEADERS", "END_STREAM", stream=n) for n in range(1, 512, 2))
        return bytes(PREFACE) + b"".join(each.serialize() for each in opening) + b"".join(heads)

    def http2_downloads_with_no_window(self) -> None:
        data = self._streams(0, {})
        self._push(64, self._http2, lambda _client: data)

    def http2_downloads_with_wide_windows(self) -> None:
        data = self._streams(1 << 30, {})
        self._push(64, self._http2, lambda _client: data)

    def http2_large_heads(self) -> None:
        data = self._streams(0, {"x-pad": "a" * 7 * KIB})
        self._push(64, self._http2, lambda _client: data)

    def http1_downloads(self) -> None:
        site = self._origins.http2
        self._push(3000, lambda: self._proxy.absolute(site, source=self._source), lambda c: c.compose("GET", "/large"))

    def unfinished_heads(self) -> None:
        data = head("GET http://deaf.test/ HTTP/1.1", {"X-Pad": "a" * 60 * KIB})[:-2]
        self._push(8000, self._plain, lambda _client: data)

    def unfinished_hellos(self) -> None:
        data = b"\x16\3\1\x40\0\1\0\xff\0" + bytes(16380) + (b"\x16\3\1\x40\0" + bytes(16384)) * 2
        site = self._origins.http2
        self._push(8000, lambda: self._proxy.connect(site.authority, source=self._source)[0], lambda _client: data)

    def unfinished_held_bodies(self) -> None:
        body = chunk(b"word " * 1500 * KIB)
        self._push(200, self._plain, lambda client: client.compose("POST", "/graphql", JSON | CHUNKED) + body)

    def unread_uploads(self) -> None:
        body = b"word " * MIB
        self._push(2000, self._plain, lambda client: client.compose("PUT", "/", None, body))

    def unread_tunnels(self) -> None:
        target, data = f"127.0.0.1:{self._origins.deaf.port}", bytes(4 * MIB)
        self._push(2000, lambda: self._proxy.connect(target, source=self._source)[0], lambda _client: data)

    def decoders_with_large_windows(self) -> None:
        parameters = zstandard.ZstdCompressionParameters(window_log=23)
        packer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
        body = packer.compress(b"word " * 1700 * KIB) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        fields = CHUNKED | {"Content-Encoding": "zstd"}
        self._push(500, self._plain, lambda client: client.compose("PUT", "/", fields) + chunk(body))

    def compressed_graphql(self) -> None:
        body = gzip.compress(json.dumps({"query": "mutation {" + "a " * 3_900_000 + "}"}).encode())
        fields = JSON | {"Content-Encoding": "gzip"}
        self._push(200, self._plain, lambda client: client.compose("POST", "/graphql", fields, body) * 16)

    def unread_refusals(self) -> None:
        data = head("GET http://denied.test/ HTTP/1.1", {"Host": "denied.test"}) * 5000
        self._push(500, self._plain, lambda _client: data)


WAYS = [name for name in vars(Greedy) if not name.startswith("_")]


def behave(proxy: Any, origins: Origins, way: str, is_over: Callable[[], bool]) -> None:
    os.nice(10)  # It stands for other machines, so it must not take the proxy's processor.
    getattr(Greedy(proxy, origins, f"127.0.2.{WAYS.index(way) + 1}", is_over), way)()
