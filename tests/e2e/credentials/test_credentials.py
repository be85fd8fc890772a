"""A secret goes to one verified host, in one field."""

from urllib.parse import parse_qs, urlsplit

import pytest
from harness.protocols.wire import CHUNKED, chunk, last_chunk, response
from harness.proxy import basic
from harness.support import new_secret, wait_for

KEY_FIELDS = ["Authorization", "Cookie", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Private-Token"]


@pytest.mark.parametrize(
    "inject, field, value",
    [
        ("bearer", "Authorization", "Bearer {}".format),
        ({"header": "x-api-key"}, "X-Api-Key", str),
        ({"header": "X-Auth", "format": "token {secret}"}, "X-Auth", "token {}".format),
        ({"basic": "robot"}, "Authorization", lambda secret: basic("robot", secret)),
    ],
    ids=["bearer", "header", "format", "basic"],
)
def test_the_upstream_sees_only_our_key(lab, upstream, inject, field, value):
    proxy = lab.injecting_proxy(upstream, credential={"inject": inject})
    assert proxy.fetch(upstream, headers=dict.fromkeys([*KEY_FIELDS, field, field.upper()], "theirs")).status == 200
    assert upstream.only_request.header(field) == value(lab.secret)
    assert "theirs" not in str(upstream.only_request)
    assert proxy.audit.one()["credential"] == "key"


def test_a_query_credential_replaces_the_clients(lab, upstream):
    secret = f"{new_secret()}+/=&x"
    proxy = lab.injecting_proxy(upstream, credential={"inject": {"query": "key"}}, env={"API_KEY": secret})
    for target in ("/a", "/a?q=%2f&key=theirs&k%65y=theirs"):
        assert proxy.fetch(upstream, "GET", target).status == 200
    bare, busy = (urlsplit(request.target).query for request in upstream.requests)
    assert parse_qs(bare) == {"key": [secret]}
    assert parse_qs(busy) == {"key": [secret], "q": ["/"]}
    assert "q=%2f" in busy


def test_the_client_cannot_unset_or_add_a_key_by_other_routes(lab, upstream):
    client = lab.injecting_proxy(upstream).open(upstream)
    request = client.compose("POST", "/", CHUNKED | {"Connection": "Authorization"})
    client.send(request + chunk(b"data") + last_chunk({"Authorization": "Bearer theirs"}))
    assert client.read_response().status == 200
    assert upstream.only_request.header("Authorization") == f"Bearer {lab.secret}"
    assert upstream.only_request.trailers == []


def test_a_rule_without_a_credential_leaves_the_clients_alone(client, upstream):
    client.request(headers={"Authorization": "Bearer mine", "Cookie": "a=1"})
    assert [upstream.only_request.header(name) for name in ("Authorization", "Cookie")] == ["Bearer mine", "a=1"]


def test_a_file_is_read_again_when_it_changes(lab, upstream):
    file, second = lab.directory / "token", new_secret()
    file.write_text(f"{lab.secret}\n")
    proxy = lab.injecting_proxy(upstream, credential={"source": {"file": "token"}})

    def sent():
        return proxy.fetch(upstream).status == 200 and upstream.requests[-1].header("Authorization")

    assert sent() == f"Bearer {lab.secret}"
    file.with_suffix(".new").write_text(second)
    file.with_suffix(".new").replace(file)
    wait_for(lambda: sent() == f"Bearer {second}", "the new secret")
    upstream.reply(response(second.encode()))
    assert second.encode() not in proxy.fetch(upstream).body


def test_nothing_is_forwarded_when_the_source_fails(lab, upstream):
    file = lab.directory / "token"
    file.write_text(lab.secret)
    proxy = lab.injecting_proxy(upstream, credential={"source": {"file": "token"}})
    file.unlink()
    wait_for(lambda: proxy.fetch(upstream).outcome == "credential_unavailable", "the file to be missed")
    forwarded = len(upstream.requests)
    assert proxy.fetch(upstream).status == 502
    assert len(upstream.requests) == forwarded


@pytest.mark.parametrize("plaintext, outcome", [(False, "port_not_allowed"), (True, 200)])
def test_plain_http_needs_consent(lab, plaintext, outcome):
    upstream = lab.upstream(tls=False)
    proxy = lab.injecting_proxy(upstream, credential={"plaintext": plaintext})
    assert [way(upstream).request().outcome for way in (proxy.absolute, proxy.tunnel)] == [outcome] * 2
    assert (lab.secret in str(upstream.requests)) == plaintext


def test_trace_is_refused(lab, upstream):
    assert lab.injecting_proxy(upstream).fetch(upstream, "TRACE").status == 403
    assert upstream.requests == []


def test_a_redirect_is_returned_and_judged_afresh(lab, upstream):
    storage = lab.upstream("storage.test")
    upstream.reply(response(b"", "307 Temporary Redirect", {"Location": storage.url("/blob")}))
    proxy = lab.injecting_proxy(upstream, storage.rule())
    assert (proxy.fetch(upstream).status, storage.requests) == (307, [])
    assert lab.curl(proxy, "--location-trusted", upstream.url()).stdout == "ok"
    assert storage.only_request.header("Authorization") is None


def test_the_placeholder_in_a_body_is_plain_text(lab, upstream):
    body = b'{"message": "my key is penstock-placeholder"}'
    assert lab.injecting_proxy(upstream).fetch(upstream, "POST", body=body).status == 200
    assert upstream.only_request.body == body


def test_a_variable_that_holds_the_placeholder_is_warned_of(lab, upstream):
    proxy = lab.injecting_proxy(upstream, env={"API_KEY": "penstock-placeholder"})
    assert "{env: API_KEY} holds a sandbox's placeholder" in proxy.stderr
