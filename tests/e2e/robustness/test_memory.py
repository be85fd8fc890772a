"""The client that holds the most memory is slowed and refused, and the others are served."""

import contextlib

import pytest
from harness.faults import cap_memory
from harness.operations import METRICS, samples
from harness.protocols.tunnels import RawServer
from harness.protocols.versions import H2, StreamClient, StreamUpstream
from harness.protocols.wire import head
from harness.support import KIB, MIB, wait_for


def test_unread_downloads_cost_only_their_own_client(lab, upstream):
    def endless(stream, _request):
        stream.respond()
        while True:
            stream.send(b"x" * 16 * KIB)

    source = StreamUpstream(lab, H2, "source.test")
    source.script = endless
    server = METRICS | {"max_memory": "64MiB", "workers": 1}
    proxy = cap_memory(lab.proxy(source.rule(), upstream.rule(), server=server), 96 * MIB)
    clients = [StreamClient(lab, proxy, source, window=0) for _ in range(3)]
    streams = [client.send() for client in clients for _ in range(200)]
    statuses = [stream.read_head().status for stream in streams]
    assert set(statuses) == {200, 503} and statuses.count(200) > 200
    assert proxy.open(upstream, source="127.0.0.2").request().status == 200
    for client in clients:
        client.connection.close()
    wait_for(lambda: samples(proxy)["memory_used_bytes"] < MIB, "the memory to be given back")


def test_a_wide_window_stays_charged_while_its_refusal_is_unread(lab, upstream):
    proxy = lab.proxy(upstream.rule(model={}), server=METRICS)
    client = StreamClient(lab, proxy, upstream, window=0)
    fields = {"Content-Type": "application/json", "Content-Length": 2000 * MIB}
    for _ in range(10):
        assert client.begin("POST", "/v1/messages", fields).read_head().status == 413
    wait_for(lambda: samples(proxy)["memory_used_bytes"] > 10 * 512 * KIB, "the windows to be counted")


def test_connections_that_only_hold_memory_are_closed(lab, many_descriptors):
    upstream = lab.upstream(tls=False)
    proxy = cap_memory(lab.proxy(upstream.rule(), server={"max_memory": "64MiB"}), 96 * MIB)
    unfinished = head(f"GET {upstream.url()} HTTP/1.1", {"X-Pad": "x" * 60 * KIB})[:-2]
    bystander = proxy.open(upstream, source="127.0.0.2")
    assert bystander.request().status == 200
    for _ in range(2000):
        with contextlib.suppress(ConnectionError):
            proxy.dial().send(unfinished)
    assert bystander.request().status == 200
    assert proxy.open(upstream, source="127.0.0.3").request().status == 200


def test_a_tunnel_whose_upstream_reads_nothing_ends_with_its_client(lab):
    server = RawServer(lab)
    proxy = lab.proxy(server.rule(mode="tcp"))
    client = proxy.tunnel(server)
    client.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        client.send(bytes(64 * MIB))
    client.reset()
    assert proxy.audit.one()["reason"] == "client_closed"
