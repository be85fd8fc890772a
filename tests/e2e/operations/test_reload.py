"""Changing the policy of a running proxy."""

import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import websockets
from harness.admin import SOCKET, Admin, granting_proxy, login
from harness.operations import policy_text, reload, replace_policy
from harness.protocols.tunnels import RawServer
from harness.protocols.versions import StreamClient
from harness.protocols.websocket import EchoServer
from harness.protocols.wire import CHUNKED, Cut, chunk, head, last_chunk
from harness.proxy import ANY_PORT
from harness.services.issuers import OAuth2Issuer
from harness.support import PENSTOCK, masked, new_secret, wait_for

ADMIN = {"admin": SOCKET}


@pytest.fixture
def proxy(lab, upstream):
    return lab.proxy(upstream.rule(), server=ADMIN)


def rewrite(proxy, text):
    proxy.policy_file.write_text(text)


def hang_up(proxy, text):
    replace_policy(proxy, text)
    proxy.process.send_signal(signal.SIGHUP)


@pytest.mark.parametrize("change", [rewrite, replace_policy, hang_up])
def test_the_next_request_on_an_open_connection_meets_the_new_policy(proxy, client, upstream, change):
    assert client.request("GET", "/old").status == 200
    change(proxy, policy_text(proxy, upstream.rule(paths="/new")))
    wait_for(lambda: "penstock: reloaded" in proxy.stderr, "the reload")
    assert client.request("GET", "/old").outcome == "path_not_allowed"
    assert client.request("GET", "/new").status == 200
    proxy.audit.one(event="reload", action="apply")


def test_sighup_reloads_an_unchanged_file(proxy):
    proxy.process.send_signal(signal.SIGHUP)
    proxy.audit.one(event="reload", action="apply")


def test_an_edit_during_the_start_is_noticed(lab, proxy):
    """More warnings than a pipe holds keep the second proxy waiting, once it has read its policy."""
    proxy.stop()
    replace_policy(proxy, policy_text(proxy, *["twice.test"] * 3000))
    command = [PENSTOCK, "serve", "--policy", proxy.policy_file]
    process = lab.enter_context(subprocess.Popen(command, env=proxy.env, stderr=subprocess.PIPE, text=True))
    lab.callback(process.send_signal, signal.SIGINT)
    assert "warning" in process.stderr.readline()
    replace_policy(proxy, policy_text(proxy))
    said = []
    threading.Thread(target=lambda: said.extend(process.stderr), daemon=True).start()
    wait_for(lambda: said and said[-1].startswith("penstock: reloaded"), "the reload")


def test_a_swap_of_a_link_on_the_way_is_noticed(proxy, client, upstream):
    """As Kubernetes updates a ConfigMap."""
    for number, path in enumerate(["/a", "/b"], 1):
        (proxy.directory / f"..{number}").mkdir()
        (proxy.directory / f"..{number}/policy").write_text(policy_text(proxy, upstream.rule(paths=path)))
        (proxy.directory / "link").symlink_to(f"..{number}")
        (proxy.directory / "link").replace(proxy.directory / "..data")
        if number == 1:
            (proxy.directory / "link").symlink_to("..data/policy")
            (proxy.directory / "link").replace(proxy.policy_file)
        wait_for(lambda: proxy.stderr.count("penstock: reloaded") == number, "the reload")
        assert client.request("GET", path).status == 200


def test_a_file_is_not_loaded_until_its_writer_is_done(proxy, client):
    with open(proxy.policy_file, "w") as file:
        file.write(policy_text(proxy))
        file.flush()
        assert "is being written" in Admin(proxy).call("POST", "/v1/reload").json()["error"]["message"]
        time.sleep(0.6)  # Three looks at the file.
        assert client.request().status == 200
    proxy.audit.one(event="reload", action="apply")
    assert client.request().status == 403


def test_a_bad_policy_changes_nothing(proxy, client, upstream):
    server = proxy.policy["server"]
    unreadable = {"detectors": [], "values": [{"env": "UNSET"}]}
    for sections, cause in [
        ({"tols": {}}, "policy.json:1:"),
        ({"redaction": unreadable | {"patterns": {"ticket": "ACME-[0-9]{8}"}}}, "UNSET"),
        ({"server": server | {"workers": 3}}, "server.workers cannot change while the proxy runs; restart"),
        ({"server": server | {"listen": [ANY_PORT, ANY_PORT]}}, "server.listen"),
        ({"audit": {"path": "other.jsonl"}}, "audit.path"),
    ]:
        answer = reload(proxy, **sections)
        assert answer.status == 400 and cause in answer.json()["error"]["message"]
        wait_for(lambda: any(cause in r["message"] for r in proxy.audit.find(event="reload")), "the record")
        assert cause in proxy.stderr
        assert client.request("POST", body=b"ACME-12345678").status == 200
        assert upstream.requests[-1].body == b"ACME-12345678"


def test_100_reloads_under_load_fail_no_permitted_request(lab, upstream):
    proxy = lab.injecting_proxy(upstream, server=ADMIN)
    done = threading.Event()

    def load(fetch):
        statuses = [fetch().status]
        while not done.is_set():
            statuses.append(fetch().status)
        return statuses

    ways = [proxy.open(upstream).request, StreamClient(lab, proxy, upstream).request, lambda: proxy.fetch(upstream)]
    with ThreadPoolExecutor() as pool:
        running = [pool.submit(load, way) for way in ways]
        try:
            for number in range(100):
                assert reload(proxy, f"host{number}.test", upstream.rule(credential="key")).status == 200
        finally:
            done.set()
    for each in running:
        assert len(each.result()) > 1 and set(each.result()) == {200}
    assert {request.header("Authorization") for request in upstream.requests} == {f"Bearer {lab.secret}"}


