"""Starting, stopping, and running short of descriptors."""

import os
import resource
import socket

from harness.network import bound_socket
from harness.support import wait_for


def test_a_taken_port_stops_the_start(lab):
    with bound_socket() as taken:
        taken.listen()
        address = "%s:%d" % taken.getsockname()
        proxy = lab.launch(server={"listen": [{"address": address}]})
        assert proxy.await_exit() != 0
    assert address in proxy.stderr and "penstock: ready" not in proxy.stderr


def test_sigterm_lets_an_open_exchange_finish(proxy, client, upstream):
    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", proxy.ports[0])) != 0

    idle = proxy.open(upstream)
    release = upstream.hold()
    client.begin()
    wait_for(lambda: upstream.requests, "the request")
    proxy.process.terminate()
    wait_for(refuses_connections, "the listener to close")
    release.set()
    assert client.read_response().body == b"ok"
    assert idle.drain() == b""
    client.close()
    idle.close()
    assert proxy.await_exit() == 0
    proxy.audit.one(status=200)


def test_a_failed_accept_is_survived(lab):
    upstream = lab.upstream(tls=False)
    proxy = lab.proxy(upstream.rule())
    assert proxy.open(upstream).request().status == 200
    pid = proxy.process.pid
    before = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    most = max(map(int, os.listdir(f"/proc/{pid}/fd"))) + 4
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (most, before[1]))
    crowd = [proxy.dial() for _ in range(most)]
    wait_for(lambda: len(os.listdir(f"/proc/{pid}/fd")) == most, "the descriptors to run out")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, before)
    for client in crowd:
        client.close()
    assert proxy.fetch(upstream).status == 200
