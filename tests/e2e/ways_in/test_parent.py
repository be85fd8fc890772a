"""Upstreams reached through a parent proxy."""

import pytest
from harness.network import bound_socket
from harness.protocols.tunnels import RawServer, Squid, spare_port
from harness.protocols.wire import head
from harness.proxy import basic
from harness.support import MIB, masked, new_secret, text_of
from harness.upstream import Site

PASSWORD = new_secret()
LOGIN = f"me:{PASSWORD}"


def behind(lab, url, *rules, login=LOGIN, **keys):
    return lab.proxy(*rules, upstream={"proxy": {"url": url, "auth": {"env": "LOGIN"}, **keys}}, env={"LOGIN": login})


@pytest.mark.parametrize("tls", [False, True])
def test_squid_carries_every_mode_to_the_checked_address(lab, tls):
    squid = Squid(lab, LOGIN, tls and lab.ca.issue("127.0.0.1"))
    secure, plain, whole = lab.upstream(), lab.upstream("plain.test", tls=False), lab.upstream("whole.test")
    raw = RawServer(lab, address="::1")
    proxy = behind(lab, squid.url, secure.rule(), plain.rule(), whole.rule(mode="passthrough"), raw.rule(mode="tcp"))
    for site in (secure, plain):
        assert proxy.fetch(site, "GET", "/", {"X-Leak": PASSWORD}).body == b"ok"
        assert site.only_request.header("Proxy-Authorization") is None
        assert site.only_request.header("X-Leak") == masked(PASSWORD)
    assert lab.run("curl", "-sS", "--proxy", proxy.url(), "--cacert", lab.ca.cert, whole.url()).stdout == "ok"
    client = proxy.tunnel(raw)
    raw.accept().send(b"banner")
    assert client.read(6) == b"banner"
    proxy.stop()
    for target in [f"[::1]:{raw.port}", *(f"127.0.0.1:{site.port}" for site in (secure, plain, whole))]:
        squid.await_target(target)


@pytest.mark.parametrize("http2", [False, True])
def test_large_bodies_pass_through_tls_within_tls(lab, http2):
    site, body = lab.nginx(http2=http2), text_of(4 * MIB)
    client = behind(lab, Squid(lab, LOGIN, lab.ca.issue("127.0.0.1")).url, site.rule()).open(site)
    assert client.request("PUT", "/large", body=body).status == 201 and client.request("GET", "/large").body == body


def test_a_parent_must_prove_its_name_before_it_gets_the_login(lab, upstream):
    parent = lab.upstream("parent.test", identity=lab.ca.issue("other.test"))
    answer = behind(lab, parent.url(""), upstream.rule()).fetch(upstream)
    assert answer.outcome == "connect_failed" and b"hostname mismatch" in answer.body and parent.requests == []


def test_squid_resolves_names_but_addresses_are_still_checked(lab):
    squid = Squid(lab, LOGIN)
    site = lab.upstream("inner.test")
    proxy = behind(lab, squid.url, {"host": "*", "ports": site.port}, resolve="parent")
    client = proxy.open(site)
    assert [client.request().body for _ in range(2)] == [b"ok", b"ok"]
    assert len(site.connections) == 1
    assert proxy.connect(f"127.0.0.1:{site.port}")[1].outcome == "address_not_allowed"
    assert lab.dns.queries == []


def test_squid_refuses_a_wrong_login(lab, upstream):
    proxy = behind(lab, Squid(lab, LOGIN).url, upstream.rule(), login="me:wrong")
    answer = proxy.fetch(upstream)
    assert (answer.status, answer.outcome) == (502, "connect_failed")
    assert b"with status 407; check upstream.proxy.auth" in answer.body
    assert upstream.connections == []


def test_a_dead_parent_is_never_gone_round_except_by_bypass(lab, upstream):
    near = lab.upstream("a.corp.test")
    port = lab.enter_context(bound_socket()).getsockname()[1]
    private = {"host": "b.corp.test", "ports": near.port}
    lab.dns.add("b.corp.test", "127.0.0.1")
    rules = [upstream.rule(), near.rule(), private]
    proxy = behind(lab, f"127.0.0.1:{port}", *rules, bypass="*.corp.test", resolve="parent")
    assert b"cannot be reached" in proxy.fetch(upstream).body
    assert upstream.connections == []
    assert proxy.fetch(near).body == b"ok"
    assert proxy.fetch(Site("b.corp.test", near.port, True)).outcome == "address_not_allowed"


@pytest.mark.parametrize(
    "answer, outcome",
    [
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\nbanner", 200),
        (b"HTTP/1.1 403 Forbidden\r\n\r\n", "connect_failed"),
        (b"\0\1", "connect_failed"),
        (b"", "connect_failed"),
    ],
)
def test_what_a_parent_may_answer(lab, answer, outcome):
    parent, site = RawServer(lab, "parent.test"), RawServer(lab)
    client = behind(lab, parent.url(), site.rule(mode="tcp")).dial()
    client.send(head(f"CONNECT {site.authority} HTTP/1.1"))
    peer = parent.accept()
    request = peer.read_head()
    assert (request.target, request.header("Proxy-Authorization")) == (f"127.0.0.1:{site.port}", basic("me", PASSWORD))
    peer.send(answer)
    peer.close()
    assert client.read_response("CONNECT").outcome == outcome
    assert outcome != 200 or client.drain() == b"banner"


def test_a_refused_address_never_reaches_the_parent(lab, upstream):
    parent = RawServer(lab, "parent.test")
    proxy = behind(lab, parent.url(), {"host": upstream.host, "ports": upstream.port})
    assert proxy.fetch(upstream).outcome == "address_not_allowed"
    assert not parent.was_dialled()


def test_the_proxy_is_never_its_own_parent(lab, upstream):
    address = f"127.0.0.1:{spare_port()}"
    proxy = lab.proxy(upstream.rule(), upstream={"proxy": address}, server={"listen": [{"address": address}]})
    assert b"is this proxy itself" in proxy.fetch(upstream).body


def test_a_login_needs_a_colon(lab):
    proxy = lab.launch(upstream={"proxy": {"url": "parent.test", "auth": {"env": "API_KEY"}}})
    assert proxy.await_exit() == 2
    assert "must hold USER:PASSWORD" in proxy.stderr
