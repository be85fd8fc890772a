"""What is malformed, ambiguous or past a stated limit is refused, from either side."""

import pytest
from harness.protocols.wire import CHUNKED, chunk, head, last_chunk, response
from harness.support import KIB

MANY_FIELDS = {f"X-{n}": "1" for n in range(300)}


def test_ambiguous_requests_get_400_and_close(proxy, upstream):
    host = f"Host: {upstream.authority}\r\n"
    for fields in [
        host + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n",
        host + "Content-Length: 5\r\nContent-Length: 6\r\n",
        host + "Content-Length: +5\r\n",
        host + "Content-Length: 99999999999999999999999\r\n",
        host + "Transfer-Encoding: chunked, gzip\r\n",
        host + "Transfer-Encoding : chunked\r\n",
        host + "X-Bad: a\rb\r\n",
        host + "X-Bad: a\0b\r\n",
        host + host,
        "",
    ]:
        client = proxy.open(upstream)
        client.send(f"POST / HTTP/1.1\r\n{fields}\r\n0\r\n\r\n".encode())
        answer = client.read_response()
        assert (answer.status, answer.outcome) == (400, "bad_request"), fields
        assert client.drain() == b"", fields
    assert upstream.requests == []


def test_what_is_not_http_is_sent_none_wherever_it_arrives(lab, upstream):
    plain = lab.upstream("plain.test", tls=False)
    proxy = lab.proxy(upstream.rule(), plain.rule())
    openings = [b"SSH-2.0-OpenSSH_9.2\r\n", b"*1\r\n$4\r\nPING\r\n", b"GET key\r\n", b"AMQP\0\0\x09\x01"]
    for opening in openings:
        for client in (proxy.dial(), proxy.tunnel(plain), proxy.tunnel(upstream)):
            client.send(opening)
            assert client.drain() == b"", opening
    proxy.audit.wait(3 * len(openings), reason="bad_request")
    for site, advice in [(plain, "mode: tcp"), (upstream, "mode: passthrough")]:
        assert all(advice in record["message"] for record in proxy.audit.wait(len(openings), host=site.host))
    assert upstream.connections == plain.connections == []


def test_a_malformed_request_line_is_still_answered(proxy):
    for line in (b"GET  / HTTP/1.1", b"\0GET / HTTP/1.1", b"get / http/1.1"):
        client = proxy.dial()
        client.send(line + b"\r\n\r\n")
        assert client.read_response().outcome == "bad_request", line


@pytest.mark.parametrize("framing", [b"zz\r\n", b"3\r\ntoolong\r\n", b"f" * 17 + b"\r\n"])
def test_a_bad_chunk_never_completes_the_request(client, upstream, proxy, framing):
    client.send(client.compose("POST", "/", CHUNKED) + chunk(b"good") + framing + last_chunk())
    assert client.read_response().outcome == "bad_request"
    assert client.drain() == b""
    proxy.audit.one(reason="bad_request")
    assert [request for request in upstream.requests if request.body] == []


def test_dot_segments_get_400_in_any_spelling(lab, upstream):
    proxy = lab.proxy(upstream.rule(paths=["/pub/**"]))
    for path in ["/pub/../x", "/pub/%2e%2e/x", "/pub/.%2E/x", "/pub/%2e/x", "/pub/..%2fx", "/pub/..;a/x", "/pub/.."]:
        assert proxy.fetch(upstream, "GET", path).outcome == "bad_request", path
    assert upstream.requests == []


def test_heads_past_the_limits_are_too_large(proxy, upstream):
    for status, request in [
        (414, {"path": "/" + "a" * 65 * KIB}),
        (431, {"headers": {"X-Big": "a" * 65 * KIB}}),
        (431, {"headers": MANY_FIELDS}),
    ]:
        answer = proxy.fetch(upstream, **request)
        assert (answer.status, answer.outcome) == (status, "too_large")
    assert upstream.requests == []


def test_heads_within_the_limits_pass(client, upstream):
    fields = {"X-Big": "a " * 25 * KIB + "z"} | {f"X-{n}": "1" for n in range(240)}
    upstream.reply(response(headers=fields))
    assert client.request(headers=fields).header("X-Big") == upstream.only_request.header("X-Big") == fields["X-Big"]


def test_bad_responses_become_502(proxy, upstream):
    for bad in [
        b"",
        b"not http\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Le",
        head("HTTP/1.1 200 OK", [("Content-Length", 1), ("Content-Length", 2)]) + b"ab",
        response(headers={"X-Big": "a" * 65 * KIB}),
        response(headers=MANY_FIELDS),
    ]:
        upstream.reply_and_close(bad)
        answer = proxy.fetch(upstream)
        assert (answer.status, answer.outcome) == (502, "upstream_failed"), bad[:60]


def test_bytes_after_a_response_never_answer_the_next_request(client, upstream):
    upstream.reply(response(b"first") + response(b"stray"))
    assert client.request().body == b"first"
    upstream.reply(response(b"second"))
    assert client.request().body == b"second"
