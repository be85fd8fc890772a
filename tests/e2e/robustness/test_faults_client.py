"""Clients that trickle, never read or vanish, and floods that would use up what all of them share."""

import contextlib
import json
import resource
import signal
import socket
import ssl
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.authority import client_context
from harness.faults import FAULTS, PREFACE, cap_memory, conclude, descriptors, headers_frame, is_sanitized, read_frame
from harness.operations import policy_text, replace_policy
from harness.protocols.tunnels import socks_request
from harness.protocols.versions import H1, H2, VERSIONS, StreamClient, StreamUpstream, negotiate
from harness.protocols.wire import CHUNKED, chunk, head
from harness.support import KIB, MIB, PENSTOCK, wait_for
from harness.upstream import Site
from hyperframe import frame


@pytest.fixture
def healthy(lab):
    return lab.upstream("healthy.test", tls=False)


def client_hello(trust, host):
    outgoing = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        trust.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=host).do_handshake()
    return outgoing.read()


def unfinished_openings(proxy, site):
    """Connections that stop at each stage before a whole request."""

    def sent(wire, data):
        wire.send(data)
        return wire

    hello = client_hello(proxy.trust, site.host)
    yield proxy.dial()
    yield sent(proxy.dial(), b"CONNECT " + site.authority.encode())
    yield sent(proxy.dial(), b"\5\2\0")
    yield sent(proxy.dial(), b"\5\1\0" + socks_request(site.host, site.port)[:-3])
    yield proxy.connect(site.authority)[0]
    yield sent(proxy.connect(site.authority)[0], hello[:40])
    yield sent(proxy.connect(site.authority)[0], hello)
    yield negotiate(proxy, site, H1)
    yield sent(negotiate(proxy, site, H1), b"GET / HTTP/1.1\r\nHost")
    yield sent(negotiate(proxy, site, H2), PREFACE[:9])
    yield sent(negotiate(proxy, site, H2), PREFACE + frame.SettingsFrame().serialize() + headers_frame({"a": "b"}))


@pytest.mark.private_network
@pytest.mark.parametrize("fault", ["reset", "close", "garbage beneath TLS"])
def test_a_client_that_breaks_off_before_a_request_leaves_nothing_behind(lab, upstream, healthy, fault):
    proxy = cap_memory(lab.proxy(upstream.rule(), healthy.rule()))
    before = len(descriptors(proxy))
    clients = Counter()  # The kernel may give a closed connection's port to a later one.
    for wire in unfinished_openings(proxy, upstream):
        clients["{}:{}".format(*wire.socket.getsockname())] += 1
        FAULTS[fault](wire)
        wire.shut_down()
    wait_for(lambda: len(descriptors(proxy)) == before, "every connection to be closed")
    assert proxy.fetch(healthy).status == 200
    proxy.stop()
    failures = [record for record in proxy.audit.find() if record.get("host") != healthy.host]
    assert failures and Counter(record["client"] for record in failures) <= clients
    assert all("reason" in record for record in failures) and upstream.connections == []


