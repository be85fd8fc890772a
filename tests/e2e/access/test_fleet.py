"""Replicas that see and decide each other's waiting requests through the store."""

import json
import os
import pwd

import pytest
from harness.admin import Desk
from harness.services.store import Redis
from harness.support import MIB, PENSTOCK, new_secret, wait_for
from harness.upgrades import Service, write_policy


@pytest.fixture
def fleet(redis, site):
    """Two replicas, whose user may run only the documented commands. A POST needs approval, and PUT is a question."""
    password = new_secret()
    redis.add_user("fleet", password)
    tools = {"default": {"ask": True, "allow": [site.rule(methods="GET"), site.rule(methods="POST", approval=True)]}}
    url = f"redis://fleet@127.0.0.1:{redis.port}"
    replicas = [redis.replica(tools, url=url, password=password) for _ in range(2)]
    wait_for(lambda: len(listed(replicas[0])) == 2, "both to join")
    return replicas


def listed(proxy):
    return proxy.admin.call("GET", "/v1/replicas").json()["replicas"]


def relay(proxy, replica, method, path, **more):
    return proxy.admin.call("POST", f"/v1/replicas/{replica['instance']}", {"method": method, "path": path, **more})


def begin(proxy, site, *request):
    client = proxy.open(site)
    client.begin(*request)
    return client


def test_an_approval_is_listed_shown_and_decided_on_another_replica(lab, redis, fleet, site):
    here, there = fleet
    body = b"x" * MIB
    client = begin(there, site, "POST", "/pay", {}, body)
    waiting = here.admin.wait()
    assert waiting == there.admin.wait() and (waiting["replica"], waiting["body"]["truncated"]) == ("r2", True)
    assert here.admin.show(waiting)["body"]["text"] == body.decode()
    lives = redis.lives()
    assert len(lives) >= 2 and 0 < min(lives) and max(lives) <= 5000

    def cli(*arguments):
        return lab.run(PENSTOCK, "approvals", *arguments, "--policy", here.policy_file).stdout

    assert "replica     r2\n" in cli("list") and site.requests == []
    cli("approve", waiting["id"][:8], "--name", "Ada")
    assert here.admin.waiting() == []
    assert client.read_response().status == 200 and site.only_request.body == body
    user = pwd.getpwuid(os.geteuid()).pw_name
    decider = {"via": "socket", "uid": os.geteuid(), "user": user, "replica": "r1", "name": "Ada"}
    assert there.audit.one()["decided_by"] == decider
    assert [each.admin.decide(waiting).status for each in fleet] == [404, 404]


def test_a_question_is_kept_up_to_date_and_answered_on_another_replica(fleet, site):
    here, there = fleet
    clients = [begin(there, site, "PUT", "/new")]
    question = here.admin.wait()
    clients.append(begin(there, site, "PUT", "/new"))
    wait_for(lambda: here.admin.wait()["count"] == 2, "the second request to be counted")
    assert here.admin.decide(question, width="none").status == 400
    assert here.admin.decide(question, scope="run").json()["scope"] == "run"
    assert [client.read_response().status for client in clients] == [200, 200]

    denied = begin(there, site, "POST", "/pay", {}, b"1")
    here.admin.decide(here.admin.wait(), "deny", message="not today")
    assert b"not today" in denied.read_response().body


def test_replicas_are_listed_and_answer_until_their_drain_ends(fleet, site):
    here, there = fleet
    release = site.hold()
    client = begin(there, site, "GET", "/slow")
    wait_for(lambda: site.requests, "the request to arrive")
    there.process.terminate()
    own, other = wait_for(lambda: (found := listed(here))[1]["draining"] and found, "the drain to show")
    assert (own["name"], own["self"], own["draining"]) == ("r1", True, False)
    assert (other["name"], other["connections"], "self" in other) == ("r2", 1, False)
    assert other["policy"] == there.audit.one(event="start")["policy"]
    assert json.loads(relay(here, other, "GET", "/v1/records/0").body.splitlines()[0])["replica"] == "r2"

    release.set()
    assert client.read_response().status == 200 and there.await_exit() == 0
    assert [each["name"] for each in listed(here)] == ["r1"]
    assert relay(here, other, "GET", "/v1/rules").status == 404


def test_only_some_routes_are_relayed_whoever_posts_the_call(redis, fleet):
    here, there = fleet
    other = listed(here)[1]
    assert relay(here, other, "POST", "/v1/grants", body='{"tool": "default"}').status == 400

    def post(method, path, body, ahead=60):
        message = "\n".join(map(json.dumps, [{"number": 1, "sender": "nobody", "method": method, "path": path}, body]))
        ends = (int(redis.call("TIME")[0]) + ahead) * 10**6
        redis.call("LPUSH", f"penstock:1:inbox:{other['instance']}", f"{ends} {message}", "junk", f"{ends} junk")

    post("POST", "/v1/grants", {"tool": "default"})
    post("POST", "/v1/rules", {"rule": "late.test"}, ahead=-1)
    post("POST", "/v1/rules", {"rule": "timely.test"})
    assert "timely.test" in there.audit.one(event="rule")["message"]
    assert there.admin.list() == [] and len(relay(here, other, "GET", "/v1/rules").json()["rules"]) == 1


def test_without_the_store_each_replica_decides_its_own(lab, redis, site):
    here, there = [redis.replica({"default": {"allow": [site.rule(approval=True)]}}) for _ in range(2)]
    near = begin(here, site, "GET", "/near")
    own = here.admin.wait()
    far = begin(there, site, "GET", "/far")
    other = here.admin.wait(2)
    redis.kill()
    assert here.admin.call("GET", "/v1/approvals").json() == {"approvals": [own], "partial": True}
    assert "the store is down" in lab.run(PENSTOCK, "approvals", "list", "--policy", here.policy_file).stderr
    assert here.admin.decide(other).json()["error"]["type"] == "store_unavailable"
    assert here.admin.decide(own).status == 200 and near.read_response().status == 200

    redis.start()
    assert here.admin.wait() == other
    assert here.admin.decide(other).status == 200 and far.read_response().status == 200


def test_a_replica_that_crashed_leaves_the_list_with_its_requests(fleet, site):
    here, there = fleet
    begin(there, site, "POST", "/pay", {}, b"1")
    waiting = here.admin.wait()
    there.crash()
    wait_for(lambda: len(listed(here)) == 1, "its lease to end")
    assert here.admin.waiting() == [] and here.admin.decide(waiting).status == 404


@pytest.mark.parametrize("kind", ["redis", "valkey"])
def test_what_waits_during_an_upgrade_is_decided_through_the_new_process(lab, site, kind):
    store = Redis(lab, kind).start()
    server = {"store": {"url": store.url, "password": {"env": "PASSWORD"}}}
    write_policy(lab, {"default": {"allow": [site.rule(approval=True)]}}, server)
    service = Service(lab, env={"PASSWORD": store.password})
    desk = Desk(service)
    client = begin(service, site, "POST", "/pay", {}, b"5")
    waiting = desk.wait()
    old = service.upgrade()

    def draining():
        return {"self" in each: each["draining"] for each in listed(service)}

    wait_for(lambda: draining() == {True: False, False: True}, "both processes to be listed")
    assert desk.wait() == waiting and desk.decide(waiting).status == 200
    assert client.read_response().status == 200
    client.close()
    old.await_end()
    assert draining() == {True: False}
