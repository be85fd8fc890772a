"""What only HTTP/2 has: shared upstream connections, flow control, GOAWAY, and bounds on a client."""

import contextlib
import queue
import ssl
import threading

import hpack
import pytest
from h2.errors import ErrorCodes
from harness.protocols.http2 import LARGEST_WINDOW
from harness.protocols.versions import H1, H2, VERSIONS, StreamClient, StreamUpstream, answer, negotiate
from harness.protocols.wire import Cut
from harness.proxy import ANY_PORT
from harness.support import KIB, MIB, PATIENCE, text_of, wait_for
from hyperframe import frame

ONE_WORKER = {"workers": 1}
PIECE = text_of(64 * KIB)
FLOOD_FRAMES = 20_000
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


@pytest.fixture
def upstream(lab):
    return StreamUpstream(lab, H2)


@pytest.fixture
def proxy(lab, upstream):
    return lab.proxy(upstream.rule(), server=ONE_WORKER)


@pytest.fixture
def client(lab, proxy, upstream):
    return StreamClient(lab, proxy, upstream)


def outcome_of(stream):
    try:
        return stream.read_response().status
    except Cut:
        return "reset"


def test_cleartext_with_prior_knowledge_stays_http2(lab):
    upstream = StreamUpstream(lab, H2, tls=False)
    proxy = lab.proxy(upstream.rule(methods=["POST"]))
    client = StreamClient(lab, proxy, upstream)
    assert [client.request(method, body=b"data").outcome for method in ("POST", "PUT")] == [200, "method_not_allowed"]
    assert upstream.only_request.header(":scheme") == "http"
    proxy.audit.wait(2, protocol=H2, scheme="http")


def test_a_claim_of_https_earns_no_credential_in_cleartext(lab):
    upstream = StreamUpstream(lab, H2, tls=False)
    client = StreamClient(lab, lab.injecting_proxy(upstream), upstream)
    fields = {":method": "GET", ":scheme": "https", ":authority": upstream.authority, ":path": "/"}
    assert outcome_of(client.connection.open(fields, end=True)) in (400, 403, 421, "reset")
    assert upstream.requests == []


def test_host_must_agree_with_authority(client, upstream):
    assert client.request(fields={"host": f"other.test:{upstream.port}"}).status == 421
    assert upstream.requests == []
    assert client.request(fields={"host": upstream.authority}).status == 200


@pytest.mark.parametrize(
    "method, path, fields, body",
    [
        ("GET", "/a HTTP/1.1\r\nx: y", {}, b""),
        ("GET", "/a b", {}, b""),
        ("GET /a", "/", {}, b""),
        ("GET", "https://other.test/", {}, b""),
        ("GET", "/", {"x-note": "a\r\nx-more: b"}, b""),
        ("GET", "/", {"x note": "a"}, b""),
        ("POST", "/", {"transfer-encoding": "chunked"}, b"0\r\n\r\n"),
        ("POST", "/", {"content-length": 2}, b"longer"),
        ("POST", "/", {"content-length": 9}, b"short"),
    ],
)
def test_a_malformed_request_never_becomes_a_whole_http1_one(lab, method, path, fields, body):
    upstream, whole = StreamUpstream(lab, H1), []
    upstream.reply(lambda request: whole.append(request) or b"ok")
    proxy = lab.proxy(upstream.rule())
    client = StreamClient(lab, proxy, upstream)
    with client.connection.changing():  # One write.
        stream = client.begin(method, path, fields)
        stream.send(body)
        stream.end()
    assert outcome_of(stream) in (400, "reset")
    assert StreamClient(lab, proxy, upstream).request("GET", "/next").status == 200
    assert [request.target for request in whole] == ["/next"]


def test_clients_of_both_versions_share_one_upstream_connection(lab, proxy, client, upstream):
    assert client.request().status == 200
    release = threading.Event()
    upstream.reply(lambda request: release.wait() and request.target.encode())
    senders = [client] * 40 + [StreamClient(lab, proxy, upstream, version) for version in VERSIONS * 4]
    streams = [sender.send("GET", f"/{number}") for number, sender in enumerate(senders)]
    wait_for(lambda: len(upstream.requests) == 1 + len(streams), "all the requests at once")
    release.set()
    assert [stream.read_response().body for stream in streams] == [b"/%d" % number for number in range(len(streams))]
    assert len(upstream.connections) == 1


