"""Who can reach a console, and what it cannot do to a proxy."""

import signal

from harness.admin import SOCKET
from harness.network import LOOPBACK
from harness.runner import finish
from harness.upstream import Site


def test_only_its_own_page_with_the_token_is_answered(console):
    mine, another = console(), console()

    def status(headers, path="/api/state"):
        return mine.request("GET", path, headers).status

    assert status(mine.login) == status(mine.login | {"Origin": mine.origin}) == 200
    assert status(mine.login | {"Host": f"localhost:{mine.port}"}) == 200
    for headers in ({}, another.login, {"Authorization": "Bearer"}, {"Cookie": f"token={mine.token}"}):
        assert status(headers) == status(headers, f"/api/state?token={mine.token}") == 401
    for name in ("records", "answer", "allow", "remove", "cut"):
        assert mine.request("POST", f"/api/{name}", body=b"{}").status == 401

    hosts = [{"Host": host} for host in (f"rebound.test:{mine.port}", "127.0.0.1", f"127.0.0.1:{another.port}")]
    origins = [{"Origin": origin} for origin in (another.origin, "null", "", f"{mine.origin}.test")]
    for headers in hosts + origins:
        assert status(mine.login | headers) == status(headers, "/") == 403, headers


def test_every_answer_has_a_strict_content_security_policy(console):
    mine = console()
    for path, status in [("/", 200), ("/main.js", 200), ("/api/state", 401)]:
        answer = mine.request("GET", path)
        policy = dict(each.split(" ", 1) for each in answer.header("Content-Security-Policy").split("; "))
        assert answer.status == status
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'", "'script'"}
        assert answer.header("X-Content-Type-Options") == "nosniff"
        assert answer.header("Set-Cookie") is answer.header("Access-Control-Allow-Origin") is None
        assert mine.token.encode() not in answer.body


def test_no_run_may_forward_its_port(runner, users_console):
    refused = runner.run("true", flags=["--forward", users_console.port], check=False)
    assert refused.returncode == 125
    assert "a console's port" in refused.stderr


def test_no_rule_reaches_its_port(lab, console):
    port = console().port
    lab.dns.add("local.test", "127.0.0.1")
    lab.dns.add("raw.test", "127.0.0.1")
    sites = [Site(host, port, tls=False) for host in ("local.test", "127.0.0.1")]
    tunnel = {"host": "raw.test", "ports": [port], "addresses": LOOPBACK, "mode": "tcp"}
    proxy = lab.proxy(*(site.rule() for site in sites), tunnel)
    answers = [proxy.fetch(site) for site in sites] + [proxy.connect(f"raw.test:{port}")[1]]
    assert [answer.outcome for answer in answers] == ["address_not_allowed"] * 3


def test_a_stopped_console_holds_up_no_request(lab, upstream, console):
    proxy = lab.proxy(upstream.rule(), server={"admin": SOCKET})
    client = proxy.open(upstream)
    watching = console("--policy", proxy.policy_file)
    assert client.request().status == 200
    watching.await_requests(1)

    watching.process.send_signal(signal.SIGSTOP)
    # Their records would fill a socket's buffers several times.
    for _ in range(500):
        assert client.request("GET", "/" + "x" * 2000).status == 200
    proxy.audit.wait(501)
    watching.process.send_signal(signal.SIGCONT)
    watching.await_requests(501)


def test_a_stopped_console_holds_up_no_run(runner, site, users_console):
    run = runner.pause(f"curl -fsS {site.url('/open')}")
    users_console.until(lambda state: any(each["can_cut"] for each in state["sandboxes"]), "the run")
    users_console.process.send_signal(signal.SIGSTOP)
    assert finish(run).stdout == "ok"
