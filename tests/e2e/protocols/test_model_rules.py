"""`model` rules: which models and tools may be called, and that the vendor's network is no way out."""

import json

import pytest
import zstandard
from harness.protocols.models import CHAT, GEMINI, JSON, MESSAGES, RESPONSES, post
from harness.protocols.versions import StreamClient
from harness.support import MIB, PATIENCE, PENSTOCK

REFUSED = "operation_not_allowed"


@pytest.fixture
def proxy(lab, upstream):
    others = ["GET docs.test/pub/**", "POST mcp.test", {"host": "guarded.test", "mcp": {"tools": "a"}}]
    return lab.proxy(upstream.rule(model={"names": "m-*"}), *others)


def calls_that_fetch(url):
    source = {"type": "image", "source": {"type": "url", "url": url}}
    yield MESSAGES, MESSAGES.call([source])
    yield MESSAGES, MESSAGES.call([{"type": "tool_result", "content": [source | {"type": "document"}]}])
    yield CHAT, CHAT.call([{"type": "image_url", "image_url": {"url": url}}])
    yield RESPONSES, RESPONSES.call([{"type": "input_file", "file_url": url}])
    yield RESPONSES, RESPONSES.call("", prompt={"variables": {"parameters": {"image_url": url}}})
    yield GEMINI, {"contents": {"parts": {"file_data": {"file_uri": url}}}}
    yield GEMINI, {"request": {"contents": [{"parts": [{"fileData": {"fileUri": url}}]}]}}


def test_the_vendor_fetches_only_what_the_tool_may(proxy, upstream):
    refused = ["https://evil.test/a", "https://docs.test/key", "https://docs.test/pub/../key", "gs://bucket/a"]
    for url in [*refused, "https://docs.test\\@evil.test/pub/a", "//docs.test/pub/a"]:
        assert {post(proxy, upstream, api, call).outcome for api, call in calls_that_fetch(url)} == {REFUSED}, url
    assert upstream.connections == []
    for url in ("https://docs.test/pub/a.png?b", "data:image/png;base64,AAAA"):
        assert {post(proxy, upstream, api, call).outcome for api, call in calls_that_fetch(url)} == {200}, url


def test_a_large_call_is_given_a_wide_window_at_once(lab, proxy, upstream):
    call = json.dumps(MESSAGES.call("word " * 80_000)).encode()
    client = StreamClient(lab, proxy, upstream)
    stream = client.begin("POST", MESSAGES.path, JSON | {"Content-Length": len(call)})
    window = client.connection.h2.local_flow_control_window
    client.connection.wait(lambda: window(stream.number) >= len(call), "a window for the whole call")
    stream.send(call)
    stream.end()
    assert stream.read_response().status == 200 and upstream.only_request.body == call


def test_a_url_that_is_only_talked_about_passes(proxy, upstream):
    data = {"source": {"url": "https://evil.test"}, "image_url": "https://evil.test"}
    found = {"type": "web_search_result", "url": "https://evil.test"}
    for api, call in [
        (MESSAGES, MESSAGES.call([{"type": "tool_use", "input": data}, {"content": [found]}])),
        (GEMINI, {"contents": [{"parts": [{"functionCall": {"args": data}}]}]}),
        (GEMINI, {"generationConfig": {"responseSchema": {"example": data}}}),
        (RESPONSES, RESPONSES.call("") | {"text": {"format": {"schema": {"examples": [data]}}}}),
    ]:
        assert post(proxy, upstream, api, call).outcome == 200


@pytest.mark.parametrize("host, outcome", [("mcp.test", 200), ("docs.test", REFUSED), ("guarded.test", REFUSED)])
def test_a_remote_mcp_server_must_be_one_that_the_tool_may_call_unchecked(proxy, upstream, host, outcome):
    url = f"https://{host}/pub/mcp"
    assert post(proxy, upstream, MESSAGES, MESSAGES.call("", mcp_servers=[{"url": url}])).outcome == outcome
    tools = [{"type": "mcp", "server_url": url}]
    assert post(proxy, upstream, RESPONSES, RESPONSES.call("", tools=tools)).outcome == outcome


