"""Replicas that share counts and grants through Redis."""

import base64
import hashlib
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.admin import login
from harness.protocols.wire import CHUNKED, Cut, chunk, head
from harness.services.store import Redis
from harness.support import masked, new_secret, wait_for

DOWN = "store_unavailable"
REVOKED = "grant_revoked"
ELSEWHERE = "127.0.0.7"


def tools(site, **limits):
    """Only /limited has limits. `task` is for grants."""
    limited = site.rule(name="limited", paths=["/limited"], limits=limits or {"requests": "1000/h"})
    return {"default": {"allow": [limited, site.rule()]}, "task": {"allow": [site.rule()], "grant_only": True}}


def outcome(proxy, site, path="/limited", headers=None, body=None, **options):
    client = proxy.absolute(site, **options)
    answer = client.request("POST" if body else "GET", path, headers, body)
    client.close()
    return answer.outcome


@pytest.mark.parametrize("most", [10, 100])
def test_three_replicas_admit_exactly_the_limit(redis, site, most):
    replicas = [redis.replica(tools(site, requests=f"{most}/h")) for _ in range(3)]
    with ThreadPoolExecutor(100) as pool:
        outcomes = list(pool.map(lambda n: outcome(replicas[n % 3], site), range(10 * most)))
    assert (outcomes.count(200), outcomes.count("rate_limited"), len(site.requests)) == (most, 9 * most, most)
    assert 3500 < int(replicas[0].fetch(site, "GET", "/limited").header("Retry-After")) <= 3600


def test_bytes_are_shared_and_a_refusal_uses_up_nothing(redis, site):
    first, second = [redis.replica(tools(site, upload="10KB/h", requests="2/h", per="client")) for _ in range(2)]
    assert outcome(first, site, body=b"x" * 6000) == 200
    assert outcome(second, site, body=b"x" * 6000) == "budget_exhausted"
    assert outcome(second, site, body=b"x" * 6000, source=ELSEWHERE) == 200
    assert [outcome(each, site, body=b"x" * 1000) for each in (second, first)] == [200, "rate_limited"]


def test_a_count_lapses_and_its_key_goes(redis, site):
    proxy = redis.replica(tools(site, requests="1/s"))
    assert outcome(proxy, site) == 200
    wait_for(lambda: not any(redis.call("KEYS", "*:count:*")), "the key to expire")
    assert outcome(proxy, site) == 200


def test_a_grant_works_at_once_everywhere_and_dies_everywhere(redis, site):
    def endless(wire, _request):
        wire.send(head("HTTP/1.1 200 OK", CHUNKED) + chunk(b"tick\n"))
        wire.drain()

    maker, user, revoker = [redis.replica(tools(site)) for _ in range(3)]
    for _ in range(10):
        grant = maker.admin.create(ttl="1h", labels={"job": "a b"})
        assert outcome(user, site, "/", login(grant)) == 200
    assert user.audit.one(grant=grant["id"], status=200)["labels"] == {"job": "a b"}
    assert outcome(user, site, "/", login(grant) | {"X-Slip": grant["token"]}) == 200
    assert grant["token"][-32:] not in site.requests[-1].header("X-Slip")
    assert revoker.admin.list() == maker.admin.list() != []

    bound = maker.admin.create(source=ELSEWHERE)
    assert outcome(user, site, "/", source=ELSEWHERE) == 200
    user.audit.one(tool="task", grant=bound["id"], status=200)
    assert revoker.admin.call("POST", "/v1/grants", {"tool": "task", "source": ELSEWHERE}).status == 409

    site.script = endless
    streams = [each.absolute(site) for each in (maker, user, revoker)]
    for client in streams:
        client.begin("GET", "/", login(grant))
        assert (client.read_head().status, client.read_chunk()) == (200, b"tick\n")
    revoker.admin.revoke(grant)
    for client in streams:
        with pytest.raises(Cut):
            client.read(1)
    user.audit.one(grant=grant["id"], reason="grant_revoked")
    assert outcome(maker, site, "/", login(grant)) == REVOKED
    assert maker.admin.call("DELETE", f"/v1/grants/{grant['id']}").status == 404


def test_a_grant_outlives_its_replica_and_expires_on_another(redis, site):
    maker = redis.replica(tools(site))
    lasting, brief = maker.admin.create(), maker.admin.create(ttl="1s")
    maker.stop()
    heir = redis.replica(tools(site))
    wait_for(lambda: outcome(heir, site, "/", login(brief)) == "grant_expired", "the grant to expire")
    assert outcome(heir, site, "/", login(lasting)) == 200


def test_a_revocation_is_seen_though_its_notice_was_lost(redis, site):
    proxy = redis.replica(tools(site))
    grant = proxy.admin.create()
    redis.call("HDEL", "penstock:1:grants", grant["id"])
    redis.call("DEL", "penstock:1:grant-changes")
    proxy.audit.one(event="grant", action="revoke", grant=grant["id"])


@pytest.mark.parametrize("outage", ["restart", "hang"])
def test_an_outage_refuses_only_what_needs_the_store(redis, site, outage):
    proxy = redis.replica(tools(site))
    grant = proxy.admin.create()
    assert outcome(proxy, site) == 200
    redis.kill() if outage == "restart" else redis.process.send_signal(signal.SIGSTOP)
    assert [outcome(proxy, site), outcome(proxy, site, "/", login(grant))] == [DOWN, DOWN]
    assert outcome(proxy, site, "/") == 200
    refused = proxy.admin.call("POST", "/v1/grants", {"tool": "task"})
    assert (refused.status, refused.json()["error"]["type"]) == (503, DOWN)

    redis.start() if outage == "restart" else redis.process.send_signal(signal.SIGCONT)
    wait_for(lambda: outcome(proxy, site) == 200, "the proxy to recover")
    assert outcome(proxy, site, "/", login(proxy.admin.create())) == 200
    assert outcome(proxy, site, "/", login(grant)) == (REVOKED if outage == "restart" else 200)
    wait_for(lambda: re.search("is unavailable.*is available again", proxy.stderr, re.S), "both messages")


