"""Metrics, health checks and the webhook."""

import time

import pytest
from harness.admin import SOCKET, Admin
from harness.operations import METRICS, metrics_port, monitor, policy_text, reload, replace_policy, samples
from harness.protocols.wire import response
from harness.services.store import Redis
from harness.support import PENSTOCK, masked, new_secret, wait_for
from harness.upstream import Site


def test_metrics_count_what_happened_and_pass_promtool(lab, upstream):
    rule = upstream.rule(methods="POST")
    proxy = lab.proxy(rule, server=METRICS | {"admin": SOCKET}, redaction={"values": [{"env": "API_KEY"}]})
    clients = [proxy.open(upstream), proxy.open(upstream)]  # One on each worker.
    for client in clients:
        assert client.request("POST", f"/{lab.secret}", body=b"12345").status == 200
    replace_policy(proxy, policy_text(proxy, rule))
    wait_for(lambda: "penstock: reloaded" in proxy.stderr, "the reload")
    assert clients[0].request("GET", f"/{lab.secret}").status == 403
    replace_policy(proxy, "")
    wait_for(lambda: "penstock: reload refused" in proxy.stderr, "the refusal")
    Admin(proxy).create("default")
    records = proxy.audit.wait(3)

    expected = {
        'requests_total{tool="default",decision="allow",reason=""}': 2,
        'requests_total{tool="default",decision="deny",reason="method_not_allowed"}': 1,
        'request_duration_seconds_bucket{tool="default",le="+Inf"}': 3,
        'transferred_bytes_total{tool="default",direction="up"}': sum(record["bytes_up"] for record in records),
        'findings_total{detector="%s",action="mask"}' % proxy.audit.find(status=200)[0]["findings"][0]["detector"]: 2,
        'reloads_total{result="applied"}': 1,
        'reloads_total{result="refused"}': 1,
        "last_reload_successful": 0,
        "open_connections": 2,
        "live_grants": 1,
        "audit_available": 1,
    }
    found = samples(proxy)
    assert {name: found.get(name) for name in expected} == expected
    text = monitor(proxy, "/metrics").body.decode()
    assert lab.secret not in text and upstream.host not in text
    lab.run("promtool", "check", "metrics", input=text)


def test_no_rule_reaches_the_metrics(lab):
    proxy = lab.proxy(server=METRICS | {"admin": SOCKET})
    site = Site("127.0.0.1", metrics_port(proxy), tls=False)
    assert reload(proxy, site.rule()).status == 200
    assert proxy.fetch(site, "GET", "/metrics").outcome == "address_not_allowed"


def hooked(lab, upstream, **keys):
    receiver = lab.upstream("hooks.test")
    url = receiver.url(f"/{new_secret()}")
    server = METRICS | {"webhook": {"url": {"env": "HOOK"}, **keys}}
    secrets = {"values": [{"env": "API_KEY"}]}
    return lab.proxy(upstream.rule(paths="/ok"), server=server, redaction=secrets, env={"HOOK": url}), receiver


def await_events(proxy, result, count):
    wait_for(lambda: samples(proxy)[f'webhook_events_total{{result="{result}"}}'] >= count, f"events to be {result}")


def test_the_webhook_gets_masked_and_escaped_events(lab, upstream):
    proxy, receiver = hooked(lab, upstream)
    client = proxy.open(upstream)
    assert client.request("GET", "/ok").status == 200
    refusal = client.request("GET", f"/<!channel>&`x`/{lab.secret}")
    assert client.request("POST", "/ok", body=lab.secret.encode()).status == 200
    await_events(proxy, "sent", 2)
    denied, found = (request.json() for request in receiver.requests)
    assert (denied["event"], denied["id"]) == ("deny", refusal.header("Penstock-Request-Id"))
    assert f"/&lt;!channel&gt;&amp;%60x%60/{masked(lab.secret)}`" in denied["text"]
    assert (found["event"], found["tool"]) == ("secret", "default") and "request_body" in found["text"]
    assert not any(lab.secret.encode() in request.body for request in receiver.requests)


def test_only_chosen_events_are_posted_and_a_failure_is_reported(lab, upstream):
    proxy, receiver = hooked(lab, upstream, events="secret")
    receiver.reply(response(status="500 Oops"))
    client = proxy.open(upstream)
    assert client.request("GET", "/no").status == 403
    assert client.request("POST", "/ok", body=lab.secret.encode()).status == 200
    wait_for(lambda: "the webhook failed: the receiver answered 500" in proxy.stderr, "the report")
    assert receiver.only_request.json()["event"] == "secret"
    assert receiver.only_request.target not in proxy.stderr


def test_a_stalled_webhook_holds_up_no_request(lab, upstream):
    proxy, receiver = hooked(lab, upstream)
    release = receiver.hold()
    client = proxy.open(upstream)
    assert client.request("GET", "/no").status == 403
    wait_for(lambda: receiver.requests, "the first event")
    assert {client.request("GET", "/no").status for _ in range(150)} == {403}
    assert client.request("GET", "/ok").status == 200
    found = samples(proxy)
    assert [found[f'webhook_events_total{{result="{each}"}}'] for each in ("sent", "failed", "dropped")] == [0, 0, 50]
    release.set()
    await_events(proxy, "sent", 10)


@pytest.mark.parametrize(
    "server, complaint",
    [
        ("{metrics: 9090}", "not an IP address and a port"),
        ("{webhook: {url: hooks.test/a}}", "not a webhook's URL"),
        ("{webhook: {url: 'https://hooks.test/a', events: []}}", "events"),
        ("{webhook: {url: 'https://hooks.test/a', events: denny}}", "deny"),
    ],
)
def test_mistakes_are_named(lab, server, complaint):
    (lab.directory / "bad.yaml").write_text(f"version: 1\ntools: {{default: {{}}}}\nserver: {server}\n")
    done = lab.run(PENSTOCK, "check", "--policy", "bad.yaml", check=False)
    assert done.returncode == 2 and complaint in done.stderr


def test_a_request_for_approval_goes_first_and_is_tried_again(lab, upstream):
    receiver = lab.upstream("hooks.test")
    release = receiver.hold()
    server = {"admin": SOCKET, "webhook": {"url": receiver.url()}}
    proxy = lab.proxy(upstream.rule(paths="/ask", approval=True), server=server)
    client = proxy.open(upstream)
    assert {client.request("GET", "/no").status for _ in range(150)} == {403}
    client.begin("GET", "/ask")
    proxy.audit.one(event="approval")
    receiver.reply(response(status="503 Busy"))
    release.set()
    wait_for(lambda: sum(b'"event":"approval"' in each.body for each in receiver.requests) >= 2, "a second try")
    assert receiver.requests[1].json()["event"] == "approval"


def test_gauges_show_the_store_the_memory_and_the_ca(lab):
    redis = Redis(lab).start()
    store = {"url": redis.url, "password": {"env": "PASSWORD"}}
    proxy = lab.proxy(server=METRICS | {"store": store, "max_memory": "100MiB"}, env={"PASSWORD": redis.password})
    wait_for(lambda: samples(proxy)["store_available"] == 1, "the store to be up")
    redis.kill()
    wait_for(lambda: samples(proxy)["store_available"] == 0, "the store to be down")
    assert samples(proxy)["memory_limit_bytes"] == 100 << 20
    assert 3649 < (samples(proxy)["ca_expiry_timestamp_seconds"] - time.time()) / 86400 <= 3650
