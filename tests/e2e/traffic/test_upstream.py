"""Reaching the upstream: lookups, the address check, verification and the pool."""

import pytest
from harness.authority import Authority
from harness.network import black_hole, bound_socket
from harness.protocols.wire import response
from harness.support import wait_for
from harness.upstream import Site

CLOSING = response(headers={"Connection": "close"})
ONE_WORKER = {"workers": 1}


def test_clients_share_a_pooled_connection(lab, upstream):
    proxy = lab.proxy(upstream.rule(), server=ONE_WORKER)
    for count in range(1, 4):
        assert proxy.fetch(upstream).status == 200
        proxy.audit.wait(count)
    assert (len(upstream.connections), upstream.server_names) == (1, [upstream.host])


def test_a_session_is_resumed_only_by_its_tool_and_never_with_a_client_certificate(lab, upstream):
    cert, key = lab.ca.issue("client.test")
    source = {"certificate": {"cert": {"file": str(cert)}, "key": {"file": str(key)}}}
    tools = {
        "default": {"allow": [upstream.rule(paths="/with", credential="machine"), upstream.rule()]},
        "other": {"match": {"source": "127.0.0.3"}, "allow": [upstream.rule()]},
    }
    credentials = {"machine": {"source": source, "inject": "client_certificate"}}
    proxy = lab.proxy(tools=tools, credentials=credentials, server=ONE_WORKER)
    upstream.script = lambda wire, _: wire.send(
        response(body=b"resumed" if wire.socket.session_reused else b"full", headers={"Connection": "close"})
    )

    def handshake(path="/", source="127.0.0.1"):
        return proxy.open(upstream, source=source).request("GET", path).body.decode()

    assert [handshake(), handshake()] == ["full", "resumed"]
    assert [handshake(source="127.0.0.3"), handshake(source="127.0.0.3")] == ["full", "resumed"]
    assert [handshake("/with"), handshake("/with"), handshake()] == ["full", "full", "resumed"]


def test_a_connection_verified_for_one_name_never_serves_another(lab, upstream):
    alias = Site("alias.test", upstream.port, tls=True)
    lab.dns.add(alias.host, "127.0.0.1")
    proxy = lab.proxy(upstream.rule(), alias.rule(), server=ONE_WORKER)
    assert [proxy.fetch(site).outcome for site in (upstream, alias)] == [200, "upstream_tls_failed"]


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR", None])
def test_the_systems_roots_are_trusted_beside_the_policys(lab, upstream, variable):
    folder = lab.directory / "system"
    folder.mkdir()
    system = Authority(folder)
    public = lab.upstream("public.test", identity=system.issue("public.test"))
    roots = lab.directory / "roots"
    roots.mkdir()
    (roots / "root.pem").write_bytes(system.cert.read_bytes())
    lab.run("openssl", "rehash", roots)
    env = {"SSL_CERT_FILE": {variable: str(roots / "root.pem")}, "SSL_CERT_DIR": {variable: str(roots)}}.get(variable)
    proxy = lab.proxy(upstream.rule(), public.rule(), env=env)
    assert proxy.fetch(public).outcome == (200 if variable else "upstream_tls_failed")
    assert proxy.fetch(upstream).outcome == 200


@pytest.mark.parametrize("tls", [False, True])
def test_a_pooled_socket_that_died_while_idle_is_not_used(lab, tls):
    upstream = lab.upstream(tls=tls)
    proxy = lab.proxy(upstream.rule())
    client = proxy.open(upstream)
    assert client.request().status == 200
    proxy.audit.one()
    upstream.connections[0].shut_down()
    assert client.request("POST", body=b"once").status == 200
    assert [request.method for request in upstream.requests] == ["GET", "POST"]


@pytest.mark.parametrize("method, outcome, attempts", [("GET", 200, 2), ("POST", "upstream_failed", 1)])
def test_only_a_replayable_request_is_retried(client, upstream, method, outcome, attempts):
    assert client.request().status == 200
    upstream.script = lambda wire, _: wire.close() if wire is upstream.connections[0] else wire.send(response())
    assert client.request(method, "/again", body=b"once" if method == "POST" else None).outcome == outcome
    assert len(upstream.requests) == 1 + attempts


def test_a_request_is_retried_only_once(client, upstream):
    assert client.request().status == 200
    upstream.reply_and_close(b"")
    assert client.request().outcome == "upstream_failed"
    assert len(upstream.requests) == 3


