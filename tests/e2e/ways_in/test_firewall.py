"""`penstock firewall`, in namespaces whose addresses exist nowhere else. Each probe is first shown to arrive."""

import json
import socket
from types import SimpleNamespace

import pytest
from harness.support import PENSTOCK
from harness.topology import BACKENDS, Host, Tap, address_pair, assert_arrive, assert_never_arrive, assign, kill
from harness.topology import send_probes
from harness.upstream import Site

pytestmark = pytest.mark.private_network
both_backends = pytest.mark.parametrize("backend", BACKENDS)
OUTSIDE = address_pair(2, 2)
OUTSIDE_RANGE = ["203.0.113.0/24"]
SOURCES = [["192.0.2.0/24", "2001:db8:1::/64"], ["198.51.100.0/24", "2001:db8:2::/64"]]


def connect_outside(lab):
    """The lab's host, and one beyond it."""
    host, outside = Host(lab, new=False), Host(lab)
    host.attach("wan", outside, number=2)
    host.ip(*assign("wan", 2, 1))
    return host, outside


def mock_outside(lab, outside, name, port):
    with outside.entered():
        return lab.upstream(name, address=OUTSIDE[0], port=port)


def write_policy(lab, listen, **sections):
    path = lab.directory / "firewall.json"
    path.write_text(json.dumps({"version": 1, "tools": {"default": {}}, "server": {"listen": listen}} | sections))
    return path


@pytest.fixture
def gateway(lab, backend):
    """Two sandboxes of different tools, each on a routed wire to a host that forwards."""
    host, outside = connect_outside(lab)
    host.set("ipv4/ip_forward", 1)
    host.set("ipv6/conf/all/forwarding", 1)
    sandboxes, sites, tools, listen = [Host(lab), Host(lab)], [], {}, []
    for number, sandbox in enumerate(sandboxes):
        host.attach(f"sbx{number}", sandbox, number=number)
        host.ip(*assign(f"sbx{number}", number, 1))
        sites.append(mock_outside(lab, outside, f"site{number}.test", [443, 8443][number]))
        allowed = sites[number].rule(addresses=OUTSIDE_RANGE)
        tools[f"tool{number}"] = {"match": [{"source": SOURCES[number]}], "allow": [allowed]}
        v4, v6 = address_pair(number, 1)
        listen += [{"address": f"{each}:15053", "mode": "dns", "from": SOURCES[number]} for each in (v4, f"[{v6}]")]
    listen.append({"address": "[::]:15001", "mode": "transparent", "from": SOURCES[0] + SOURCES[1]})
    proxy = lab.proxy(tools=tools, server={"listen": listen})
    options = ["--policy", proxy.policy_file, "--backend", backend, "--interface", "sbx*"]
    return SimpleNamespace(
        host=host, outside=outside, sandboxes=sandboxes, sites=sites, proxy=proxy,
        firewall=lambda action: host.firewall(action, *options),
    )


@both_backends
def test_a_gateway_gives_each_sandbox_its_own_tool(lab, gateway):
    gateway.firewall("apply")
    for number, sandbox in enumerate(gateway.sandboxes):
        own = gateway.sites[number]
        for resolver in OUTSIDE:
            assert sandbox.fetch(gateway.proxy, own, sandbox.look_up(own.host, resolver)) == 200
            assert sandbox.look_up("only-looked-up.test", resolver).startswith("198.1")
        for address in OUTSIDE:
            assert sandbox.fetch(gateway.proxy, own, address) == 200
    second = gateway.sandboxes[1]
    assert second.fetch(gateway.proxy, gateway.sites[0], second.look_up("site0.test", OUTSIDE[0])) == 403
    assert {name for name, _ in lab.dns.queries} == {"site0.test", "site1.test"}
    assert [len(site.requests) for site in gateway.sites] == [4, 4]


@both_backends
def test_nothing_crosses_a_gateway_even_when_the_proxy_is_dead(gateway):
    first, second = gateway.sandboxes
    targets = [(Tap(gateway.outside), OUTSIDE), (Tap(second), address_pair(1, 2))]
    for tap, addresses in targets:
        assert_arrive(tap, send_probes(first, addresses))
    earlier = first.connect(*gateway.outside.listen(OUTSIDE[0]).getsockname())
    earlier.send(b"before the rules")
    assert_arrive(targets[0][0], {"data": b"before the rules"})

    gateway.firewall("apply")
    earlier.send(b"after the rules")
    for step in (lambda: None, lambda: kill(gateway.proxy)):
        step()
        for tap, addresses in targets:
            marks = send_probes(first, addresses) | {"earlier connection": b"after the rules"}
            assert_never_arrive(tap, marks, gateway.host, addresses)

    gateway.firewall("remove")
    assert_arrive(targets[0][0], send_probes(first, OUTSIDE))


