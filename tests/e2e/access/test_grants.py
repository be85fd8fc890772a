"""Grants: who they let in, and what happens when they end."""

import json
import sys

import pytest
from harness.admin import SOCKET, granting_proxy, login
from harness.protocols.tunnels import RawServer, counted, socks_request
from harness.protocols.wire import CHUNKED, Cut, chunk, head
from harness.proxy import ANY_PORT, basic
from harness.support import PENSTOCK, ROOT

ELSEWHERE = "127.0.0.7"
ASKED = "proxy_auth_required"


def outcome(proxy, site, headers=None, **options):
    return proxy.absolute(site, **options).request("GET", "/", headers).outcome


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_the_proxy_url_works_until_the_grant_is_revoked(lab, upstream, scheme):
    proxy, admin = granting_proxy(lab, upstream.rule())
    grant = admin.create(ttl="1h", labels={"job": "42", "slip": "a\nb"})
    curl = ["curl", "-sS", "--cacert", proxy.ca_file, "--proxy", grant["proxy_url"].replace("http", scheme, 1)]
    assert lab.run(*curl, upstream.url()).stdout == "ok"
    assert proxy.audit.one(status=200, grant=grant["id"], tool="task")["labels"] == {"job": "42", "slip": "a\nb"}
    admin.revoke(grant)
    assert lab.run(*curl, upstream.url(), check=False).returncode != 0
    proxy.audit.one(reason="grant_revoked")
    made, ended = proxy.audit.wait(2, event="grant", grant=grant["id"], labels=grant["labels"])
    assert (made["action"], made["expires_at"], ended["action"]) == ("create", grant["expires_at"], "revoke")
    assert len(upstream.requests) == 1


def test_grant_only_has_no_other_way_in_and_nothing_falls_through(lab, site):
    match = [{"token": {"env": "API_KEY"}}, {"source": ELSEWHERE}]
    proxy, admin = granting_proxy(lab, site.rule(), match=match, tools={"default": {"allow": [site.rule()]}})
    grant, ended = admin.create(), admin.create()
    admin.revoke(ended)
    assert outcome(proxy, site, source=ELSEWHERE) == ASKED
    for wrong in [{"token": lab.secret}, {"token": grant["token"][:-1]}, {"tool": "default"}]:
        assert outcome(proxy, site, login(grant | wrong)) == ASKED
    assert outcome(proxy, site, login(ended)) == "grant_revoked"
    assert not site.requests
    assert (outcome(proxy, site), outcome(proxy, site, login(grant))) == (200, 200)
    assert "grant" not in proxy.audit.one(tool="default")


def test_a_source_needs_no_token_and_its_token_works_nowhere_else(lab, site):
    other = {"allow": [site.rule()], "match": [{"source": ELSEWHERE}, {"token": {"env": "API_KEY"}}]}
    listen = [{"address": ANY_PORT}, {"address": ANY_PORT, "mode": "transparent"}]
    proxy, admin = granting_proxy(lab, site.rule(), tools={"other": other}, server={"listen": listen})
    grant = admin.create(source=ELSEWHERE)
    assert outcome(proxy, site, login(grant)) == ASKED
    assert proxy.transparent(site, via=1).request().outcome == "unknown_tool"
    assert outcome(proxy, site, {"Proxy-Authorization": basic("other", "wrong")}, source=ELSEWHERE) == ASKED

    assert outcome(proxy, site, source=ELSEWHERE) == 200
    assert outcome(proxy, site, login(grant), source=ELSEWHERE) == 200
    transparent = proxy.transparent(site, via=1, source=ELSEWHERE)
    assert transparent.request().outcome == 200
    proxy.audit.wait(3, tool="task", grant=grant["id"])
    assert outcome(proxy, site, {"Proxy-Authorization": basic("other", lab.secret)}, source=ELSEWHERE) == 200
    assert "grant" not in proxy.audit.one(tool="other")
    admin.revoke(grant)
    assert transparent.drain() == b""


def test_a_listeners_tool_is_final_but_its_grants_count(lab, site):
    listen = [{"address": ANY_PORT, "tool": "other"}, {"address": ANY_PORT, "tool": "task"}]
    tools = {"other": {"allow": [site.rule()]}}
    proxy, admin = granting_proxy(lab, site.rule(), tools=tools, server={"listen": listen})
    own, foreign = admin.create("other"), admin.create("task")
    assert foreign["proxy_url"].endswith(f":{proxy.ports[1]}")
    assert outcome(proxy, site, login(foreign)) == 200
    assert "grant" not in proxy.audit.one(tool="other")
    assert outcome(proxy, site, login(own)) == 200
    proxy.audit.one(tool="other", grant=own["id"])
    assert [outcome(proxy, site, each, via=1) for each in (None, login(own), login(foreign))] == [ASKED, ASKED, 200]
    admin.revoke(own)
    assert outcome(proxy, site, login(own)) == "grant_revoked"


