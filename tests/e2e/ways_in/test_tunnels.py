"""`tcp` and `passthrough` rules, by every way in."""

import json
import os
import signal
import socket
import ssl
import subprocess
import threading

import pytest
from harness.authority import client_context
from harness.network import bound_socket, redirect
from harness.protocols.tunnels import RawServer, socks, socks_request
from harness.protocols.wire import Wire, head
from harness.proxy import ANY_PORT
from harness.support import KIB, MIB, PATIENCE, PENSTOCK, program
from harness.upstream import Site

SANDBOX = "127.0.0.3"
BOTH_LISTENERS = {"listen": [{"address": ANY_PORT}, {"address": ANY_PORT, "mode": "transparent"}]}
WAYS = ["connect", "socks", pytest.param("transparent", marks=pytest.mark.private_network)]


def enter(lab, proxy, way, site, early=b""):
    """A client inside a tunnel to the site, which sent `early` without waiting for an answer."""
    if way == "socks":
        client, reply = socks(proxy, socks_request(site.host, site.port) + early)
        assert reply == 0
    elif way == "connect":
        client = proxy.dial()
        client.send(head(f"CONNECT {site.authority} HTTP/1.1") + early)
        assert client.read_response("CONNECT").status == 200
    else:
        redirect(SANDBOX, proxy.ports[1])
        client = Wire(lab.enter_context(socket.create_connection(("127.0.0.2", site.port), PATIENCE, (SANDBOX, 0))))
        client.send(early)
    return client


def hello(name):
    outgoing = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("early", [b"", b"\x16early"])
def test_a_server_speaks_first_and_answers_after_a_half_close(lab, way, early):
    server = RawServer(lab, "127.0.0.2", "127.0.0.2")
    proxy = lab.proxy(server.rule(mode="tcp"), server=BOTH_LISTENERS)
    client, peer = enter(lab, proxy, way, server, early), server.accept()
    peer.send(b"banner")
    assert client.read(6) == b"banner"
    client.shut_down(socket.SHUT_WR)
    assert peer.drain() == early
    peer.send(b"bye")
    peer.close()
    assert client.read(3) == b"bye"
    assert client.socket.recv(1) == b""
    record = proxy.audit.one()
    expected = {"event": "tunnel", "decision": "allow", "rule": "default.allow[0]", "address": "127.0.0.2"}
    assert (expected | {"scheme": "tcp", "bytes_up": len(early), "bytes_down": 9}).items() <= record.items()
    assert "reason" not in record


def test_a_client_uploads_after_the_server_has_finished(lab):
    server = RawServer(lab, address="::1")
    proxy = lab.proxy(server.rule(mode="tcp"))
    client, peer = enter(lab, proxy, "connect", server), server.accept()
    peer.shut_down(socket.SHUT_WR)
    assert client.drain() == b""
    data = os.urandom(16 * MIB)
    sender = threading.Thread(target=lambda: (client.send(data), client.close()))
    sender.start()
    assert peer.drain() == data
    sender.join()
    proxy.audit.one(address="::1", bytes_up=len(data))


@pytest.mark.parametrize("reason", ["client_closed", "upstream_failed"])
def test_a_reset_is_passed_on(lab, reason):
    server = RawServer(lab)
    proxy = lab.proxy(server.rule(mode="tcp"))
    ends = [enter(lab, proxy, "connect", server), server.accept()]
    quitter, other = ends if reason == "client_closed" else reversed(ends)
    quitter.reset()
    with pytest.raises(ConnectionResetError):
        other.socket.recv(1)
    proxy.audit.one(reason=reason)


def test_each_phase_refuses_the_connect_with_its_code(lab):
    server = RawServer(lab)
    closed = lab.enter_context(bound_socket()).getsockname()[1]
    lab.dns.add("private.example", "127.0.0.1")
    rules = [Site("*.test", port, False).rule(mode="tcp") for port in (closed, server.port)]
    rules += [{"host": "private.example", "mode": "tcp", "ports": server.port, "limits": {"requests": "1/h"}}]
    proxy = lab.proxy(*rules, redaction={"values": {"env": "API_KEY"}})
    for target, reason in [
        (f"db.test:{closed}", "connect_failed"),
        (f"missing.test:{server.port}", "dns_failed"),
        (f"{lab.secret}.test:{server.port}", "secret_in_request"),
        (f"private.example:{server.port}", "address_not_allowed"),
        (f"private.example:{server.port}", "rate_limited"),
        ("db.test:9", "port_not_allowed"),
    ]:
        assert proxy.connect(target)[1].outcome == reason
    assert proxy.absolute(server).request().outcome == "port_not_allowed"
    assert lab.secret not in str(proxy.audit.wait(6, event="tunnel")) + str(lab.dns.queries)
    assert not server.was_dialled()