@both_backends
@pytest.mark.parametrize("family", [0, 1], ids=["IPv4", "IPv6"])
def test_a_sandbox_reaches_only_listeners_and_only_from_its_own_address(gateway, family):
    first = gateway.sandboxes[0]
    own, others = address_pair(0, 2)[family], address_pair(1, 9)[family]
    first.ip(f"address add {others} dev eth0" + " nodad" * family)
    address = address_pair(1, 1)[family]
    kill(gateway.proxy)
    listener, service = (gateway.host.socket(address, socket.SOCK_DGRAM) for _ in range(2))
    listener.bind((address, 15053))
    service.bind((address, 9))

    def send(host, source, server, text):
        sender = host.socket(source, socket.SOCK_DGRAM)
        sender.bind((source, 0))
        sender.sendto(text, server.getsockname())

    for source, server in [(others, listener), (own, service)]:
        send(first, source, server, b"open")
        assert server.recv(99) == b"open"
    gateway.firewall("apply")
    send(first, others, listener, b"forged")
    send(gateway.sandboxes[1], address_pair(1, 2)[family], listener, b"honest")
    assert listener.recv(99) == b"honest"
    send(first, own, service, b"from a sandbox")
    send(gateway.host, address, service, b"from the host")
    assert service.recv(99) == b"from the host"


@both_backends
@pytest.mark.parametrize("forwarding", [0, 1])
def test_a_gateway_rejects_quic_at_once(gateway, forwarding):
    gateway.host.set("ipv4/ip_forward", forwarding)
    gateway.host.set("ipv6/conf/all/forwarding", forwarding)
    gateway.firewall("apply")
    for address in ("198.18.0.1", OUTSIDE[1]):
        with pytest.raises(ConnectionRefusedError):
            gateway.sandboxes[0].ask(address, 443, b"initial")


@both_backends
def test_a_bridge(lab, backend):
    host, first, second = Host(lab, new=False), Host(lab), Host(lab)
    host.ip("link add br0 type bridge", "link set br0 up", *assign("br0", 0, 1))
    for last, sandbox in [(2, first), (3, second)]:
        host.attach(f"port{last}", sandbox, number=0, last=last)
        host.ip(f"link set port{last} master br0")
    tap, addresses = Tap(second), address_pair(0, 3)
    assert_arrive(tap, send_probes(first, addresses))
    listen = [{"address": "192.0.2.1:3128", "from": ["192.0.2.0/24"]}]

    def firewall(action, interface="br0", **sections):
        policy = write_policy(lab, listen, **sections)
        return host.firewall(action, "--policy", policy, "--backend", backend, "--interface", interface, check=False)

    assert "use --interface br0" in firewall("apply", "port2").stderr
    assert "a bridge of its own" in firewall("apply", tools={"one": {"match": [{"source": "192.0.2.2"}]}}).stderr
    assert "can take each other's addresses" in firewall("apply").stderr
    assert firewall("verify").returncode == 0
    assert_never_arrive(tap, send_probes(first, addresses), host, addresses)
    first.connect(*host.listen("192.0.2.1", 3128).getsockname())
    host.ip("link set port3 type bridge_slave isolated off")
    assert "not isolated: the bridge port port3" in firewall("verify").stdout


@pytest.fixture
def sidecar(lab, backend):
    """The proxy is root here, as the lab's servers are; test_containers.py runs it as its own user."""
    host, outside = connect_outside(lab)
    host.ip(*(f"route add default via {address}" for address in OUTSIDE))
    site = mock_outside(lab, outside, "site.test", 443)
    modes = [(15001, "transparent"), (15053, "dns")]
    listen = [{"address": f"{ip}:{port}", "mode": mode} for ip in ("127.0.0.1", "[::1]") for port, mode in modes]
    proxy = lab.proxy(site.rule(addresses=OUTSIDE_RANGE), server={"listen": listen})
    options = ["--policy", proxy.policy_file, "--backend", backend, "--uid", "0"]
    return SimpleNamespace(
        host=host, outside=outside, sandbox=Host(lab, new=False, uid=1000), site=site, proxy=proxy,
        firewall=lambda action: host.firewall(action, *options),
    )


