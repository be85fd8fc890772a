"""HTTP/1.1 messages arrive as they were sent, in absolute form and inside intercepted TLS."""

import gzip
import socket

import pytest
from harness.protocols.wire import CHUNKED, chunk, head, last_chunk, response
from harness.support import KIB, MIB, text_of


@pytest.fixture(params=["http", "https"])
def upstream(lab, request):
    return lab.upstream(tls=request.param == "https")


def echo_target(request):
    return response(request.target.encode() + request.body)


def test_keep_alive(client, upstream):
    upstream.reply(echo_target)
    assert [client.request("GET", f"/{n}").body for n in range(5)] == [b"/%d" % n for n in range(5)]


def test_pipelined_requests_are_answered_in_order(client, upstream):
    upstream.reply(echo_target)
    chunked = client.compose("POST", "/c", CHUNKED) + chunk(b"!") + last_chunk()
    client.send(client.compose("GET", "/a") + client.compose("POST", "/b", body=b"?") + chunked + client.compose())
    assert [client.read_response().body for _ in range(4)] == [b"/a", b"/b?", b"/c!", b"/"]


def test_a_request_may_arrive_byte_by_byte(client, upstream):
    upstream.reply(echo_target)
    for byte in client.compose("POST", "/", CHUNKED) + chunk(b"slow") + last_chunk():
        client.send(bytes([byte]))
    assert client.read_response().body == b"/slow"


def test_targets_are_forwarded_as_written(client, upstream):
    targets = ["/@scope%2fpkg", "/o/dir%2Ffile", "/a//b;v=1", "/%7Euser/?b=2&a=%2f+x&&", "/empty?"]
    assert [client.request("GET", target).status for target in targets] == [200] * len(targets)
    assert [request.target for request in upstream.requests] == targets
    assert upstream.requests[0].header("Host") == upstream.authority


def test_fields_keep_their_order_and_repeats(client, upstream):
    fields = [("X-B", "1"), ("x-a", "2"), ("X-B", "3"), ("X-Empty", "")]
    cookies = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
    upstream.reply(head("HTTP/1.1 201 Made It", [*cookies, ("Content-Length", 0)]))
    client.send(head(f"GET {client.prefix}/ HTTP/1.1", [("Host", client.authority), *fields]))
    answer = client.read_response()
    assert (answer.status, answer.values("Set-Cookie")) == (201, ["a=1", "b=2"])
    assert [field for field in upstream.only_request.fields if field[0].lower().startswith("x-")] == fields


def test_hop_by_hop_fields_stop_at_the_proxy(client, upstream):
    hop = {"Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "timeout=77"}
    upstream.reply(response(headers=hop))
    answer = client.request(headers=hop | {"Proxy-Connection": "keep-alive"})
    for message in (answer, upstream.only_request):
        assert [message.header(name) for name in ("X-Hop", "Keep-Alive", "Proxy-Connection")] == [None] * 3


def test_lengths_are_kept(client, upstream):
    upstream.reply(lambda request: response(request.body))
    for size in (0, 1, 16 * KIB, 16 * KIB + 1, 64 * KIB + 1, 3 * MIB):
        answer = client.request("POST", body=text_of(size))
        assert answer.header("Content-Length") == upstream.requests[-1].header("Content-Length") == str(size)
        assert answer.body == text_of(size)


def test_chunks_and_trailers_pass_both_ways(client, upstream):
    body = chunk(b"one ") + b"3;name=value\r\ntwo\r\n"
    upstream.reply(head("HTTP/1.1 200 OK", CHUNKED) + body + last_chunk({"X-Status": "0"}))
    client.send(client.compose("POST", "/", CHUNKED | {"TE": "trailers"}) + body + last_chunk({"X-Sum": "7"}))
    answer, request = client.read_response(), upstream.only_request
    assert (answer.body, answer.trailers, answer.header("X-Status")) == (b"one two", [("X-Status", "0")], None)
    assert (request.body, request.trailers, request.header("X-Sum")) == (b"one two", [("X-Sum", "7")], None)
    assert request.header("TE") == "trailers"


def test_a_gzip_request_body_arrives_with_its_encoding(client, upstream):
    body = gzip.compress(text_of(10 * KIB))
    assert client.request("POST", "/", {"Content-Encoding": "gzip"}, body).status == 200
    assert (upstream.only_request.header("Content-Encoding"), upstream.only_request.body) == ("gzip", body)


def test_bodiless_responses_leave_no_bytes_behind(client, upstream):
    cases = [
        ("HEAD", 200, {"Content-Length": "1234"}),
        ("HEAD", 200, CHUNKED),
        ("GET", 204, {}),
        ("GET", 304, {"Content-Length": "1234"}),
        ("GET", 304, CHUNKED),
        ("GET", 304, {}),
    ]
    for method, status, fields in cases:
        upstream.reply(head(f"HTTP/1.1 {status} Fine", fields))
        answer = client.request(method)
        assert (answer.status, answer.header("Content-Length")) == (status, fields.get("Content-Length"))
        upstream.reply(response(b"next"))
        assert client.request().body == b"next"


def test_interim_responses_are_never_final(client, upstream):
    upstream.reply(head("HTTP/1.1 103 Early Hints", {"Link": "</a.css>"}) + response(b"final"))
    early = client.request()
    assert (early.status, early.header("Link")) == (103, "</a.css>")
    assert client.read_response().body == b"final"


def test_expect_gets_one_bare_100(client, upstream):
    def script(wire, request):
        if request.header("Expect"):
            wire.send(head("HTTP/1.1 100 Continue"))
        wire.send(response(wire.read_body(request).body))

    upstream.script = script
    interim = client.request("PUT", "/", {"Expect": "100-continue", "Content-Length": 4})
    assert (interim.status, interim.fields) == (100, [])
    client.send(b"data")
    final = client.read_response()
    assert (final.status, final.body) == (200, b"data")


def test_expect_is_refused_on_the_head_alone(lab, upstream):
    client = lab.proxy(upstream.rule(methods=["GET"])).open(upstream)
    assert client.request("PUT", "/", {"Expect": "100-continue", "Content-Length": 4}).outcome == "method_not_allowed"
    assert upstream.connections == []


def test_an_http_1_0_client_gets_no_chunks_and_no_1xx(client, upstream):
    upstream.reply(head("HTTP/1.1 103 Early Hints") + head("HTTP/1.1 200 OK", CHUNKED) + chunk(b"old") + last_chunk())
    answer = client.request(version="1.0")
    assert (answer.status, answer.header("Transfer-Encoding"), answer.body) == (200, None, b"old")
    assert client.drain() == b""


def test_a_close_delimited_body_arrives_whole(client, upstream):
    upstream.reply_and_close(head("HTTP/1.0 200 OK") + text_of(100 * KIB))
    assert client.request().body == text_of(100 * KIB)


def test_connection_close_is_honoured(client):
    assert client.request(headers={"Connection": "close"}).body == b"ok"
    assert client.drain() == b""


def test_a_client_that_half_closes_gets_its_reply(client, upstream):
    release = upstream.hold()
    client.begin("POST", body=b"all")
    client.shut_down(socket.SHUT_WR)
    release.set()
    assert client.read_response().body == b"ok"
