"""The console's page in Chromium, over real runs, a real `serve` and log files."""

import json

from harness.admin import SOCKET, Admin, granting_proxy, login
from harness.protocols.wire import response
from harness.runner import finish

from .support import log_lines

ROW = "#rows .row"
MARKUP = "<img/src=x/onerror=alert(1)><b>bold</b>"
# A Cyrillic a, a right-to-left override and a zero-width space.
DISGUISED, MADE_PLAIN = "p\u0430y\u202egpj\u200b", r"p\u{430}y\u{202e}gpj\u{200b}"
REFUSAL = log_lines([1], host="refused.test", decision="deny", reason="host_not_allowed", status=403)


def await_title(page, title):
    page.until(lambda: page.evaluate("document.title") == title, f"title {title!r}")


def test_a_refused_loop_succeeds_after_one_click(runner, site, users_console, browser):
    page = browser.open(users_console.address)
    page.see("#live-empty", "Nothing to watch yet")
    assert page.evaluate("location.hash") == ""
    loop = runner.launch("sh", "-c", f"until curl -fs {site.url('/data')}; do sleep 0.2; done; echo; read -r _")
    page.see(ROW, "path not allowed")
    await_title(page, "(1) penstock")

    page.click("nav a", "Inbox")
    rule = page.see(".refusal label:has(:checked) code")
    assert site.requests == []
    page.click(".refusal button", "Allow for this run")
    assert loop.stdout.readline() == "ok\n"
    await_title(page, "penstock")

    page.press("3")
    assert page.see(".added code") == rule
    page.click(".added button", "Remove")
    page.see_none(".added")
    assert [record["action"] for record in runner.audit.wait(2, event="rule")] == ["add", "remove"]
    assert page.faults() == []


def test_questions_and_an_approval_are_answered(runner, upstream, users_console, browser):
    runner.allow(upstream.rule(methods="POST", paths="/pay", approval=True))
    script = f"""
        curl -fsS -H 'Penstock-Justification: to read the manual' {upstream.url("/manual")}; echo
        curl -fsS {upstream.url("/index")}; echo
        curl -fsS -d 'ten coins' {upstream.url("/pay")}; echo
        curl -sS https://other.test/
    """
    run = runner.launch("sh", "-ec", script, flags=["--ask"])
    page = browser.open(users_console.address)
    page.press("2")

    assert upstream.url("/manual") in page.see(".question", "to read the manual")
    assert upstream.requests == []
    page.click(".question label", "The host, read-only")
    rule = page.see(".question label:has(:checked) code")
    page.click(".question button", "Allow for good")
    assert [run.stdout.readline(), run.stdout.readline()] == ["ok\n", "ok\n"]
    assert runner.audit.one(event="rule", action="save")["message"] == rule

    page.see(".approval pre", "ten coins")
    page.click(".approval button", "Approve")
    assert run.stdout.readline() == "ok\n"

    page.see(".question", "other.test")
    page.click(".question:not(.over) input.reply")
    page.press(*"use the mirror")
    page.click(".question:not(.over) button", "Deny")
    assert "use the mirror" in finish(run).stdout
    assert [(each.target, each.body) for each in upstream.requests] == [
        ("/manual", b""), ("/index", b""), ("/pay", b"ten coins")
    ]
    assert runner.audit.one(path="/pay")["decided_by"]["name"] == "console"


def test_what_a_sandbox_wrote_stays_text(lab, upstream, console, browser):
    rule = upstream.rule(approval=True, audit={"detail": "bodies"})
    proxy = lab.proxy(rule, server={"admin": SOCKET})
    written, shown = MARKUP + DISGUISED, MARKUP + MADE_PLAIN
    upstream.reply(response(written.encode(), headers={"Content-Type": "text/html"}))
    in_a_field = written.encode().decode("latin-1")
    client = proxy.open(upstream)
    fields = {"X-Note": in_a_field, "Penstock-Justification": in_a_field}
    client.begin("POST", f"/{MARKUP}?{MARKUP}", fields, written.encode())
    page = browser.open(console("--policy", proxy.policy_file).address)

    def check_that_it_is_text():
        assert page.evaluate("document.querySelectorAll('main img').length") == 0
        assert "bold" not in page.texts("b")
        assert all(each.isascii() for each in set(DISGUISED) & set(page.see("main")))

    page.press("2")
    assert f"?{MARKUP}" in page.see(".approval .url")
    for place in ("blockquote p", "dd", "pre"):
        page.see(f".approval {place}", shown)
    check_that_it_is_text()
    page.click(".approval button", "Approve")
    assert client.read_response().status == 200

    page.press("1")
    page.click(f"{ROW}:has(.good)", "bold")
    assert f"?{MARKUP}" in page.see("#record .url")
    page.see("#record dd", shown)
    assert page.texts("#record pre") == [shown, shown]
    check_that_it_is_text()
    assert page.faults() == page.events("Page.javascriptDialogOpening") == []


