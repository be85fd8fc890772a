"""A timeout that fires is an error for the client and in the log. Here the passing of time is the subject."""

import time

import pytest
from harness.network import black_hole
from harness.protocols.wire import CHUNKED, Cut, chunk, head, last_chunk
from harness.support import wait_for
from harness.upstream import Site

STREAM_HEAD = head("HTTP/1.1 200 OK", CHUNKED)


def test_connect(lab):
    with black_hole() as port:
        site = Site("127.0.0.1", port, tls=False)
        proxy = lab.proxy(site.rule(), upstream={"timeouts": {"connect": "200ms"}})
        answer = proxy.fetch(site)
    assert (answer.status, answer.outcome) == (504, "upstream_timeout")
    proxy.audit.one(reason="upstream_timeout")


def test_first_byte(lab, upstream):
    upstream.script = lambda wire, _request: wire.drain()
    proxy = lab.proxy(upstream.rule(), upstream={"timeouts": {"first_byte": "200ms"}})
    answer = proxy.fetch(upstream)
    assert (answer.status, answer.outcome) == (504, "upstream_timeout")
    proxy.audit.one(reason="upstream_timeout", status=504)
    wait_for(lambda: upstream.connections[0].socket.fileno() < 0, "the upstream connection to close")


def test_idle_cuts_the_body(lab, upstream):
    upstream.reply(STREAM_HEAD + chunk(b"part\n"))
    proxy = lab.proxy(upstream.rule(), upstream={"timeouts": {"idle": "500ms"}})
    with pytest.raises(Cut):
        proxy.fetch(upstream)
    proxy.audit.one(reason="upstream_timeout", status=200)


def test_a_live_exchange_outlasts_every_timeout(lab, upstream):
    def drip(wire):
        for _ in range(25):
            wire.send(chunk(b"tick\n"))
            time.sleep(0.1)
        wire.send(last_chunk())

    def script(wire, request):
        wire.read_body(request)
        wire.send(STREAM_HEAD)
        drip(wire)

    upstream.script = script
    timeouts = dict.fromkeys(["connect", "first_byte", "idle"], "2s")
    client = lab.proxy(upstream.rule(), upstream={"timeouts": timeouts}).open(upstream)
    client.begin("POST", "/", CHUNKED)
    drip(client)
    assert client.read_response().body == upstream.only_request.body == b"tick\n" * 25
