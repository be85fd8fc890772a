"""`mcp` rules: only the listed tools can be seen and called."""

import gzip
import json
import queue
import subprocess
import zlib

import pytest
from harness.protocols.wire import CHUNKED, Cut, chunk, head, last_chunk, response
from harness.support import MIB, ROOT, program
from harness.upstream import Site

PEERS = ROOT / "tests" / "e2e" / "peers"
JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}
REFUSED = "operation_not_allowed"
RULE = {"tools": ["get_*", "create_issue"], "arguments": {"create_issue": {"repo": "acme/.*"}}, "methods": "prompts/*"}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
LISTING = b'{"id":1,"result":{"tools":[{"name":"drop"},{"name":"get_a","max":1.10}],"nextCursor":"2"}}'
FILTERED = LISTING.replace(b'{"name":"drop"},', b"")


@pytest.fixture
def proxy(lab, upstream):
    """The broad rule comes first, and must open nothing."""
    return lab.proxy(upstream.rule(), upstream.rule(name="issues", paths=["/mcp"], mcp=RULE))


def call(name, identifier=1, **arguments):
    message = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return message if identifier is None else message | {"id": identifier}


def post(proxy, upstream, message, headers=None):
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    return proxy.fetch(upstream, "POST", "/mcp", JSON | (headers or {}), body)


def test_the_official_sdk_as_client_and_server(lab):
    lab.dns.add("mcp.test", "127.0.0.1")
    command = [program("node"), PEERS / "mcp_server.mjs", *lab.ca.issue("mcp.test")]
    server = lab.enter_context(subprocess.Popen(command, env=lab.env, stdout=subprocess.PIPE, text=True))
    lab.callback(server.kill)
    site = Site("mcp.test", int(server.stdout.readline()), tls=True)
    proxy = lab.injecting_proxy(site, site.rule(mcp=RULE))
    urls = [site.url("/json"), site.url("/events")]
    output = lab.run("node", "--no-warnings", PEERS / "mcp_client.mjs", *urls, env=proxy.sandbox_environment(lab.env))

    in_json, in_events = map(json.loads, output.stdout.splitlines())
    assert in_events.pop("asked_back") == "file:///project"
    assert in_events == in_json
    refusal = "McpError: MCP error -32010: penstock: rule default.allow[1] refuses this request: the "
    assert in_json == {
        "pages": [["get_issue"], [], ["create_issue", "get_consent"]],
        "unlisted": refusal + "MCP tool 'delete_repo' is not in `mcp.tools`",
        "other_repo": refusal + "argument 'repo' of the MCP tool 'create_issue' has another value; "
        "it must match `acme/.*` in `mcp.arguments`",
        "resources": refusal + "MCP method 'resources/list' is not in `mcp.methods`",
        "own_repo": "ran create_issue",
        "prompts": {"prompts": [{"name": "greet"}]},
        "ping": {},
    }
    created = ["create_issue", {"repo": "acme/app"}]
    ran = [json.loads(server.stdout.readline()) for _ in range(5)]
    assert ran == [created, "closed", created, ["get_consent", {}], "closed"]
    operation = {"kind": "mcp", "methods": ["tools/call"], "tools": ["delete_repo"]}
    proxy.audit.wait(2, operation=operation, decision="deny", reason=REFUSED)


def test_one_refused_member_refuses_the_batch(proxy, upstream):
    answer = post(proxy, upstream, [call("get_a", "first"), call("drop", None), call("get_b", 2.5)])
    assert (answer.status, answer.outcome) == (200, REFUSED)
    assert {each["id"]: each["error"]["data"]["reason"] for each in answer.json()} == {"first": REFUSED, 2.5: REFUSED}
    assert proxy.audit.one(decision="deny")["operation"]["tools"] == ["get_a", "drop", "get_b"]
    assert upstream.connections == []
    batch = [call("get_a"), {"id": 7, "result": {}}, {"method": "notifications/cancelled"}]
    assert post(proxy, upstream, batch).outcome == 200
    assert upstream.only_request.json() == batch