def test_a_cold_burst_shares_connections_too(client, upstream):
    streams = [client.send() for _ in range(50)]
    assert [outcome_of(stream) for stream in streams] == [200] * 50
    assert len(upstream.connections) == 1


def test_the_upstreams_stream_limit_is_kept(lab):
    upstream = StreamUpstream(lab, H2, max_streams=3)  # A fourth stream fails the test.
    release = upstream.hold()
    client = StreamClient(lab, lab.proxy(upstream.rule(), server=ONE_WORKER), upstream)
    streams = [client.send("POST", body=b"once") for _ in range(20)]
    client.connection.synchronise()
    wait_for(lambda: len(upstream.requests) >= 3, "the limit to be reached")
    release.set()
    assert [outcome_of(stream) for stream in streams] == [200] * 20
    assert len(upstream.requests) == 20


def test_after_goaway_running_streams_finish_and_the_rest_go_elsewhere(client, upstream):
    arrived = queue.Queue()
    upstream.script = lambda stream, _request: arrived.put(stream)
    running, served = client.send("GET", "/running"), arrived.get(timeout=PATIENCE)
    unprocessed, ignored = client.send("GET", "/unprocessed"), arrived.get(timeout=PATIENCE)
    assert ignored.connection is served.connection
    upstream.reply(b"elsewhere")
    served.connection.send_frame(frame.GoAwayFrame(last_stream_id=served.number))
    assert unprocessed.read_response().body == b"elsewhere"
    assert client.request("POST", "/new", body=b"data").body == b"elsewhere"
    answer(served, b"finished")
    assert running.read_response().body == b"finished"
    assert len(upstream.connections) == 2
    served.connection.wait(lambda: served.connection.closed, "the spent connection to close")


@pytest.mark.parametrize(
    "method, size, outcome", [("GET", 0, 200), ("POST", 0, 200), ("POST", 100 * KIB, 200), ("POST", MIB, 502)]
)
def test_a_refused_request_is_sent_again_unless_its_body_has_gone(proxy, client, upstream, method, size, outcome):
    def script(stream, request):
        stream.read_body(request)
        upstream.reply(b"ok")
        stream.abort(ErrorCodes.REFUSED_STREAM)

    upstream.script = script
    assert client.request(method, body=text_of(size) or None).status == outcome
    assert [request.body for request in upstream.requests] == [text_of(size)] * (2 if outcome == 200 else 1)
    proxy.audit.one(status=outcome)


def test_endless_refusal_is_a_502(client, upstream):
    upstream.script = lambda stream, _request: stream.abort(ErrorCodes.REFUSED_STREAM)
    assert client.request().outcome == "upstream_failed"
    assert len(upstream.requests) <= 4


def test_requests_outlast_an_upstream_that_keeps_renewing_its_connections(client, upstream):
    def script(stream, request):
        if len(upstream.connections) > 8:
            stream.read_body(request)
            answer(stream, b"ok")
        elif request.target == "/patient":
            stream.connection.send_frame(frame.GoAwayFrame(last_stream_id=LARGEST_WINDOW))
            stream.abort(ErrorCodes.REFUSED_STREAM)

    upstream.script = script
    assert client.request("POST", "/patient", body=b"data").status == 200


def test_a_burst_opens_about_as_many_connections_as_it_needs(lab):
    upstream = StreamUpstream(lab, H2, max_streams=10)
    release = upstream.hold()
    client = StreamClient(lab, lab.proxy(upstream.rule(), server=ONE_WORKER), upstream)
    streams = [client.send() for _ in range(100)]
    wait_for(lambda: len(upstream.requests) == len(streams), "all the requests at once")
    release.set()
    assert len(upstream.connections) < 25


def test_an_upstream_that_requires_http1_gets_it(lab):
    upstream = StreamUpstream(lab, H2, tls=False)

    def script(stream, _request):
        upstream.version = H1
        upstream.reply(b"ok")
        stream.abort(ErrorCodes.HTTP_1_1_REQUIRED)

    upstream.script = script
    client = StreamClient(lab, lab.proxy(upstream.rule(), server=ONE_WORKER), upstream)
    assert [client.request().status, client.request("POST", body=b"data").status] == [200, 200]