def test_per_client_limits_count_by_grant(lab, site):
    proxy, admin = granting_proxy(lab, site.rule(), limits={"requests": "1/day", "per": "client"})
    first, second = admin.create(), admin.create()
    assert [outcome(proxy, site, login(each)) for each in (first, second)] == [200, 200]
    assert outcome(proxy, site, login(first), source=ELSEWHERE) == "rate_limited"


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_the_end_of_a_grant_cuts_its_streams_and_tunnels_on_every_worker(lab, upstream, ending):
    def endless(wire, _request):
        wire.send(head("HTTP/1.1 200 OK", CHUNKED) + chunk(b"tick\n"))
        wire.drain()

    upstream.script = endless
    raw = RawServer(lab)
    proxy, admin = granting_proxy(lab, upstream.rule(), raw.rule(mode="tcp"))
    assert proxy.trust
    grant, spared = admin.create(ttl="2s" if ending == "expired" else "1h"), admin.create()
    streams = [proxy.tunnel(upstream, login(grant)) for _ in range(2)]
    for client in streams:
        client.begin()
        assert (client.read_head().status, client.read_chunk()) == (200, b"tick\n")
    socks = proxy.dial()
    socks.send(b"\5\1\2\1" + counted(b"task") + counted(grant["token"].encode()) + socks_request(raw.host, raw.port))
    assert socks.read(14)[:6] == b"\5\2\1\0\5\0"
    far_end = raw.accept()
    bystander, bystanders_end = proxy.tunnel(raw, login(spared)), raw.accept()

    if ending == "revoked":
        admin.revoke(grant)
    for wire in [*streams, socks, far_end]:
        with pytest.raises(Cut):
            wire.read(1)
    proxy.audit.wait(3, grant=grant["id"], reason=f"grant_{ending}", decision="allow")
    proxy.audit.one(event="grant", grant=grant["id"], action=ending[:-1])
    assert proxy.connect(upstream.authority, login(grant))[1].outcome == f"grant_{ending}"
    assert [each["id"] for each in admin.list()] == [spared["id"]]
    bystander.send(b"hi")
    assert bystanders_end.read(2) == b"hi"


def test_a_token_reaches_no_upstream_record_or_message(lab, site):
    proxy, admin = granting_proxy(lab, site.rule())
    grant, ended = admin.create(), admin.create()
    admin.revoke(ended)
    token = grant["token"]
    labelled = admin.create(labels={"oops": token})
    proxy.absolute(site).request("POST", f"/{token}/{ended['token']}", login(grant), f"t={token}\n".encode())
    complaint = admin.call("POST", "/v1/grants", {token: 1})
    proxy.audit.one(status=200)
    seen = f"{site.only_request} {proxy.audit.records()} {proxy.stderr} {admin.list()} {labelled} {complaint}"
    assert token[-32:] not in seen and ended["token"][-32:] not in seen


def test_the_commands(lab, site):
    proxy, admin = granting_proxy(lab, site.rule())

    def grant(*arguments):
        return lab.run(PENSTOCK, "grant", *arguments, "--policy", proxy.policy_file, check=False)

    made = json.loads(grant("create", "--ttl", "1h", "--source", "127.0.0.1", "--label", "a=b=c", "--json").stdout)
    assert (made["tool"], made["source"], made["labels"]) == ("task", "127.0.0.1", {"a": "b=c"})
    plain = dict(line.split() for line in grant("create").stdout.splitlines())
    assert lab.run("curl", "-sS", "--proxy", plain["proxy_url"], site.url()).stdout == "ok"
    assert [line.split()[0] for line in grant("list").stdout.splitlines()] == ["ID", made["id"], plain["id"]]
    assert json.loads(grant("list", "--json").stdout) == {"grants": admin.list()}
    revoked = [grant("revoke", made["id"]) for _ in range(2)]
    assert [(each.returncode, each.stdout) for each in revoked] == [(0, f"grant {made['id']} is revoked\n"), (1, "")]
    narrowed = json.loads(grant("create", "--deny", "a.test", "--json").stdout)
    grant("freeze", narrowed["id"])
    assert [line.split()[4] for line in grant("list").stdout.splitlines()] == ["STATE", "live", "frozen,narrowed"]
    refused = grant("create", "--ttl", "soon")
    assert refused.returncode == 2 and "`ttl` must be a duration" in refused.stderr
    proxy.stop()
    proxy.audit.one(event="grant", grant=plain["id"], action="revoke")
    unreachable = grant("list")
    assert unreachable.returncode == 2 and "is `penstock serve` running" in unreachable.stderr


def test_the_example_router_takes_a_grant_for_each_call(lab, site):
    proxy, admin = granting_proxy(lab, site.rule())
    router = [sys.executable, ROOT / "configs/examples/tool_router.py", admin.address, "task"]
    for call in ["one", "two"]:
        assert lab.run(*router, call, "curl", "-sS", site.url()).stdout == "ok"
        assert admin.list() == []
    assert len({proxy.audit.one(labels={"call": call})["grant"] for call in ["one", "two"]}) == 2


def test_a_run_is_one_grant(runner, upstream):
    runner.allow(tools={"task": {"allow": [upstream.rule()], "grant_only": True}}, server={"admin": SOCKET})
    assert runner.run("curl", "-sS", upstream.url()).stdout == "ok"
    records = runner.audit.records()
    events = [each.get("action", each["event"]) for each in records]
    assert events == ["start", "create", "begin", "request", "revoke", "stop"]
    assert len({each["grant"] for each in records[1:5]}) == 1
