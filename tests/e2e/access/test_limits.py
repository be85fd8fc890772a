"""Request rates and concurrency."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.proxy import basic
from harness.support import wait_for
from harness.upstream import Site


@pytest.fixture
def upstream(lab):
    return lab.upstream(tls=False)


def test_workers_share_one_count(lab, upstream):
    proxy = lab.proxy(upstream.rule(limits={"requests": "10/h"}), server={"workers": 4})
    with ThreadPoolExecutor(16) as pool:
        outcomes = list(pool.map(lambda _: proxy.fetch(upstream).outcome, range(40)))
    assert (outcomes.count(200), outcomes.count("rate_limited"), len(upstream.requests)) == (10, 30, 10)


def test_a_limit_says_when_to_retry(lab, upstream):
    client = lab.proxy(upstream.rule(limits={"requests": "1/min"})).open(upstream)
    assert client.request().status == 200
    assert 30 < int(client.request().header("Retry-After")) <= 66


def test_the_window_moves_on(lab, upstream):
    client = lab.proxy(upstream.rule(limits={"requests": "1/s"})).open(upstream)
    wait_for(lambda: client.request().status == 429, "the limit to bite")
    wait_for(lambda: client.request().status == 200, "the limit to lift")


def test_tool_and_rule_limits_both_apply_and_refusals_use_nothing(lab, upstream):
    allow = [upstream.rule(paths=["/rare"], limits={"requests": "1/h"}), upstream.rule(paths=["/common"])]
    proxy = lab.proxy(tools={"default": {"allow": allow, "limits": {"requests": "3/h"}}})
    paths = ["/rare", "/rare", "/denied", "/rare", "/common", "/common", "/common"]
    assert [proxy.fetch(upstream, "GET", path).status for path in paths] == [200, 429, 403, 429, 200, 200, 429]


@pytest.mark.parametrize("per, second_client", [("client", 200), ("tool", 429)])
def test_per(lab, upstream, per, second_client):
    proxy = lab.proxy(upstream.rule(limits={"requests": "1/h", "per": per}))
    statuses = [proxy.open(upstream, source=f"127.0.0.{n}").request().status for n in (2, 2, 3)]
    assert statuses == [200, 429, second_client]


def test_concurrent_requests_queue(lab, upstream):
    release = upstream.hold()
    proxy = lab.proxy(upstream.rule(limits={"concurrent": 2}), server={"workers": 1})
    clients = [proxy.open(upstream) for _ in range(5)]
    for client in clients:
        client.begin()
    wait_for(lambda: len(upstream.requests) >= 2, "two requests")
    # The one worker has read all five by the time that it answers a later client.
    assert proxy.fetch(Site("denied.test", 80, tls=False)).status == 403
    assert len(upstream.connections) == 2
    release.set()
    assert [client.read_response().status for client in clients] == [200] * 5


def test_tunnels_are_not_requests(lab):
    upstream = lab.upstream()
    coder = {"match": [{"token": {"env": "API_KEY"}}], "allow": [upstream.rule()], "limits": {"requests": "50/h"}}
    proxy = lab.proxy(tools={"coder": coder})
    clients = [proxy.tunnel(upstream, {"Proxy-Authorization": basic("coder", lab.secret)}) for _ in range(50)]
    assert [client.request().status for client in clients] == [200] * 50
    proxy.stop()
    assert {record["decision"] for record in proxy.audit.wait(50)} == {"allow"}


def test_a_lookup_is_charged_and_its_answer_is_not_shown(lab):
    proxy = lab.proxy({"host": "*.wild.test", "limits": {"requests": "1/min"}})
    sites = [Site(f"n{number}.wild.test", 80, tls=False) for number in range(3)]
    for site in sites:
        lab.dns.add(site.host, "127.0.0.77")
    answers = [proxy.fetch(site) for site in sites]
    assert [answer.outcome for answer in answers] == ["address_not_allowed", "rate_limited", "rate_limited"]
    assert b"127.0.0.77" not in answers[0].body and "127.0.0.77" in proxy.audit.one(status=403)["message"]
    assert {name for name, _ in lab.dns.queries} == {sites[0].host}


def test_one_users_runs_share_a_long_count(runner, upstream):
    runner.allow(upstream.rule(limits={"requests": "2/day"}))
    outputs = [runner.run("curl", "-sS", upstream.url()).stdout for _ in range(3)]
    assert outputs[:2] == ["ok", "ok"] and "rate_limited" in outputs[2]
