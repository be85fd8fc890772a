"""An upstream that breaks at a chosen stage, and what to hold a proxy to afterwards."""

import contextlib
import functools
import os
import re
import resource
import socket
from pathlib import Path

import hpack
from hyperframe import frame

from harness.authority import server_context
from harness.protocols.versions import H1
from harness.protocols.wire import CHUNKED, Cut, chunk, head
from harness.support import KIB, MIB, PENSTOCK
from harness.upstream import Upstream

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
GARBAGE = b"\xff\0" * 32 + b"\r\n\r\n"

BEFORE_TLS = ["accepted", "handshake"]
BEFORE_THE_RESPONSE = ["secured", "request", "interim", "head"]
WITHIN_THE_RESPONSE = ["body", "trailers"]
STAGES = BEFORE_TLS + BEFORE_THE_RESPONSE + WITHIN_THE_RESPONSE

# Each acts on a Wire. A peer that is still connected afterwards stays silent.
FAULTS = {
    "reset": lambda wire: wire.reset(),
    "close": lambda wire: wire.shut_down(socket.SHUT_WR),
    "stall": lambda wire: None,
    "garbage": lambda wire: wire.send(GARBAGE),
    "garbage beneath TLS": lambda wire: socket.socket.sendall(wire.socket, GARBAGE),
}


def headers_frame(fields, *flags, stream=1):
    return frame.HeadersFrame(stream, hpack.Encoder().encode(fields), flags=flags).serialize()


def read_frame(wire):
    parsed, size = frame.Frame.parse_frame_header(memoryview(wire.read(9)))
    parsed.parse_body(memoryview(wire.read(size)))
    return parsed


class FaultyUpstream(Upstream):
    """Behaves on each connection as far as `stage`, and then calls fault(wire). Reads no request's body."""

    def __init__(self, lab, version, stage, fault, host="faulty.test"):
        self.version, self.stage, self._fault = version, stage, fault
        context = server_context(lab.ca.issue(host))
        context.set_alpn_protocols([version])
        super().__init__(host, context)
        lab.dns.add(host, "127.0.0.1")
        lab.callback(self.close)

    def _serve(self, wire):
        with contextlib.closing(wire), contextlib.suppress(OSError):
            next(stage for stage in self._stages(wire) if stage == self.stage)
            self._fault(wire)
            while socket.socket.recv(wire.socket, 64 * KIB):
                pass

    def _stages(self, wire):
        yield "accepted"
        if self.stage == "handshake":
            wire.read(5)
            wire.send(b"\x16\3\3\0\x20\2")  # A ServerHello begins.
            yield "handshake"
        wire.start_tls(self._context, server_side=True)
        yield "secured"
        yield from self._http1_stages(wire) if self.version == H1 else self._http2_stages(wire)

    def _http1_stages(self, wire):
        wire.read_head()
        yield "request"
        wire.send(head("HTTP/1.1 103 Early Hints"))
        yield "interim"
        wire.send(head("HTTP/1.1 200 OK", CHUNKED)[:-2])
        yield "head"
        wire.send(b"\r\n" + chunk(b"part\n"))
        yield "body"
        wire.send(b"0\r\nX-Sum: 1\r\n")
        yield "trailers"

    def _http2_stages(self, wire):
        wire.send(frame.SettingsFrame().serialize())
        wire.read(len(PREFACE))
        while not isinstance(read_frame(wire), frame.HeadersFrame):
            pass
        yield "request"
        wire.send(headers_frame({":status": "103"}, "END_HEADERS"))
        yield "interim"
        wire.send(headers_frame({":status": "200"}))
        yield "head"
        wire.send(frame.ContinuationFrame(1, flags=["END_HEADERS"]).serialize())
        wire.send(frame.DataFrame(1, b"part\n").serialize())
        yield "body"
        wire.send(headers_frame({"x-sum": "1"}, "END_STREAM"))
        yield "trailers"


def final_outcome(stream):
    """The reason code or status of a whole response, or "cut"."""
    try:
        while (answer := stream.read_response()).status < 200:
            pass
    except Cut:
        return "cut"
    return answer.outcome


@functools.cache
def is_sanitized():
    return re.search(rb"__[at]san_init", PENSTOCK.read_bytes()) is not None


def status_of(process):
    """The fields of a `status` file under /proc, as text."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def bytes_in(pid, field):
    return int(status_of(pid)[field].removesuffix(" kB")) * KIB


def cpu_microseconds(pid):
    return sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1000


def cap_memory(proxy, room=32 * MIB):
    """Allocating more than `room` from now on ends the proxy. A sanitizer's own use rules out a cap."""
    if not is_sanitized():
        pid = proxy.process.pid
        resource.prlimit(pid, resource.RLIMIT_DATA, (bytes_in(pid, "VmData") + room,) * 2)
    return proxy


def descriptors(proxy):
    """Only root may list them."""
    return {int(name) for name in os.listdir(f"/proc/{proxy.process.pid}/fd")}


def conclude(proxy, healthy, count):
    """The proxy must still serve, and then stop cleanly, with records of all `count` exchanges. Returns them."""
    assert proxy.fetch(healthy, "GET", "/still-serving").status == 200
    proxy.stop()
    records = [record for record in proxy.audit.find() if record.get("path") != "/still-serving"]
    assert len({record["id"] for record in records}) == len(records)
    assert sum(record.get("count", 1) for record in records) == count, records[-20:]
    return records
