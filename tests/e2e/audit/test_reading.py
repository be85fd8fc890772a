"""`penstock audit show`, `summary` and `verify`, on logs that the proxy wrote."""

import hashlib
import json
import os
import select
import subprocess

import pytest
from harness.support import PENSTOCK, new_secret, wait_for


def audit(lab, *arguments, **options):
    return lab.run(PENSTOCK, "audit", *arguments, check=False, **options)


@pytest.fixture
def log(lab, upstream):
    proxy = lab.proxy(upstream.rule(paths="/open/**"), audit={"path": "audit.jsonl", "detail": "bodies", "sync": True})
    client = proxy.open(upstream)
    assert client.request("POST", "/open/a?q=1", {"X-Note": "hi"}, b"one\n\x1b[2Jtwo\xe2\x80\xae").status == 200
    assert client.request("GET", "/open/b").status == 200
    assert client.request("GET", "/shut").status == 403
    proxy.audit.wait(3)
    proxy.stop()
    return proxy.audit


def test_show_and_summary(lab, upstream, log):
    heading, *rows = audit(lab, "show", log.path, "--host", "*.test", "--since", "10m").stdout.splitlines()
    urls = [upstream.url(path) for path in ("/open/a", "/open/b", "/shut")]
    assert [row[heading.index("WHAT"):].split()[1] for row in rows] == urls
    denied = audit(lab, "show", "--json", "--decision", "deny", "-", input=log.path.read_text())
    assert json.loads(denied.stdout) == log.one(decision="deny")
    for narrowing in (["--tool", "other"], ["--grant", "none"], ["--until", "1h"], ["--host", "other.test"]):
        assert audit(lab, "show", "--json", log.path, *narrowing).stdout == ""

    full = audit(lab, "show", log.path, "--id", log.one(method="POST")["id"][:10]).stdout
    assert "    x-note: hi\n" in full and "    | one\n" in full and full.replace("\n", "").isprintable()
    assert audit(lab, "show", log.path, "--id", "zz").returncode == 1

    post, _, refused = json.loads(audit(lab, "show", log.path, "--har").stdout)["log"]["entries"]
    assert post["request"]["url"] == upstream.url("/open/a?q=1")
    assert post["request"]["queryString"] == [{"name": "q", "value": "1"}]
    assert (post["response"]["content"]["text"], refused["response"]["status"]) == ("ok", 403)

    summary = audit(lab, "summary", "--json", "-", input="junk\n" + log.path.read_text())
    totals = json.loads(summary.stdout)
    assert [totals[name] for name in ("exchanges", "allowed", "denied", "unfinished", "skipped")] == [3, 2, 1, 0, 1]
    assert summary.returncode == 0 and "stdin:1: skipped" in summary.stderr
    assert "path_not_allowed" in audit(lab, "summary", log.path).stdout
    for mistake in (["show", "missing"], ["show", log.path, "--since", "soon"], ["summary"], ["verify", "."]):
        assert audit(lab, *mistake).returncode == 2


def test_long_work_shows_progress_on_a_terminal(lab, log):
    screen, terminal = os.openpty()
    lab.callback(os.close, screen)
    lab.callback(os.close, terminal)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}
    reader = lab.enter_context(subprocess.Popen([PENSTOCK, "audit", "summary", "--json", "-"], env=lab.env, **pipes))

    def has_shown_more():
        reader.stdin.write((log.lines()[0] + b"\n") * 4096)
        return select.select([screen], [], [], 0)[0]

    wait_for(has_shown_more, "progress")
    assert os.read(screen, 100).startswith(b"\rpenstock: read ")
    assert json.loads(reader.communicate()[0])["skipped"] == 0


def test_an_edited_removed_or_reordered_line_is_caught(lab, log):
    lines = log.lines()
    intact = audit(lab, "verify", log.path)
    assert intact.returncode == 0 and hashlib.sha256(lines[-1]).hexdigest() in intact.stdout
    edited = [*lines[:2], lines[2].replace(b"/open/a", b"/open/x"), *lines[3:]]
    for changed in (edited, lines[:2] + lines[3:], [*lines[:2], lines[3], lines[2], *lines[4:]]):
        (lab.directory / "changed").write_bytes(b"".join(line + b"\n" for line in changed))
        done = audit(lab, "verify", "changed")
        assert done.returncode == 1 and done.stdout.startswith("broken at line 3 of changed"), done.stdout


def test_a_keyed_log_is_followed_and_verified_across_rotation(lab, upstream):
    env = lab.env | {"KEY": new_secret()}
    proxy = lab.proxy(upstream.rule(), audit={"path": "log", "key": {"env": "KEY"}, "max_size": "4KiB"}, env=env)
    proxy.audit.check_chain = lambda: None  # It knows no key; verify does that below.
    followed = lab.directory / "followed"
    with followed.open("w") as output:
        command = [PENSTOCK, "audit", "show", "--follow", "--json", proxy.audit.path]
        follower = lab.enter_context(subprocess.Popen(command, stdout=output, env=lab.env))
        lab.callback(follower.terminate)
    wait_for(followed.read_text, "the start record")
    client = proxy.open(upstream)
    for _ in range(40):
        client.request()
    proxy.stop()
    files = [*sorted(lab.directory.glob("log.*")), proxy.audit.path]
    assert len(files) > 2
    whole = "".join(file.read_text() for file in files)
    wait_for(lambda: followed.read_text() == whole, "every record")
    assert audit(lab, "verify", *reversed(files), "--policy", proxy.policy_file, env=env).returncode == 0
    assert audit(lab, "verify", "--key-env", "KEY", "-", input=whole, env=env).returncode == 0
    assert audit(lab, "verify", *files).returncode == 1


def test_a_torn_line_that_the_proxy_recovered_verifies(lab, log):
    log.path.write_bytes(log.path.read_bytes()[:-40])
    proxy = lab.proxy()
    proxy.audit.check_chain = lambda: None  # It knows no torn lines; verify does that below.
    proxy.stop()
    verdict = json.loads(audit(lab, "verify", "--json", log.path).stdout)
    assert verdict["intact"] and verdict["recovered_lines"] == 1