@both_backends
def test_a_sidecar_serves_its_sandbox(lab, sidecar):
    assert "not confined" in sidecar.firewall("apply").stderr
    sandbox = sidecar.sandbox
    for resolver in (*OUTSIDE, "127.0.0.11", "127.0.0.53", "::1"):
        assert sandbox.fetch(sidecar.proxy, sidecar.site, sandbox.look_up("site.test", resolver)) == 200
        assert sandbox.look_up("only-looked-up.test", resolver).startswith("198.1")
    assert sandbox.fetch(sidecar.proxy, sidecar.site, OUTSIDE[1]) == 200
    assert sandbox.fetch(sidecar.proxy, Site("other.test", 443, tls=True), OUTSIDE[0]) == 403
    assert {name for name, _ in lab.dns.queries} == {"site.test"}
    for address in ("127.0.0.1", "::1"):
        own = sandbox.listen(address)
        sandbox.connect(*own.getsockname()[:2]).send(b"mine")
        assert lab.enter_context(own.accept()[0]).recv(9) == b"mine"
    for address in OUTSIDE:
        with pytest.raises((ConnectionRefusedError, PermissionError)):
            sandbox.ask(address, 443, b"initial")


@both_backends
def test_nothing_leaves_a_sidecar_even_when_the_proxy_is_dead(sidecar):
    tap, sandbox = Tap(sidecar.outside), sidecar.sandbox
    assert_arrive(tap, send_probes(sandbox, OUTSIDE))
    earlier = sandbox.connect(*sidecar.outside.listen(OUTSIDE[0]).getsockname())
    earlier.send(b"before the rules")
    assert_arrive(tap, {"data": b"before the rules"})

    sidecar.firewall("apply")
    earlier.send(b"after the rules")
    earlier.close()  # The kernel now sends for a socket with no owner.
    for step in (lambda: None, lambda: kill(sidecar.proxy)):
        step()
        marks = send_probes(sandbox, OUTSIDE) | {"earlier connection": b"after the rules"}
        assert_never_arrive(tap, marks, sidecar.host, OUTSIDE)

    sidecar.firewall("remove")
    assert_arrive(tap, send_probes(sandbox, OUTSIDE))


@both_backends
def test_what_the_proxy_wrote_before_closing_still_arrives(lab, sidecar):
    sidecar.firewall("apply")
    listener = sidecar.outside.listen(OUTSIDE[0])
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    with sidecar.host.connect(*listener.getsockname()) as sender:
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 200_000)
        sender.sendall(bytes(50_000))
    with listener.accept()[0] as receiver:
        receiver.settimeout(listener.gettimeout())
        assert sum(map(len, iter(lambda: receiver.recv(65536), b""))) == 50_000


@both_backends
@pytest.mark.parametrize("resolver", [("127.0.0.11", 40053), ("127.0.0.53", 53), ("::1", 53), ("127.0.0.1", 5353)])
def test_a_resolver_on_loopback_hears_only_the_proxy(lab, backend, resolver):
    host, sandbox = Host(lab, new=False), Host(lab, new=False, uid=1000)
    server = host.socket(resolver[0], socket.SOCK_DGRAM)
    server.bind(resolver)
    asking = sandbox.socket(resolver[0], socket.SOCK_DGRAM)
    asking.sendto(b"open", resolver)
    assert server.recv(99) == b"open"
    policy = write_policy(lab, [{"address": "127.0.0.1:3128"}], upstream={"resolvers": ["127.0.0.1:5353"]})
    host.firewall("apply", "--policy", policy, "--backend", backend, "--uid", "0")
    with pytest.raises(PermissionError):
        asking.sendto(b"sandbox", resolver)
    host.socket(resolver[0], socket.SOCK_DGRAM).sendto(b"proxy", resolver)
    assert server.recv(99) == b"proxy"


