"""Bodies flow as they come, in bounded memory, and a cut one never looks complete."""

import contextlib
import queue
import threading

import pytest
from harness.protocols.wire import CHUNKED, Cut, chunk, head, last_chunk, response
from harness.support import KIB, MIB, PATIENCE, text_of, wait_for

STREAM_HEAD = head("HTTP/1.1 200 OK", CHUNKED)
PIECE = text_of(64 * KIB)
MORE_THAN_BUFFERS_HOLD = 96 * MIB


@pytest.mark.parametrize("content_type", ["text/event-stream", "application/octet-stream"])
@pytest.mark.parametrize("scanned", [False, True])
def test_each_event_arrives_before_the_next_is_sent(lab, upstream, content_type, scanned):
    events = queue.Queue()

    def script(wire, _request):
        wire.send(head("HTTP/1.1 200 OK", CHUNKED | {"Content-Type": content_type}))
        for event in iter(events.get, None):
            wire.send(chunk(event))
        wire.send(last_chunk())

    upstream.script = script
    client = (lab.injecting_proxy(upstream) if scanned else lab.proxy(upstream.rule())).open(upstream)
    client.begin()
    answer = client.read_head()
    for event in (b"data: 1\n\n", b"data: 2\n\n"):
        events.put(event)
        assert client.read_chunked(len(event)) == event
    events.put(None)
    assert client.read_body(answer).body == b""


def test_both_directions_stream_at_once(lab, upstream):
    def script(wire, _request):
        wire.send(STREAM_HEAD)
        for data in iter(wire.read_chunk, b""):
            wire.send(chunk(data.upper()))
        assert wire.read_line() == ""
        wire.send(last_chunk())

    upstream.script = script
    client = lab.injecting_proxy(upstream).open(upstream)
    client.send(client.compose("POST", "/", CHUNKED) + chunk(b"ping\n"))
    answer = client.read_head()
    assert client.read_chunked(5) == b"PING\n"
    client.send(chunk(b"pong\n"))
    assert client.read_chunked(5) == b"PONG\n"
    client.send(last_chunk())
    assert client.read_body(answer).body == b""


def send_until_blocked(wire):
    """Returns how much the peer took before it stopped reading."""
    wire.socket.settimeout(0.5)
    sent = 0
    with contextlib.suppress(TimeoutError):
        while sent < MORE_THAN_BUFFERS_HOLD:
            wire.send(chunk(PIECE))
            sent += len(PIECE)
    return sent


def test_a_stalled_reader_stalls_only_its_own_upstream(proxy, client, upstream):
    taken = queue.Queue()

    def script(wire, _request):
        wire.send(STREAM_HEAD)
        taken.put(send_until_blocked(wire))

    upstream.script = script
    client.begin()
    assert taken.get(timeout=PATIENCE) < MORE_THAN_BUFFERS_HOLD
    upstream.reply(response())
    assert [proxy.fetch(upstream).status for _ in range(2)] == [200, 200]


def test_a_stalled_upstream_stalls_the_upload(client, upstream):
    done = threading.Event()

    def script(wire, _request):
        done.wait()
        wire.reset()

    upstream.script = script
    client.begin("POST", "/", CHUNKED)
    taken = send_until_blocked(client)
    done.set()
    assert taken < MORE_THAN_BUFFERS_HOLD


@pytest.mark.parametrize("ending", ["drain", "close"])
def test_a_413_in_mid_upload_reaches_curl(lab, proxy, upstream, ending):
    def script(wire, _request):
        wire.read(64 * KIB)
        wire.send(response(b"too big", "413 Content Too Large", {"Connection": "close"}))
        getattr(wire, ending)()

    upstream.script = script
    (lab.directory / "upload").write_bytes(PIECE * 512)
    done = lab.curl(proxy, "-T", "upload", "-H", "Expect:", "-w", " %{http_code}", upstream.url("/big"))
    assert done.stdout == "too big 413"
    proxy.audit.one(status=413)


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize(
    "version, start",
    [
        ("1.1", head("HTTP/1.1 200 OK", {"Content-Length": 100}) + b"part\n"),
        ("1.1", STREAM_HEAD + chunk(b"part\n")),
        ("1.1", head("HTTP/1.1 200 OK") + b"part\n"),
        ("1.0", STREAM_HEAD + chunk(b"part\n")),
    ],
    ids=["length", "chunked", "close-delimited", "to an HTTP/1.0 client"],
)
def test_a_cut_response_never_looks_complete(lab, tls, version, start):
    upstream = lab.upstream(tls=tls)
    begun = threading.Event()

    def script(wire, _request):
        wire.send(start)
        begun.wait()
        wire.reset()

    upstream.script = script
    proxy = lab.proxy(upstream.rule())
    client = proxy.open(upstream)
    client.begin(version=version)
    answer = client.read_head()
    begun.set()
    with pytest.raises(Cut):
        client.read_body(answer)
    proxy.audit.one(status=200, reason="upstream_failed")


def test_a_cut_upload_never_looks_complete(proxy, client, upstream):
    received = queue.Queue()
    upstream.script = lambda wire, _request: received.put(wire.drain())
    client.send(client.compose("POST", "/", CHUNKED) + chunk(b"part\n"))
    wait_for(lambda: upstream.requests, "the request's head")
    client.close()
    assert not received.get(timeout=PATIENCE).endswith(last_chunk())
    proxy.audit.one(reason="client_closed")


@pytest.mark.parametrize("talkative, hang_up", [(True, "close"), (True, "reset"), (False, "reset")])
def test_a_hang_up_ends_the_upstream_request_and_frees_its_slot(lab, upstream, talkative, hang_up):
    ended = threading.Event()

    def script(wire, _request):
        with contextlib.suppress(OSError):
            wire.send(STREAM_HEAD)
            while talkative:
                wire.send(chunk(PIECE))
            wire.drain()
        ended.set()

    upstream.script = script
    proxy = lab.proxy(upstream.rule(limits={"concurrent": 1}))
    client = proxy.open(upstream)
    client.begin("GET", "/long")
    client.read_head()
    getattr(client, hang_up)()
    assert ended.wait(PATIENCE)
    upstream.reply(response())
    assert proxy.fetch(upstream).status == 200
    proxy.stop()
    assert proxy.audit.one(path="/long")["reason"] == "client_closed"
