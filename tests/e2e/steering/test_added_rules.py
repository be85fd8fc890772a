"""Rules that are added to `serve` while it runs."""

import json

import pytest
from harness.admin import SOCKET, Admin, granting_proxy, login
from harness.operations import reload
from harness.support import PENSTOCK, wait_for

ADMIN = {"admin": SOCKET}


def allow(lab, proxy, *arguments, **options):
    return lab.run(PENSTOCK, "allow", "--policy", proxy.policy_file, *arguments, **options)


def add(proxy, rule, **terms):
    return Admin(proxy).call(
        "POST", "/v1/rules", {"rule": rule if isinstance(rule, str) else json.dumps(rule), **terms}
    )


def test_a_rule_for_one_grant_opens_nothing_for_another(lab, upstream):
    proxy, admin = granting_proxy(lab)
    mine, other = admin.create(), admin.create()
    assert proxy.connect(upstream.authority, login(mine))[1].outcome == "host_not_allowed"
    assert f"for grant {mine['id']}" in allow(lab, proxy, "--grant", mine["id"], json.dumps(upstream.rule())).stdout
    assert proxy.tunnel(upstream, login(mine)).request("GET").status == 200
    assert proxy.connect(upstream.authority, login(other))[1].outcome == "host_not_allowed"
    assert proxy.audit.one(decision="allow")["rule"] == "added[1]"

    admin.revoke(mine)
    added, ended = proxy.audit.wait(2, event="rule", grant=mine["id"])
    assert (added["action"], added["decided_by"]["via"], ended["action"]) == ("add", "socket", "expire")


def test_a_grant_has_its_own_rules_and_its_tools(lab, upstream):
    proxy, admin = granting_proxy(lab)
    grant = admin.create()
    assert add(proxy, upstream.rule(paths="/own"), grant=grant["id"]).status == 201
    shared = add(proxy, upstream.rule(paths="/shared"), tool="task").json()
    client = proxy.tunnel(upstream, login(grant))
    assert [client.request("GET", path).status for path in ("/own", "/shared", "/other")] == [200, 200, 403]
    assert admin.call("DELETE", f"/v1/rules/{shared['id']}").status == 204
    assert [client.request("GET", path).status for path in ("/own", "/shared")] == [200, 403]


def test_the_end_of_a_rule_cuts_what_it_allowed(lab, upstream):
    proxy = lab.proxy(server=ADMIN)
    rule = add(proxy, upstream.rule()).json()
    upstream.hold()
    client = proxy.open(upstream)
    client.begin("GET")
    wait_for(lambda: upstream.requests, "the request")
    assert add(proxy, upstream.rule(), ttl="1ms").json()["id"] != rule["id"]
    assert client.read_response().outcome == "host_not_allowed"
    assert Admin(proxy).call("GET", "/v1/rules").json() == {"rules": []}


def test_it_never_overrides_a_deny(lab, upstream):
    deny = [{"host": "*.test", "paths": "/admin/**"}, "closed.test"]
    proxy = lab.proxy(tools={"default": {"deny": deny}}, server=ADMIN)
    for rule in ("GET closed.test", upstream.rule(mode="tcp"), upstream.rule(paths="/admin/users")):
        assert "no allow rule can override it" in add(proxy, rule).json()["error"]["message"]
    assert add(proxy, upstream.rule()).status == 201
    assert [proxy.fetch(upstream, "GET", path).outcome for path in ("/admin/users", "/")] == ["denied_by_rule", 200]


def test_it_takes_no_request_from_the_policys_rule_and_no_credential_to_a_new_host(lab, upstream):
    proxy = lab.injecting_proxy(upstream, server=ADMIN)
    assert "only the policy" in add(proxy, {"host": "other.test", "credential": "key"}).json()["error"]["message"]
    assert add(proxy, upstream.rule()).status == 201
    proxy.fetch(upstream, "GET")
    assert upstream.only_request.header("Authorization") == f"Bearer {lab.secret}"


def test_it_outlasts_a_reload_unless_that_denies_it(lab, upstream):
    proxy = lab.proxy(server=ADMIN)
    add(proxy, upstream.rule())
    assert reload(proxy, "other.test").status == 200 and proxy.fetch(upstream, "GET").status == 200
    assert reload(proxy, tools={"default": {"deny": [upstream.host]}}).status == 200
    assert "does not fit" in proxy.audit.one(event="rule", action="remove")["message"]


def test_a_saved_rule_belongs_to_the_file_from_then_on(lab, upstream):
    proxy = lab.proxy("other.test", server=ADMIN)
    assert "saved it in" in allow(lab, proxy, "--tool", "default", "--save", json.dumps(upstream.rule())).stdout
    saved = json.loads(proxy.policy_file.read_text())["tools"]["default"]["allow"]
    assert saved == ["other.test", upstream.rule()] and proxy.fetch(upstream, "GET").status == 200
    assert reload(proxy).status == 200
    assert proxy.connect(upstream.authority)[1].outcome == "host_not_allowed"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--tool", "default", "GTE example.com"], "did you mean 'GET'"),
        (["--tool", "default", "pypi"], "is a preset"),
        (["--tool", "default", " "], "the rule is missing"),
        (["--tool", "default", "--for", "soon", "example.com"], "not a duration"),
        (["--tool", "default", "--for", "1m", "--save", "example.com"], "excludes"),
        (["--tool", "nobody", "example.com"], "nobody"),
        (["--grant", "0123456789abcdef", "example.com"], "no live grant"),
        (["--grant", "", "example.com"], "empty"),
        (["--run", "abc", "example.com"], "no live run"),
        (["example.com"], "no run is live"),
    ],
)
def test_bad_input_names_its_cause_and_adds_nothing(lab, arguments, cause):
    proxy = lab.proxy(server=ADMIN)
    done = allow(lab, proxy, *arguments, check=False)
    assert done.returncode == 2 and cause in done.stderr
    assert Admin(proxy).call("GET", "/v1/rules").json() == {"rules": []}


def test_the_api_tells_what_is_left_and_what_has_happened(lab, upstream):
    proxy, admin = granting_proxy(lab, upstream.rule(), limits={"requests": "5/min", "per": "client"})
    grant = admin.create()
    proxy.tunnel(upstream, login(grant)).request("GET")
    limit = {"scope": "tool", "kind": "requests", "amount": 5, "period": 60}
    assert admin.call("GET", f"/v1/limits/{grant['id']}").json() == {"limits": [limit | {"left": 4}]}
    assert admin.call("GET", "/v1/limits/task").json() == {"limits": [limit]}
    seq = proxy.audit.one()["seq"]
    lines = wait_for(lambda: admin.call("GET", f"/v1/records/{seq - 1}").body.splitlines(), "the record")
    assert lines == proxy.audit.lines()[seq - 1:]


def test_a_later_rule_lifts_no_limit_unless_it_replaces_the_earlier(lab, upstream):
    proxy = lab.proxy(server=ADMIN)
    add(proxy, upstream.rule(limits={"requests": "1/min"}))
    assert "no effect, since rule added[1]" in add(proxy, upstream.rule(methods="GET")).json()["warning"]
    assert [proxy.fetch(upstream, "GET").status for _ in range(2)] == [200, 429]
    assert "warning" not in add(proxy, upstream.rule()).json() and proxy.fetch(upstream, "GET").status == 200
    assert proxy.audit.one(event="rule", action="remove")["rule"] == "added[1]"
