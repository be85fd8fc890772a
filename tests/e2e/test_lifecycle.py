"""Starting, stopping, and running short of descriptors."""

import os
import resource

import pytest
from harness.network import bound_socket
from harness.support import wait_for
from harness.wire import CHUNKED, Cut, chunk, head


def test_a_taken_port_stops_the_start(lab):
    with bound_socket() as taken:
        taken.listen()
        address = "%s:%d" % taken.getsockname()
        proxy = lab.launch(server={"listen": [{"address": address}]})
        assert proxy.await_exit() != 0
    assert address in proxy.stderr and "penstock: ready" not in proxy.stderr


def test_an_exchange_open_at_sigterm_is_cut_and_recorded(proxy, client, upstream):
    upstream.reply(head("HTTP/1.1 200 OK", CHUNKED) + chunk(b"part\n"))
    client.begin("GET", "/long")
    answer = client.read_head()
    proxy.process.terminate()
    with pytest.raises(Cut):
        client.read_body(answer)
    assert proxy.await_exit() == 0
    assert "reason" in proxy.audit.one(path="/long")
    assert proxy.audit.records()[-1]["event"] == "stop"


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