def test_limits_keep_their_counts(lab, upstream):
    rule = upstream.rule(limits={"requests": "2/h"})
    proxy = lab.proxy(rule, server=ADMIN)
    assert proxy.fetch(upstream).status == 200
    assert reload(proxy, "inserted.test", rule).status == 200
    assert [proxy.fetch(upstream).status for _ in range(2)] == [200, 429]


def test_only_a_changed_credential_is_minted_again(lab, upstream):
    issuer = OAuth2Issuer(lab)
    source = issuer.source()
    proxy = lab.injecting_proxy(upstream, credential={"source": source}, server=ADMIN)
    changed = {"key": {"source": source, "inject": {"header": "X-Key"}}}
    for sections, tokens in [({}, 1), ({}, 1), ({"credentials": changed}, 2)]:
        assert reload(proxy, upstream.rule(credential="key"), **sections).status == 200
        assert proxy.fetch(upstream).status == 200
        assert len(issuer.issued) == tokens


def test_a_grant_lasts_until_its_tool_is_gone(lab, upstream):
    proxy, admin = granting_proxy(lab, upstream.rule())
    grant = admin.create()
    assert reload(proxy, tools=proxy.policy["tools"]).status == 200
    assert proxy.tunnel(upstream, login(grant)).request().status == 200
    assert reload(proxy, upstream.rule()).status == 200
    assert admin.list() == []
    proxy.audit.one(event="grant", action="revoke")


def test_listener_keys_uids_and_redaction_reload(lab, proxy, client, upstream):
    def listening(**keys):
        return proxy.policy["server"] | {"listen": [{"address": ANY_PORT, **keys}]}

    tools = {"default": {}, "other": {"allow": [upstream.rule()]}}
    assert reload(proxy, tools=tools, server=listening(tool="other")).status == 200
    assert client.request().status == 200
    assert reload(proxy, tools=tools, server=listening(tool="other", **{"from": "127.0.0.9"})).status == 200
    assert client.request().outcome == "unknown_tool"

    (lab.directory / "value").write_text(secret := new_secret())
    tools["other"]["match"] = {"uid": os.getuid()}
    assert reload(proxy, tools=tools, redaction={"values": [{"file": "value"}]}).status == 200
    assert client.request("POST", body=secret.encode()).status == 200
    assert upstream.requests[-1].body.decode() == masked(secret)


def test_only_streams_that_lost_their_permission_are_cut(proxy, upstream):
    finish = threading.Event()

    def script(wire, _request):
        wire.send(head("HTTP/1.1 200 OK", CHUNKED) + chunk(b"part\n"))
        finish.wait()
        wire.send(last_chunk())

    upstream.script = script
    kept, lost = proxy.open(upstream), proxy.open(upstream)
    kept.begin("GET", "/kept")
    lost.begin("GET", "/lost")
    kept_answer, lost_answer = kept.read_head(), lost.read_head()
    assert reload(proxy, upstream.rule(paths="/kept")).status == 200
    with pytest.raises(Cut):
        lost.read_body(lost_answer)
    finish.set()
    assert kept.read_body(kept_answer).body == b"part\n"
    assert proxy.audit.one(path="/lost")["reason"] == "path_not_allowed"


@pytest.mark.parametrize("loss", ["addresses", "credential"])
def test_a_request_that_awaits_its_response_is_refused(lab, upstream, loss):
    proxy = lab.injecting_proxy(upstream, server=ADMIN)
    release = upstream.hold()
    client = proxy.open(upstream)
    client.begin()
    wait_for(lambda: upstream.requests, "the request to arrive")
    rule = upstream.rule(credential="key")
    del rule[loss]
    assert reload(proxy, rule).status == 200
    answer = client.read_response()
    release.set()
    assert answer.status == 403 and b"the policy was reloaded" in answer.body


@pytest.mark.parametrize("inspected", [False, True], ids=["removed", "inspected"])
def test_a_tunnel_lasts_as_long_as_its_rule(lab, inspected):
    server = RawServer(lab)
    proxy = lab.proxy(server.rule(mode="tcp"), server=ADMIN)
    client, far_end = proxy.tunnel(server), server.accept()
    assert reload(proxy, "other.test", server.rule(mode="tcp")).status == 200
    client.send(b"still here")
    assert far_end.read(10) == b"still here"
    assert reload(proxy, server.rule() if inspected else "other.test").status == 200
    assert client.drain() == far_end.drain() == b""
    assert "the policy was reloaded" in proxy.audit.one(event="tunnel")["message"]


def test_a_tunnel_that_a_reload_refuses_before_it_dials_uses_no_limit(lab, upstream):
    rule = upstream.rule(mode="passthrough", limits={"requests": "1/min"})
    proxy = lab.proxy(rule, server=ADMIN)
    client, answer = proxy.connect(upstream.authority)
    assert answer.status == 200
    assert reload(proxy, upstream.rule()).status == 200
    with pytest.raises(OSError):
        client.start_tls(proxy.trust, server_hostname=upstream.host)
    assert reload(proxy, rule).status == 200
    assert proxy.connect(upstream.authority)[1].status == 200


def test_a_websocket_lasts_as_long_as_its_rule(lab):
    server = EchoServer(lab)
    proxy = lab.proxy(server.rule(), server=ADMIN)

    async def talk(client):
        assert reload(proxy, server.rule(methods="WEBSOCKET")).status == 200
        await client.send("hello")
        assert await client.recv() == "hello"
        assert reload(proxy, server.rule(methods="GET")).status == 200
        with pytest.raises(websockets.ConnectionClosedError):
            await client.recv()

    server.converse(proxy, talk)
    assert proxy.audit.one()["reason"] == "method_not_allowed"
