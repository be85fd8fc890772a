"""Which tool is calling."""

import pytest
from harness.protocols.wire import head
from harness.proxy import ANY_PORT, basic
from harness.support import new_secret

TOKEN = new_secret()
ENV = {"CODER_TOKEN": TOKEN}
BY_TOKEN = {"token": {"env": "CODER_TOKEN"}}
LOGIN = {"Proxy-Authorization": basic("coder", TOKEN)}


@pytest.fixture
def upstream(lab):
    return lab.upstream(tls=False)


@pytest.fixture
def start(lab, upstream):
    """Starts a proxy whose tools, given as name=match, may all use the upstream."""

    def start_with(server=None, **matches):
        tools = {name: {"allow": [upstream.rule()]} | ({"match": [by]} if by else {}) for name, by in matches.items()}
        return lab.proxy(tools=tools, env=ENV, server=server or {})

    return start_with


def test_token_then_longest_source_then_default(start, upstream):
    proxy = start(coder=BY_TOKEN, wide={"source": "127.0.1.0/24"}, narrow={"source": "127.0.1.8/29"}, default=None)
    for tool, source, headers in [
        ("coder", "127.0.1.9", LOGIN),
        ("narrow", "127.0.1.9", {}),
        ("wide", "127.0.1.1", {}),
        ("default", "127.0.0.1", {"User-Agent": "coder", "X-Forwarded-For": "127.0.1.9"}),
    ]:
        assert proxy.open(upstream, source=source).request("GET", f"/{tool}", headers).status == 200
        assert proxy.audit.one(path=f"/{tool}")["tool"] == tool
    assert upstream.requests[0].header("Proxy-Authorization") is None


def test_a_listeners_tool_is_final(start, upstream):
    proxy = start({"listen": [{"address": ANY_PORT, "tool": "fixed"}]}, coder=BY_TOKEN, fixed=None)
    assert proxy.fetch(upstream, headers=LOGIN).status == 200
    assert proxy.audit.one()["tool"] == "fixed"


def test_all_keys_of_one_match_must_hold(start, upstream):
    proxy = start(coder=BY_TOKEN | {"source": "127.0.1.0/24"})
    assert proxy.open(upstream, source="127.0.1.1").request(headers=LOGIN).status == 200
    assert proxy.open(upstream, source="127.0.1.1").request().status == 407
    assert proxy.open(upstream, source="127.0.2.1").request(headers=LOGIN).status in (403, 407)


def test_wrong_credentials_never_fall_through(start, upstream):
    proxy = start(coder=BY_TOKEN, default=None)
    for value in (basic("coder", "wrong"), basic("coder", ""), basic("default", TOKEN), "Basic !!!"):
        assert proxy.fetch(upstream, headers={"Proxy-Authorization": value}).outcome == "proxy_auth_required", value
    proxy.stop()
    assert upstream.requests == []
    assert TOKEN not in proxy.audit.path.read_text()


def test_a_407_can_be_answered_on_the_same_socket(start, upstream):
    client, challenge = start(coder=BY_TOKEN).connect(upstream.authority)
    assert (challenge.status, challenge.outcome) == (407, "proxy_auth_required")
    assert challenge.header("Proxy-Authenticate").startswith("Basic ")
    assert challenge.header("Content-Length")
    client.send(head(f"CONNECT {upstream.authority} HTTP/1.1", {"Host": upstream.authority} | LOGIN))
    assert client.read_response("CONNECT").status == 200
    assert client.request().status == 200


def test_each_absolute_request_needs_its_own_credentials(start, upstream):
    client = start(coder=BY_TOKEN).open(upstream)
    assert [client.request(headers=headers).status for headers in (LOGIN, {})] == [200, 407]


def test_403_when_no_token_could_help(start, upstream):
    answer = start(coder={"source": "127.0.1.0/24"}).fetch(upstream)
    assert (answer.status, answer.outcome) == (403, "unknown_tool")


def test_a_listener_serves_only_the_clients_in_from(start, upstream):
    proxy = start({"listen": [{"address": ANY_PORT, "from": ["127.0.1.0/24"]}]}, default=None)
    assert proxy.open(upstream, source="127.0.1.1").request().status == 200
    stranger = proxy.open(upstream, source="127.0.2.1")
    stranger.begin(headers={"Connection": "close"})
    assert not stranger.drain().startswith(b"HTTP/1.1 200")
    assert len(upstream.requests) == 1


def test_each_tool_has_only_its_own_rules(lab, upstream):
    tools = {
        "coder": {"match": [BY_TOKEN], "allow": [upstream.rule(paths=["/code"])]},
        "default": {"allow": [upstream.rule(paths=["/docs"])]},
    }
    proxy = lab.proxy(tools=tools, env=ENV)
    statuses = [proxy.fetch(upstream, "GET", path, who).status for who in (LOGIN, {}) for path in ("/code", "/docs")]
    assert statuses == [200, 403, 403, 200]