@pytest.mark.parametrize("fault", ["reset", "close", "garbage beneath TLS"])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_client_that_vanishes_within_an_exchange_ends_the_upstreams(lab, healthy, version, fault):
    def script(wire, request):
        if request.target == "/download":
            wire.send(head("HTTP/1.1 200 OK", CHUNKED) + chunk(b"part\n"))
        wire.drain()
        ended.append(request.target)

    ended = []
    upstream = lab.upstream()
    upstream.script = script
    proxy = cap_memory(lab.proxy(upstream.rule(), healthy.rule()))
    for count, path in enumerate(["/upload", "/wait", "/download"], 1):
        wire = negotiate(proxy, upstream, version)
        if version == H1:
            wire.send(head(f"PUT {path} HTTP/1.1", {"Host": upstream.authority, **(CHUNKED if count == 1 else {})}))
        else:
            fields = {":method": "PUT", ":scheme": "https", ":authority": upstream.authority, ":path": path}
            flags = ["END_HEADERS"] if count == 1 else ["END_HEADERS", "END_STREAM"]
            wire.send(PREFACE + frame.SettingsFrame().serialize() + headers_frame(fields, *flags))
        wait_for(lambda: len(upstream.requests) == count, "the request to arrive")
        if path == "/download":
            wire.read_head() if version == H1 else wait_for(lambda: read_frame(wire).stream_id == 1, "the head")
        FAULTS[fault](wire)
        wire.shut_down(socket.SHUT_WR)
    wait_for(lambda: len(ended) == 3, "the upstream's connections to close")
    assert [record["reason"] for record in conclude(proxy, healthy, 3)] == ["client_closed"] * 3


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("far", VERSIONS)
def test_a_client_that_never_reads_an_endless_body_is_cut(lab, healthy, version, far):
    def script(stream, _request):
        stream.respond()
        while True:
            stream.send(b"endless\n" * 8 * KIB)

    upstream = StreamUpstream(lab, far)
    upstream.script = script
    proxy = cap_memory(lab.proxy(upstream.rule(), healthy.rule(), upstream={"timeouts": {"idle": "1s"}}), 8 * MIB)
    StreamClient(lab, proxy, upstream, version).send()
    proxy.audit.one(reason="client_timeout", status=200)
    conclude(proxy, healthy, 1)


def test_a_client_that_sends_requests_and_never_reads_is_held_back(lab, healthy):
    proxy = cap_memory(lab.proxy(healthy.rule(), upstream={"timeouts": {"idle": "1s"}}), 16 * MIB)
    client = proxy.absolute(Site("denied.test", 80, tls=False))
    with pytest.raises(ConnectionError):
        while True:
            client.send(client.compose("GET", "/" + "a" * 400) * 100)
    assert proxy.fetch(healthy).status == 200


def test_clients_that_trickle_hold_up_no_other_and_are_served(lab, healthy):
    proxy = cap_memory(lab.proxy(healthy.rule(), server={"workers": 1}))
    slow = [proxy.absolute(healthy) for _ in range(100)]
    request = slow[0].compose("PUT", "/slow", body=b"drop by drop")
    for byte in request:
        for client in slow:
            client.send(bytes([byte]))
        assert proxy.fetch(healthy).status == 200
    assert {client.read_response().status for client in slow} == {200}
    assert [each.body for each in healthy.requests if each.target == "/slow"] == [b"drop by drop"] * len(slow)
    conclude(proxy, healthy, len(slow) + len(request))


@contextlib.contextmanager
def no_descriptor_left(proxy, limit=3):
    if is_sanitized():
        pytest.skip("UBSan needs a pipe to check a pointer, and reports a sound one when it cannot make it")
    before = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (limit, before[1]))
    try:
        yield
    finally:
        resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, before)


def test_with_no_descriptor_left_what_is_open_works_and_the_rest_is_refused_or_waits(lab, healthy):
    sites = [healthy, lab.upstream("127.0.0.1", tls=False), lab.upstream("new.test", tls=False)]
    proxy = lab.proxy(*(site.rule() for site in sites), server={"workers": 1})
    clients = [proxy.absolute(site) for site in reversed(sites)][::-1]  # Once the last is served, all are accepted.
    assert clients[0].request().status == 200
    with no_descriptor_left(proxy):
        waiting = proxy.absolute(healthy)
        waiting.begin()
        assert [client.request().outcome for client in clients] == [200, "overloaded", "dns_failed"]
    assert waiting.read_response().status == 200
    assert [client.request().outcome for client in clients] == [200] * 3
    conclude(proxy, healthy, 8)


