"""Secrets in compressed requests and responses, in each HTTP version."""

import base64
import gzip
import io
import os
import queue
import zlib

import pytest
from harness.protocols.codings import CODINGS, Packer, decode, encode, grpc_message
from harness.protocols.versions import H1, H2, VERSIONS, StreamClient, StreamUpstream, answer
from harness.support import KIB, MIB, PATIENCE, masked, new_secret, text_of

MESSAGE_STREAMS = [("application/grpc", "grpc-encoding"), ("application/connect+json", "connect-content-encoding")]


class Route:
    """A client, a proxy and an upstream that it has a credential for."""

    def __init__(self, lab, version=H1, action="mask"):
        self.upstream = StreamUpstream(lab, version)
        self.proxy = lab.injecting_proxy(self.upstream, redaction={"requests": action})
        self.secret, self.mask = lab.secret.encode(), masked(lab.secret).encode()
        self.client = lambda: StreamClient(lab, self.proxy, self.upstream, version)

    def post(self, coding, body, **fields):
        return self.client().request("POST", "/", {"content-encoding": coding, **fields}, body)

    def actions(self, **fields):
        return {(each["where"], each["action"]) for each in self.proxy.audit.one(**fields).get("findings", [])}


@pytest.fixture(params=VERSIONS)
def route(lab, request):
    return Route(lab, request.param)


def gzip_named(name, text):
    out = io.BytesIO()
    with gzip.GzipFile(name, "wb", fileobj=out) as file:
        file.write(text)
    return out.getvalue()


def hiding_places(secret):
    """Bodies that decode to "text", and hold the secret all the same."""
    skippable = b"\x50\x2a\x4d\x18" + len(secret).to_bytes(4, "little") + secret
    return [("gzip", gzip_named(secret.decode(), b"text")), ("gzip", encode("gzip", b"text") + secret),
            ("zstd", encode("zstd", b"text") + skippable)]


def test_a_request_goes_as_sent_when_clean_and_is_otherwise_masked(route):
    text = text_of(300 * KIB)
    for coding in CODINGS:
        body = encode(coding, text)
        assert route.post(coding, body).status == 200
        assert route.upstream.requests[-1].body == body
        assert route.post(coding, encode(coding, text + route.secret + text)).status == 200
        seen = route.upstream.requests[-1]
        assert (seen.header("Content-Encoding"), seen.header("Content-Length")) == (coding, str(len(seen.body)))
        assert decode(coding, seen.body) == text + route.mask + text


def test_many_findings_that_only_log_hide_none_that_masks(lab):
    upstream = lab.upstream()
    shapes = {f"kind{number}": f"KIND{number}-[0-9]{{4}}" for number in range(9)}
    proxy = lab.proxy(upstream.rule(), redaction={"patterns": shapes})
    text = base64.b64encode(b"ghp_" + os.urandom(18).hex().encode())
    binary = b"\n\0 " + b" ".join(b"KIND%d-1234" % number for number in range(9)) + b"\n"
    assert proxy.fetch(upstream, "POST", "/", {"Content-Encoding": "gzip"}, encode("gzip", text + binary)).status == 200
    seen = decode("gzip", upstream.only_request.body)
    assert seen.startswith(b"*" * 50) and seen.endswith(binary)


def test_members_raw_deflate_and_metadata(lab):
    route = Route(lab)
    route.post("gzip", encode("gzip", b"a " + route.secret[:9]) + encode("gzip", route.secret[9:]))
    assert decode("gzip", route.upstream.requests[-1].body) == b"a " + route.mask
    assert route.actions() == {("request_body", "mask")}
    route.post("deflate", encode("deflate", route.secret * 9)[2:-4])
    assert zlib.decompress(route.upstream.requests[-1].body, -15) == route.mask * 9
    for coding, body in hiding_places(route.secret):
        assert route.post(coding, body).status == 200
        seen = route.upstream.requests[-1].body
        assert decode(coding, seen) == b"text" and route.secret not in seen


def test_a_client_that_waits_for_100_is_invited_and_its_trailers_arrive(route):
    stream = route.client().begin("POST", "/", {"content-encoding": "gzip", "expect": "100-continue"})
    assert stream.read_head().status == 100
    stream.send(encode("gzip", route.secret))
    stream.end({"x-last": "yes"})
    assert stream.read_response().status == 200
    seen = route.upstream.only_request
    assert (decode("gzip", seen.body), seen.trailers) == (route.mask, [("x-last", "yes")])


