"""Upstreams that break at every stage. The client learns of it, there is one record, and the proxy serves on."""

import pytest
from harness.admin import SOCKET
from harness.faults import (
    BEFORE_TLS,
    FAULTS,
    STAGES,
    WITHIN_THE_RESPONSE,
    FaultyUpstream,
    cap_memory,
    conclude,
    final_outcome,
    headers_frame,
)
from harness.operations import reload
from harness.protocols.versions import H1, H2, VERSIONS, StreamClient
from harness.protocols.wire import head
from harness.support import KIB
from hyperframe import frame

IMPATIENT = {"timeouts": dict.fromkeys(["connect", "first_byte", "idle"], "2s")}


def reasons_for(fault, stage):
    if fault == "stall":
        return {"upstream_timeout"}
    if (fault, stage) == ("reset", "accepted"):
        return {"connect_failed", "upstream_tls_failed"}  # The proxy may or may not have seen the connection open.
    return {"upstream_tls_failed" if stage in BEFORE_TLS else "upstream_failed"}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_fault_at_every_stage(lab, upstream, version, fault):
    cases = [(FaultyUpstream(lab, version, stage, FAULTS[fault]), client) for stage in STAGES for client in VERSIONS]
    rules = [upstream.rule(), *(site.rule() for site, _ in cases)]
    proxy = cap_memory(lab.proxy(*rules, server={"admin": SOCKET}))
    clients = [StreamClient(lab, proxy, site, client) for site, client in cases]
    if fault == "stall":
        assert reload(proxy, *rules, upstream=proxy.policy["upstream"] | IMPATIENT).status == 200
    streams = [client.send("POST", body=b"once") for client in clients]
    outcomes = [final_outcome(stream) for stream in streams]

    assert reload(proxy, *rules).status == 200
    records = {record["port"]: record for record in conclude(proxy, upstream, len(cases))}
    for (site, client), outcome in zip(cases, outcomes):
        reason = records[site.port].get("reason")
        assert reason in reasons_for(fault, site.stage), (site.stage, client)
        # A reset may overtake the head that was sent before it.
        assert outcome == reason or (outcome == "cut" and site.stage in WITHIN_THE_RESPONSE), (site.stage, client)


@pytest.mark.parametrize("fault", [name for name in FAULTS if name != "stall"])
def test_a_fault_during_an_upload(lab, upstream, fault):
    cases = [(FaultyUpstream(lab, far, "request", FAULTS[fault]), near) for far in VERSIONS for near in VERSIONS]
    proxy = cap_memory(lab.proxy(upstream.rule(), *(site.rule() for site, _ in cases)))
    for site, version in cases:
        stream = StreamClient(lab, proxy, site, version).begin("PUT")
        assert final_outcome(stream) == "upstream_failed", (site.version, version)
    assert {record["reason"] for record in conclude(proxy, upstream, len(cases))} == {"upstream_failed"}


def once(*parts):
    return lambda wire: wire.send(b"".join(part if isinstance(part, bytes) else part.serialize() for part in parts))


def endless(piece, start=b""):
    def fault(wire):
        wire.send(start)
        while True:
            wire.send(piece * (64 * KIB // len(piece)))

    return fault


def response_head(fields, *flags):
    return headers_frame(fields, "END_HEADERS", *flags)


OK = {":status": "200"}
MISDEEDS = {
    H1: {
        "an endless status line": ("request", endless(b"a", b"HTTP/1.1 200 ")),
        "an endless head": ("head", endless(b"X: y\r\n")),
        "endless interim responses": ("request", endless(head("HTTP/1.1 100 Continue"))),
        "an upgrade that nobody asked for": ("request", once(head("HTTP/1.1 101 Switching", {"Upgrade": "x"}))),
        "a length with chunks": ("head", once(b"Content-Length: 1\r\n\r\n0\r\n\r\n")),
        "an endless chunk line": ("body", endless(b"a", b"1;")),
        "a chunk past its size": ("body", once(b"1\r\nab\r\n0\r\n\r\n")),
        "endless trailers": ("trailers", endless(b"X: y\r\n")),
    },
    H2: {
        "HTTP/1.1 after all": ("secured", once(head("HTTP/1.1 200 OK", {"Content-Length": 0}))),
        "a block that HPACK cannot read": ("request", once(frame.HeadersFrame(1, b"\xff" * 9, flags=["END_HEADERS"]))),
        "no status": ("request", once(response_head({"x": "y"}, "END_STREAM"))),
        "a line break in a value": ("request", once(response_head(OK | {"x": "a\r\nb: c"}, "END_STREAM"))),
        "an upgrade": ("request", once(response_head({":status": "101"}))),
        "data before the head": ("request", once(frame.DataFrame(1, b"a", flags=["END_STREAM"]))),
        "an end after an interim response": ("interim", once(frame.DataFrame(1, flags=["END_STREAM"]))),
        "a push that it agreed not to send": (
            "request",
            once(frame.SettingsFrame(flags=["ACK"]), frame.PushPromiseFrame(1, 2, b"\x82", flags=["END_HEADERS"])),
        ),
        "an overflowing window": ("request", once(*[frame.WindowUpdateFrame(0, (1 << 31) - 1)] * 2)),
        "endless interim responses": ("request", endless(response_head({":status": "100"}))),
        "endless pings": ("request", endless(frame.PingFrame().serialize())),
        "endless continuations": ("head", endless(frame.ContinuationFrame(1).serialize())),
        "endless empty data": ("body", endless(frame.DataFrame(1).serialize())),
        "less than its length": (
            "request",
            once(response_head(OK | {"content-length": "9"}), frame.DataFrame(1, b"a", flags=["END_STREAM"])),
        ),
        "more than its length": (
            "request",
            once(response_head(OK | {"content-length": "1"}), frame.DataFrame(1, b"ab", flags=["END_STREAM"])),
        ),
        "a reset that claims no error": ("body", once(frame.RstStreamFrame(1, 0))),
        "a GOAWAY that disowns the stream": ("body", once(frame.GoAwayFrame(0, 0, 0))),
    },
}


@pytest.mark.parametrize("client", VERSIONS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_broken_or_endless_response_is_never_passed_off_as_whole(lab, upstream, version, client):
    sites = {name: FaultyUpstream(lab, version, *misdeed) for name, misdeed in MISDEEDS[version].items()}
    proxy = cap_memory(lab.proxy(upstream.rule(), *(site.rule() for site in sites.values())))
    for name, site in sites.items():
        stream = StreamClient(lab, proxy, site, client).send("POST", body=b"once")
        assert final_outcome(stream) in ("upstream_failed", "cut"), name
    reasons = {record["port"]: record.get("reason") for record in conclude(proxy, upstream, len(sites))}
    assert {name: reasons[site.port] for name, site in sites.items()} == dict.fromkeys(sites, "upstream_failed")
