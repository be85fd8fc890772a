"""Requests that wait for a person: what is shown, what is sent, and every way in which the wait ends."""

import base64
import contextlib
import gzip
import json
import os
import pwd
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.admin import SOCKET, Desk, granting_proxy, login
from harness.operations import reload
from harness.protocols.versions import StreamClient
from harness.protocols.wire import CHUNKED, chunk, head, last_chunk
from harness.proxy import ANY_PORT
from harness.runner import Terminal, finish
from harness.services.issuers import OAuth2Issuer
from harness.support import MIB, PENSTOCK, masked, text_of, wait_for
from protocols.test_git import Git, seeded_server

ADMIN = {"admin": SOCKET}
WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
KEY = {"Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}  # The example of RFC 6455 1.3.
ACCEPT = {"Sec-WebSocket-Accept": "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="}


@pytest.fixture
def desk(lab, upstream):
    """Writes need approval, though a broader rule comes first."""
    asking = upstream.rule(name="writes", methods=["POST", "DELETE", "WEBSOCKET"], approval=True)
    credentials = {"key": {"source": {"env": "API_KEY"}}}
    return Desk(lab.proxy(upstream.rule(credential="key"), asking, credentials=credentials, server=ADMIN))


def begin(desk, site, *request, **options):
    client = desk.proxy.open(site)
    client.begin(*request, **options)
    return client


def cli(lab, desk, *arguments, **options):
    return lab.run(PENSTOCK, "approvals", *arguments, "--policy", desk.proxy.policy_file, **options)


def test_what_is_approved_is_what_is_sent_once(lab, desk, upstream):
    client = begin(desk, upstream, "POST", "/pay?to=bob", {"X-Note": lab.secret}, f"amount=5 {lab.secret}".encode())
    shown = desk.wait()
    assert upstream.connections == [] and lab.dns.lookups(upstream.host) == 0
    assert (shown["method"], shown["url"]) == ("POST", upstream.url("/pay?to=bob"))
    assert (shown["tool"], shown["rule"], shown["credential"]) == ("default", "writes", "key")
    assert shown["headers"] == [["x-note", masked(lab.secret)]] and "hides_secrets" not in shown
    assert shown["body"]["text"] == f"amount=5 {masked(lab.secret)}"

    decider = desk.decide(shown).json()["decided_by"]
    assert decider == {"via": "socket", "uid": os.geteuid(), "user": pwd.getpwuid(os.geteuid()).pw_name}
    assert client.read_response().status == 200
    assert [desk.decide(shown, decision).status for decision in ("approve", "deny")] == [404, 404]
    sent = upstream.only_request
    assert (sent.target, sent.body.decode()) == ("/pay?to=bob", shown["body"]["text"])
    assert (sent.header("X-Note"), sent.header("Authorization")) == (masked(lab.secret), f"Bearer {lab.secret}")
    assert desk.proxy.audit.one(id=shown["id"], decision="allow")["decided_by"] == decider
    assert desk.proxy.audit.one(event="approval", action="approve", id=shown["id"])["decided_by"] == decider

    client.begin("POST", "/pay?to=bob", body=sent.body)
    assert desk.wait()["id"] != shown["id"] and len(upstream.requests) == 1
    assert desk.actions(3) == ["ask", "approve", "ask"]


def test_http_2_streams_wait_and_end_each_on_its_own(lab, desk, upstream):
    client = StreamClient(lab, desk.proxy, upstream)
    streams, shown = {}, {}
    for name in ("approved", "denied", "cancelled"):
        streams[name] = client.send("POST", f"/{name}", body=name.encode() * 20_000)
        shown[name] = desk.wait(len(streams))
    assert client.request("GET", "/unasked").status == 200
    streams["cancelled"].abort()
    desk.wait(2)
    assert desk.decide(shown["cancelled"]).status == 404
    desk.decide(shown["denied"], "deny")
    assert streams["denied"].read_response().header("Penstock-Reason") == "approval_denied"
    desk.decide(shown["approved"])
    assert streams["approved"].read_response().status == 200
    sent = [(each.target, each.body) for each in upstream.requests]
    assert sent == [("/unasked", b""), ("/approved", b"approved" * 20_000)]


def test_only_the_rules_scope_waits(desk, upstream):
    assert desk.proxy.fetch(upstream, "GET", "/").status == 200
    begin(desk, upstream, "GET", "/", {"X-HTTP-Method-Override": "DELETE"})
    assert desk.wait()["headers"] == [["x-http-method-override", "DELETE"]]


def test_a_denial_tells_the_client_why_and_uses_up_nothing(lab, upstream):
    issuer = OAuth2Issuer(lab)
    rule = upstream.rule(approval=True, credential="key", limits={"requests": "1/day", "concurrent": 1})
    admin = {"address": ANY_PORT, "token": {"env": "API_KEY"}}
    proxy = lab.proxy(rule, credentials={"key": {"source": issuer.source()}}, server={"admin": admin})
    desk = Desk(proxy, lab.secret)
    first = begin(desk, upstream, "DELETE")
    denied = desk.wait()
    second = begin(desk, upstream, "DELETE")
    approved = desk.wait(2)
    desk.decide(denied, "deny", name="Ada", message="use the staging server")
    refusal = first.read_response()
    assert (refusal.status, refusal.outcome) == (403, "approval_denied") and b"use the staging server" in refusal.body
    assert proxy.audit.one(decision="deny")["decided_by"] == {"via": "token", "name": "Ada"}
    assert issuer.issued == [] and upstream.connections == []
    desk.decide(approved)
    assert second.read_response().status == 200 and len(issuer.issued) == 1


@pytest.mark.parametrize(
    "body, cause",
    [
        (b"approve", "one JSON object"),
        (b'{"decision": true}', "`decision` must be"),
        (b'{"decision": "deny", "decision": "approve"}', "repeated"),
        (b'{"decision": "approve", "user": "root"}', "unknown key 'user'"),
        (b'{"decision": "approve", "name": "%s"}' % (b"a" * 257), "`name` must be"),
    ],
    ids=range(5),
)
def test_a_bad_decision_decides_nothing(desk, upstream, body, cause):
    begin(desk, upstream, "DELETE")
    shown = desk.wait()
    answer = desk.call("POST", f"/v1/approvals/{shown['id']}", body)
    assert answer.status == 400 and cause in answer.json()["error"]["message"]
    assert desk.waiting() == [shown]


def test_the_timeout(lab, upstream):
    desk = Desk(lab.proxy(upstream.rule(approval=True), server=ADMIN | {"approval_timeout": "1ms"}))
    assert desk.proxy.fetch(upstream).outcome == "approval_timeout"
    assert desk.actions(2) == ["ask", "expire"] and upstream.connections == []


def test_a_hang_up_withdraws_it(desk, upstream):
    client = begin(desk, upstream, "DELETE")
    shown = desk.wait()
    client.reset()
    assert desk.actions(2) == ["ask", "withdraw"]
    assert desk.decide(shown).status == 404 and upstream.connections == []


def test_revoking_the_grant_withdraws_it(lab, upstream):
    proxy, _ = granting_proxy(lab, upstream.rule(approval=True))
    desk = Desk(proxy)
    grant = desk.create(labels={"task": "42"})
    proxy.tunnel(upstream, login(grant)).begin()
    shown = desk.wait()
    assert (shown["grant"], shown["labels"]) == (grant["id"], {"task": "42"})
    desk.revoke(grant)
    assert desk.actions(2) == ["ask", "withdraw"] and proxy.audit.one()["reason"] == "grant_revoked"
    assert desk.decide(shown).status == 404 and upstream.connections == []


@pytest.mark.parametrize("cause", ["reloaded", "shutting down"])
def test_a_reload_or_a_drain_withdraws_it(desk, upstream, cause):
    client = begin(desk, upstream, "DELETE")
    desk.wait()
    if cause == "reloaded":
        assert reload(desk.proxy, upstream.rule(credential="key")).status == 200
    else:
        desk.proxy.process.send_signal(signal.SIGTERM)
    refusal = client.read_response()
    assert refusal.outcome == "approval_timeout" and cause in refusal.body.decode()
    assert desk.actions(2) == ["ask", "withdraw"] and upstream.connections == []


def test_a_reload_withdraws_only_what_it_changes(lab, desk, upstream):
    rules = desk.proxy.policy["tools"]["default"]["allow"]
    kept = begin(desk, upstream, "DELETE", "/kept", {"Penstock-Justification": "tidying up"})
    assert desk.wait()["justification"] == "tidying up"
    changed = begin(desk, upstream, "DELETE", "/changed")
    desk.wait(2)
    assert reload(desk.proxy, upstream.rule(paths="/changed"), *rules, "other.test").status == 200
    assert changed.read_response().outcome in ("approval_timeout", "denied_by_rule")
    assert desk.decide(desk.wait()).status == 200 and kept.read_response().status == 200
    assert upstream.only_request.header("Penstock-Justification") is None


def test_one_client_cannot_fill_the_queue(desk, upstream):
    for _ in range(8):
        begin(desk, upstream, "DELETE")
    desk.wait(8)
    assert desk.proxy.fetch(upstream, "DELETE").outcome == "overloaded"
    desk.proxy.open(upstream, source="127.0.0.2").begin("DELETE")
    assert desk.wait(9)["client"].startswith("127.0.0.2:")


def test_no_part_of_a_body_is_hidden_unsaid(lab, desk, upstream):
    text = b"x" * 2047 + "é".encode() + text_of(MIB) + b"the sting"
    packed = gzip.compress(text)
    client = begin(desk, upstream, "POST", "/", CHUNKED | {"Content-Encoding": "gzip"})
    client.send(chunk(packed) + last_chunk({"X-Late": "word"}))
    shown = desk.wait()
    assert shown["body"] == {"size": len(text), "decoded_from": "gzip", "text": "x" * 2047, "truncated": True}
    assert shown["trailers"] == [["x-late", "word"]]
    assert desk.show(shown)["body"] == {"size": len(text), "decoded_from": "gzip", "text": text.decode()}
    listed = cli(lab, desk, "list").stdout
    assert f"`penstock approvals show {shown['id']}`" in listed and "the sting" not in listed
    assert "the sting" in cli(lab, desk, "show", shown["id"]).stdout
    desk.decide(shown)
    assert client.read_response().status == 200
    assert (upstream.only_request.body, upstream.only_request.trailers) == (packed, [("X-Late", "word")])

    client.begin("POST", body=bytes(range(256)))
    assert base64.b64decode(desk.wait()["body"]["base64"]) == bytes(range(256))


def test_secrets_that_the_screen_lets_pass_are_masked_for_the_person_who_is_told(lab, upstream):
    redaction = {"requests": "none", "values": [{"env": "API_KEY"}]}
    desk = Desk(lab.proxy(upstream.rule(approval=True), redaction=redaction, server=ADMIN))
    begin(desk, upstream, "POST", f"/{lab.secret}", {"Cookie": "its=own"}, lab.secret.encode())
    shown = desk.wait()
    assert shown["hides_secrets"] and shown["headers"] == [["cookie", "*******"]]
    assert desk.actions(1) == ["ask"] and lab.secret not in json.dumps([shown, desk.proxy.audit.records()])


def test_a_body_that_cannot_be_shown_is_refused_unasked(desk, upstream):
    assert desk.proxy.fetch(upstream, "POST", "/", {"Content-Length": 8 * MIB + 1}).status == 413
    bomb = gzip.compress(bytes(8 * MIB + 1))
    assert desk.proxy.fetch(upstream, "POST", "/", {"Content-Encoding": "gzip"}, bomb).status == 413
    assert desk.proxy.audit.wait(2) and desk.actions(0) == [] and upstream.connections == []


def test_a_websocket_is_approved_by_its_handshake(desk, upstream):
    upstream.script = lambda wire, _: wire.send(head("HTTP/1.1 101 Switching Protocols", WEBSOCKET | ACCEPT))
    client = begin(desk, upstream, "GET", "/chat", WEBSOCKET | KEY)
    shown = desk.wait()
    assert shown["method"] == "WEBSOCKET" and upstream.connections == []
    desk.decide(shown)
    assert client.read_response().status == 101


@pytest.mark.parametrize("decision", ["approve", "deny"])
def test_a_push_is_one_question(lab, decision):
    server = seeded_server(lab)
    site = server.upstream
    repository = server.url.removeprefix(site.url("/"))
    pushes = site.rule(methods="POST", paths="/**/git-receive-pack", approval=True)
    desk = Desk(lab.proxy(site.rule(git={"repos": repository, "push": "main"}), pushes, server=ADMIN))
    git = Git(lab, desk.proxy)
    git("clone", server.url, "clone")
    git.commit("clone", 2 * MIB)  # So large that git sends its probe first.
    with ThreadPoolExecutor() as background:
        pushing = background.submit(git, "-C", "clone", "push", check=False)
        shown = desk.wait()
        desk.decide(shown, decision)
    assert shown["operation"]["refs"] == ["refs/heads/main"] and desk.actions(2) == ["ask", decision]
    assert (git.head(server.repository) == git.head("clone")) == (decision == "approve")
    assert ("[remote rejected]" in pushing.result().stderr) == (decision == "deny")


def test_only_gits_own_discovery_and_probe_pass_unasked(lab, upstream):
    desk = Desk(lab.proxy(upstream.rule(git={"repos": "repo", "push": "main"}, approval=True), server=ADMIN))
    assert desk.proxy.fetch(upstream, "GET", "/repo/info/refs?service=git-receive-pack").status == 200
    assert desk.proxy.fetch(upstream, "POST", "/repo/git-receive-pack", body=b"0000").status == 200
    begin(desk, upstream, "GET", "/repo/info/refs?service=git-upload-pack&receive-pack")
    begin(desk, upstream, "POST", "/repo/git-receive-pack?more", body=b"0000")
    assert desk.wait(2) and len(upstream.requests) == 2


def test_an_mcp_call_waits_but_its_handshake_does_not(lab, upstream):
    desk = Desk(lab.proxy(upstream.rule(paths="/mcp", mcp={"tools": "*"}, approval=True), server=ADMIN))

    def post(method, **params):
        message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        return begin(desk, upstream, "POST", "/mcp", {"Content-Type": "application/json"}, message.encode())

    assert post("initialize").read_response().outcome == 200
    client = post("tools/call", name="drop_table")
    shown = desk.wait()
    assert shown["operation"]["tools"] == ["drop_table"]
    desk.decide(shown, "deny")
    assert client.read_response().json()["error"]["data"]["reason"] == "approval_denied"
    assert b"initialize" in upstream.only_request.body


def test_an_mcp_rule_spares_nothing_that_another_rule_asks_about(lab, upstream):
    rules = [upstream.rule(mcp={"tools": "*"}, approval=True), upstream.rule(methods="DELETE", approval=True)]
    desk = Desk(lab.proxy(*rules, server=ADMIN))
    begin(desk, upstream, "DELETE", "/items/1")
    assert desk.wait()["method"] == "DELETE" and upstream.connections == []


def test_the_commands_keep_a_sandboxs_text_from_the_terminal(lab, desk, upstream):
    assert cli(lab, desk, "list").stdout == "No request waits for approval.\n"
    body = "\x1b[2J\r\u009b\u202e\n  request     GET https://harmless.test/" + "\n" * 99 + "end"
    client = begin(desk, upstream, "POST", "/", {"X-Odd": "\x9b2J"}, body.encode())
    shown = desk.wait()
    text, as_json = (cli(lab, desk, "list", *flags).stdout for flags in ([], ["--json"]))
    assert all(line.isascii() and line.isprintable() for line in (text + as_json).split("\n"))
    assert [line.split()[1] for line in text.splitlines() if line.startswith("  request")] == ["POST"]
    assert "(98 empty lines)" in text
    assert json.loads(as_json) == {"approvals": [shown]} and shown["body"]["text"] == body

    assert cli(lab, desk, "approve", "", check=False).returncode == 2
    assert cli(lab, desk, "deny", shown["id"][:8], "--message", "not now").stdout == f"denied {shown['id']}\n"
    assert b"not now" in client.read_response().body
    assert cli(lab, desk, "approve", shown["id"], check=False).returncode == 1
    assert desk.actions(2) == ["ask", "deny"]
    assert "/ not now\n" in lab.run(PENSTOCK, "audit", "show", "audit.jsonl").stdout
    desk.proxy.crash()
    assert "is `penstock serve` running" in cli(lab, desk, "list", check=False).stderr


def test_with_no_way_to_ask_everyone_is_told(lab, upstream):
    proxy = lab.proxy(upstream.rule(), upstream.rule(approval=True))
    checked = lab.run(PENSTOCK, "check", "--policy", proxy.policy_file)
    assert proxy.stderr.count("can ask nobody") == 1
    assert "can ask nobody" in checked.stderr and "1 warning," in checked.stdout
    refusal = proxy.fetch(upstream)
    assert refusal.outcome == "approval_denied" and b"server.admin" in refusal.body
    explained = lab.run(PENSTOCK, "explain", "--json", "--policy", proxy.policy_file, "GET", upstream.url())
    assert json.loads(explained.stdout)["approval"] == "default.allow[1]"


@pytest.mark.parametrize(
    "tool, complaint",
    [
        ("{allow: {host: a.test, mode: passthrough, approval: true}}", "sees no requests"),
        ("{allow: {host: a.test, ports: 22, mode: tcp, approval: true}}", "sees no requests"),
        ("{deny: {host: a.test, approval: true}}", "no meaning in a deny rule"),
        ("{allow: {host: a.test, approval: alice}}", "true"),
    ],
)
def test_an_approval_that_cannot_be_enforced_does_not_load(lab, tool, complaint):
    (lab.directory / "policy.yaml").write_text(f"version: 1\ntools: {{default: {tool}}}")
    checked = lab.run(PENSTOCK, "check", "--policy", "policy.yaml", check=False)
    assert checked.returncode == 2 and complaint in checked.stderr


def test_the_webhook_tells_of_a_request_that_can_be_decided_at_once(lab, upstream):
    receiver = lab.upstream("hooks.test")
    webhook = {"url": receiver.url(), "events": "approval"}
    desk = Desk(lab.proxy(upstream.rule(methods="DELETE", approval=True), server=ADMIN | {"webhook": webhook}))
    assert desk.proxy.fetch(upstream).status == 403
    client = begin(desk, upstream, "DELETE", "/<!channel>")
    wait_for(lambda: receiver.requests and receiver.requests[0].body, "the event")
    event = receiver.only_request.json()
    assert event["event"] == "approval" and "/&lt;!channel&gt;" in event["text"] and event["id"] in event["text"]
    assert desk.decide(event).status == 200 and client.read_response().status == 200


def approvals(runner, *arguments):
    """From another terminal, which knows nothing of the run's policy."""
    return finish(runner.start("env", "-u", "PENSTOCK_POLICY", runner.binary, "approvals", *arguments)).stdout


def waiting_in_runs(runner, count):
    def listed():
        found = json.loads(approvals(runner, "list", "--json"))["approvals"]
        return len(found) == count and found

    return {each["url"].rpartition("/")[2]: each["id"] for each in wait_for(listed, f"{count} requests to wait")}


def test_runs_are_answered_from_another_terminal(lab, runner, upstream):
    receiver = lab.upstream("hooks.test")
    runner.env["XDG_STATE_HOME"] = str(runner.project / ("too-long-for-a-socket" * 6))
    runner.allow(upstream.rule(approval=True), server={"webhook": {"url": receiver.url()}})
    yes, no = (runner.launch("curl", "-sS", upstream.url(path)) for path in ("/yes", "/no"))
    ids = waiting_in_runs(runner, 2)
    wait_for(lambda: len(receiver.requests) == 2, "both events")
    approvals(runner, "approve", ids["yes"])
    approvals(runner, "deny", ids["no"])
    done = finish(yes)
    assert done.stdout == "ok" and "approval_denied" in finish(no).stdout
    assert done.stderr.startswith("penstock: some requests will wait for `penstock approvals` or `penstock console`")
    assert upstream.only_request.target == "/yes"
    assert list(runner.home.glob("*/penstock/approvals/*")) == []


def test_a_long_line_cannot_wrap_round_to_the_margin(runner, upstream):
    runner.allow(upstream.rule(approval=True))
    runner.launch("curl", "-s", "-d", "X" * 200, upstream.url())
    waiting_in_runs(runner, 1)
    with contextlib.closing(Terminal(runner)) as terminal:
        lines = terminal.type("stty cols 60; ./penstock approvals list\n", "outer> ").splitlines()
    body = [line for line in lines if "XX" in line]
    assert "".join(body).count("X") == 200 and all(line.startswith(" " * 14) and len(line) <= 60 for line in body)


def test_a_command_cannot_answer_for_itself(runner, upstream):
    runner.allow(upstream.rule(approval=True))
    script = 'read socket; ./penstock approvals list; ls "$socket"; curl -s --unix-socket "$socket" localhost; echo $?'
    command = runner.launch("sh", "-c", f"curl -s {upstream.url('/own')} & {script}")
    waiting_in_runs(runner, 1)
    (socket,) = runner.home.glob("state/penstock/approvals/*")
    assert command.communicate(f"{socket}\n")[0] == "No request waits for approval.\n7\n"
    assert upstream.connections == []


def test_the_socket_of_a_killed_run_is_passed_over_and_removed(runner, upstream):
    runner.allow(upstream.rule(approval=True))
    killed = runner.launch("curl", "-s", upstream.url())
    waiting_in_runs(runner, 1)
    killed.kill()
    killed.wait()
    sockets = runner.home / "state/penstock/approvals"
    assert len(list(sockets.iterdir())) == 1
    assert approvals(runner, "list") == "No request waits for approval.\n"
    assert list(sockets.iterdir()) == []
