"""The ceiling, and rules with `when`."""

import datetime
import json

import pytest
from harness.admin import SOCKET, Admin, Desk
from harness.operations import reload
from harness.protocols.wire import Cut
from harness.support import PENSTOCK

DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


def outcome(proxy, site, method="GET", path="/", **options):
    return proxy.absolute(site, **options).request(method, path).outcome


def test_it_bounds_rules_open_tools_and_added_rules(lab, site):
    other = lab.upstream("other.test", tls=False)
    tools = {"default": {"allow": [site.rule(), other.rule()], "enforce": False}}
    ceiling = {"allow": [site.rule(methods=["GET", "POST"])], "deny": "*/admin/**"}
    proxy = lab.proxy(tools=tools, ceiling=ceiling, server={"admin": SOCKET})
    assert "rule default.allow[1] reaches past the ceiling, which allows none of it" in proxy.stderr
    assert outcome(proxy, site) == 200
    assert outcome(proxy, site, "PUT") == "method_not_allowed"
    assert outcome(proxy, site, path="/admin/x") == "denied_by_rule"
    refusal = proxy.fetch(other)
    assert b"outside the ceiling" in refusal.body and b"would allow it" not in refusal.body
    added = Admin(proxy).call("POST", "/v1/rules", {"rule": "third.test"})
    assert added.status == 400 and b"ceiling" in added.body
    assert (len(site.requests), other.requests) == (1, [])


def test_nobody_is_asked_about_what_it_forbids(lab, site):
    proxy = lab.proxy(tools={"default": {"ask": True}}, ceiling={"allow": "a.test"}, server={"admin": SOCKET})
    assert outcome(proxy, site) == "host_not_allowed"
    assert Desk(proxy).waiting() == []


def test_an_approval_that_nobody_could_give_is_warned_of(lab, site):
    proxy = lab.proxy(site.rule(), ceiling={"allow": site.rule(approval=True)})
    assert "rule ceiling.allow[0] needs approval" in proxy.stderr
    assert outcome(proxy, site) == "approval_denied"


def test_a_private_address_must_be_in_it_too(lab, site):
    proxy = lab.proxy(site.rule(), ceiling={"allow": site.authority})
    assert outcome(proxy, site) == "address_not_allowed"
    assert "ceiling" in proxy.audit.one()["message"]


def test_its_addresses_are_only_for_the_requests_of_the_rule_that_lists_them(lab, site):
    proxy = lab.proxy(site.rule(), ceiling={"allow": [site.authority, site.rule(methods="GET")]})
    assert (outcome(proxy, site), outcome(proxy, site, "PUT")) == (200, "method_not_allowed")


def test_a_tunnel_cannot_hide_requests_from_it(lab, upstream):
    ceiling = {"allow": [upstream.rule()], "deny": {"host": upstream.host, "methods": "DELETE"}}
    proxy = lab.proxy(upstream.rule(mode="passthrough"), ceiling=ceiling)
    assert proxy.connect(upstream.authority)[1].outcome == "port_not_allowed"
    assert upstream.connections == []


def test_a_reload_that_lowers_it_cuts_a_tunnel(lab, site):
    rule = site.rule(mode="tcp")
    proxy = lab.proxy(rule, ceiling={"allow": [rule]}, server={"admin": SOCKET})
    client = proxy.tunnel(site)
    assert client.request().status == 200
    assert reload(proxy, rule, ceiling={"allow": []}).status == 200
    with pytest.raises((Cut, OSError)):
        client.request()
    assert "ceiling" in proxy.audit.one(event="tunnel", decision="deny")["message"]


def test_each_tool_is_held_to_its_limits(lab, site):
    generous = {"allow": [site.rule()], "limits": {"requests": "100/min"}}
    tools = {"default": generous, "other": generous | {"match": {"source": "127.0.0.7"}}}
    proxy = lab.proxy(tools=tools, ceiling={"limits": {"requests": "2/min"}})
    assert [outcome(proxy, site) for _ in range(2)] == [200, 200]
    assert b"the ceiling's limit {requests: 2/min}" in proxy.fetch(site).body
    assert outcome(proxy, site, source="127.0.0.7") == 200


def test_a_rule_applies_only_on_its_days(lab, site):
    today = datetime.datetime.now(datetime.timezone.utc).weekday()
    now, later = ({"days": f"{DAYS[(today + day) % 7]}-{DAYS[(today + day + 1) % 7]}"} for day in (0, 3))
    allow = [site.rule(paths="/later", when=later), site.rule(paths="/now/**", when=now)]
    deny = [{"host": site.host, "paths": "/now/a", "when": now}, {"host": site.host, "when": later}]
    proxy = lab.proxy(tools={"default": {"allow": allow, "deny": deny}})
    outcomes = [outcome(proxy, site, path=path) for path in ("/later", "/now/a", "/now/b")]
    assert outcomes == ["time_not_allowed", "denied_by_rule", 200]


def test_a_client_that_speaks_no_http_is_not_told_that_open_hours_have_ended(lab, site):
    proxy = lab.proxy(site.rule(when={"days": "mon-sun"}))
    client = proxy.tunnel(site)
    client.send(b"SSH-2.0-test\r\n")
    assert client.drain() == b""
    assert proxy.audit.one(host=site.host)["reason"] == "bad_request"


def test_explain_takes_a_time(lab):
    rule = {"host": "a.test", "when": {"days": "mon-fri", "hours": "09:00-17:00", "zone": "Europe/Paris"}}
    (lab.directory / "p.json").write_text(json.dumps({"version": 1, "tools": {"default": {"allow": rule}}}))
    explain = [PENSTOCK, "explain", "--policy", "p.json", "GET", "a.test", "--at"]
    lab.run(*explain, "2026-01-05T09:00:00+01:00")
    refused = lab.run(*explain, "2026-01-05T16:00:00Z", check=False)
    assert refused.returncode == 1 and "applies only mon-fri 09:00-17:00 Europe/Paris" in refused.stdout


def test_diff_finds_no_widening_in_a_new_ceiling_with_an_agents_preset(lab):
    rules = {"allow": {"preset": "claude-code"}}
    old = {"version": 1, "tools": {"default": rules}}
    (lab.directory / "old.json").write_text(json.dumps(old))
    (lab.directory / "new.json").write_text(json.dumps(old | {"ceiling": rules}))
    assert lab.run(PENSTOCK, "diff", "old.json", "new.json").stdout.endswith("Nothing is widened.\n")
