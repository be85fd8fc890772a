"""Known secrets, as written, leave in no request, response or log."""

import pytest
from harness.protocols.wire import CHUNKED, chunk, head, last_chunk, response
from harness.support import KIB, MIB, masked, new_secret, text_of
from harness.upstream import Site

TEXT = {"Content-Type": "text/plain"}


@pytest.fixture
def proxy(lab, upstream, other):
    return lab.injecting_proxy(upstream, other.rule())


def test_requests_are_masked_everywhere(lab, proxy, other):
    secret, mask = lab.secret, masked(lab.secret)
    client = proxy.open(other)
    request = client.compose("POST", f"/{secret}?q={secret}", CHUNKED | TEXT | {"X-Note": f"is {secret}"})
    client.send(request + chunk(f"key={secret}".encode()) + last_chunk({"X-Last": secret}))
    assert client.read_response().status == 200
    seen = other.only_request
    assert (seen.target, seen.header("X-Note")) == (f"/{mask}?q={mask}", f"is {mask}")
    assert (seen.body.decode(), seen.trailers) == (f"key={mask}", [("X-Last", mask)])
    findings = proxy.audit.one()["findings"]
    assert ("request_body", "mask") in [(finding["where"], finding["action"]) for finding in findings]


def test_responses_are_masked_everywhere(lab, client, upstream):
    secret, mask = lab.secret, masked(lab.secret)
    early = head("HTTP/1.1 103 Early Hints", {"Link": secret})
    final = head(f"HTTP/1.1 401 Bad key {secret}", CHUNKED | {"X-Echo": secret})
    upstream.reply(early + final + chunk(f"bad key {secret}".encode()) + last_chunk({"X-Last": secret}))
    interim, answer = client.request(), client.read_response()
    assert (interim.header("Link"), answer.header("X-Echo")) == (mask, mask)
    assert (answer.body.decode(), answer.trailers) == (f"bad key {mask}", [("X-Last", mask)])
    assert secret not in answer.line


def test_an_echoed_basic_credential_is_masked(lab, upstream):
    upstream.reply(lambda request: response(request.header("Authorization").encode()))
    body = lab.injecting_proxy(upstream, credential={"inject": {"basic": "robot"}}).fetch(upstream).body.decode()
    assert upstream.only_request.header("Authorization").split()[1] not in body
    assert "*" * 12 in body


def test_a_secret_is_found_however_it_is_cut(lab, client, upstream):
    secret = lab.secret.encode()
    for offset in range(1, len(secret)):
        pieces = chunk(b"a " + secret[:offset]) + chunk(secret[offset:] + b" z") + last_chunk()
        upstream.reply(head("HTTP/1.1 200 OK", CHUNKED) + pieces)
        client.send(client.compose("POST", "/", CHUNKED | TEXT) + pieces)
        assert client.read_response().body == upstream.requests[-1].body == f"a {masked(secret)} z".encode()


def test_size_changes_nothing(lab, client, upstream):
    secret, mask = lab.secret.encode(), masked(lab.secret).encode()
    for size in (4 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 256 * KIB, MIB):
        for shift in (-len(secret) - 1, -len(secret) // 2, 1):
            filler = text_of(size + shift)
            upstream.reply(response(filler + secret))
            assert client.request("POST", "/", TEXT, filler + secret).body == filler + mask
            assert upstream.requests[-1].body == filler + mask
            assert upstream.requests[-1].header("Authorization") == f"Bearer {lab.secret}"


def test_with_no_credential_a_host_may_use_any_coding(lab, other):
    proxy = lab.proxy(other.rule())
    other.reply(response(b"unreadable", headers={"Content-Encoding": "dcz"}))
    assert proxy.fetch(other, headers={"Accept-Encoding": "dcz"}).body == b"unreadable"
    assert other.only_request.header("Accept-Encoding") == "dcz"


def test_logs_and_errors_never_hold_a_secret(lab, proxy, other):
    secret = lab.secret
    answers = [
        proxy.fetch(other, "GET", f"/{secret}?key={secret}"),
        proxy.fetch(other, "GET", f"/{secret}/../x"),
        proxy.fetch(other, headers={"Host": f"{secret}.test"}),
        proxy.fetch(Site("denied.test", 443, tls=True), "GET", f"/{secret}?key={secret}"),
        proxy.fetch(Site("denied.test", 80, tls=False), secret),
        proxy.fetch(Site(f"{secret}.test", 80, tls=False)),
        proxy.connect(f"{secret}.test:9999")[1],
    ]
    proxy.stop()
    assert proxy.audit.wait(len(answers))
    assert proxy.audit.one(status=200)["path"] == f"/{masked(secret)}"
    for text in (str(answers), proxy.audit.path.read_text(), proxy.stderr):
        assert secret not in text.lower()


def test_a_secret_in_an_allowed_name_is_never_looked_up(lab, upstream):
    proxy = lab.injecting_proxy(upstream, {"host": "*.ok.test"})
    assert proxy.fetch(Site(f"{lab.secret}.ok.test", 80, tls=False)).outcome == "secret_in_request"
    assert lab.dns.queries == []


@pytest.mark.parametrize("action, outcome, arrives", [("block", "secret_in_request", False), ("log", 200, True)])
def test_the_action_applies_to_listed_values(lab, other, action, outcome, arrives):
    value = new_secret()
    redaction = {"requests": action, "values": [{"env": "PASSWORD"}]}
    proxy = lab.proxy(other.rule(), redaction=redaction, env={"PASSWORD": value})
    assert proxy.fetch(other, headers={"X-Note": value}).outcome == outcome
    assert proxy.fetch(other, "POST", "/", TEXT, value.encode()).outcome == outcome
    assert [record["findings"][0]["action"] for record in proxy.audit.wait(2)] == [action] * 2
    assert (value in str(other.requests)) == arrives