def test_what_has_no_id_to_answer_gets_a_403(proxy, upstream):
    permitted = json.dumps(call("get_a")).encode()
    cases = [
        ("'drop' is not in", "POST", JSON, json.dumps(call("drop", None)).encode()),
        ("'name' is repeated", "POST", JSON, permitted.replace(b'"name"', b'"name":"drop","name"')),
        ("only in case", "POST", JSON, permitted[:-1] + ',"paramſ":{"name":"drop"}}'.encode()),
        ("'Method' is not a key", "POST", JSON, b'{"id":1,"result":{},"Method":"tools/call"}'),
        ("128 deep", "POST", JSON, b"[" * 129 + b"]" * 129),
        ("not JSON", "POST", JSON, b""),
        ("not application/json", "POST", {"Content-Type": "text/plain"}, permitted),
        ("charset", "POST", {"Content-Type": "application/json; charset=utf-16"}, permitted),
        ("no PUT", "PUT", JSON, permitted),
        ("only a POST", "DELETE", JSON, permitted),
    ]
    for said, method, headers, body in cases:
        answer = proxy.fetch(upstream, method, "/mcp", headers, body)
        assert (answer.status, answer.outcome, answer.json()["id"]) == (403, REFUSED, None), answer
        assert said in answer.json()["error"]["message"]
    assert upstream.connections == []


def test_routing_fields_must_agree_with_the_body(proxy, upstream):
    assert post(proxy, upstream, call("get_a"), {"Mcp-Method": "tools/call", "Mcp-Name": "get_a"}).outcome == 200
    assert post(proxy, upstream, call("get_a"), {"Mcp-Name": "drop"}).outcome == REFUSED
    assert post(proxy, upstream, LIST, {"Mcp-Method": "tools/call"}).outcome == REFUSED


def test_every_rule_in_scope_must_permit_a_tool(lab, upstream):
    upstream.reply(response(LISTING, headers=JSON))
    proxy = lab.proxy(upstream.rule(mcp={"tools": "*"}), upstream.rule(paths=["/mcp"], mcp={"tools": "get_a"}))
    assert [post(proxy, upstream, call(name)).outcome for name in ("get_a", "drop")] == [200, REFUSED]
    assert post(proxy, upstream, LIST).body == FILTERED


def test_a_rate_limit_keeps_its_status(lab, upstream):
    proxy = lab.proxy(upstream.rule(mcp=RULE, limits={"requests": "1/h"}))
    assert [post(proxy, upstream, call(name)).outcome for name in ("drop", "get_a")] == [REFUSED, 200]
    answer = post(proxy, upstream, call("get_a", 9))
    assert (answer.status, answer.json()["id"], answer.json()["error"]["data"]) == (429, 9, {"reason": "rate_limited"})


def test_a_list_is_filtered_though_the_server_compresses_it_unasked(proxy, upstream):
    upstream.reply(response(gzip.compress(LISTING), headers=JSON | {"Content-Encoding": "gzip"}))
    answer = post(proxy, upstream, LIST, {"Accept-Encoding": "gzip"})
    assert (answer.body, answer.header("Content-Encoding")) == (FILTERED, None)
    assert upstream.only_request.header("Accept-Encoding") == "identity"


def test_a_list_that_cannot_be_filtered_is_not_shown(proxy, upstream):
    for reply in [
        response(LISTING[:-1], headers=JSON),
        response(LISTING + b" " * 8 * MIB, headers=JSON),
        response(LISTING, headers=JSON | {"Content-Encoding": "compress"}),
        response(gzip.compress(LISTING)[:-4], headers=JSON | {"Content-Encoding": "gzip"}),
    ]:
        upstream.reply(reply)
        assert post(proxy, upstream, LIST).outcome == "upstream_failed"


def test_the_result_of_a_call_is_not_held_or_limited(proxy, upstream):
    result = b"data: " + b"x " * 5 * MIB + b"\n\n"
    upstream.reply(response(result, headers=EVENTS))
    assert post(proxy, upstream, call("get_a")).body == result


