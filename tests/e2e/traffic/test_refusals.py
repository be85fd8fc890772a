"""Each refusal has its own code, and says why in a form that the client shows."""

import pytest
from harness.authority import Authority
from harness.network import bound_socket
from harness.protocols.wire import CHUNKED, chunk, last_chunk
from harness.upstream import Site

DENIED = Site("denied.test", 443, tls=True)
JSON = "application/json"


def check_refusal(proxy, answer, status, code):
    """Returns the message."""
    assert (answer.status, answer.outcome) == (status, code)
    assert "error=" in answer.header("Proxy-Status")
    assert answer.line.split(" ", 2)[2] not in ("", "Forbidden", "Bad Gateway")
    assert status != 403 or answer.header("x-should-retry") == "false"
    assert status != 429 or int(answer.header("Retry-After")) > 0
    proxy.audit.one(id=answer.header("Penstock-Request-Id"), reason=code, status=status)
    if answer.header("Content-Type").startswith(JSON):
        assert answer.json()["error"]["type"] == code
        return answer.json()["error"]["message"]
    assert answer.header("Content-Type").startswith("text/plain")
    return answer.body.decode()


@pytest.mark.parametrize("accept, content_type", [("*/*", "text/plain"), (JSON, JSON)])
def test_every_code_is_readable(lab, upstream, accept, content_type):
    untrusted = lab.upstream("untrusted.test", identity=Authority(lab.directory).issue("untrusted.test"))
    private, broken = lab.upstream("private.test"), lab.upstream("broken.test")
    broken.reply_and_close(b"")
    closed = Site("127.0.0.1", lab.enter_context(bound_socket()).getsockname()[1], tls=True)
    unknown = Site("unknown.test", 443, tls=True)
    allow = [
        upstream.rule(methods=["GET"], paths=["/pub/**"]),
        upstream.rule(methods=["GET"], paths=["/rare"], limits={"requests": "1/h"}),
        {"host": private.host, "ports": [private.port]},
        *(site.rule() for site in (untrusted, broken, closed, unknown)),
    ]
    deny = [{"name": "no-drafts", "host": upstream.host, "paths": ["/pub/drafts/**"]}]
    proxy = lab.proxy(tools={"default": {"allow": allow, "deny": deny}})
    assert proxy.fetch(upstream, "GET", "/rare").status == 200

    for status, code, site, method, path, mentioned in [
        (400, "bad_request", upstream, "GET", "/pub/../x", "segment"),
        (403, "host_not_allowed", DENIED, "GET", "/", DENIED.host),
        (403, "port_not_allowed", Site(upstream.host, 443, tls=True), "GET", "/pub/a", "443"),
        (403, "method_not_allowed", upstream, "DELETE", "/pub/a", "DELETE"),
        (403, "path_not_allowed", upstream, "GET", "/private", "/private"),
        (403, "denied_by_rule", upstream, "GET", "/pub/drafts/1", "no-drafts"),
        (403, "address_not_allowed", private, "GET", "/", "addresses"),
        (429, "rate_limited", upstream, "GET", "/rare", "limit"),
        (502, "dns_failed", unknown, "GET", "/", unknown.host),
        (502, "connect_failed", closed, "GET", "/", closed.host),
        (502, "upstream_tls_failed", untrusted, "GET", "/", "certificate"),
        (502, "upstream_failed", broken, "GET", "/", "closed"),
    ]:
        answer = proxy.fetch(site, method, path, {"Accept": accept})
        assert mentioned in check_refusal(proxy, answer, status, code)
        assert answer.header("Content-Type").startswith(content_type), code
    assert (len(upstream.requests), private.connections) == (1, [])


def test_a_request_that_sends_json_is_refused_in_json(proxy):
    answer = proxy.fetch(DENIED, "POST", "/", {"Content-Type": f"{JSON}; charset=utf-8"}, b"{}")
    assert answer.json()["error"]["type"] == "host_not_allowed"


@pytest.mark.parametrize("site", [DENIED, Site(DENIED.host, 80, tls=False)], ids=["443", "80"])
def test_on_web_ports_a_denied_connect_is_refused_inside(proxy, site):
    check_refusal(proxy, proxy.tunnel(site).request("GET", "/why"), 403, "host_not_allowed")
    assert proxy.audit.one()["path"] == "/why"


def test_on_other_ports_the_connect_is_refused(proxy, upstream):
    check_refusal(proxy, proxy.connect(f"{upstream.host}:9999")[1], 403, "port_not_allowed")
    check_refusal(proxy, proxy.connect(f"{DENIED.host}:9999")[1], 403, "host_not_allowed")


def test_curl_shows_the_reason(lab, proxy):
    assert DENIED.host in lab.curl(proxy, DENIED.url()).stdout


def test_a_refused_head_has_no_body(lab, upstream):
    client = lab.proxy(upstream.rule(paths=["/pub"])).open(upstream)
    assert [client.request("HEAD").outcome, client.request("GET", "/pub").outcome] == ["path_not_allowed", 200]


def test_a_refused_body_is_never_read_as_a_request(lab, upstream):
    client = lab.proxy(upstream.rule(methods=["GET"])).open(upstream)
    refused = client.compose("POST", body=client.compose("GET", "/inner"))
    client.send(refused + client.compose("GET", "/next", {"Connection": "close"}))
    assert client.read_response().outcome == "method_not_allowed"
    client.drain()
    assert "/inner" not in [request.target for request in upstream.requests]


def test_a_read_only_rule_refuses_bodies_and_overrides(lab, upstream):
    proxy = lab.proxy(upstream.rule(methods=["GET"]))
    assert proxy.fetch(upstream, body=b"data").status == 403
    assert proxy.fetch(upstream, headers={"X-HTTP-Method-Override": "DELETE"}).outcome == "method_not_allowed"
    client = proxy.open(upstream)
    client.send(client.compose("GET", "/", CHUNKED) + chunk(b"data") + last_chunk())
    assert client.read_response().status == 403
    assert upstream.requests == []


@pytest.mark.parametrize("tool", [{"allow": []}, {"allow": None}, {}], ids=["empty", "bare", "absent"])
def test_nothing_listed_allows_nothing(lab, tool):
    assert lab.proxy(tools={"default": tool}).fetch(DENIED).outcome == "host_not_allowed"


def test_a_deny_holds_under_every_reading_of_the_path(lab, upstream):
    deny = [{"host": upstream.host, "paths": ["/admin/keys"]}]
    proxy = lab.proxy(tools={"default": {"allow": [upstream.rule()], "deny": deny}})
    for path in ["/admin/keys", "/ADMIN/Keys", "/admin%2Fkeys", "//admin//keys", "/admin;a/keys", "/%61dmin/keys?a"]:
        assert proxy.fetch(upstream, "GET", path).outcome == "denied_by_rule", path
    assert upstream.requests == []


def test_connections_past_the_cap_are_overloaded(lab):
    upstream = lab.upstream(tls=False)
    proxy = lab.proxy(upstream.rule(), server={"max_connections_per_client": 2})
    assert [proxy.open(upstream).request().status for _ in range(2)] == [200, 200]
    answer = proxy.open(upstream).request()
    assert (answer.status, answer.outcome) == (503, "overloaded")
    assert proxy.open(upstream, source="127.0.0.2").request().status == 200