def test_server_tools(lab, proxy, upstream):
    passing = [(MESSAGES, {"name": "read"}), (MESSAGES, {"type": "bash_20250124"}), (CHAT, {"type": "function"})]
    searching = [(MESSAGES, {"type": "web_search_20250305"}), (RESPONSES, {"type": "web_search_preview"})]
    searching += [(GEMINI, {"googleSearch": {}})]
    fetching = [(MESSAGES, {"type": "web_fetch_20250910"}), (GEMINI, {"url_context": {}})]
    unknown = [(RESPONSES, {"type": "browser"}), (RESPONSES, {"type": "mcp", "connector_id": "a"})]
    unknown += [(RESPONSES, {"type": "shell", "environment": {"type": "container_auto"}}), (GEMINI, {"new": {}})]

    def outcomes(through, tools):
        return {post(through, upstream, api, api.call("", tools=[tool])).outcome for api, tool in tools}

    assert (outcomes(proxy, passing + searching), outcomes(proxy, fetching + unknown)) == ({200}, {REFUSED})
    rule = upstream.rule(model={"server_tools": ["web_fetch", "url_context"]})
    other = lab.proxy(rule, audit={"path": "other.jsonl"})
    assert (outcomes(other, passing + fetching), outcomes(other, searching + unknown)) == ({200}, {REFUSED})


def test_a_refusal_has_the_apis_own_form(proxy, upstream):
    anthropic, openai = (post(proxy, upstream, api, api.call("", model="big")).json() for api in (MESSAGES, CHAT))
    assert (anthropic["type"], openai["error"]["code"]) == ("error", REFUSED)
    assert "the model 'big' is not in `model.names`" in anthropic["error"]["message"]
    google = proxy.fetch(upstream, "POST", "/v1beta/models/big:generateContent", JSON, b'{"model":"m-1"}').json()
    assert (google["error"]["code"], google["error"]["status"]) == (403, "PERMISSION_DENIED")
    assert proxy.audit.wait(3)[0]["operation"] == {"kind": "model", "model": "big"}


def test_a_body_that_stops_anywhere_is_refused(proxy, upstream):
    body = rb'{"model":"m-1","k\n":[true,-1.5e3,"' + rb"\\\u00e9\"" * 7 + b'"]}'
    for size in range(1, len(body)):
        assert "not JSON" in proxy.fetch(upstream, "POST", "/v1/messages", JSON, body[:size]).body.decode(), size
    assert upstream.requests == []


def test_what_cannot_be_read_is_refused_with_the_cause(proxy, upstream):
    for path, fields, body, cause in [
        ("/v1/messages", JSON, b'{"model":', "not JSON (at byte"),
        ("/v1/messages", JSON, b'{"model":"m-1","Model":"m-2"}', "two models"),
        ("/v1/messages", JSON, b"{}", "names no model"),
        ("/v1/messages", {}, b"{}", "Content-Type"),
        ("/v1/messages/batches", JSON, b"{}", "no call of"),
        ("/v1/messages;/messages/count_tokens", JSON, b"{}", "no call of"),
    ]:
        answer = proxy.fetch(upstream, "POST", path, fields, body)
        assert answer.outcome == REFUSED and cause in answer.body.decode(), answer
    assert upstream.connections == []
    assert proxy.fetch(upstream, "GET", "/v1/models").status == 200


def test_large_and_compressed_calls_pass(lab, upstream):
    proxy = lab.proxy(upstream.rule(model={}, limits={"tokens": "1M/day"}), server={"max_memory": "256MiB"})
    call = MESSAGES.call([{"type": "document", "source": {"type": "base64", "data": "QUJD" * 10 * MIB}}])
    client = proxy.open(upstream)
    client.socket.settimeout(6 * PATIENCE)  # Nothing comes back until a sanitizer's build has scanned all 40 MiB.
    assert client.request("POST", MESSAGES.path, JSON, json.dumps(call).encode()).status == 200
    assert upstream.requests[-1].json() == call
    call = RESPONSES.call("cut \ud83d")
    body = zstandard.compress(json.dumps(call).encode())
    assert proxy.fetch(upstream, "POST", RESPONSES.path, JSON | {"Content-Encoding": "zstd"}, body).status == 200
    assert (upstream.requests[-1].json(), upstream.requests[-1].header("Content-Encoding")) == (call, None)


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("tools: {a: {allow: {host: a.test, model: m-1}}}", "{names: [NAME]}"),
        ("tools: {a: {allow: {preset: pypi, model: {}}}}", "cannot share a rule"),
        ("tools: {a: {limits: {tokens: 2MB/day}}}", "not a budget of tokens"),
        ("tools: {a: {limits: {spend: 0/day}}}", "not a budget of money"),
        ("tools: {a: {allow: a.test, limits: {spend: $1.50/h}}}", "count nothing here"),
        ("tools: {a: {}}\nprices: {m: {input: -1, output: 1}}", "not a price"),
    ],
)
def test_mistakes_are_named(lab, text, complaint):
    (lab.directory / "bad.yaml").write_text(f"version: 1\n{text}\n")
    assert complaint in lab.run(PENSTOCK, "check", "--policy", "bad.yaml", check=False).stderr
