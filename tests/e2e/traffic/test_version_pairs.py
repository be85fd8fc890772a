"""The same decisions, injection, masking and records, whichever HTTP version each side speaks."""

import itertools
import queue
import threading

import pytest
from harness.protocols.versions import H1, H2, VERSIONS, StreamClient, StreamUpstream, answer
from harness.protocols.wire import Cut
from harness.support import KIB, MIB, PATIENCE, masked, text_of, wait_for

TEXT = {"content-type": "text/plain"}


@pytest.fixture(params=itertools.product(VERSIONS, VERSIONS), ids=lambda pair: "-to-".join(pair).replace("/", ""))
def pair(request):
    return request.param


@pytest.fixture
def upstream(lab, pair):
    return StreamUpstream(lab, pair[1])


@pytest.fixture
def proxy(lab, upstream):
    allow = [
        upstream.rule(paths=["/rare"], limits={"requests": "1/h"}),
        upstream.rule(paths=["/read-only"], methods=["GET"]),
        upstream.rule(credential="key", limits={"concurrent": 1}),  # A slot that is not freed stops the next request.
    ]
    tool = {"allow": allow, "deny": [f"DELETE {upstream.host}"]}
    return lab.proxy(tools={"default": tool}, credentials={"key": {"source": {"env": "API_KEY"}}})


@pytest.fixture
def connect(lab, proxy, upstream, pair):
    return lambda: StreamClient(lab, proxy, upstream, pair[0])


@pytest.fixture
def client(connect):
    return connect()


def test_an_exchange_and_its_record(lab, proxy, client, upstream):
    upstream.reply(b"made", 201, [("x-many", "1"), ("x-many", "2"), ("set-cookie", "a=1"), ("set-cookie", "b=2")])
    target = "/@scope%2fpkg/dir%2Ffile//x;v=1?q=%2f+a&q="
    reply = client.request("POST", target, {"authorization": "Bearer theirs", "x-api-key": "theirs"}, b"hello")
    assert (reply.status, reply.body, reply.header("content-length")) == (201, b"made", "4")
    assert (reply.values("x-many"), reply.values("set-cookie")) == (["1", "2"], ["a=1", "b=2"])
    seen = upstream.only_request
    assert (seen.method, seen.target, seen.body, seen.header("content-length")) == ("POST", target, b"hello", "5")
    assert seen.header(":authority" if upstream.version == H2 else "host") == upstream.authority
    assert seen.header("authorization") == f"Bearer {lab.secret}"
    assert "theirs" not in str(seen)
    expected = {"protocol": client.version, "method": "POST", "scheme": "https", "host": upstream.host}
    expected |= {"port": upstream.port, "decision": "allow", "rule": "default.allow[2]", "credential": "key"}
    expected |= {"address": "127.0.0.1", "status": 201, "reason": None}
    record = proxy.audit.one()
    assert {name: record.get(name) for name in expected} == expected


def test_refusals_and_their_records(proxy, connect, upstream):
    assert connect().request("GET", "/rare").status == 200
    for request, options, status, reason in [
        (("DELETE", "/"), {}, 403, "denied_by_rule"),
        (("GET", "/rare"), {}, 429, "rate_limited"),
        (("GET", "/a/%2e%2e/b"), {}, 400, "bad_request"),
        (("GET", "/"), {"authority": f"other.test:{upstream.port}"}, 421, "host_mismatch"),
    ]:
        reply = connect().request(*request, {"accept": "application/json"}, **options)
        assert (reply.status, reply.outcome, reply.json()["error"]["type"]) == (status, reason, reason)
        record = proxy.audit.one(id=reply.header("penstock-request-id"))
        assert (record["decision"], record["status"], record["reason"]) == ("deny", status, reason)
    assert len(upstream.requests) == 1


def test_a_refusal_leaves_the_connection_usable(proxy, client):
    assert [client.request(method).status for method in ("DELETE", "GET")] == [403, 200]
    proxy.audit.wait(2, protocol=client.version)


def test_a_read_only_rule_refuses_a_body_of_unknown_length(lab, upstream, pair):
    stream = StreamClient(lab, lab.proxy(upstream.rule(methods=["GET"])), upstream, pair[0]).begin("GET")
    assert stream.read_response().status == 403
    assert upstream.requests == []