@pytest.mark.parametrize("way", WAYS)
def test_passthrough_leaves_tls_whole(lab, way):
    site = lab.upstream()
    proxy = lab.proxy(Site("*.test", site.port, True).rule(), site.rule(mode="passthrough"), server=BOTH_LISTENERS)
    client = enter(lab, proxy, way, site)
    client.start_tls(client_context(lab.ca.cert), server_hostname=site.host)
    client.send(head("GET / HTTP/1.1", {"Host": site.authority}))
    assert client.read_response().body == b"ok"
    client.close()
    proxy.audit.one(event="tunnel", host=site.host, scheme="tls", rule="default.allow[1]", decision="allow")
    assert proxy.audit.find(event="request") == []


@pytest.mark.parametrize("way", ["connect", "socks"])
def test_passthrough_needs_the_targets_name_before_any_lookup(lab, way):
    server = RawServer(lab)
    proxy = lab.proxy(Site("*.test", server.port, True).rule(mode="passthrough"))
    for first_bytes in (hello("b.test"), hello(None), b"SSH-2.0-x\r\n"):
        assert enter(lab, proxy, way, server, first_bytes).drain() == b""
    reasons = sorted(record["reason"] for record in proxy.audit.wait(3, decision="deny"))
    assert reasons == ["bad_request", "host_mismatch", "host_mismatch"]
    assert lab.dns.queries == []
    assert not server.was_dialled()
    good = hello("DB.test") + b"more"
    enter(lab, proxy, way, server, good)
    assert server.accept().read(len(good)) == good


def test_passthrough_to_an_address_needs_no_name(lab):
    server = RawServer(lab, "[::1]", "::1")
    proxy = lab.proxy(server.rule(mode="passthrough"))
    assert enter(lab, proxy, "connect", server, hello("b.test")).drain() == b""
    enter(lab, proxy, "connect", server, unnamed := hello(None))
    assert server.accept().read(len(unnamed)) == unnamed


@pytest.mark.private_network
def test_an_ipv6_client_is_redirected_to_an_ipv6_server(lab):
    server = RawServer(lab, "[::1]", "::1")
    proxy = lab.proxy(server.rule(mode="tcp"), server={"listen": [{"address": "[::1]:0", "mode": "transparent"}]})
    client = Wire(lab.enter_context(bound_socket("::1")))
    rule = f"-t nat -A OUTPUT -p tcp --sport {client.socket.getsockname()[1]} -j REDIRECT --to-ports {proxy.ports[0]}"
    lab.run("ip6tables", "-w", *rule.split())
    client.socket.connect(("::1", server.port))
    server.accept().reset()
    assert proxy.audit.one(host="::1", port=server.port, decision="allow")["client"].startswith("[::1]:")


def test_ssh(lab):
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    server = RawServer(lab, "git.test")
    proxy = lab.proxy(server.rule(mode="tcp"))
    key = lab.directory / "key"
    lab.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    daemon = [program("sshd"), "-i", "-f", os.devnull, "-h", key, f"-oAuthorizedKeysFile={key}.pub", "-oStrictModes=no"]

    def serve():
        connection = server.accept().socket
        connection.setblocking(True)
        subprocess.run(daemon, env=lab.env, stdin=connection, stdout=connection, timeout=PATIENCE)
        connection.close()

    serving = threading.Thread(target=serve)
    serving.start()
    options = [f"-oProxyCommand=nc -X connect -x 127.0.0.1:{proxy.ports[0]} %h %p", "-oBatchMode=yes"]
    options += ["-oStrictHostKeyChecking=no", f"-oUserKnownHostsFile={os.devnull}", "-F", os.devnull, "-i", key]
    done = lab.run("ssh", *options, "-p", server.port, server.host, "tr a-z A-Z", input="through")
    serving.join()
    assert done.stdout.endswith("THROUGH")
    assert proxy.audit.one(host="git.test", decision="allow")["bytes_down"] > 1000


