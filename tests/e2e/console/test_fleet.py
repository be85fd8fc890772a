"""The console over replicas that share a store."""

from harness.admin import login
from harness.services.store import Redis
from harness.support import wait_for

ROW = "#rows .row"


def test_a_fleet_is_shown_and_steered_through_one_replica(lab, console, browser):
    redis, site = Redis(lab).start(), lab.upstream(tls=False)
    tools = {"task": {"grant_only": True, "allow": [site.rule(paths="/open"), site.rule(paths="/pay", approval=True)]}}
    fleet = here, there = [redis.replica(tools) for _ in range(2)]
    sandbox = login(here.admin.create())
    for proxy in (here, there, here, there):
        assert proxy.fetch(site, "GET", "/open", sandbox).status == 200
    assert there.fetch(site, "GET", "/shut", sandbox).status == 403
    payer = there.open(site)
    payer.begin("POST", "/pay", sandbox, b"5")
    # Only what is there when the console starts is merged. Later records are shown as they come.
    for proxy in fleet:
        wait_for(lambda: proxy.admin.call("GET", "/v1/records/0").body.count(b'"path":"/open"') == 2, "the records")

    shown = console("--policy", here.policy_file)
    shown.await_requests(5)
    shown.until(lambda state: state["waiting"], "the approval")
    state = shown.call("state")
    assert [len(state[name]) for name in ("sandboxes", "waiting", "refusals")] == [1, 1, 1]
    opened = shown.call("records", source="serve", search="/open")["records"]
    assert sorted(record["replica"] for record in opened) == ["r1", "r1", "r2", "r2"]
    assert opened == sorted(opened, key=lambda record: record["time"], reverse=True)

    page = browser.open(shown.address)
    page.see(ROW, "on r2")
    page.click("nav a", "Inbox")
    page.see(".approval .who", "on r2")
    page.click(".approval button", "Approve")
    assert payer.read_response().status == 200
    page.click(".refusal button", "Allow for this grant")
    wait_for(lambda: all(each.audit.find(event="rule") for each in fleet), "the rule on both")
    assert [each.fetch(site, "GET", "/shut", sandbox).status for each in fleet] == [200, 200]

    page.press("3")
    page.see(".added")
    assert len(page.texts(".added")) == 1 and page.texts(".replica h3") == ["r1", "r2"]
    assert page.texts(".replica code") == [each.audit.one(event="start")["policy"] for each in fleet]
    page.click(".added button", "Remove")
    page.see_none(".added")
    assert [each.fetch(site, "GET", "/shut", sandbox).status for each in fleet] == [403, 403]
    page.click(".replica button", "Requests")
    page.see(ROW, "on r1")
    page.see_none(ROW, "on r2")

    redis.kill()
    page.see("#banner", "its store is down")
    assert page.faults() == []
