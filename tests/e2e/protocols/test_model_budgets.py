"""Tokens and money are counted, and their budgets cannot be dodged."""

import json

import pytest
import websockets
from harness.operations import METRICS, samples
from harness.protocols.models import APIS, CHAT, EVENTS, JSON, MESSAGES, RESPONSES, USAGE, event_stream, events_in, post
from harness.protocols.websocket import EchoServer
from harness.protocols.wire import CHUNKED, chunk, head, response
from harness.services.store import Redis
from harness.support import PENSTOCK, wait_for

EXHAUSTED = "budget_exhausted"
PRICES = {"*": {"input": 100, "output": 100}, "m-*": {"input": 3, "output": 15, "cache_read": 0.3}}
COST = 0.000519
CALL = MESSAGES.call("hello", max_tokens=400)


def outcomes(proxy, upstream, count, call=CALL):
    return [post(proxy, upstream, MESSAGES, call).outcome for _ in range(count)]


def test_usage_is_recorded_and_added_up_for_every_api(lab, upstream):
    proxy = lab.proxy(upstream.rule(model={}), prices=PRICES, server=METRICS)
    for api in APIS:
        for reply in (api.at_once("a"), api.streamed(["a", "b"])):
            upstream.reply(reply)
            answer = post(proxy, upstream, api, api.call("hello"))
            assert answer.body == reply.partition(b"\r\n\r\n")[2]
    expected = USAGE | {"model": "m-1", "cache_write_tokens": 0, "cost": COST}
    assert [record["usage"] for record in proxy.audit.wait(8)] == [expected] * 8
    found = samples(proxy)
    assert found['model_tokens_total{tool="default",kind="output"}'] == 160
    assert found['model_spend_total{tool="default"}'] == pytest.approx(8 * COST)
    [row] = json.loads(lab.run(PENSTOCK, "audit", "summary", "--json", proxy.audit.path).stdout)["models"]
    assert (row["calls"], row["input_tokens"], row["cost"]) == (8, 560, pytest.approx(8 * COST))


@pytest.mark.parametrize("prices, shown", [({"prices": PRICES}, str(COST)), ({}, "-")])
def test_a_summary_shows_a_cost_only_if_it_is_known(lab, upstream, prices, shown):
    proxy = lab.proxy(upstream.rule(model={}), **prices)
    upstream.reply(MESSAGES.at_once("a"))
    assert outcomes(proxy, upstream, 1) == [200] and proxy.audit.one()
    for grouping in ([], ["--by", "model"]):
        lines = lab.run(PENSTOCK, "audit", "summary", *grouping, proxy.audit.path).stdout.splitlines()
        assert [line.split()[-1] for line in lines if "m-1" in line] == [shown]


def test_a_chat_stream_is_asked_for_its_usage_which_the_client_does_not_see(lab, upstream):
    proxy = lab.proxy(upstream.rule(model={}))
    upstream.reply(CHAT.streamed(["a"]))
    for options in ({}, {"stream_options": None}, {"stream_options": {"include_usage": True}}):
        events = events_in(post(proxy, upstream, CHAT, CHAT.call("", stream=True, **options)).body)
        assert upstream.requests[-1].json()["stream_options"] == {"include_usage": True}
        assert any("usage" in event for event in events) == bool(options.get("stream_options"))
    assert {record["usage"]["output_tokens"] for record in proxy.audit.wait(3)} == {20}


@pytest.mark.parametrize("limit", [{"tokens": "1k/min"}, {"tokens": "1000/day"}, {"spend": "0.0085/day"}])
def test_a_call_is_settled_at_what_it_used(lab, upstream, limit):
    proxy = lab.proxy(upstream.rule(model={}, limits=limit), prices=PRICES)
    upstream.reply(response(status="529 Overloaded"))
    assert outcomes(proxy, upstream, 3) == [529] * 3
    upstream.reply(MESSAGES.streamed(["a"]))
    assert outcomes(proxy, upstream, 6) == [200] * 5 + [EXHAUSTED]
    assert proxy.fetch(upstream, "POST", "/v1/messages/count_tokens", JSON, json.dumps(CALL).encode()).status == 200