def test_explain_and_tests_know_the_modes(lab):
    allow = [{"host": "a.test", "mode": "passthrough"}, "WEBSOCKET b.test"]
    verdicts = {"PUT https://a.test/x": "allow", "GET http://a.test/": "deny", "CONNECT a.test:443": "allow"}
    verdicts |= {"GET wss://b.test/": "allow", "GET https://b.test/": "deny"}
    tests = [{"request": request, "expect": expect} for request, expect in verdicts.items()]
    policy = {"version": 1, "tools": {"default": {"allow": allow}}, "tests": tests}
    (lab.directory / "p.json").write_text(json.dumps(policy))
    assert "5 of 5 tests passed" in lab.run(PENSTOCK, "check", "--policy", "p.json").stdout
    explained = lab.run(PENSTOCK, "explain", "--policy", "p.json", "--json", "GET", "https://a.test/")
    assert json.loads(explained.stdout)["mode"] == "passthrough"


def test_bulk_both_ways_arrives_in_order_and_is_counted_past_urgent_data(lab):
    server = RawServer(lab)
    proxy = lab.proxy(server.rule(mode="tcp"))
    client, peer = enter(lab, proxy, "connect", server), server.accept()
    data = os.urandom(8 * MIB)

    def send(wire):
        wire.send(data[:MIB])
        wire.socket.sendall(b"!", socket.MSG_OOB)
        wire.send(data[MIB:])
        wire.shut_down(socket.SHUT_WR)

    senders = [threading.Thread(target=send, args=(wire,)) for wire in (client, peer)]
    for sender in senders:
        sender.start()
    assert client.drain() == data and peer.drain() == data
    for sender in senders:
        sender.join()
    record = proxy.audit.one()
    assert (record["bytes_up"], record["bytes_down"], record.get("reason")) == (len(data), len(data), None)


@pytest.mark.parametrize("who", ["server", "client"])
@pytest.mark.parametrize("noticed", ["before the end", "after the end"])
def test_a_reset_does_not_drop_what_was_sent_whole(lab, who, noticed):
    site = RawServer(lab)
    proxy = lab.proxy(site.rule(mode="tcp"), server={"workers": 1})
    client, server = proxy.tunnel(site), site.accept()
    sender, reader = (server, client) if who == "server" else (client, server)
    reader.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 * KIB)
    sender.send(bytes(128 * KIB))  # More than the reader's socket holds, and less than the proxy's queue.
    sender.await_acknowledgement()

    # The proxy notices the reset when it passes on the reader's byte.
    proxy.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, proxy.process.pid, os.WSTOPPED)
        if noticed == "before the end":
            reader.send(b"x")
        sender.send(b"end")
        sender.shut_down(socket.SHUT_WR)
        sender.await_acknowledgement()
        sender.reset()
    finally:
        proxy.process.send_signal(signal.SIGCONT)
    proxy.tunnel(site)  # The one worker gets to this only after all that came before.
    if noticed == "after the end":
        reader.send(b"x")
        proxy.tunnel(site)
    assert reader.drain() == bytes(128 * KIB) + b"end"


def test_a_reset_is_passed_on_when_the_server_has_not_read_a_whole_upload(lab):
    site = RawServer(lab, receive_buffer=4096)
    proxy = lab.proxy(site.rule(mode="tcp"), server={"workers": 1})
    client, server = proxy.tunnel(site), site.accept()
    client.send(bytes(32 * KIB))
    client.shut_down(socket.SHUT_WR)
    client.await_acknowledgement()
    proxy.tunnel(site)
    server.reset()
    with pytest.raises(ConnectionResetError):
        client.socket.recv(1)


def test_a_bulk_tunnel_lasts_until_its_client_has_taken_the_end(lab):
    site = RawServer(lab)
    proxy = lab.proxy(site.rule(mode="tcp"), upstream={"timeouts": {"idle": "2s"}})
    client, server = proxy.tunnel(site), site.accept()
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    client.socket.shutdown(socket.SHUT_WR)
    sender = threading.Thread(target=lambda: (server.send(bytes(13 * MIB)), server.socket.shutdown(socket.SHUT_WR)))
    sender.start()
    client.read(12 * MIB)
    sender.join()
    assert proxy.audit.one()["reason"] == "client_timeout"