def test_with_no_descriptor_left_a_reload_and_a_rotation_fail_closed_and_recover(lab, healthy):
    def outcome():
        outcomes.append(client.request().outcome)
        return outcomes[-1]

    outcomes = []
    proxy = lab.proxy(healthy.rule(), audit={"path": "audit.jsonl", "max_size": "1KiB"})
    client = proxy.absolute(healthy)
    assert outcome() == 200
    with no_descriptor_left(proxy):
        proxy.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "the old policy stays" in proxy.stderr, "the reload to fail")
        wait_for(lambda: outcome() == "audit_unavailable", "the rotation to fail")
    wait_for(lambda: outcome() == 200, "the log to recover")
    proxy.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "penstock: reloaded" in proxy.stderr, "a reload")
    conclude(proxy, healthy, len(outcomes))


def test_a_reload_that_has_too_few_descriptors_for_its_thread_is_refused(lab, healthy):
    proxy = lab.proxy(healthy.rule(), server={"ca": {"cert": str(lab.ca.cert), "key": str(lab.ca.key)}})
    credentials = {"key": {"source": {"command": {"argv": ["echo", "a-made-up-token"]}}}}
    with no_descriptor_left(proxy):
        replace_policy(proxy, policy_text(proxy, healthy.rule(), credentials=credentials))
        wait_for(lambda: "the old policy stays" in proxy.stderr, "the reload to fail")
        # Reading the policy takes one descriptor, and an event loop three.
        for limit in range(4, 100):
            with no_descriptor_left(proxy, limit):
                proxy.process.send_signal(signal.SIGHUP)
                wait_for(lambda: proxy.stderr.count("penstock: reload") >= limit - 2, "the reload to end")
            if "cannot make an event loop" in proxy.stderr:
                break
    assert "the old policy stays: cannot start to mint" in proxy.stderr
    proxy.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "penstock: reloaded" in proxy.stderr, "a reload")
    conclude(proxy, healthy, 0)


def test_a_flood_of_new_names_is_minted_for_in_bounded_memory(lab, upstream):
    count = 1100  # More than the cache of leaves holds.
    proxy = cap_memory(lab.proxy(upstream.rule()), 16 * MIB)
    bystander = proxy.open(upstream)
    assert bystander.request().status == 200
    trust = client_context(proxy.ca_file)
    trust.maximum_version = ssl.TLSVersion.TLSv1_2  # Whose certificate comes in the clear.
    hello = client_hello(trust, "n0000.denied.test")

    def flood(numbers):
        for name in (f"n{number:04}.denied.test" for number in numbers):
            with contextlib.closing(proxy.connect(f"{name}:443")[0]) as wire:
                wire.send(hello.replace(b"n0000.denied.test", name.encode()))
                records = [wire.read(int.from_bytes(wire.read(5)[3:], "big")) for _ in range(2)]
                assert name.encode() in records[1]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(flood, [range(start, count, 4) for start in range(4)]))
    assert bystander.request().status == 200
    conclude(proxy, upstream, count + 2)
    assert {name for name, _ in lab.dns.queries} == {upstream.host}


def test_a_flood_of_refusals_is_counted_exactly_in_little_log(lab, healthy):
    def flood():
        with contextlib.closing(proxy.absolute(Site("denied.test", 80, tls=False))) as client:
            for _ in range(50):
                client.send(client.compose("GET", "/" + "a" * 200) * 100)
                yield from (client.read_response().header("Penstock-Request-Id") for _ in range(100))

    proxy = cap_memory(lab.proxy(healthy.rule(), audit={"path": "audit.jsonl", "max_size": "1MiB"}))
    with ThreadPoolExecutor(4) as pool:
        floods = [pool.submit(list, flood()) for _ in range(4)]
        assert [proxy.fetch(healthy).status for _ in range(20)] == [200] * 20
    told = {name for each in floods for name in each.result()}
    records = conclude(proxy, healthy, 20_000 + 20)
    assert {record["id"] for record in records if record["decision"] == "deny"} <= told
    summary = lab.run(PENSTOCK, "audit", "summary", "--json", proxy.audit.path).stdout
    assert json.loads(summary)["denied"] == 20_000 and not proxy.audit.rotated()
    assert len(proxy.stderr.splitlines()) < 10