def test_it_starts_without_the_store_and_outlasts_lost_scripts(lab, site):
    redis = Redis(lab)
    proxy = redis.replica(tools(site))
    assert [outcome(proxy, site), outcome(proxy, site, "/")] == [DOWN, 200]
    redis.start()
    wait_for(lambda: outcome(proxy, site) == 200, "the proxy to find the store")
    redis.call("SCRIPT", "FLUSH")
    assert outcome(proxy, site) == 200


def test_tls_a_user_and_a_database(redis, site):
    password = new_secret()
    redis.add_user("fleet", password)
    proxy = redis.replica(tools(site), url=f"rediss://fleet@store.test:{redis.tls_port}/3", password=password)
    assert outcome(proxy, site, headers={"X-Slip": password}) == 200
    assert site.only_request.header("X-Slip") == masked(password)
    assert redis.call("DBSIZE") == ["0"] and any(redis.call("-n", 3, "KEYS", "*:count:*"))
    for terms in [{"ttl": "1h"}, {"source": ELSEWHERE}]:
        proxy.admin.revoke(proxy.admin.create(**terms))
    assert not proxy.admin.list()


def test_a_wrong_password_or_certificate_is_reported(redis, site):
    for options, cause in [
        ({"password": new_secret()}, "it refused AUTH"),
        ({"url": f"rediss://127.0.0.1:{redis.tls_port}"}, "TLS with"),
    ]:
        proxy = redis.replica(tools(site), **options)
        assert outcome(proxy, site) == DOWN
        wait_for(lambda: cause in proxy.stderr, cause)


def digest(token):
    return base64.b64encode(hashlib.sha256(token.encode()).digest()).decode()


def test_layout_1_is_read(redis, site):
    """Replicas of different releases share a store, so a change that fails this needs a new number."""
    now, token = int(time.time()) * 10**6, "psgrant_" + hashlib.sha256(new_secret().encode()).hexdigest()
    redis.call("HSET", "penstock:1:count:default [limited] requests/3600s per tool", now, f"4 {now + 3600 * 10**6}")
    redis.call("HSET", "penstock:1:grants", "00000000000000ab", f'{now} 0 {digest(token)} - task {{"job":"a b"}}')
    proxy = redis.replica(tools(site, requests="5/h"))
    assert [outcome(proxy, site) for _ in range(2)] == [200, "rate_limited"]
    assert outcome(proxy, site, "/", login({"tool": "task", "token": token})) == 200
    assert proxy.audit.one(grant="00000000000000ab", status=200)["labels"] == {"job": "a b"}


def test_layout_1_is_written(redis, site):
    proxy = redis.replica(tools(site, upload="1MB/min", per="client"))
    grant = proxy.admin.create(ttl="1h", source=ELSEWHERE, labels={"job": "42"})
    assert outcome(proxy, site) == 200
    id, moment = grant["id"], r"\d{16}"
    record = re.escape(f'{digest(grant["token"])} {ELSEWHERE} task {{"job":"42"}}')
    layout = {
        "count:default [limited] upload/60s per client 127.0.0.1": (["HGETALL"], rf"{moment}\|\d+ {moment}"),
        "grants": (["HGETALL"], rf"{id}\|{moment} {moment} {record}"),
        "grant-expiries": (["ZRANGE", 0, -1, "WITHSCORES"], rf"{id}\|{moment}"),
        "grant-sources": (["HGETALL"], rf"{ELSEWHERE}\|{id}"),
        "grant-changes": (["LRANGE", 0, -1], rf"{moment} {id}"),
        "replicas": (["HGETALL"], rf'[0-9a-f]{{32}}\|{moment} {{"instance":.*}}'),
    }
    wait_for(lambda: redis.call("EXISTS", "penstock:1:replicas") == ["1"], "the first heartbeat")
    assert sorted(redis.call("KEYS", "*")) == sorted(f"penstock:1:{name}" for name in layout)
    for name, ((command, *arguments), shape) in layout.items():
        assert re.fullmatch(shape, "|".join(redis.call(command, f"penstock:1:{name}", *arguments)))
        assert 0 < int(redis.call("TTL", f"penstock:1:{name}")[0]) <= 3661


def test_run_shares_counts_and_hides_the_password(redis, site, runner):
    policy = tools(site, requests="2/h")
    assert outcome(redis.replica(policy), site) == 200
    runner.env["LOGIN"] = redis.password
    runner.allow(tools=policy, server={"store": {"url": redis.url, "password": {"env": "LOGIN"}}})
    fetch = f"curl -sS -o /dev/null -w '%{{http_code}} ' {site.url('/limited')}"
    assert runner.sh(f"{fetch}; {fetch}; echo ${{LOGIN-hidden}}").stdout == "200 429 hidden\n"


def test_a_grant_stays_revoked_when_the_store_comes_back_from_an_old_snapshot(redis, site):
    replica = redis.replica(tools(site))
    grant, kept = replica.admin.create(), replica.admin.create()
    redis.call("save")
    replica.admin.revoke(grant)
    redis.kill()
    redis.start()
    wait_for(lambda: redis.call("hkeys", "penstock:1:grants") == [kept["id"]], "the revocation to be repeated")
    wait_for(lambda: outcome(replica, site, "/", login(kept)) == 200, "the store to be back")
    assert outcome(replica, site, "/", login(grant)) == REVOKED