def test_parallel_calls_a_hang_up_and_a_reply_without_usage_keep_their_estimates(lab, upstream):
    proxy = lab.proxy(upstream.rule(), upstream.rule(model={}, limits={"tokens": "1500/h"}))
    upstream.reply(response(b"{}", headers=JSON))
    assert outcomes(proxy, upstream, 1) == [200]
    opening = event_stream(MESSAGES.events([])[:1]).encode()
    upstream.reply(head("HTTP/1.1 200 OK", EVENTS | CHUNKED) + chunk(opening))
    clients = [proxy.open(upstream) for _ in range(2)]
    for client in clients:
        client.begin("POST", MESSAGES.path, JSON, json.dumps(CALL).encode())
        assert client.read_head().status == 200
    crowded = post(proxy, upstream, MESSAGES, CALL)
    assert (crowded.outcome, crowded.header("Retry-After"), crowded.header("x-should-retry")) == (EXHAUSTED, "10", None)
    for client in clients:
        client.reset()
    assert [record["usage"]["incomplete"] for record in proxy.audit.wait(3, decision="allow")] == [True] * 3
    spent = post(proxy, upstream, MESSAGES, CALL)
    assert (spent.outcome, spent.header("x-should-retry")) == (EXHAUSTED, "false")


@pytest.mark.parametrize("members", [{"previous_response_id": "r"}, {"conversation": {"id": "c"}}])
def test_a_context_that_the_vendor_keeps_is_in_the_estimate(lab, upstream, members):
    proxy = lab.proxy(upstream.rule(model={}, limits={"tokens": "300k/h"}))
    call = RESPONSES.call("hi", max_output_tokens=100, **members)
    upstream.reply(RESPONSES.at_once("a"))
    assert [post(proxy, upstream, RESPONSES, call).outcome for _ in range(3)] == [200] * 3
    upstream.reply(response(b"{}", headers=JSON))
    assert [post(proxy, upstream, RESPONSES, call).outcome for _ in range(3)] == [200, 200, EXHAUSTED]


@pytest.mark.parametrize("opening", ["data: ", "data:text/plain;base64,"])
def test_text_does_not_pass_for_a_file(lab, upstream, opening):
    proxy = lab.proxy(upstream.rule(model={}, limits={"tokens": "20k/h"}))
    assert outcomes(proxy, upstream, 1, MESSAGES.call(opening + "word" * 90_000)) == [EXHAUSTED]


def test_the_steps_that_a_total_leaves_out_are_counted(lab, upstream):
    proxy = lab.proxy(upstream.rule(model={}))
    steps = [{"type": "compaction", "input_tokens": 9000, "output_tokens": 500}, MESSAGES.usage]
    reply = MESSAGES.whole("a") | {"usage": MESSAGES.usage | {"iterations": steps}}
    upstream.reply(response(json.dumps(reply).encode(), headers=JSON))
    assert outcomes(proxy, upstream, 1) == [200]
    usage = proxy.audit.one()["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["cache_read_tokens"]) == (9070, 520, 30)


def test_more_than_the_estimate_is_charged_across_restarts_and_replicas(lab, upstream):
    upstream.reply(MESSAGES.at_once("a"))
    small = MESSAGES.call("", max_tokens=1)
    rule = upstream.rule(model={}, limits={"tokens": "200/day"})
    proxy = lab.proxy(rule)
    assert outcomes(proxy, upstream, 1, small) == [200]
    proxy.stop()
    proxy.policy_file.unlink()  # So that the next proxy's policy has the same path.
    assert outcomes(lab.proxy(rule), upstream, 2, small) == [200, EXHAUSTED]

    redis = Redis(lab).start()
    replicas = [redis.replica({"default": {"allow": [rule]}}) for _ in range(2)]
    assert outcomes(replicas[0], upstream, 2, small) == [200, 200]
    wait_for(lambda: outcomes(replicas[1], upstream, 1, small) == [EXHAUSTED], "the other replica to refuse")
    assert len(upstream.requests) <= 5


def test_with_spend_a_model_needs_a_price(lab, upstream):
    proxy = lab.proxy(upstream.rule(model={}, limits={"spend": "20/day"}), prices={"m-2": PRICES["m-*"]})
    answer = post(proxy, upstream, MESSAGES, CALL)
    assert answer.outcome == "operation_not_allowed" and b"'m-1' has no price" in answer.body
    assert upstream.connections == []


def test_each_call_on_a_websocket_is_judged_and_charged(lab):
    server = EchoServer(lab)
    server.path = RESPONSES.path
    server.answers = lambda _message: map(json.dumps, RESPONSES.events(["a"]))
    proxy = lab.proxy(server.rule(model={}, limits={"tokens": "300/h"}))
    call = json.dumps(RESPONSES.call("hello", type="response.create", max_output_tokens=100))

    async def talk(client):
        for _ in range(2):
            await client.send(call)
            assert [json.loads(await client.recv()) for _ in range(4)] == RESPONSES.events(["a"])
        await client.send(call)
        error = json.loads(await client.recv())
        assert (error["type"], error["status"], error["error"]["code"]) == ("error", 429, EXHAUSTED)
        with pytest.raises(websockets.ConnectionClosed):
            await client.recv()

    server.converse(proxy, talk)
    assert server.messages == [call] * 2
    assert proxy.audit.one()["usage"]["output_tokens"] == 40
