"""The DNS listener, and connections to the addresses that it gives."""

import ipaddress
import socket

import pytest
from dnslib import DNSRecord

from harness.network import redirect
from harness.protocols.tunnels import RawServer
from harness.protocols.wire import Client
from harness.proxy import ANY_PORT
from harness.services.postgres import postgres_program
from harness.support import PATIENCE

RANGE = ipaddress.ip_network("198.18.0.0/15")
DNS = {"address": ANY_PORT, "mode": "dns"}
TRANSPARENT = {"address": ANY_PORT, "mode": "transparent"}


def dig(lab, proxy, *arguments, server="127.0.0.1"):
    return lab.run("dig", "-r", f"@{server}", "-p", proxy.ports[0], "+tries=1", *arguments).stdout


def look_up(proxy, name):
    return str(DNSRecord.parse(DNSRecord.question(name).send("127.0.0.1", proxy.ports[0], timeout=PATIENCE)).a.rdata)


@pytest.fixture
def gateway(lab):
    """Starts a proxy to which connections from 127.0.0.7 are redirected. The range leads only to loopback."""

    def start(*rules, dns=DNS):
        lab.run("ip", "route", "add", "local", RANGE, "dev", "lo")
        proxy = lab.proxy(*rules, server={"listen": [dns, TRANSPARENT]})
        redirect("127.0.0.7", proxy.ports[1])
        return proxy

    return start


def dial(lab, address, site):
    connection = socket.create_connection((address, site.port), PATIENCE, ("127.0.0.7", 0))
    return Client(lab.enter_context(connection), site.authority)


@pytest.mark.parametrize("transport", ["+notcp", "+tcp"])
def test_every_name_is_answered_and_none_is_looked_up(lab, upstream, transport):
    proxy = lab.proxy(upstream.rule(), server={"listen": [DNS]})
    assert f"127.0.0.1:{proxy.ports[0]} (dns)" in proxy.stderr
    names = [upstream.host, "marker.denied.test", "MARKER.Denied.test", "localhost"]
    allowed, denied, again, local = dig(lab, proxy, transport, "+keepopen", "+short", *names).split()
    assert ipaddress.ip_address(allowed) in RANGE and ipaddress.ip_address(denied) in RANGE
    assert allowed != denied == again and local == "127.0.0.1"
    for kind in ("AAAA", "TXT", "TYPE65"):
        answer = dig(lab, proxy, transport, "+dnssec", "MaRker.denied.test", kind)
        assert all(part in answer for part in ("NOERROR", "ANSWER: 0", ";MaRker.", "flags: do")), answer
    assert "BADVERS" in dig(lab, proxy, transport, "+edns=1", "+noednsnegotiation", "a.test")
    assert lab.dns.queries == []


@pytest.mark.private_network
@pytest.mark.parametrize("address, server", [("0.0.0.0:0", "127.0.0.9"), ("[::]:0", "127.0.0.9"), ("[::]:0", "::1")])
def test_the_reply_comes_from_the_address_that_was_asked(lab, address, server):
    proxy = lab.proxy(server={"listen": [DNS | {"address": address, "from": ["127.0.0.0/8", "::1"]}]})
    assert ipaddress.ip_address(dig(lab, proxy, "+short", "a.test", server=server).strip()) in RANGE


def test_strangers_and_responses_get_no_answer(lab):
    proxy = lab.proxy(server={"listen": [DNS | {"from": ["127.0.0.1"]}], "dns_range": "10.9.0.0/24"})
    stranger, client = (lab.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(2))
    stranger.bind(("127.0.0.2", 0))
    client.settimeout(PATIENCE)
    query = DNSRecord.question("a.test")
    for sender, message in (stranger, query.pack()), (client, query.reply().pack()), (client, query.pack()[:-1]):
        sender.sendto(message, ("127.0.0.1", proxy.ports[0]))
    assert client.recv(512)[3] & 15 == 1  # FORMERR, for the last.
    with pytest.raises(BlockingIOError):
        stranger.recv(512, socket.MSG_DONTWAIT)
    assert proxy.dial(source="127.0.0.2").drain() == b""
    assert look_up(proxy, "b.test").startswith("10.9.0.")


