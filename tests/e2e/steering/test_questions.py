"""Ask on first use."""

import json

import pytest
from harness.admin import SOCKET, Desk
from harness.operations import reload
from harness.support import PENSTOCK, wait_for


def asking(upstream, *rules, **keys):
    """The first rule lends its addresses to those that are offered."""
    return {"default": {"ask": True, "allow": [upstream.rule(paths="/known"), *rules], **keys}}


@pytest.fixture
def desk(lab, upstream):
    tools = asking(upstream, deny=[{"host": upstream.host, "paths": "/closed"}])
    return Desk(lab.proxy(tools=tools, redaction={"values": [{"env": "API_KEY"}]}, server={"admin": SOCKET}))


def begin(desk, site, *request):
    client = desk.proxy.open(site)
    client.begin(*request)
    return client


def await_company(desk, count):
    return wait_for(lambda: (question := desk.wait())["count"] == count and question, f"{count} requests to wait")


def test_once_allows_what_waits_and_no_more(lab, desk, upstream):
    client = begin(desk, upstream, "POST", "/pay?to=bob", {"Penstock-Justification": f"see {lab.secret}"}, b"5")
    question = desk.wait()
    assert (question["kind"], question["url"]) == ("question", upstream.url("/pay?to=bob"))
    assert question["justification"] == "see " + "*" * len(lab.secret)
    assert [choice["width"] for choice in question["choices"]] == ["request"]
    assert upstream.connections == [] and lab.dns.lookups(upstream.host) == 0

    assert desk.decide(question).json()["scope"] == "once" and client.read_response().status == 200
    sent = upstream.only_request
    assert sent.body == b"5" and sent.header("Penstock-Justification") is None
    assert desk.proxy.audit.one(decision="allow")["decided_by"]["via"] == "socket"
    client.begin("POST", "/pay", {}, b"6")
    assert desk.wait()["id"] != question["id"]


def test_requests_for_one_host_make_one_question(desk, upstream):
    readers = [begin(desk, upstream, "GET", "/0")]
    desk.wait()
    readers += [begin(desk, upstream, "GET", f"/{number}") for number in range(1, 12)]
    writer = begin(desk, upstream, "DELETE", "/0")
    question = await_company(desk, 13)
    assert len(question["others"]) == 10 and desk.actions(1) == ["ask"]

    assert desk.decide(question, scope="run", width="host").status == 200
    assert [reader.read_response().status for reader in readers] == [200] * 12
    assert desk.proxy.fetch(upstream, "GET", "/later").status == 200
    assert desk.decide(again := desk.wait(), "deny").status == 200 and again["method"] == "DELETE"
    assert writer.read_response().outcome == "approval_denied"


def test_after_a_denial_nobody_is_asked_again(desk, upstream):
    client = begin(desk, upstream, "GET", "/a")
    desk.decide(desk.wait(), "deny", message="use the mirror")
    for refusal in (client.read_response(), client.request("GET", "/b")):
        assert refusal.outcome == "approval_denied" and b"use the mirror" in refusal.body
    assert desk.actions(2) == ["ask", "deny"] and client.request("GET", "/known").status == 200


def test_a_deny_rule_asks_nobody(desk, upstream):
    assert desk.proxy.fetch(upstream, "GET", "/closed").outcome == "denied_by_rule"


def test_for_good_from_the_command_line(lab, desk, upstream):
    client = begin(desk, upstream, "GET", "/a")
    short = desk.wait()["id"][:8]
    command = [PENSTOCK, "approvals", "--policy", desk.proxy.policy_file]
    assert "--width host" in lab.run(*command, "list").stdout
    assert "only these widths" in lab.run(*command, "approve", short, "--width", "preset", check=False).stderr
    assert "saved it in" in lab.run(*command, "approve", short, "--scope", "always").stdout
    assert client.read_response().status == 200
    assert json.loads(desk.proxy.policy_file.read_text())["tools"]["default"]["allow"][1]["host"].endswith("/a")


def test_a_question_outlasts_a_reload_until_a_rule_settles_it(desk, upstream):
    client = begin(desk, upstream, "GET", "/a")
    question = desk.wait()
    assert reload(desk.proxy, tools=asking(upstream, "other.test")).status == 200
    assert desk.wait()["id"] == question["id"]
    assert reload(desk.proxy, tools=asking(upstream, upstream.rule())).status == 200
    assert client.read_response().status == 200 and desk.actions(2) == ["ask", "withdraw"]


def test_what_was_allowed_once_outlasts_a_reload_but_not_a_deny_rule(desk, upstream):
    upstream.hold()
    client = begin(desk, upstream, "GET", "/a")
    desk.decide(desk.wait())
    wait_for(lambda: upstream.requests, "the request")
    assert reload(desk.proxy, tools=asking(upstream)).status == 200
    assert reload(desk.proxy, tools=asking(upstream, deny=[upstream.host])).status == 200
    assert client.read_response().outcome == "denied_by_rule"


def test_a_client_that_gives_up_is_recorded_as_refused(desk, upstream):
    client = begin(desk, upstream, "GET", "/a")
    desk.wait()
    client.close()
    assert desk.proxy.audit.one(decision="deny")["reason"] == "path_not_allowed" and desk.waiting() == []


def test_a_secret_in_the_path_reaches_no_rule(lab, desk, upstream):
    begin(desk, upstream, "GET", f"/{lab.secret}")
    question = desk.wait()
    assert lab.secret not in json.dumps(question) and [each["width"] for each in question["choices"]] == ["host"]


def test_a_raw_connection_is_offered_a_tunnel(lab, desk):
    database = lab.upstream("db.test", tls=False)
    client, answer = desk.proxy.connect(database.authority)
    client.send(b"\r\n")
    question = desk.wait()
    assert answer.status == 200 and question["url"] == f"tcp://{database.authority}"
    assert question["choices"] == [{"width": "tunnel", "rule": f"{{host: db.test, ports: {database.port}, mode: tcp}}"}]
    assert desk.decide(question, rule=json.dumps(database.rule(mode="tcp"))).status == 200
    wait_for(lambda: database.connections, "the tunnel")


def test_the_webhook_hears_of_a_question(lab, upstream):
    receiver = lab.upstream("hooks.test")
    server = {"admin": SOCKET, "webhook": {"url": receiver.url("/hook")}}
    desk = Desk(lab.proxy(tools=asking(upstream), server=server))
    begin(desk, upstream, "GET", "/a")
    told = json.loads(wait_for(lambda: receiver.requests and receiver.requests[0].body, "the event"))
    assert (told["event"], told["id"]) == ("approval", desk.wait()["id"]) and "asks whether to allow" in told["text"]


def test_once_releases_only_the_request_that_was_shown(desk, upstream):
    shown = begin(desk, upstream, "DELETE", "/tmp/*")
    desk.wait()
    begin(desk, upstream, "DELETE", "/prod")
    assert desk.decide(await_company(desk, 2)).status == 200 and shown.read_response().status == 200
    assert desk.wait()["url"] == upstream.url("/prod") and upstream.only_request.target == "/tmp/*"
    assert desk.proxy.audit.one(decision="allow")["rule"] == "added[once]"


def test_removing_an_answers_rule_cuts_its_request(desk, upstream):
    upstream.hold()
    client = begin(desk, upstream, "GET", "/a")
    desk.decide(desk.wait(), scope="run")
    wait_for(lambda: upstream.requests, "the request")
    assert desk.call("DELETE", "/v1/rules/1").status == 204 and client.read_response().outcome == "path_not_allowed"
