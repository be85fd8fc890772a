"""Starting, draining, stopping, and running short of descriptors."""

import os
import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.faults import is_sanitized
from harness.network import bound_socket
from harness.operations import METRICS, monitor
from harness.protocols.versions import StreamClient
from harness.protocols.wire import CHUNKED, Cut, chunk, head
from harness.support import PENSTOCK, program, wait_for


def test_a_taken_port_stops_the_start(lab):
    with bound_socket() as taken:
        taken.listen()
        address = "%s:%d" % taken.getsockname()
        proxy = lab.launch(server={"listen": [{"address": address}]})
        assert proxy.await_exit() != 0
    assert address in proxy.stderr and "penstock: ready" not in proxy.stderr


def drain(proxy):
    proxy.process.terminate()
    wait_for(lambda: "penstock: draining" in proxy.stderr, "the drain to begin")


def is_refused(proxy):
    try:
        proxy.dial().close()
    except ConnectionError:
        return True
    return False


def test_a_drain_lets_running_requests_finish_and_closes_the_rest(lab, upstream):
    proxy = lab.proxy(upstream.rule(), server=METRICS)
    idle, silent, running = proxy.open(upstream), proxy.dial(), proxy.open(upstream)
    assert idle.request().status == 200
    release = upstream.hold()
    running.begin("GET", "/long")
    wait_for(lambda: len(upstream.requests) == 2, "the request to arrive")
    assert monitor(proxy, "/readyz").status == 200

    drain(proxy)
    assert (monitor(proxy, "/readyz").status, monitor(proxy, "/healthz").status) == (503, 200)
    assert monitor(proxy, "/readyz").header("Connection") == "close"
    assert idle.drain() == silent.drain() == b""
    wait_for(lambda: is_refused(proxy), "the listener to close")
    release.set()
    answer = running.read_response()
    assert (answer.status, answer.body, answer.header("Connection")) == (200, b"ok", "close")
    running.close()
    assert proxy.await_exit() == 0
    assert "reason" not in proxy.audit.one(path="/long") and "cutting" not in proxy.stderr


def test_a_drain_tells_http_2_clients_to_go_away(lab, proxy, upstream):
    idle = StreamClient(lab, proxy, upstream)
    assert idle.request().status == 200
    release = upstream.hold()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lab.curl, proxy, "--http2", "-w", " %{http_version}", upstream.url())
        wait_for(lambda: len(upstream.requests) == 2, "the request to arrive")
        drain(proxy)
        wait_for(lambda: idle.connection.goaway_code == 0, "a GOAWAY")
        release.set()
        assert running.result().stdout == "ok 2"
    assert proxy.await_exit() == 0
    assert "cutting" not in proxy.stderr


@pytest.mark.parametrize("after_a_drain", [False, True], ids=["sigint", "second_sigterm"])
def test_an_exchange_open_at_a_stop_is_cut_and_recorded(proxy, client, upstream, after_a_drain):
    upstream.reply(head("HTTP/1.1 200 OK", CHUNKED) + chunk(b"part\n"))
    client.begin("GET", "/long")
    answer = client.read_head()
    if after_a_drain:
        drain(proxy)
    proxy.process.send_signal(signal.SIGTERM if after_a_drain else signal.SIGINT)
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


def test_a_start_with_too_few_descriptors_ends_in_a_message(lab):
    if is_sanitized():
        pytest.skip("UBSan needs a pipe to check a virtual call, and reports a false error without one")
    proxy = lab.proxy()
    proxy.stop()
    for limit in range(10, 100):
        command = [program("prlimit"), f"--nofile={limit}", PENSTOCK, "serve", "--policy", proxy.policy_file]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=proxy.env) as serving:
            said = next((line for line in serving.stderr if "ready" in line or "open files" in line), "")
            serving.terminate()
            serving.stderr.read()
        assert said and serving.returncode == (0 if "ready" in said else 2), limit
        if "ready" in said:
            break
    assert "ready" in said and limit > 10