@pytest.mark.private_network
def test_curl_finds_its_way_through_glibc(lab, upstream):
    lab.run("ip", "address", "add", "198.18.0.1/32", "dev", "lo")
    lab.run("ip", "route", "add", "local", RANGE, "dev", "lo")
    listen = [DNS | {"address": "127.0.0.1:53"}, TRANSPARENT | {"from": [str(RANGE)]}]
    proxy = lab.proxy(upstream.rule(), server={"listen": listen})
    lab.run("iptables", *f"-w -t nat -A OUTPUT -d {RANGE} -p tcp -j REDIRECT --to-ports {proxy.ports[1]}".split())
    (lab.directory / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    (lab.directory / "nsswitch.conf").write_text("hosts: dns\n")
    script = f"""for file in resolv.conf nsswitch.conf; do mount --bind $file /etc/$file; done
        if [ -d /run/nscd ]; then mount -t tmpfs none /run/nscd; fi
        getent ahosts marker.denied.test
        curl -sS --cacert {proxy.ca_file} {upstream.url()}"""
    output = lab.run("unshare", "--mount", "sh", "-ec", script).stdout
    assert ipaddress.ip_address(output.split()[0]) in RANGE and output.endswith("ok")
    assert {name for name, _ in lab.dns.queries} == {upstream.host}


@pytest.mark.private_network
def test_the_address_gives_the_host_to_opaque_rules(lab, gateway, upstream):
    database = RawServer(lab)
    proxy = gateway(database.rule(mode="tcp"), upstream.rule(mode="passthrough"))
    client = dial(lab, look_up(proxy, database.host), database)
    database.accept().send(b"hello")
    assert client.read(5) == b"hello"

    address = look_up(proxy, upstream.host)
    curl = ["curl", "-sS", "--interface", "127.0.0.7", "--cacert", lab.ca.cert, "--connect-to", f"::{address}:"]
    assert lab.run(*curl, upstream.url()).stdout == "ok"
    assert lab.run(*curl, f"https://other.test:{upstream.port}/", check=False).returncode != 0
    assert proxy.audit.one(reason="host_mismatch")["host"] == upstream.host


@pytest.mark.private_network
def test_host_must_agree_unless_the_address_is_unknown(lab, gateway):
    site = lab.upstream(tls=False)
    proxy = gateway(site.rule(), {"host": "*", "ports": [site.port], "addresses": [str(RANGE)]})
    assert dial(lab, look_up(proxy, site.host), site).request().status == 200
    assert dial(lab, look_up(proxy, "other.test"), site).request().status == 421
    assert dial(lab, "198.19.0.9", site).request().status == 200
    literal = dial(lab, "198.19.0.9", site)
    literal.authority = f"198.19.0.9:{site.port}"
    assert b"dns_range" in literal.request().body


@pytest.mark.private_network
def test_one_sandbox_cannot_read_the_names_of_another(lab, gateway):
    site = lab.upstream(tls=False)
    proxy = gateway(site.rule(), dns=DNS | {"from": ["10.7.0.1"]})
    lab.run("ip", "address", "add", "10.7.0.1/32", "dev", "lo")
    address = dig(lab, proxy, "-b", "10.7.0.1", "+short", "private.test").strip()
    assert b"private.test" in dial(lab, address, site).request().body
    lab.run("ip", "address", "del", "10.7.0.1/32", "dev", "lo")  # The asker is now another machine.
    assert dial(lab, address, site).request().status == 200


@pytest.mark.private_network
def test_a_refused_protocol_is_reset_and_recorded_by_name(lab, gateway):
    database = RawServer(lab)
    proxy = gateway()
    client = dial(lab, look_up(proxy, database.host), database)
    client.send(b"SSH-2.0-test\r\n")
    record = proxy.audit.one()
    assert (record["host"], record["port"], record["reason"]) == (database.host, database.port, "host_not_allowed")
    assert lab.dns.queries == []


@pytest.mark.private_network
def test_a_client_at_a_stale_address_is_told_in_its_own_protocol_or_reset(lab, gateway):
    database = RawServer(lab)
    proxy = gateway(database.rule(mode="tcp") | {"host": "*.test"})
    lab.run("ip", "route", "change", "local", RANGE, "dev", "lo", "src", "127.0.0.7")
    for mode in ("disable", "verify-full"):
        target = f"host=db.test hostaddr=198.19.0.9 port={database.port} sslmode={mode} sslrootcert={proxy.ca_file}"
        done = lab.run(postgres_program("psql"), "-Xw", f"{target} user=a", check=False)
        assert "198.19.0.9, as happens after a restart; look the name up again" in done.stderr
    for opening in (b"SSH-2.0-test\r\n", b""):
        client = dial(lab, "198.19.0.9", database)
        client.send(opening)
        with pytest.raises(ConnectionResetError):
            client.socket.recv(1)
    assert all("look the name up again" in record["message"] for record in proxy.audit.wait(4, port=database.port))
    assert not database.was_dialled()


@pytest.mark.private_network
def test_a_connection_may_arrive_at_the_synthetic_address_itself(lab):
    database = RawServer(lab)
    lab.run("ip", "route", "add", "local", RANGE, "dev", "lo")
    address = look_up(lab.proxy(audit={"path": "first.jsonl"}, server={"listen": [DNS]}), database.host)
    listener = TRANSPARENT | {"address": f"{address}:{database.port}", "from": ["127.0.0.7"]}
    proxy = lab.proxy(database.rule(mode="tcp"), server={"listen": [DNS, listener]})
    client = dial(lab, look_up(proxy, database.host), database)
    database.accept().send(b"hello")
    assert client.read(5) == b"hello"


@pytest.mark.private_network
def test_an_address_that_was_kept_across_a_restart_means_the_same_name(lab, gateway):
    database = RawServer(lab)
    rules = [database.rule(mode="tcp"), database.rule(mode="tcp") | {"host": "prod.test"}]
    kept = look_up(lab.proxy(*rules, audit={"path": "first.jsonl"}, server={"listen": [DNS]}), database.host)
    proxy = gateway(*rules)
    assert look_up(proxy, "prod.test") != kept
    client = dial(lab, kept, database)
    database.accept().send(b"hello")
    assert client.read(5) == b"hello"


def test_a_name_with_a_clusters_search_domain_does_not_exist_unless_a_rule_has_it(lab):
    proxy = lab.proxy("api.example.com", "db.shop.svc.cluster.local", server={"listen": [DNS]})
    for suffix in ("shop.svc.cluster.local", "svc.cluster.local", "cluster.local", "ec2.internal"):
        assert "NXDOMAIN" in dig(lab, proxy, f"api.example.com.{suffix}")
    assert ipaddress.ip_address(look_up(proxy, "db.shop.svc.cluster.local")) in RANGE