@pytest.mark.parametrize("action", ["mask", "block", "log", "none"])
def test_what_cannot_be_read(lab, action):
    route = Route(lab, action=action)
    body = encode("gzip", text_of(KIB))
    cases = [("compress", body), ("gzip, gzip", encode("gzip", body)), ("gzip", body[:-9]), ("br", body)]
    cases += [("zstd", encode("zstd", b" " * 40 * MIB))]
    refuses = action in ("mask", "block")
    for coding, sent in cases:
        assert route.post(coding, sent).outcome == ("unscannable_body" if refuses else 200), coding
    assert [seen.body for seen in route.upstream.requests] == ([] if refuses else [sent for _, sent in cases])


@pytest.mark.parametrize("action, outcome", [("block", "secret_in_request"), ("log", 200)])
def test_the_other_actions(lab, action, outcome):
    route = Route(lab, action=action)
    body = encode("zstd", text_of(MIB) + route.secret)
    assert route.post("zstd", body).outcome == outcome
    assert [seen.body for seen in route.upstream.requests] == ([body] if action == "log" else [])
    assert route.actions() == {("request_body", action)}


def test_a_binary_or_checksummed_body_is_refused_rather_than_changed(lab):
    route = Route(lab)
    assert route.post("gzip", encode("gzip", b"\0" + route.secret)).outcome == "secret_in_request"
    checksum = {"content-md5": "Q2hlY2sgSW50ZWdyaXR5IQ=="}
    assert route.post("gzip", encode("gzip", route.secret), **checksum).outcome == "secret_in_request"
    assert route.upstream.requests == []


@pytest.mark.parametrize("where", ["nowhere", "first", "last"])
def test_past_8_mib_a_request_streams_and_a_finding_cuts_it(lab, where):
    route = Route(lab)
    filler = os.urandom(9 * MIB).translate(bytes(32 + byte % 95 for byte in range(256))) + b" "
    parts = {"nowhere": [filler], "first": [route.secret, filler], "last": [filler, route.secret]}[where]
    body = gzip.compress(b"".join(parts), compresslevel=0)
    assert route.post("gzip", body).outcome == (200 if where == "nowhere" else "secret_in_request")
    assert [seen.body for seen in route.upstream.requests if seen.body] == ([body] if where == "nowhere" else [])
    assert route.actions() == (set() if where == "nowhere" else {("request_body", "block")})


def test_a_compressed_request_may_converse(route):
    pieces = [encode("gzip", b"line %d\n" % number) for number in range(3)]

    def script(stream, _request):
        stream.respond()
        for piece in pieces:
            assert stream.read(len(piece)) == piece
            stream.send(b"got\n")

    route.upstream.script = script
    stream = route.client().begin("POST", "/", {"content-encoding": "gzip"})
    for piece in pieces:
        stream.send(piece)
        assert piece is not pieces[0] or stream.read_head().status == 200
        assert stream.read(4) == b"got\n"


def test_only_unreadable_codings_are_no_longer_offered(lab):
    route = Route(lab)
    client = route.client()
    client.request(fields={"accept-encoding": "gzip,br", "grpc-accept-encoding": "snappy,gzip"})
    client.request(fields={"accept-encoding": "dcz, zstd;q=0.5, *"})
    client.request()
    assert [seen.header("Accept-Encoding") for seen in route.upstream.requests] == ["gzip,br", "zstd;q=0.5", None]
    assert route.upstream.requests[0].header("grpc-accept-encoding") == "gzip"


def test_a_response_goes_as_sent_or_is_refused(route):
    client = route.client()
    for coding in CODINGS:
        body = encode(coding, text_of(MIB) + b"word")
        route.upstream.reply(body, fields={"content-encoding": coding})
        assert client.request().body == body
    refused = [(coding, encode(coding, b"bad key " + route.secret * 9)) for coding in CODINGS]
    for coding, body in refused + hiding_places(route.secret) + [("compress", b"?"), ("gzip", b"not gzip")]:
        route.upstream.reply(body, fields={"content-encoding": coding})
        reply = client.request()
        assert (reply.status, reply.outcome) == (502, "secret_in_response"), coding