@pytest.mark.parametrize("fault", ["unknown issuer", "wrong name", "expired", "no TLS"])
def test_an_unverified_upstream_gets_nothing(lab, fault):
    identity = {
        "unknown issuer": Authority(lab.directory).issue("api.test"),
        "wrong name": lab.ca.issue("other.test"),
        "expired": lab.ca.issue("api.test", days=-1),
    }.get(fault)
    upstream = lab.upstream(identity=identity, tls=identity is not None)
    site = Site(upstream.host, upstream.port, tls=True)
    client = lab.injecting_proxy(site).open(site)
    client.begin()
    if fault == "no TLS":
        wait_for(lambda: upstream.connections, "a connection")[0].send(response(b"", "400 Bad Request"))
    answer = client.read_response()
    assert (answer.status, answer.outcome) == (502, "upstream_tls_failed")
    assert [request for request in upstream.requests if request.method == "GET"] == []


def test_an_address_is_a_host_too(lab):
    upstream = lab.upstream("127.0.0.1")
    assert lab.proxy(upstream.rule()).fetch(upstream).status == 200
    assert (lab.dns.queries, upstream.server_names) == ([], [None])


def test_answers_are_cached_for_their_ttl(lab, client, upstream):
    upstream.reply(CLOSING)
    assert [client.request().status for _ in range(3)] == [200] * 3
    assert (len(upstream.connections), lab.dns.lookups(upstream.host)) == (3, 1)
    assert {name for name, _ in lab.dns.queries} == {upstream.host}


def test_an_expired_answer_is_looked_up_and_checked_again(lab, upstream):
    upstream.reply(CLOSING)
    lab.dns.add(upstream.host, "127.0.0.1", ttl=1)
    proxy = lab.proxy(upstream.rule(addresses=["127.0.0.1/32"]), server=ONE_WORKER)
    assert proxy.fetch(upstream).status == 200
    moved = lab.upstream(address="127.0.0.2", port=upstream.port)
    wait_for(lambda: proxy.fetch(upstream).outcome == "address_not_allowed", "the answer to expire")
    assert (lab.dns.lookups(upstream.host), moved.connections) == (2, [])


def test_a_failed_lookup_and_then_a_loopback_answer_dial_nothing(lab, upstream):
    proxy = lab.proxy({"host": upstream.host, "ports": [upstream.port]})
    lab.dns.fail(upstream.host)
    assert proxy.fetch(upstream).outcome == "dns_failed"
    lab.dns.add(upstream.host, "127.0.0.1")
    wait_for(lambda: proxy.fetch(upstream).outcome == "address_not_allowed", "the new answer")
    assert upstream.connections == []


def test_one_rule_cannot_use_the_addresses_of_another(lab, upstream):
    public_only = {"host": upstream.host, "ports": [upstream.port]}
    client = lab.proxy(upstream.rule(paths=["/inner"]), public_only).open(upstream)
    assert [client.request("GET", path).outcome for path in ("/inner", "/outer")] == [200, "address_not_allowed"]


def test_a_denied_name_is_never_looked_up(lab, proxy, upstream):
    for site in (Site("marker.denied.test", 443, tls=True), Site("marker.denied.test", 80, tls=False)):
        assert proxy.fetch(site).outcome == "host_not_allowed"
    assert proxy.connect("marker.denied.test:8443")[1].outcome == "host_not_allowed"
    proxy.stop()
    assert lab.dns.queries == []


@pytest.mark.private_network
def test_the_proxy_never_dials_its_own_listener(lab):
    itself = Site("self.test", 3128, tls=False)
    lab.dns.add(itself.host, "127.0.0.1")
    proxy = lab.proxy(itself.rule(), server={"listen": [{"address": "127.0.0.1:3128"}]})
    assert proxy.fetch(itself).outcome == "address_not_allowed"
    proxy.audit.one()


@pytest.mark.parametrize("dead, live", [("::1", "127.0.0.1"), ("127.0.0.1", "::1"), ("127.0.0.2", "127.0.0.1")])
def test_a_dead_address_does_not_hold_up_a_live_one(lab, dead, live):
    upstream = lab.upstream(address=live)
    lab.dns.add(upstream.host, dead, live)
    # Were the attempts made in turn, the first would outlast the client's patience.
    proxy = lab.proxy(upstream.rule(), upstream={"timeouts": {"connect": "5m"}})
    with black_hole(dead, upstream.port):
        assert proxy.fetch(upstream).status == 200
    assert proxy.audit.one()["address"] == live


def test_a_refusing_address_is_passed_over(lab, proxy, upstream):
    lab.dns.add(upstream.host, "127.0.0.2", "127.0.0.1")
    with bound_socket("127.0.0.2", upstream.port):
        assert proxy.fetch(upstream).status == 200
