"""The name that was checked is the name that is used."""

import contextlib
import ssl

import pytest
from harness.protocols.wire import head
from harness.proxy import ANY_PORT
from harness.upstream import Site

BAD_NAMES = ["evil.test\0.ok.test", "evil.test\r.ok.test", "evil.test .ok.test", "evil.test%00.ok.test", "0x7f.1"]
OTHER_NAMES = ["notok.test", "ok.test", "a.ok.test.evil.test"]
BOTH_MODES = {"listen": [{"address": ANY_PORT}, {"address": ANY_PORT, "mode": "transparent"}]}


def test_a_wildcard_covers_any_depth_in_any_case(lab):
    upstream = lab.upstream("a.b.ok.test")
    proxy = lab.proxy(upstream.rule(host="*.ok.test"))
    assert proxy.fetch(upstream, headers={"Host": upstream.authority.upper()}).status == 200
    assert upstream.only_request.header("Host") == upstream.authority.upper()
    assert proxy.audit.one()["host"] == "a.b.ok.test"


def test_names_outside_a_wildcard_are_refused_on_every_way_in(lab):
    proxy = lab.proxy({"host": "*.ok.test", "ports": [80, 443, 8443]}, server=BOTH_MODES)
    for name in BAD_NAMES + OTHER_NAMES:
        expected = "bad_request" if name in BAD_NAMES else "host_not_allowed"
        site = Site(name, 80, tls=False)
        assert proxy.connect(f"{name}:8443")[1].outcome == expected, name
        assert proxy.absolute(site).request().outcome == expected, name
        assert proxy.transparent(site, via=1).request().outcome == expected, name
    assert lab.dns.queries == []


@pytest.mark.parametrize("name", [name for name in BAD_NAMES if "\0" not in name] + ["notok.test"])
def test_a_bad_sni_is_refused(lab, name):
    proxy = lab.proxy({"host": "*.ok.test"}, server=BOTH_MODES)
    client = proxy.dial("a.ok.test", via=1)
    proxy.trust.check_hostname = False
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        client.start_tls(proxy.trust, server_hostname=name)
        assert client.request().status in (400, 403, 421)
    assert "reason" in proxy.audit.one()
    assert lab.dns.queries == []


def test_host_must_match_the_tunnel_on_every_request(lab, upstream):
    other = lab.upstream("other.test")
    proxy = lab.proxy(upstream.rule(), other.rule())
    client = proxy.open(upstream)
    assert client.request().status == 200
    answer = client.request(headers={"Host": other.authority})
    assert (answer.status, answer.outcome) == (421, "host_mismatch")
    client = proxy.open(upstream)
    client.send(head(f"GET {other.url()} HTTP/1.1", {"Host": upstream.authority}))
    assert client.read_response().outcome == "host_mismatch"
    assert (len(upstream.requests), other.requests) == (1, [])


def test_sni_must_match_the_tunnel(lab, upstream):
    proxy = lab.proxy(upstream.rule(), upstream.rule(host="other.test"))
    client, _ = proxy.connect(upstream.authority)
    proxy.trust.check_hostname = False
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        client.start_tls(proxy.trust, server_hostname="other.test")
        assert client.request().outcome == "host_mismatch"
    proxy.audit.one(reason="host_mismatch")
    assert upstream.requests == []


def test_an_absolute_target_is_never_sent_under_another_host(lab):
    upstream = lab.upstream(tls=False)
    assert lab.proxy(upstream.rule()).fetch(upstream, headers={"Host": "other.test"}).outcome == "host_mismatch"
    assert upstream.requests == []