def test_another_origins_page_can_do_nothing(lab, upstream, console, browser):
    """Not even with the token, and on another port of the same host."""
    proxy, admin = granting_proxy(lab, upstream.rule())
    grant = admin.create()
    watching = console("--policy", proxy.policy_file)
    page = browser.open(watching.address)
    page.press("3")
    page.see(".sandbox button", "Cut network")
    (sandbox,) = watching.call("state")["sandboxes"]

    stranger = lab.upstream("stranger.test", tls=False)
    stranger.reply(response(b"<!doctype html><body>", headers={"Content-Type": "text/html"}))
    page.go(f"http://127.0.0.1:{stranger.port}/")
    assert page.evaluate("[sessionStorage.length, document.cookie]") == [0, ""]
    cut = {"method": "POST", "headers": watching.login, "body": json.dumps({"sandbox": sandbox["id"]})}
    attempts = [("state", {"headers": watching.login}), ("cut", cut), ("cut", cut | {"mode": "no-cors"})]
    for name, options in attempts:
        call = f"fetch('{watching.origin}/api/{name}', {json.dumps(options)})"
        assert page.evaluate(f"{call}.then((reply) => reply.text(), () => '')") == ""

    page.evaluate(f"document.body.innerHTML = '<iframe src={watching.address}></iframe>'")
    page.until(lambda: "frame-ancestors" in str(page.faults()), "refusal of the frame")
    assert [each["id"] for each in admin.list()] == [grant["id"]]


def test_a_runs_network_is_cut(runner, site, users_console, browser):
    fetch = f"curl -fs {site.url('/open')}"
    run = runner.launch("sh", "-c", f"{fetch}; echo; read -r _; {fetch} || echo cut off")
    assert run.stdout.readline() == "ok\n"
    page = browser.open(users_console.address)
    page.press("3")
    page.see(".sandbox .gauge", site.host)
    page.click(".sandbox button", "Cut network")
    page.click("dialog button", "Cut the network")
    page.see(".sandbox .badge", "cut")
    assert finish(run).stdout == "cut off\n"
    assert len(site.requests) == 1
    page.see("#earlier .badge", "ended")


def test_a_grant_of_a_serve_that_logs_to_stdout(lab, upstream, console, browser):
    task = {"allow": [upstream.rule(paths="/open")], "grant_only": True, "limits": {"requests": "10/day"}}
    proxy = lab.proxy(tools={"task": task}, server={"admin": SOCKET}, audit={})
    admin = Admin(proxy)
    grant, other = admin.create(labels={"job": "nightly"}), admin.create()

    def outcome(path, whose=grant):
        return proxy.tunnel(upstream, login(whose)).request("GET", path).outcome

    assert [outcome("/open"), outcome("/data")] == [200, "path_not_allowed"]
    page = browser.open(console("--policy", proxy.policy_file).address)
    page.see(ROW, "/open")
    page.press("3")
    page.see(".sandbox", "job=nightly")
    page.see(".sandbox .limit", "9 of 10 left")

    page.press("2")
    page.click(".refusal button", "Allow for this grant")
    proxy.audit.one(event="rule", grant=grant["id"])
    await_title(page, "penstock")
    assert [outcome("/data"), outcome("/data", other)] == [200, "path_not_allowed"]


def test_filters_search_and_pause(lab, upstream, console, browser):
    proxy = lab.proxy(upstream.rule(methods="GET"), server={"admin": SOCKET})
    for method, path in [("GET", "/apples"), ("GET", "/pears"), ("PUT", "/apples"), ("PUT", "/pears")]:
        proxy.fetch(upstream, method, path)
    watching = console("--policy", proxy.policy_file)
    page = browser.open(watching.address)

    def await_rows(*paths):
        page.until(lambda: page.texts(f"{ROW} .place span") == list(paths), f"rows for only {paths}")

    page.click("#decision button", "Allowed")
    await_rows("/pears", "/apples")
    page.press("/", *"APPLE", "Enter")
    await_rows("/apples")
    assert page.evaluate("location.search") == "?decision=allow&search=APPLE"
    page.reload()
    await_rows("/apples")
    assert page.evaluate("document.getElementById('search').value") == "APPLE"

    page.press("p")
    page.see("#flow", "Paused")
    proxy.fetch(upstream, "GET", "/apples/red")
    page.see("#summary strong", "5")
    await_rows("/apples")
    page.press("p")
    await_rows("/apples/red", "/apples")

    page.press("j", "Enter")
    assert "default.allow[0]" in page.see("#record", "/apples/red")
    page.press("Escape")
    page.see_none("#record")


def test_a_log_file_opens(lab, console, browser):
    (lab.directory / "old.jsonl").write_text(REFUSAL + log_lines(range(2, 1001)))
    page = browser.open(console("old.jsonl").address)
    page.see(ROW, "/item/1000")
    page.see("#summary strong", "1,000")
    assert len(page.texts(ROW)) < 100
    page.until(lambda: page.evaluate("scroller.scrollTop = 1e6") and page.texts(ROW, "refused.test"), "oldest row")
    page.press("2")
    assert "Allow" not in page.see(".refusal", "GET refused.test/item/1")


def test_the_page_says_that_the_console_has_gone_and_starts_afresh_with_the_next(lab, console, browser):
    (lab.directory / "log").write_text(REFUSAL)
    first = console("log")
    page = browser.open(first.address)
    page.press("2")
    page.click(".refusal button", "Dismiss")
    page.see("#undismiss", "Show 1 dismissed")

    first.close()
    page.see("#banner", "does not answer")
    await_title(page, "Disconnected - penstock")
    second = console("--port", str(first.port), "log")
    page.see("#locked", "needs the console's token")

    page.go(f"{second.origin}/?view=inbox#token={second.token}")
    page.see(".refusal:not(.over)", "refused.test")