@pytest.mark.parametrize("coding", CODINGS)
def test_events_arrive_at_once_and_a_secret_cuts_them_before_its_first_half(route, coding):
    packer, seen = Packer(coding), queue.Queue()
    # A second's delay for each would outlast the test's patience.
    events = [packer.pack(b"data: %d\n\n" % number) for number in range(2 * PATIENCE)]

    def script(stream, _request):
        stream.respond(fields={"content-encoding": coding, "content-type": "text/event-stream"})
        for event in events:
            stream.send(event)
            seen.get(timeout=PATIENCE)
        stream.send(packer.pack(b"data: " + route.secret[:20]))
        stream.send(packer.pack(route.secret[20:] + b"\n\n") + packer.finish())
        stream.end()

    route.upstream.script = script
    stream = route.client().send()
    assert stream.read_head().status == 200
    for event in events:
        assert stream.read(len(event)) == event
        seen.put(None)
    with pytest.raises(ConnectionError):
        stream.read(1)
    record = route.proxy.audit.one(reason="secret_in_response")
    assert record["duration_ms"] < PATIENCE * 1000
    assert route.actions() == {("response_body", "block")}


@pytest.mark.parametrize("content_type, coding_field", MESSAGE_STREAMS)
def test_compressed_messages_are_scanned_and_never_stall(lab, content_type, coding_field):
    route = Route(lab, H2)
    fields = {"content-type": content_type, coding_field: "gzip"}
    messages = [grpc_message(b"word-%d" % n, "gzip" if n % 2 else None) for n in range(2 * PATIENCE)]

    def script(stream, request):
        stream.respond(fields=fields)
        for message in messages:
            stream.send(stream.read(len(message)))
        stream.read_body(request)
        stream.send(grpc_message(route.secret * 9, "gzip"))

    route.upstream.script = script
    client = route.client()
    stream = client.begin("POST", "/chat", fields)
    assert stream.read_head().status == 200
    for message in messages:
        stream.send(message)
        assert stream.read(len(message)) == message
    stream.end()
    with pytest.raises(ConnectionError):
        stream.read(1)
    assert route.proxy.audit.one(reason="secret_in_response")["duration_ms"] < PATIENCE * 1000

    route.upstream.script = lambda stream, request: answer(stream, stream.read_body(request).body)
    assert client.request("POST", "/", fields, grpc_message(route.secret * 9, "gzip")).outcome == "secret_in_request"
    assert client.request("POST", "/", fields | {coding_field: "snappy"}, b"\0" * 5).outcome == "unscannable_body"


def test_plain_connect_messages_never_stall(lab):
    route = Route(lab, H2)
    fields = {"content-type": "application/connect+json"}
    messages = [grpc_message(b'{"n":%d}' % n) for n in range(PATIENCE)]

    def script(stream, request):
        stream.respond(fields=fields)
        for message in messages:
            stream.send(stream.read(len(message)))
        stream.read_body(request)
        stream.end()

    route.upstream.script = script
    stream = route.client().begin("POST", "/chat", fields)
    assert stream.read_head().status == 200
    for message in messages:
        stream.send(message)
        assert stream.read(len(message)) == message
    stream.end()
    assert route.proxy.audit.one(status=200)["duration_ms"] < PATIENCE * 1000


def test_a_guess_does_not_cut_a_compressed_json_message(lab):
    route = Route(lab, H2)
    body = grpc_message(b'{"db":"postgres://app:%s@db/orders"}' % new_secret().encode(), "gzip")
    fields = {"content-type": "application/grpc+json", "grpc-encoding": "gzip"}
    assert route.client().request("POST", "/", fields, body).outcome == 200
    assert route.upstream.only_request.body == body
    assert route.actions() == {("request_body", "log")}


def test_compressed_messages_in_base64_cannot_be_read(lab):
    route = Route(lab)
    fields = {"content-type": "application/grpc-web-text", "grpc-encoding": "gzip"}
    route.upstream.reply(base64.b64encode(grpc_message(route.secret * 9, "gzip")), fields=fields)
    assert route.client().request().outcome == "secret_in_response"