def stream_from(upstream, headers):
    """The upstream sends each piece that is put in the queue, and ends at None."""
    pieces = queue.Queue()

    def script(wire, request):
        wire.read_body(request)
        wire.send(head("HTTP/1.1 200 OK", EVENTS | CHUNKED | headers))
        for piece in iter(pieces.get, None):
            wire.send(chunk(piece))
        wire.send(last_chunk())

    upstream.script = script
    return pieces


@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_a_resumed_stream_is_filtered_and_no_event_waits_for_the_next(proxy, upstream, client, coding):
    pieces = stream_from(upstream, {"Content-Encoding": coding})
    packer = zlib.compressobj(wbits=31)
    client.begin("GET", "/mcp", {"Last-Event-ID": "4"})
    assert client.read_head().status == 200
    progress = b'event: message\r\ndata: {"method":"notifications/progress"}\r\n\r\n'
    replayed = b"id: 5\ndata: " + LISTING.replace(b'"result":', b'"result":\ndata: ') + b"\n\n"
    for sent in [b": alive\n", progress, replayed, progress]:
        for part in (sent[:len(sent) // 2], sent[len(sent) // 2:]):
            pieces.put(packer.compress(part) + packer.flush(zlib.Z_SYNC_FLUSH) if coding == "gzip" else part)
        expected = sent.replace(b'{"name":"drop"},', b"")
        assert client.read_chunked(len(expected)) == expected
    if coding == "gzip":
        pieces.put(packer.flush())
    pieces.put(None)
    assert client.read_chunk() == b""


def test_a_reload_that_withdraws_a_tool_cuts_its_call(lab, upstream):
    proxy = lab.proxy(upstream.rule(mcp={"tools": ["get_a"]}))
    pieces = stream_from(upstream, {})
    lab.callback(pieces.put, None)
    client = proxy.open(upstream)
    client.begin("POST", "/mcp", JSON, json.dumps(call("get_a")).encode())
    assert client.read_head().status == 200
    replacement = proxy.directory / "replacement"
    replacement.write_text(proxy.policy_file.read_text().replace("get_a", "get_b"))
    replacement.rename(proxy.policy_file)
    with pytest.raises(Cut):
        client.read_chunk()
    proxy.audit.one(reason=REFUSED)


def test_half_of_a_surrogate_pair_passes_unless_a_pattern_reads_it(proxy, upstream):
    assert post(proxy, upstream, call("create_issue", repo="acme/a", text="cut \ud83d")).outcome == 200
    assert post(proxy, upstream, call("create_issue", repo="acme/\ud83d")).outcome == REFUSED


def test_tasks_and_subscriptions_need_no_key(proxy, upstream):
    for method in ("tasks/get", "tasks/cancel", "subscriptions/listen"):
        assert post(proxy, upstream, LIST | {"method": method}).outcome == 200


def test_a_header_that_disagrees_with_an_argument_is_an_http_error(proxy, upstream):
    message = call("create_issue", repo="acme/a")
    assert post(proxy, upstream, message, {"Mcp-Param-Repo": "acme/a"}).outcome == 200
    answer = post(proxy, upstream, message, {"Mcp-Param-Repo": "other/a"})
    assert (answer.status, answer.json()["error"]["code"]) == (400, -32020)


def test_a_list_that_answers_a_call_is_filtered_too(proxy, upstream):
    upstream.reply(response(LISTING, headers=JSON))
    assert post(proxy, upstream, call("get_a")).body == FILTERED


def test_on_the_older_transport_a_refusal_arrives_in_the_stream(proxy, upstream, client):
    pieces = stream_from(upstream, {})
    pieces.put(opening := b"event: endpoint\ndata: /mcp?sessionId=7\n\n")
    client.begin("GET", "/mcp")
    client.read_head()
    assert client.read_chunked(len(opening)) == opening
    assert proxy.fetch(upstream, "POST", "/mcp?sessionId=7", JSON, json.dumps(call("drop", 4)).encode()).status == 202
    error = json.loads(client.read_chunk().partition(b"data: ")[2])
    assert (error["id"], error["error"]["data"]["reason"]) == (4, REFUSED)
    pieces.put(None)