@pytest.mark.parametrize("sized", [True, False], ids=["length", "streamed"])
def test_bodies_of_any_size_are_masked_and_otherwise_whole(lab, client, upstream, sized):
    secret, mask = lab.secret.encode(), masked(lab.secret).encode()

    def script(stream, request):
        body = stream.read_body(request).body.replace(mask, secret)
        stream.respond(200, {"content-length": len(body)} if sized else {})
        stream.send(body)
        stream.end()

    upstream.script = script
    edges = [edge + shift for edge in (16 * KIB, 64 * KIB, 256 * KIB) for shift in (-1, 0, 1, len(secret) // 2)]
    for size in [0, 1, *edges, 3 * MIB]:
        body = text_of(size - len(secret)) + secret if size > len(secret) else text_of(size)
        stream = client.begin("POST", "/", TEXT | ({"content-length": size} if sized else {}))
        stream.send(body)
        stream.end()
        reply = stream.read_response()
        assert reply.body == upstream.requests[-1].body == body.replace(secret, mask), size
        if sized:
            assert reply.header("content-length") == upstream.requests[-1].header("content-length") == str(size)


def test_requests_are_masked_everywhere(lab, proxy, client, upstream):
    secret, mask = lab.secret, masked(lab.secret)
    stream = client.begin("POST", f"/{secret}?q={secret}", TEXT | {"x-note": f"is {secret}"})
    stream.send(f"key={secret[:9]}".encode())
    stream.send(secret[9:].encode())
    stream.end({"x-last": secret, "authorization": "Bearer theirs"})
    assert stream.read_response().status == 200
    seen = upstream.only_request
    assert (seen.target, seen.header("x-note")) == (f"/{mask}?q={mask}", f"is {mask}")
    assert (seen.body.decode(), seen.trailers) == (f"key={mask}", [("x-last", mask)])
    record = proxy.audit.one(path=f"/{mask}")
    assert ("request_body", "mask") in [(finding["where"], finding["action"]) for finding in record["findings"]]


def test_responses_are_masked_everywhere(lab, proxy, client, upstream):
    secret, mask = lab.secret, masked(lab.secret)

    def script(stream, _request):
        stream.respond(103, {"link": secret})
        stream.respond(401, {"x-echo": secret})
        stream.send(f"bad key {secret[:9]}".encode())
        stream.send(secret[9:].encode())
        stream.end({"x-last": secret})

    upstream.script = script
    stream = client.send()
    interim, reply = stream.read_response(), stream.read_response()
    assert (interim.status, interim.header("link"), reply.header("x-echo")) == (103, mask, mask)
    assert (reply.body.decode(), reply.trailers) == (f"bad key {mask}", [("x-last", mask)])
    proxy.audit.one(status=401)


def test_trailers_follow_an_empty_body(client, upstream):
    def script(stream, request):
        stream.read_body(request)
        stream.respond()
        stream.end(request.trailers)

    upstream.script = script
    stream = client.begin("POST", "/", {"te": "trailers"})
    stream.end([("x-sum", "1"), ("x-sum", "2")])
    reply = stream.read_response()
    assert (reply.body, reply.trailers) == (b"", [("x-sum", "1"), ("x-sum", "2")])
    assert upstream.version == H1 or upstream.only_request.header("te") == "trailers"


def test_bodiless_responses_leave_the_next_whole(client, upstream):
    for method, status, length in [("HEAD", 200, "9"), ("HEAD", 200, None), ("GET", 204, None), ("GET", 304, "9")]:
        upstream.reply(None, status, {"content-length": length} if length else {})
        reply = client.request(method)
        assert (reply.status, reply.header("content-length"), reply.body) == (status, length, b"")
        upstream.reply(b"second")
        assert client.request().body == b"second"
    assert len(upstream.connections) == 1
    assert not any(request.header("transfer-encoding") for request in upstream.requests)


def test_expect_gets_one_100(client, upstream):
    def script(stream, request):
        if request.header("expect"):
            stream.respond(100)
        answer(stream, stream.read_body(request).body)

    upstream.script = script
    stream = client.begin("PUT", "/", {"expect": "100-continue", "content-length": 4})
    assert stream.read_response().status == 100
    stream.send(b"data")
    stream.end()
    reply = stream.read_response()
    assert (reply.status, reply.body) == (200, b"data")


def test_expect_gets_a_refusal_at_once(client):
    assert client.begin("DELETE", "/", {"expect": "100-continue", "content-length": 4}).read_response().status == 403


def test_cookies_reach_http1_as_one_field(client, upstream):
    crumbs = ["a=1", "b=2", "c=3"] if client.version == H2 else ["a=1; b=2; c=3"]
    client.request("GET", "/read-only", [("cookie", crumb) for crumb in crumbs])
    cookies = upstream.only_request.values("cookie")
    assert "; ".join(cookies) == "a=1; b=2; c=3"
    assert upstream.version == H2 or len(cookies) == 1


def test_fields_of_one_http1_hop_go_no_further(client, upstream):
    hop = {"Connection": "keep-alive, X-Hop", "Keep-Alive": "timeout=5", "X-Hop": "1"}
    upstream.reply(b"ok", 200, {"X-Kept": "1"} | (hop if upstream.version == H1 else {}))
    reply = client.request("GET", "/", {"X-Kept": "1"} | (hop if client.version == H1 else {}))
    for message in (reply, upstream.only_request):
        assert [message.header(name) for name in ("x-kept", "keep-alive", "x-hop")] == ["1", None, None]


def test_each_event_arrives_before_the_next_is_sent(client, upstream):
    events = queue.Queue()

    def script(stream, _request):
        stream.respond(200, {"content-type": "text/event-stream"})
        for event in iter(events.get, None):
            stream.send(event)
        stream.end()

    upstream.script = script
    stream = client.send()
    reply = stream.read_head()
    for number in range(3):
        events.put(event := b"data: %d\n\n" % number)
        assert stream.read(len(event)) == event
    events.put(None)
    assert stream.read_body(reply).body == b""


def test_both_directions_stream_at_once(client, upstream):
    def script(stream, request):
        stream.respond()
        for _ in range(2):
            stream.send(stream.read(5).upper())
        stream.read_body(request)
        stream.end()

    upstream.script = script
    stream = client.begin("POST")
    reply = stream.read_head()
    for word in (b"ping\n", b"pong\n"):
        stream.send(word)
        assert stream.read(5) == word.upper()
    stream.end()
    assert stream.read_body(reply).body == b""


def test_a_413_in_mid_upload_arrives(proxy, client, upstream):
    def script(stream, _request):
        stream.read(KIB)
        answer(stream, b"too big", 413)
        if upstream.version == H2:
            stream.abort(code=0)  # RFC 9113, 8.1: stop sending, but the response stands.
        stream.await_abort()

    upstream.script = script
    stream = client.begin("PUT", "/", {"content-length": 64 * MIB})
    stream.send(text_of(8 * KIB))
    reply = stream.read_response()
    assert (reply.status, reply.body) == (413, b"too big")
    assert "reason" not in proxy.audit.one(status=413)


@pytest.mark.parametrize("fields", [{"content-length": 100}, {}], ids=["length", "streamed"])
@pytest.mark.parametrize("ending", ["abort", "close"])
def test_a_cut_response_never_looks_complete(proxy, client, upstream, fields, ending):
    begun = threading.Event()

    def script(stream, _request):
        stream.respond(200, fields)
        stream.send(b"part\n")
        begun.wait()
        (stream.abort if ending == "abort" else stream.connection.close)()

    upstream.script = script
    stream = client.send()
    reply = stream.read_head()
    assert stream.read(5) == b"part\n"
    begun.set()
    with pytest.raises(Cut):
        stream.read_body(reply)
    proxy.audit.one(status=200, reason="upstream_failed")
    if client.version == H2:
        assert stream.reset_code
        upstream.reply(b"ok")
        assert client.request().body == b"ok"


def test_an_abort_before_the_head_is_a_502(proxy, client, upstream):
    upstream.script = lambda stream, request: stream.read_body(request) and stream.abort()
    reply = client.request("POST", body=b"once")
    assert (reply.status, reply.outcome, len(upstream.requests)) == (502, "upstream_failed", 1)


def test_a_cut_upload_never_looks_complete(proxy, client, upstream):
    cut = threading.Event()

    def script(stream, request):
        try:
            stream.read_body(request)
        except Cut:
            cut.set()

    upstream.script = script
    stream = client.begin("POST")
    stream.send(b"part\n")
    wait_for(lambda: upstream.requests, "the request's head")
    stream.abort()
    assert cut.wait(PATIENCE / 2)
    proxy.audit.one(reason="client_closed")


@pytest.mark.parametrize("begun", [False, True], ids=["waiting", "reading"])
def test_a_cancel_ends_the_upstream_request_and_frees_its_slot(proxy, connect, client, upstream, begun):
    ended = threading.Event()

    def script(stream, _request):
        if begun:
            stream.respond()
        stream.await_abort()
        ended.set()

    upstream.script = script
    stream = client.send("GET", "/long")
    wait_for(lambda: upstream.requests, "the request")
    if begun:
        stream.read_head()
    stream.abort()
    assert ended.wait(PATIENCE)
    upstream.reply(b"ok")
    assert (client if client.version == H2 else connect()).request("GET", "/next").status == 200
    proxy.audit.one(path="/next")
    assert proxy.audit.one(path="/long")["reason"] == "client_closed"
