"""A real gRPC client and server, each in its own process, since the library's threads outlive a test's network."""

import json
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from harness.network import bound_socket
from harness.protocols.versions import H2
from harness.support import MIB, PATIENCE, ROOT, masked, text_of, wait_for
from harness.upstream import Site

PEERS = ROOT / "tests" / "e2e" / "peers"


def start_server(lab, *, tls=True):
    command = [sys.executable, PEERS / "grpc_server.py", *(lab.ca.issue("rpc.test") if tls else ())]
    pipe = subprocess.PIPE
    process = lab.enter_context(subprocess.Popen(command, env=lab.env, stdin=pipe, stdout=pipe, text=True))
    lab.callback(process.kill)
    lab.dns.add("rpc.test", "127.0.0.1")
    site = Site("rpc.test", int(process.stdout.readline()), tls)
    site.output = process.stdout
    return site


@pytest.fixture
def upstream(lab):
    return start_server(lab)


@pytest.fixture
def proxy(lab, upstream):
    return lab.injecting_proxy(upstream)


def call(lab, proxy, site, method, *messages):
    env = proxy.sandbox_environment(lab.env)
    arguments = [PEERS / "grpc_client.py", site.url(f"/test.Peer/{method}"), PATIENCE]
    done = lab.run(sys.executable, *arguments, env=env, input=json.dumps(messages or [""]))
    return SimpleNamespace(**json.loads(done.stdout))


@pytest.mark.parametrize("tls, size", [(True, 0), (True, 3 * MIB), (False, 100)])
def test_unary(lab, tls, size):
    upstream = start_server(lab, tls=tls)
    proxy = lab.injecting_proxy(upstream, credential={"plaintext": not tls})
    outcome = call(lab, proxy, upstream, "unary", text_of(size).decode())
    assert (outcome.code, outcome.head["first"], outcome.trailers["last"]) == ("OK", "head", "tail")
    assert outcome.replies == [text_of(size).decode()]
    assert "reason" not in proxy.audit.one(protocol=H2, path="/test.Peer/unary", status=200)


def test_the_credential_is_injected_and_never_returned(lab, proxy, upstream):
    outcome = call(lab, proxy, upstream, "whoami")
    assert outcome.code == "OK", outcome
    assert upstream.output.readline() == f"Bearer {lab.secret}\n"
    assert [*outcome.replies, outcome.trailers["last"]] == [f"Bearer {masked(lab.secret)}"] * 2


def test_server_streaming(lab, proxy, upstream):
    outcome = call(lab, proxy, upstream, "count", "500")
    assert (outcome.code, outcome.replies) == ("OK", [str(number) for number in range(500)])


def test_ping_pong_is_not_held_back_by_the_scanner(lab, proxy, upstream):
    # Each ends in what could be the start of a secret. A second's wait for each would pass the call's deadline.
    messages = [f"message-{number}" for number in range(3 * PATIENCE)]
    outcome = call(lab, proxy, upstream, "chat", *messages)
    assert (outcome.code, outcome.replies) == ("OK", [message.upper() for message in messages])


def test_a_trailers_only_error(lab, proxy, upstream):
    outcome = call(lab, proxy, upstream, "fail")
    assert (outcome.code, outcome.details, outcome.replies) == ("NOT_FOUND", "no such thing: 100% ✓", [])


def check_refusal(lab, proxy, site, method, code, reason):
    outcome = call(lab, proxy, site, method)
    assert (outcome.code, (outcome.head | outcome.trailers).get("penstock-reason")) == (code, reason), outcome
    assert re.fullmatch(rf"penstock: .{{20,}} \({reason}\).*", outcome.details, re.S)


def test_a_403_is_permission_denied(lab, upstream):
    proxy = lab.proxy(upstream.rule(paths=["/test.Peer/unary"]))
    check_refusal(lab, proxy, upstream, "chat", "PERMISSION_DENIED", "path_not_allowed")
    proxy.audit.one(decision="deny", reason="path_not_allowed", protocol=H2)


def test_a_429_is_resource_exhausted(lab, upstream):
    proxy = lab.proxy(upstream.rule(limits={"requests": "1/h"}))
    assert call(lab, proxy, upstream, "unary").code == "OK"
    check_refusal(lab, proxy, upstream, "unary", "RESOURCE_EXHAUSTED", "rate_limited")


def test_a_502_is_unavailable(lab):
    lab.dns.add("rpc.test", "127.0.0.1")
    site = Site("rpc.test", lab.enter_context(bound_socket()).getsockname()[1], tls=True)
    check_refusal(lab, lab.proxy(site.rule()), site, "unary", "UNAVAILABLE", "connect_failed")


def test_a_503_is_unavailable(lab):
    site = Site("rpc.test", 443, tls=True)  # On another port, the CONNECT would be refused.
    proxy = lab.proxy(site.rule(), audit={}, stdout=subprocess.PIPE)
    proxy.process.stdout.close()
    denied = Site("denied.test", 80, tls=False)
    wait_for(lambda: proxy.fetch(denied).outcome == "audit_unavailable", "the failed write to be noticed")
    check_refusal(lab, proxy, site, "unary", "UNAVAILABLE", "audit_unavailable")


def test_a_504_is_deadline_exceeded(lab, upstream):
    proxy = lab.proxy(upstream.rule(), upstream={"timeouts": {"first_byte": "300ms"}})
    check_refusal(lab, proxy, upstream, "hang", "DEADLINE_EXCEEDED", "upstream_timeout")
