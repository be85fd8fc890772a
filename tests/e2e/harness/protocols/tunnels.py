"""What tunnels need: a bare TCP server, a SOCKS5 client that hides nothing, and Squid."""

import ipaddress
import os
import socket
import subprocess
import sys
from pathlib import Path

from harness.network import bound_socket
from harness.protocols.wire import Wire
from harness.support import PATIENCE, program, wait_for
from harness.upstream import Site


class RawServer(Site):
    """A port whose connections the test accepts and works by hand."""

    def __init__(self, lab, host="db.test", address="127.0.0.1", receive_buffer=None):
        lab.dns.add(host, address)
        self._lab = lab
        self._listener = lab.enter_context(bound_socket(address))
        if receive_buffer:
            self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self._listener.listen()
        super().__init__(host, self._listener.getsockname()[1], tls=False)

    def accept(self):
        self._listener.settimeout(PATIENCE)
        return Wire(self._lab.enter_context(self._listener.accept()[0]))

    def was_dialled(self):
        self._listener.setblocking(False)
        try:
            self._listener.accept()[0].close()
        except BlockingIOError:
            return False
        return True


def counted(data):
    return bytes([len(data)]) + data


def socks_request(host, port, command=1):
    try:
        address = ipaddress.ip_address(host.strip("[]"))
        target = (b"\1" if address.version == 4 else b"\4") + address.packed
    except ValueError:
        target = b"\3" + counted(host.encode())
    return bytes([5, command, 0]) + target + port.to_bytes(2, "big")


def socks(proxy, request):
    """Sends the greeting and the request at once, with no login. Returns the client and the reply code."""
    client = proxy.dial()
    client.send(b"\5\1\0" + request)
    assert client.read(2) == b"\5\0"
    return client, client.read(10)[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def spare_port():
    with bound_socket() as holder:
        return holder.getsockname()[1]


class Squid:
    """A parent proxy that wants `login`, reaches only loopback, and alone knows the name inner.test. With an
    identity, it speaks TLS."""

    def __init__(self, lab, login, identity=None):
        # Started as root, Squid changes to a user who cannot enter the lab's directory.
        directory = lab.scratch()
        directory.chmod(0o777)
        self.port = spare_port()
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{self.port}"
        (directory / "identity").write_text("".join(file.read_text() for file in identity or ()))
        address = f"127.0.0.1:{self.port}"
        port = f"https_port {address} tls-cert={directory}/identity" if identity else f"http_port {address}"
        self._log = directory / "access.log"
        (directory / "hosts").write_text("127.0.0.1 inner.test\n")
        (directory / "auth.py").write_text(
            "import sys\nfor line in sys.stdin:\n"
            f"    print('OK' if line.split() == {login.split(':')} else 'ERR', flush=True)"
        )
        (directory / "squid.conf").write_text(f"""
            {port}
            visible_hostname squid.test
            pid_filename none
            pinger_enable off
            cache deny all
            cache_log /dev/null
            logformat target %ru
            access_log stdio:{self._log} target
            hosts_file {directory}/hosts
            dns_nameservers 127.0.0.1
            auth_param basic program {sys.executable} {directory}/auth.py
            acl known proxy_auth REQUIRED
            acl loopback dst 127.0.0.0/8 ::1
            http_access deny !known
            http_access allow loopback
            http_access deny all
        """)
        name = f"test{os.getpid()}x{self.port}"
        command = [program("squid"), "-N", "-n", name, "-f", directory / "squid.conf"]
        process = lab.enter_context(subprocess.Popen(command, env=lab.env))
        lab.callback(self._remove_shared_memory, name)
        lab.callback(process.kill)
        wait_for(lambda: is_listening(self.port), "Squid to listen")

    def await_target(self, target):
        """Waits until a tunnel to it has ended."""
        wait_for(lambda: target in self._log.read_text().split(), f"Squid to log {target}")

    @staticmethod
    def _remove_shared_memory(name):
        for segment in Path("/dev/shm").glob(f"{name}-*"):
            segment.unlink()