def test_interim_heads_wait_for_a_client_that_does_not_read(lab):
    upstream, stalled = lab.upstream(), queue.Queue()

    def script(wire, _request):
        wire.socket.settimeout(0.5)
        try:
            for _ in range(2000):
                wire.send(b"HTTP/1.1 103 Early Hints\r\nLink: " + b"x" * (50 * KIB) + b"\r\n\r\n")
            stalled.put(False)
        except TimeoutError:
            stalled.put(True)

    upstream.script = script
    wire = negotiate(lab.proxy(upstream.rule()), upstream, H2)
    wire.send(PREFACE + frame.SettingsFrame().serialize() + next(flood_of("pings", upstream.authority)).serialize())
    assert stalled.get(timeout=PATIENCE)


def test_announced_trailers_reach_an_http1_client_despite_a_length(lab, proxy, upstream):
    def script(stream, _request):
        stream.respond(200, {"content-length": 2, "trailer": "x-sum"})
        stream.send(b"ok")
        stream.end({"x-sum": "1"})

    upstream.script = script
    assert StreamClient(lab, proxy, upstream, H1).request().trailers == [("x-sum", "1")]


def test_a_pooled_connection_that_died_is_replaced(client, upstream):
    assert client.request().status == 200
    upstream.connections[0].shut_down()
    assert client.request().status == 200


def test_a_timeout_ends_one_stream_alone(lab, upstream):
    proxy = lab.proxy(upstream.rule(), server=ONE_WORKER, upstream={"timeouts": {"first_byte": "500ms"}})
    client = StreamClient(lab, proxy, upstream)
    arrived = queue.Queue()
    upstream.script = lambda stream, request: stream.respond() or arrived.put(stream)
    running, served = client.send(), arrived.get(timeout=PATIENCE)
    upstream.script = lambda stream, _request: stream.await_abort()
    assert client.request().outcome == "upstream_timeout"
    served.end()
    assert outcome_of(running) == 200


def test_trailers_may_follow_a_body_of_known_length(client, upstream):
    def script(stream, request):
        stream.read_body(request)
        stream.respond(200, {"content-length": 4})
        stream.send(request.body)
        stream.end(request.trailers)

    upstream.script = script
    stream = client.begin("POST", "/", {"content-length": 4})
    stream.send(b"data")
    stream.end({"x-sum": "1"})
    reply = stream.read_response()
    assert (reply.body, reply.trailers) == (b"data", [("x-sum", "1")])


def test_tools_never_share_an_upstream_connection(lab, upstream):
    listen = [{"address": ANY_PORT, "tool": name} for name in ("one", "two")]
    tools = {name: {"allow": [upstream.rule()]} for name in ("one", "two")}
    proxy = lab.proxy(tools=tools, server=ONE_WORKER | {"listen": listen})
    assert [proxy.open(upstream, via=via).request().status for via in (0, 1, 0, 1)] == [200] * 4
    assert len(upstream.connections) == 2


def serve_endlessly(upstream):
    """/endless never ends, and any other path is 2 MiB. Returns a list that gains an entry for each PIECE taken."""
    taken = []

    def script(stream, request):
        if request.target != "/endless":
            return answer(stream, PIECE * 32)
        stream.respond()
        while True:
            stream.send(PIECE)
            taken.append(len(PIECE))

    upstream.script = script
    return taken


@pytest.mark.parametrize("version", VERSIONS)
def test_stalled_streams_delay_no_other(lab, version):
    upstream = StreamUpstream(lab, version)
    taken = serve_endlessly(upstream)
    client = StreamClient(lab, lab.proxy(upstream.rule(), server=ONE_WORKER), upstream, window=64 * KIB)
    stalled = [client.send("GET", "/endless") for _ in range(32 if version == H2 else 8)]
    assert {stream.read_head().status for stream in stalled} == {200}
    for _ in range(3):
        assert client.request().body == PIECE * 32
    if version == H2:  # In HTTP/1.1 the kernel's buffers would count too.
        assert sum(taken) < len(stalled) * MIB
    stalled[0].abort()
    assert stalled[1].read(2 * MIB).startswith(PIECE * 32)


def test_a_client_that_stops_reading_its_socket_delays_no_other(lab, proxy, client, upstream):
    taken = serve_endlessly(upstream)
    deaf = StreamClient(lab, proxy, upstream, window=LARGEST_WINDOW)
    stream = deaf.send("GET", "/endless")
    stream.read_head()
    with deaf.connection.changing():  # Nothing is read while this is held.
        before = sum(taken)
        for _ in range(8):
            assert client.request().body == PIECE * 32
        assert sum(taken) - before < 16 * MIB
        deaf.connection.close()
    assert len(upstream.connections) == 1