EVERY_KIND_OF_LISTENER = [
    {"address": "127.0.0.1:15001", "mode": "transparent"},
    {"address": "[::1]:53", "mode": "dns"},
    {"address": "192.0.2.1:15001", "mode": "transparent", "from": ["192.0.2.0/24", "192.0.2.7"]},
    {"address": "192.0.2.1:15002", "mode": "transparent", "from": ["0.0.0.0/0"]},
    {"address": "[2001:db8::1]:15001", "mode": "transparent", "from": ["2001:db8::/64", "2001:db8::7", "::/0"]},
    {"address": "[::]:15053", "mode": "dns", "from": ["0.0.0.0/0", "2001:db8::/32"]},
    {"address": "0.0.0.0:3128", "from": ["192.0.2.0/25"]},
]
SHAPES = [["--uid", "65532"], ["--interface", "sbx0", "--interface", "tap*"]]
TAMPERING = {
    "nftables": [
        ("nft insert rule inet penstock nat_{hook} accept", "unexpected: nat_{hook}: accept"),
        ("nft flush chain inet penstock nat_{hook}", "missing: nat_{hook}: "),
        ("nft add table inet penstock {{ flags dormant ; }}", "unexpected: flags dormant"),
    ],
    "iptables": [
        ("ip6tables -t nat -I PENSTOCK-{HOOK} -j RETURN", "IPv6 nat: unexpected: -A PENSTOCK-{HOOK} -j RETURN"),
        ("iptables -t nat -F {HOOK}", "IPv4 nat: missing: -A {HOOK} -j PENSTOCK-{HOOK}"),
        ("iptables -t nat -I {HOOK} -j ACCEPT", "IPv4 nat: ahead of ours: -A {HOOK} -j ACCEPT"),
    ],
}


@both_backends
@pytest.mark.parametrize("shape, hook", zip(SHAPES, ["output", "prerouting"]), ids=["sidecar", "gateway"])
def test_apply_verify_and_remove(lab, backend, shape, hook):
    host = Host(lab, new=False)
    policy = write_policy(lab, EVERY_KIND_OF_LISTENER, upstream={"resolvers": ["[::1]:5353"]})

    def firewall(action, *more, **options):
        return host.firewall(action, "--policy", policy, "--backend", backend, *more, **options)

    def rules():
        return host.run("nft", "--stateless", "list", "ruleset").stdout

    host.run("iptables", "-A", "INPUT", "-p", "tcp", "--dport", "4242", "-j", "DROP")
    assert firewall("verify", *shape, check=False).returncode == 1
    for other in SHAPES:
        firewall("apply", *other)
    firewall("apply", *shape)
    once = rules()
    firewall("apply", *shape)
    assert rules() == once
    report = json.loads(firewall("verify", *shape, "--json").stdout)
    assert report == {"ok": True, "backend": backend, "differences": []}

    names = {"hook": hook, "HOOK": hook.upper()}
    for command, complaint in TAMPERING[backend]:
        host.run(*command.format(**names).split())
        verdict = firewall("verify", *shape, check=False)
        assert verdict.returncode == 1 and complaint.format(**names) in verdict.stdout, verdict.stdout
        firewall("apply", *shape)
        firewall("verify", *shape)

    for _ in range(2):
        firewall("remove")
    assert "penstock" not in rules().lower() and "4242" in rules()

    for script in json.loads(firewall("print", *shape, "--json").stdout)["scripts"]:
        host.run(*script["command"].split(), input=script["input"])
    firewall("verify", *shape)


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ([], "give either --uid"),
        (["--uid", "1", "--interface", "a"], "give either --uid"),
        (["--uid", "nobody"], "is not a uid"),
        (["--uid", "4294967295"], "is not a uid"),
        (["--uid", "1", "--backend", "pf"], "nftables"),
        (["--interface", "a"], "every listener is on loopback"),
    ],
)
def test_bad_usage(lab, arguments, complaint):
    policy = write_policy(lab, [{"address": "127.0.0.1:3128"}])
    done = lab.run(PENSTOCK, "firewall", "print", "--policy", policy, *arguments, check=False)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr, done.stderr


@both_backends
def test_without_the_capability_it_says_so(lab, backend):
    policy = write_policy(lab, [{"address": "127.0.0.1:3128"}])
    command = [PENSTOCK, "firewall", "apply", "--policy", policy, "--uid", "1", "--backend", backend]
    done = Host(lab, new=False).run("setpriv", "--bounding-set", "-net_admin", *command, check=False)
    assert done.returncode == 2 and "CAP_NET_ADMIN" in done.stderr, done.stderr
