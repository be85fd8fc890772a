"""Absolute form, CONNECT and the transparent listener all meet the same policy."""

import ssl

import pytest
from harness.network import redirect
from harness.protocols.wire import head
from harness.proxy import ANY_PORT
from harness.upstream import Site

TRANSPARENT = {"listen": [{"address": ANY_PORT, "mode": "transparent"}]}
SANDBOX = "127.0.0.3"


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
@pytest.mark.parametrize("way", ["absolute", "tunnel"])
def test_the_proxy_listener(lab, way, tls):
    upstream = lab.upstream(tls=tls)
    proxy = lab.proxy(upstream.rule(paths=["/pub"]))
    client = getattr(proxy, way)(upstream)
    assert [client.request("GET", path).outcome for path in ("/pub", "/private")] == [200, "path_not_allowed"]
    assert upstream.only_request.line == "GET /pub HTTP/1.1"
    assert [record["scheme"] for record in proxy.audit.wait(2)] == ["https" if tls else "http"] * 2


def test_one_connection_may_ask_for_several_hosts(lab):
    sites = [lab.upstream(host, tls=False) for host in ("a.test", "b.test")]
    client = lab.proxy(*(site.rule() for site in sites)).dial()
    for site in sites:
        client.send(head(f"GET {site.url()} HTTP/1.1", {"Host": site.authority}))
        assert client.read_response().status == 200
        assert site.only_request.header("Host") == site.authority


def test_bytes_sent_with_the_connect_are_kept(lab):
    upstream = lab.upstream(tls=False)
    client = lab.proxy(upstream.rule()).dial(upstream.authority)
    client.send(head(f"CONNECT {upstream.authority} HTTP/1.0") + client.compose())
    assert client.read_response("CONNECT").status == 200
    assert client.read_response().body == b"ok"


def test_a_client_hello_may_arrive_in_any_pieces(proxy, upstream):
    client, _ = proxy.connect(upstream.authority)
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    session = proxy.trust.wrap_bio(incoming, outgoing, server_hostname=upstream.host)
    with pytest.raises(ssl.SSLWantReadError):
        session.do_handshake()
    hello = outgoing.read()
    for piece in (hello[5:25], hello[25:]):  # Two records, a byte at a time.
        for byte in hello[:3] + len(piece).to_bytes(2, "big") + piece:
            client.send(bytes([byte]))
    while not session.version():
        header = client.read(5)
        incoming.write(header + client.read(int.from_bytes(header[3:], "big")))
        try:
            session.do_handshake()
        except ssl.SSLWantReadError:
            client.send(outgoing.read())  # A second hello, if the proxy asked for another key share.
    assert session.getpeercert()["subjectAltName"] == (("DNS", upstream.host),)


@pytest.mark.private_network
@pytest.mark.parametrize("tls, port", [(True, 443), (False, 80)])
def test_an_unredirected_connection_is_named_by_sni_or_host(lab, tls, port):
    upstream = lab.upstream(tls=tls, port=port)
    proxy = lab.proxy(upstream.rule(), server=TRANSPARENT)
    assert proxy.transparent(upstream).request().body == b"ok"
    assert proxy.transparent(Site("denied.test", port, tls)).request().outcome == "host_not_allowed"
    proxy.audit.one(host=upstream.host, port=port, status=200)


def redirected_curl(lab, proxy, site, address, *arguments):
    """curl with no proxy setting, which takes `address` to be the site's."""
    options = ["--interface", SANDBOX, "--resolve", f"{site.host}:{site.port}:{address}", "--cacert", proxy.ca_file]
    return lab.run("curl", "-sS", "--noproxy", "*", *options, *arguments, site.url()).stdout


@pytest.mark.private_network
@pytest.mark.parametrize("tls, port", [(True, 443), (False, 80), (True, 8443), (False, 8080)])
def test_a_redirected_connection_keeps_its_port(lab, tls, port):
    upstream = lab.upstream(tls=tls, address="127.0.0.2", port=port)
    proxy = lab.proxy(upstream.rule(), server=TRANSPARENT)
    redirect(SANDBOX, proxy.ports[0])
    assert redirected_curl(lab, proxy, upstream, "127.0.0.2") == "ok"
    assert proxy.audit.one(host=upstream.host, port=port)["client"].startswith(f"{SANDBOX}:")
    assert "port_not_allowed" in redirected_curl(lab, proxy, Site(upstream.host, 9999, tls), "127.0.0.2", "-i")


@pytest.mark.private_network
def test_a_credential_follows_the_name_and_not_the_address_dialled(lab):
    named = lab.upstream("a.test", address="127.0.0.2", port=443)
    dialled = lab.upstream("b.test", address="127.0.0.4", port=443)
    proxy = lab.injecting_proxy(named, dialled.rule(), server=TRANSPARENT)
    redirect(SANDBOX, proxy.ports[0])
    assert redirected_curl(lab, proxy, named, "127.0.0.4") == "ok"
    assert "host_mismatch" in redirected_curl(lab, proxy, dialled, "127.0.0.4", "-i", "-H", "Host: a.test")
    assert named.only_request.header("Authorization") == f"Bearer {lab.secret}"
    assert dialled.connections == []


@pytest.mark.private_network
def test_without_a_name_only_address_rules_match(lab):
    upstream = lab.upstream("127.0.0.2", address="127.0.0.2", port=443)
    named = lab.upstream(address="127.0.0.4", port=443)
    proxy = lab.proxy(upstream.rule(), named.rule(), server=TRANSPARENT)
    redirect(SANDBOX, proxy.ports[0])
    assert redirected_curl(lab, proxy, upstream, "127.0.0.2") == "ok"
    assert "host_not_allowed" in redirected_curl(lab, proxy, Site("127.0.0.4", 443, tls=True), "127.0.0.4", "-i")