def test_stalled_uploads_delay_no_other(client, upstream):
    upstream.script = lambda stream, _request: stream.await_abort()
    stalled = [client.begin("POST") for _ in range(16)]
    wait_for(lambda: len(upstream.requests) == len(stalled), "the requests")
    sent = 0
    while any(windows := [client.connection.h2.local_flow_control_window(stream.number) for stream in stalled]):
        widest = max(windows)
        stalled[windows.index(widest)].send(b" " * widest)
        sent += widest
        assert sent < len(stalled) * 2 * MIB
        client.connection.synchronise()
    upstream.reply(lambda request: request.body)
    assert client.request("POST", body=PIECE * 32).body == PIECE * 32


def test_256_streams_at_once_and_no_more(lab, proxy, client, upstream):
    release = upstream.hold()
    settings = client.connection.h2.remote_settings
    assert settings.max_concurrent_streams == 256
    streams = [client.send() for _ in range(256)]
    wait_for(lambda: len(upstream.requests) == 256, "all the requests at once")
    with client.connection.changing():
        settings.max_concurrent_streams = 257
        settings.acknowledge()
    assert outcome_of(client.send()) == "reset"
    release.set()
    assert {outcome_of(stream) for stream in streams} <= {200, "reset"}
    assert len(upstream.requests) == 256
    assert StreamClient(lab, proxy, upstream).request().status == 200


def many_fields(count, size):
    return [(f"x-{number}", "v" * size) for number in range(count)]


def test_large_heads_pass(client, upstream):
    for fields in (many_fields(240, 1), many_fields(4, 15 * KIB), many_fields(1, 60 * KIB)):
        upstream.reply(b"ok", 200, fields)
        assert set(fields) <= set(client.request(fields=fields).fields) & set(upstream.requests[-1].fields)


@pytest.mark.parametrize(
    "fields",
    [many_fields(257, 1), many_fields(5, 14 * KIB), many_fields(1, 65 * KIB), many_fields(1, 3 * KIB) * 100],
    ids=["many", "large", "one huge", "small until decoded"],
)
def test_an_oversized_head_is_refused(lab, proxy, client, upstream, fields):
    assert outcome_of(client.send(fields=fields)) in (431, "reset")
    assert upstream.requests == []
    upstream.reply(b"ok", 200, fields)
    assert StreamClient(lab, proxy, upstream).request().status == 502


def flood_of(kind, authority):
    fields = [(":method", "POST"), (":scheme", "https"), (":authority", authority), (":path", "/flood")]
    block = hpack.Encoder().encode([hpack.NeverIndexedHeaderTuple(*field) for field in fields])
    if kind == "resets":
        for number in range(1, FLOOD_FRAMES, 2):
            yield frame.HeadersFrame(number, block, flags=["END_HEADERS"])
            yield frame.RstStreamFrame(number, ErrorCodes.CANCEL)
        return
    yield frame.HeadersFrame(1, block, flags=[] if kind == "continuations" else ["END_HEADERS"])
    repeated = {
        "pings": frame.PingFrame(),
        "settings": frame.SettingsFrame(),
        "continuations": frame.ContinuationFrame(1),
        "empty data": frame.DataFrame(1),
    }
    yield from [repeated[kind]] * FLOOD_FRAMES


@pytest.mark.parametrize("kind", ["resets", "pings", "settings", "continuations", "empty data"])
def test_a_flood_ends_that_connection_alone(proxy, client, upstream, kind):
    upstream.reply(lambda request: request.body)
    bystander = client.begin("POST")
    wait_for(lambda: upstream.requests, "the bystander's request")
    wire = negotiate(proxy, upstream, H2)
    frames = [frame.SettingsFrame(), *flood_of(kind, upstream.authority)]
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        wire.send(PREFACE + b"".join(each.serialize() for each in frames))
    wire.drain()
    bystander.send(b"still here")
    bystander.end()
    assert bystander.read_response().body == b"still here"
    assert client.request("POST", body=b"and new").body == b"and new"


def test_ordinary_pings_and_cancels_are_no_flood(client, upstream):
    upstream.script = lambda stream, _request: stream.respond()
    for _ in range(100):
        stream = client.send()
        stream.read_head()
        stream.abort()
        client.connection.synchronise()
    upstream.reply(b"ok")
    assert client.request().status == 200
