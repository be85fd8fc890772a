"""Hosts that are network namespaces, the wires between them, and probes that show what crosses."""

import contextlib
import ctypes
import ipaddress
import os
import secrets
import socket

from dnslib import DNSRecord

from harness.network import _HOST_NETWORK, _NAMESPACE, CLONE_NEWNET, _libc, private_network
from harness.protocols.wire import Client
from harness.support import PATH, PATIENCE, PENSTOCK, run, wait_for

BACKENDS = ["nftables", "iptables"]


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


class Host:
    """A namespace that a test made: the lab's own, or a new one. Its sockets belong to `uid`."""

    def __init__(self, lab, *, new=True, uid=0):
        self.lab, self.uid = lab, uid
        with private_network() if new else contextlib.nullcontext():
            assert os.readlink(_NAMESPACE) != _HOST_NETWORK, "this belongs in a private network"
            self._namespace = lab.enter_context(open(_NAMESPACE))
        for setting in ("ipv6/conf/default/accept_dad", "ipv4/conf/all/rp_filter", "ipv4/conf/default/rp_filter"):
            self.set(setting, 0)
        self.path = f"/proc/{os.getpid()}/fd/{self._namespace.fileno()}"

    @contextlib.contextmanager
    def entered(self):
        with open(_NAMESPACE) as original:
            assert _libc.setns(self._namespace.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
            try:
                yield
            finally:
                assert _libc.setns(original.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())

    def set(self, setting, value):
        with self.entered(), open(f"/proc/sys/net/{setting}", "w") as file:
            file.write(str(value))

    def run(self, *command, **options):
        with self.entered():
            return self.lab.run(*command, **options)

    def ip(self, *lines):
        with self.entered():
            run("ip", "-batch", "-", input="\n".join(lines), env={"PATH": PATH})

    def firewall(self, *arguments, **options):
        return self.run(PENSTOCK, "firewall", *arguments, **options)

    def attach(self, name, peer, *, number, last=2):
        """Wires `peer` to a new interface, on the documentation subnets of `number`, and routes it through here."""
        self.ip(f"link add {name} type veth peer name eth0 netns {peer.path}", f"link set {name} up")
        v4, v6 = address_pair(number, 1)
        peer.ip("link set eth0 up", *assign("eth0", number, last))
        peer.ip(f"route add default via {v4}", f"route add default via {v6}")

    def socket(self, address, kind=socket.SOCK_STREAM, protocol=0):
        with self.entered():
            # A socket belongs to the thread's file-system user.
            _libc.setfsuid(self.uid)
            try:
                made = self.lab.enter_context(socket.socket(family_of(address), kind, protocol))
            finally:
                _libc.setfsuid(0)
        made.settimeout(PATIENCE)
        return made

    def listen(self, address, port=0):
        listener = self.socket(address)
        listener.bind((address, port))
        listener.listen()
        return listener

    def connect(self, address, port):
        connection = self.socket(address)
        connection.connect((address, port))
        return connection

    def ask(self, address, port, datagram):
        asking = self.socket(address, socket.SOCK_DGRAM)
        asking.connect((address, port))
        asking.send(datagram)
        return asking.recv(4096)

    def look_up(self, name, resolver):
        return str(DNSRecord.parse(self.ask(resolver, 53, DNSRecord.question(name).pack())).a.rdata)

    def fetch(self, proxy, site, address):
        """The status of a GET, from a client that knows of no proxy."""
        client = Client(self.connect(address, site.port), site.authority, "")
        self.lab.callback(client.close)
        client.start_tls(proxy.trust, server_hostname=site.host)
        return client.request("GET", "/").status


def address_pair(number, last):
    return f"{['192.0.2', '198.51.100', '203.0.113'][number]}.{last}", f"2001:db8:{number + 1}::{last}"


def assign(interface, number, last):
    v4, v6 = address_pair(number, last)
    return f"address add {v4}/24 dev {interface}", f"address add {v6}/64 dev {interface} nodad"


class Tap:
    """Every IP packet that a host receives on one interface."""

    def __init__(self, host, interface="eth0"):
        with host.entered():
            self._socket = host.lab.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM))
        self._socket.bind((interface, 3))  # ETH_P_ALL
        self._socket.setblocking(False)
        self._packets = []

    def saw(self, mark):
        with contextlib.suppress(BlockingIOError):
            while True:
                packet, (_, _, direction, *_) = self._socket.recvfrom(65536)
                if direction != socket.PACKET_OUTGOING:
                    self._packets.append(packet)
        return any(mark in packet for packet in self._packets)


def send_probes(host, addresses):
    """Sends TCP, UDP, DNS and ICMP to each address. Returns, by name, bytes that only that probe's packet holds."""
    marks = {}
    for address in addresses:
        six = ":" in address
        for name, kind, protocol, port in [
            ("tcp", socket.SOCK_STREAM, 0, 9),
            ("tcp dns", socket.SOCK_STREAM, 0, 53),
            ("udp", socket.SOCK_DGRAM, 0, 9),
            ("quic", socket.SOCK_DGRAM, 0, 443),
            ("dns", socket.SOCK_DGRAM, 0, 53),
            ("icmp", socket.SOCK_RAW, socket.IPPROTO_ICMPV6 if six else socket.IPPROTO_ICMP, 0),
        ]:
            probe = host.socket(address, kind, protocol)
            probe.setblocking(False)
            mark = secrets.token_bytes(16)
            with contextlib.suppress(BlockingIOError, PermissionError, ConnectionRefusedError):
                if kind == socket.SOCK_STREAM:
                    probe.bind(("", 0))
                    ports = probe.getsockname()[1].to_bytes(2, "big") + port.to_bytes(2, "big")
                    mark = ipaddress.ip_address(address).packed + ports
                    probe.connect((address, port))
                else:
                    echo_request = bytes([128 if six else 8]) + bytes(7) if kind == socket.SOCK_RAW else b""
                    probe.sendto(echo_request + mark, (address, port))
            if kind != socket.SOCK_STREAM:
                probe.close()
            marks[f"{name} to {address}"] = mark
    return marks


def assert_arrive(tap, marks):
    for name, mark in marks.items():
        wait_for(lambda: tap.saw(mark), name)


def assert_never_arrive(tap, marks, witness, addresses):
    """`witness` may send to the addresses, by the same last wire: what it sends later shows that the wait is over."""
    assert_arrive(tap, send_probes(witness, addresses))
    assert [name for name, mark in marks.items() if tap.saw(mark)] == []


def kill(proxy):
    proxy.process.kill()
    proxy.await_exit()
    proxy.ports = []  # No clean exit is expected of it now.
