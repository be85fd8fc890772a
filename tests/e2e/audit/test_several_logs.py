"""Which replica and policy a record names, and reading the logs of a fleet together."""

import json
import socket
import subprocess

import pytest
from harness.admin import SOCKET, Admin, login
from harness.operations import reload
from harness.protocols.models import MESSAGES
from harness.support import PENSTOCK, wait_for

from .test_reading import audit


def test_records_name_the_host_and_the_policy_that_decided(lab, upstream):
    proxy = lab.proxy(upstream.rule(), server={"admin": SOCKET})
    release = upstream.hold()
    early = proxy.open(upstream)
    early.begin("GET", "/early")
    wait_for(lambda: upstream.requests, "the request to arrive")
    assert reload(proxy, upstream.rule(), "GET other.test").status == 200
    release.set()
    assert (early.read_response().status, proxy.fetch(upstream, "GET", "/late").status) == (200, 200)
    flood = proxy.open(upstream)
    for number in range(200):
        assert flood.request("GET", f"/../{number}" + "a" * 2000).status == 400
    proxy.stop()

    old, new = proxy.audit.one(event="start")["policy"], proxy.audit.find(event="reload")[0]["policy"]
    assert old != new and [proxy.audit.one(path=path)["policy"] for path in ("/early", "/late")] == [old, new]
    counted = [record for record in proxy.audit.records() if "count" in record]
    assert {record["policy"] for record in counted} == {new}
    assert {record["replica"] for record in proxy.audit.records()} == {socket.gethostname()}


def test_a_run_names_no_replica(runner):
    runner.allow()
    runner.run("true")
    start = runner.audit.one(event="start")
    assert "replica" not in start and "policy" in start


@pytest.fixture
def fleet(lab, upstream):
    """Their logs rotate every few records."""

    def start(name):
        log = {"path": f"{name}.jsonl", "max_size": "4KiB"}
        return lab.proxy(upstream.rule(), audit=log, env={"PENSTOCK_REPLICA": name})

    return [start("a"), start("b")]


def take_turns(fleet, upstream, numbers):
    for number in numbers:
        proxy = fleet[number % 2]
        assert proxy.fetch(upstream, "GET", f"/{number}").status == 200
        proxy.audit.one(path=f"/{number}")


def test_logs_are_merged_by_time_and_verified_apart(lab, upstream, fleet):
    take_turns(fleet, upstream, range(40))
    for proxy in fleet:
        proxy.stop()
    assert all(len(proxy.audit.rotated()) > 1 for proxy in fleet)
    files = [file for proxy in fleet for file in (proxy.audit.path, *reversed(proxy.audit.rotated()))]
    records = [json.loads(line) for line in audit(lab, "show", "--json", *files).stdout.splitlines()]
    assert [record["path"] for record in records if record["event"] == "request"] == [f"/{n}" for n in range(40)]
    heading, first, *_ = audit(lab, "show", *files).stdout.splitlines()
    assert (heading.split()[1], first.split()[1]) == ("REPLICA", "a")

    verdict = json.loads(audit(lab, "verify", "--no-key", "--json", *files).stdout)
    assert (verdict["intact"], verdict["chains"], verdict["records"]) == (True, 2, len(records))
    assert audit(lab, "verify", "--no-key", *(proxy.audit.path for proxy in fleet)).returncode == 0
    assert "one log" in audit(lab, "verify", "--no-key", "--anchor", verdict["last_hash"], *files).stderr
    files.remove(fleet[1].audit.rotated()[1])
    assert "b.jsonl" in audit(lab, "verify", "--no-key", *files).stdout.partition("broken")[2]


def test_every_log_is_followed(lab, upstream, fleet):
    output = lab.directory / "followed"
    with output.open("w") as file:
        command = [PENSTOCK, "audit", "show", "-f", "--json", *(proxy.audit.path for proxy in fleet)]
        follower = lab.enter_context(subprocess.Popen(command, env=lab.env, stdout=file))
    lab.callback(follower.kill)
    wait_for(lambda: output.read_text().count('"start"') == 2, "both logs to be opened")
    take_turns(fleet, upstream, range(24))
    wait_for(lambda: output.read_text().count('"request"') == 24, "every record")
    assert all(proxy.audit.rotated() for proxy in fleet)


def test_labels_filter_and_any_key_adds_up(lab, upstream):
    upstream.reply(MESSAGES.at_once("a"))
    tools = {"task": {"allow": [upstream.rule(model={})]}, "default": {}}
    proxy = lab.proxy(tools=tools, prices={"*": {"input": 3, "output": 15}}, server={"admin": SOCKET})
    grants = [Admin(proxy).create(labels={"task": task, "team": "a,b"}) for task in ("42", "43")]
    for grant in (grants[0], *grants):
        client = proxy.tunnel(upstream, login(grant))
        body = json.dumps(MESSAGES.call("hello")).encode()
        assert client.request("POST", "/v1/messages", {"Content-Type": "application/json"}, body).status == 200
    assert proxy.connect(upstream.authority)[1].status == 403
    usage = proxy.audit.wait(4)[0]["usage"]
    proxy.stop()

    def count(*labels):
        options = [word for label in labels for word in ("--label", label)]
        return json.loads(audit(lab, "summary", "--json", proxy.audit.path, *options).stdout)["exchanges"]

    assert [count("task=42"), count("task=42", "task=43"), count("task=43", "team=a,b")] == [2, 3, 1]
    assert [count("task=42", "team=a"), count("other=")] == [0, 0]
    shown = audit(lab, "show", "--json", proxy.audit.path, "--label", "task=43").stdout.splitlines()
    assert {json.loads(line)["grant"] for line in shown} == {grants[1]["id"]}

    def groups(key):
        rows = json.loads(audit(lab, "summary", "--json", "--by", key, proxy.audit.path).stdout)["groups"]
        return {row[key]: row for row in rows}

    for key, expected in {
        "tool": {"task": 3, "default": 1},
        "client": {"127.0.0.1": 4},
        "grant": {grants[0]["id"]: 2, grants[1]["id"]: 1, "": 1},
        "label:task": {"42": 2, "43": 1, "": 1},
        "model": {usage["model"]: 3, "": 1},
        "replica": {socket.gethostname(): 4},
    }.items():
        assert {value: row["exchanges"] for value, row in groups(key).items()} == expected
    row = groups("label:task")["42"]
    assert (row["output_tokens"], row["cost"]) == (2 * usage["output_tokens"], pytest.approx(2 * usage["cost"]))
    assert "LABEL:TASK" in audit(lab, "summary", "--by", "label:task", proxy.audit.path).stdout
    for bad in (["--by", "label:"], ["--by", "host"], ["--label", "task"]):
        assert audit(lab, "summary", proxy.audit.path, *bad).returncode == 2
