"""Network namespaces, and ports that refuse or ignore connections."""

import contextlib
import ctypes
import os
import socket

from harness.support import PATH, run

CLONE_NEWNET = 0x40000000
LOOPBACK = ["127.0.0.0/8", "::1/128"]

_NAMESPACE = "/proc/thread-self/ns/net"
_HOST_NETWORK = os.readlink(_NAMESPACE)
_libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def private_network():
    """Moves this thread, and all that it starts, to a network of only loopback. Yields False if it may not."""
    with open(_NAMESPACE) as original:
        if _libc.unshare(CLONE_NEWNET) != 0:
            yield False
            return
        try:
            run("ip", "link", "set", "lo", "up", env={"PATH": PATH})
            yield True
        finally:
            assert _libc.setns(original.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())


def redirect(source, port):
    """Sends every TCP connection from the address `source` to a local port. Only inside private_network()."""
    assert os.readlink(_NAMESPACE) != _HOST_NETWORK, "firewall rules belong in a private network"
    rule = f"-t nat -A OUTPUT -s {source} -p tcp -j REDIRECT --to-ports {port}"
    run("iptables", "-w", *rule.split(), env={"PATH": PATH})


def bound_socket(address="127.0.0.1", port=0):
    """Holds a port. Until it listens, connections to it are refused."""
    holder = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    holder.bind((address, port))
    return holder


@contextlib.contextmanager
def black_hole(address="127.0.0.1", port=0):
    """Yields a port that never answers a SYN, because its accept queue is full."""
    with bound_socket(address, port) as listener:
        listener.listen(0)
        with socket.create_connection(listener.getsockname()[:2]):
            yield listener.getsockname()[1]
