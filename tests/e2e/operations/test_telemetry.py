"""Records exported as OTLP logs."""

import pytest
from harness.admin import SOCKET, Admin
from harness.operations import METRICS, reload, samples
from harness.protocols.models import MESSAGES, post
from harness.protocols.wire import response
from harness.support import KIB, MIB, masked, new_secret, wait_for

SENT, DROPPED = (f'telemetry_records_total{{result="{result}"}}' for result in ("sent", "dropped"))


@pytest.fixture
def collector(lab):
    made = lab.upstream("collector.test")
    made.reply(response(b"{}"))
    return made


def plain(attributes):
    def value_of(value):
        ((kind, content),) = value.items()
        return int(content) if kind == "intValue" else content

    return {each["key"]: value_of(each["value"]) for each in attributes}


def records_in(*requests):
    return [each for sent in requests for each in sent.json()["resourceLogs"][0]["scopeLogs"][0]["logRecords"]]


def await_counts(proxy, sent, dropped):
    wait_for(lambda: [samples(proxy)[name] for name in (SENT, DROPPED)] == [sent, dropped], f"{sent} and {dropped}")


def test_every_record_is_exported_with_the_usual_names(lab, upstream, collector):
    token = new_secret()
    telemetry = {"otlp": collector.url(""), "headers": {"Authorization": {"env": "OTLP"}}}
    env = {"OTLP": f"Bearer {token}", "PENSTOCK_REPLICA": "east"}
    models = lab.upstream("models.test")
    models.reply(MESSAGES.at_once("a"))
    proxy = lab.proxy(upstream.rule(methods="GET"), models.rule(model={}), telemetry=telemetry, env=env)
    assert proxy.fetch(upstream, "GET", "/a", {"X-Slip": token}).status == 200
    assert upstream.only_request.header("X-Slip") == masked(token)
    assert proxy.fetch(upstream, "PURGE", "/b").status == 403
    assert post(proxy, models, MESSAGES, MESSAGES.call("hello")).status == 200
    proxy.audit.wait(3)
    proxy.stop()

    first, exported = collector.requests[0], records_in(*collector.requests)
    assert first.line == "POST /v1/logs HTTP/1.1" and first.header("Content-Type") == "application/json"
    assert first.header("Authorization") == env["OTLP"]
    resource = plain(first.json()["resourceLogs"][0]["resource"]["attributes"])
    assert (resource["service.name"], resource["service.instance.id"]) == ("penstock", "east")
    assert [each["body"]["stringValue"].encode() for each in exported] == proxy.audit.lines()
    assert [exported[at]["eventName"] for at in (0, -1)] == ["penstock.start", "penstock.stop"]

    requests = [each for each in exported if each["eventName"] == "penstock.request"]
    by_method = {(found := plain(each["attributes"]))["http.request.method"]: found | each for each in requests}
    record = proxy.audit.one(method="GET")
    assert by_method["GET"].items() >= {
        "server.address": upstream.host, "server.port": upstream.port, "url.scheme": "https", "url.path": "/a",
        "http.response.status_code": 200, "http.response.body.size": 2, "network.protocol.version": "1.1",
        "client.address": "127.0.0.1", "client.port": int(record["client"].partition(":")[2]),
        "penstock.id": record["id"], "penstock.policy": record["policy"], "penstock.decision": "allow",
    }.items()
    assert by_method["_OTHER"].items() >= {
        "http.request.method_original": "PURGE", "error.type": "method_not_allowed", "severityNumber": 13
    }.items()
    usage = proxy.audit.one(method="POST")["usage"]
    assert usage["cache_read_tokens"] > 0 and by_method["POST"].items() >= {
        "gen_ai.response.model": usage["model"], "gen_ai.usage.output_tokens": usage["output_tokens"],
        "gen_ai.usage.input_tokens": usage["input_tokens"] + usage["cache_read_tokens"],
        "gen_ai.usage.cache_read.input_tokens": usage["cache_read_tokens"],
    }.items()


def test_a_path_is_kept_labels_are_attributes_and_a_change_needs_a_restart(lab, upstream, collector):
    tools = {"task": {"allow": [upstream.rule()]}}
    proxy = lab.proxy(tools=tools, telemetry={"otlp": collector.url("/in?team=a")}, server={"admin": SOCKET})
    Admin(proxy).create(labels={"task": "42"})
    refused = reload(proxy, tools=tools, telemetry={"otlp": collector.url("/other")})
    assert b"telemetry cannot change" in refused.body
    proxy.stop()
    assert collector.requests[0].line == "POST /in?team=a HTTP/1.1"
    assert plain(records_in(*collector.requests)[1]["attributes"])["penstock.label.task"] == "42"


@pytest.mark.parametrize("failure", [response(status="503 Busy"), response(status="429 Slow"), None])
def test_a_passing_failure_is_retried_with_the_same_records(lab, collector, failure):
    def script(wire, request):
        wire.read_body(request)
        collector.reply(response(b"{}"))
        wire.send(failure) if failure else wire.close()

    collector.script = script
    proxy = lab.proxy(telemetry={"otlp": collector.url()}, server=METRICS)
    await_counts(proxy, 1, 0)
    assert [each.body for each in collector.requests] == [collector.requests[0].body] * 2
    wait_for(lambda: "telemetry is not exported" in proxy.stderr and "exported again" in proxy.stderr, "both messages")


@pytest.mark.parametrize(
    "answer",
    [
        response(b'{"message": "too old"}', "400 Bad Request"),
        response(b'{"message": "too old"}', "500 Broken"),
        response(b'{"partialSuccess": {"rejectedLogRecords": "1", "errorMessage": "too old"}}'),
    ],
)
def test_what_the_collector_refuses_is_dropped_and_counted(lab, collector, answer):
    collector.reply(answer)
    proxy = lab.proxy(telemetry={"otlp": collector.url()}, server=METRICS)
    await_counts(proxy, 0, 1)
    assert len(collector.requests) == 1
    wait_for(lambda: "too old" in proxy.stderr, "the collector's words")


def test_a_collector_that_is_stuck_delays_no_request_and_costs_bounded_memory(lab, upstream, collector):
    release = collector.hold()
    audit = {"path": "audit.jsonl", "detail": "bodies", "max_body": "1MiB"}
    proxy = lab.proxy(upstream.rule(), telemetry={"otlp": collector.url()}, server=METRICS, audit=audit)
    client = proxy.open(upstream)
    for _ in range(40):
        assert client.request("POST", "/", {}, b"a " * 256 * KIB).status == 200
    wait_for(lambda: samples(proxy)[DROPPED] > 0, "the queue to overflow")
    release.set()
    wait_for(lambda: (now := samples(proxy))[SENT] + now[DROPPED] == len(proxy.audit.lines()), "each to be counted")
    assert sum(len(each.body) for each in collector.requests) < 18 * MIB


def test_retry_after_is_honoured_and_does_not_hold_up_a_stop(lab, collector):
    collector.reply(response(status="503 Busy", headers={"Retry-After": "3600"}))
    proxy = lab.proxy(telemetry={"otlp": collector.url()})
    wait_for(lambda: "answered 503" in proxy.stderr, "the first try")
    proxy.stop()
    assert len(collector.requests) == 2 and "the last 2 records were not exported" in proxy.stderr


def test_a_header_that_cannot_be_read_stops_the_start(lab, collector):
    proxy = lab.launch(telemetry={"otlp": collector.url(), "headers": {"X-Key": {"env": "UNSET"}}})
    assert proxy.await_exit() != 0 and "telemetry.headers.X-Key" in proxy.stderr
