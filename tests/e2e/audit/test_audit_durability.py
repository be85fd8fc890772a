"""The log through kills, a full disk and rotation."""

import contextlib
import itertools
import json
import random
import resource
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest

from harness.audit import AuditLog, schema
from harness.runner import finish
from harness.support import PENSTOCK, ROOT, new_secret, program, run, unavailable, wait_for

SYNC = {"path": "audit.jsonl", "sync": True}
KEY = {"key": {"env": "AUDIT_KEY"}}


def unrecorded(proxy, upstream):
    """What the upstream was asked for that has no record."""
    return {request.target for request in upstream.requests} - {r.get("path") for r in proxy.audit.records()}


def verify(proxy):
    proxy.audit.check_chain()
    files = [*proxy.audit.rotated(), proxy.audit.path]
    run(PENSTOCK, "audit", "verify", "--policy", proxy.policy_file, *files, env=proxy.env)


def test_a_lasting_request_gets_a_begin_record(lab, proxy, upstream):
    release = upstream.hold()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(proxy.fetch, upstream, "GET", "/slow?private=1")
        try:
            begin = proxy.audit.one(event="begin")
        finally:
            release.set()
        assert answer.result().status == 200
    end = proxy.audit.one()
    shared = {"id", "tool", "client", "protocol", "method", "scheme", "host", "port", "path", "decision", "rule"}
    assert set(begin) == shared | {"v", "seq", "time", "event", "policy", "replica", "prev"}
    assert all(begin[name] == end[name] for name in shared)


@pytest.mark.parametrize("sync", [False, True])
def test_an_open_tunnel_gets_one_begin_record(lab, sync):
    upstream = lab.upstream(tls=False)
    proxy = lab.proxy(upstream.rule(mode="tcp"), audit=SYNC | {"sync": sync})
    proxy.tunnel(upstream)
    assert proxy.audit.find(event="begin") or not sync
    proxy.audit.one(event="begin")
    proxy.stop()
    assert proxy.audit.one(event="begin", scheme="tcp")["id"] == proxy.audit.one(event="tunnel")["id"]


@pytest.mark.parametrize("sync", [False, True])
def test_fifty_kills_hide_nothing_that_left(lab, sync):
    upstream = lab.upstream(tls=False)
    audit = SYNC | KEY | {"max_size": "32KiB", "sync": sync}
    env = {"AUDIT_KEY": new_secret()}
    moments = random.Random(7)
    numbers = itertools.count()

    def load(client, loaded):
        with contextlib.suppress(OSError):
            while True:
                assert client.request("GET", f"/{next(numbers)}").status == 200
                loaded.set()

    with ThreadPoolExecutor(4) as pool:
        for _ in range(50):
            proxy = lab.proxy(upstream.rule(), audit=audit, env=env)
            loaded = threading.Event()
            loads = [pool.submit(load, proxy.open(upstream), loaded) for _ in range(4)]
            try:
                wait_for(loaded.is_set, "the load to start")
                time.sleep(moments.uniform(0, 0.05))
            finally:
                proxy.crash()
            for each in loads:
                each.result()
            proxy.stop()
    proxy = lab.proxy(upstream.rule(), audit=audit, env=env)
    proxy.stop()
    verify(proxy)
    assert proxy.audit.records()[0]["seq"] == 1 and proxy.audit.rotated()
    assert len(upstream.requests) >= 50 and unrecorded(proxy, upstream) == set()
    ended = [record["id"] for record in proxy.audit.find()]
    assert len(ended) == len(set(ended)) and len(proxy.audit.find(event="unclean_stop")) == 50


def test_verify_names_an_unclean_stop_before_and_after_the_restart(lab, proxy):
    proxy.audit.one(event="start")
    proxy.crash()
    assert "1 start with no stop" in lab.run(PENSTOCK, "audit", "verify", proxy.audit.path).stdout
    lab.proxy().stop()
    output = lab.run(PENSTOCK, "audit", "verify", proxy.audit.path).stdout
    assert "1 unclean stop" in output and "no stop" not in output
    assert not list(lab.directory.glob(".*.spool"))


def test_a_truncation_is_reported_and_recorded(proxy, upstream):
    proxy.audit.one(event="start")
    proxy.audit.path.write_text("")
    proxy.fetch(upstream)
    assert "was cut from" in proxy.audit.one(event="lost")["message"]
    wait_for(lambda: "was cut from" in proxy.stderr, "the message")


@pytest.fixture
def small_disk(lab):
    """A tmpfs of 256 KiB in a mount namespace of its own, reached through the process that holds it."""
    mount = lab.directory / "disk"
    mount.mkdir()
    script = 'mount -t tmpfs -o size=256k tmpfs "$0" && echo mounted && read -r _'
    command = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, mount]
    holder = lab.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=lab.env))
    if not holder.stdout.readline():
        unavailable("needs user namespaces, to mount a tmpfs")
    return Path(f"/proc/{holder.pid}/root{mount}")


@pytest.mark.parametrize("sync", [False, True])
def test_503_only_while_the_disk_is_full(lab, small_disk, sync):
    upstream = lab.upstream(tls=False)
    proxy = lab.proxy(upstream.rule(), audit={"path": str(small_disk / "audit.jsonl"), "sync": sync})
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(1 << 20))
    numbers = itertools.count()
    wait_for(lambda: proxy.fetch(upstream, "GET", f"/{next(numbers)}").outcome == "audit_unavailable", "a full disk")
    forwarded = len(upstream.requests)
    assert proxy.fetch(upstream).status == 503
    assert len(upstream.requests) == forwarded
    assert unrecorded(proxy, upstream) == set()

    (small_disk / "filler").unlink()
    wait_for(lambda: proxy.fetch(upstream).status == 200, "the log to recover")
    proxy.stop()
    proxy.audit.wait(len(upstream.requests), status=200)
    assert "No space left" in proxy.stderr


def test_with_sync_no_name_is_looked_up_unrecorded(lab):
    upstream = lab.upstream(tls=False)
    proxy = lab.proxy(upstream.rule(), audit=SYNC)
    proxy.audit.one(event="start")
    pid = proxy.process.pid
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (proxy.audit.path.stat().st_size, before[1]))
    outcome = proxy.fetch(upstream).outcome
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
    assert outcome == "audit_unavailable"
    assert not lab.dns.queries and not upstream.connections


def test_rotation_keeps_the_newest_files_of_one_chain(lab):
    upstream = lab.upstream(tls=False)
    proxy = lab.proxy(upstream.rule(), audit={"path": "audit.jsonl", "max_size": "2kB", "keep": 3})
    client = proxy.open(upstream)
    for number in range(40):
        client.request("GET", f"/{number}")
    proxy.stop()
    rotated = proxy.audit.rotated()
    assert len(rotated) == 3 and proxy.audit.find()[-1]["path"] == "/39"
    for file in rotated:
        assert 1000 < file.stat().st_size <= 2000 and file.stat().st_mode & 0o777 == 0o600
        assert json.loads(file.read_bytes().splitlines()[-1])["seq"] == int(file.suffix[1:])


@pytest.mark.parametrize("sync", [False, True])
def test_the_chain_runs_on_at_the_path_when_the_file_is_moved(lab, upstream, sync):
    proxy = lab.proxy(upstream.rule(), audit=SYNC | {"sync": sync})
    proxy.audit.one(event="start")
    moved = proxy.audit.path.rename(f"{proxy.audit.path}.{1:015}")
    assert proxy.fetch(upstream, "GET", "/after").status == 200
    proxy.stop()
    assert b"/after" in proxy.audit.path.read_bytes() and b"/after" not in moved.read_bytes()
    assert "was moved or deleted" in proxy.stderr
    verify(proxy)


def test_nothing_passes_into_a_deleted_log(lab):
    upstream = lab.upstream(tls=False)
    logs = lab.directory / "logs"
    logs.mkdir()
    proxy = lab.proxy(upstream.rule(), audit=SYNC | {"path": str(logs / "audit.jsonl")})
    proxy.audit.one(event="start")
    start = proxy.audit.path.read_bytes()
    shutil.rmtree(logs)
    assert proxy.fetch(upstream).outcome == "audit_unavailable" and not upstream.connections

    logs.mkdir()
    (logs / f"audit.jsonl.{1:015}").write_bytes(start)
    wait_for(lambda: proxy.fetch(upstream, "GET", "/after").status == 200, "the log to recover")
    proxy.stop()
    assert unrecorded(proxy, upstream) == set()
    verify(proxy)


def test_a_torn_line_is_kept_under_a_keyed_chain(lab):
    options = {"audit": {"path": "audit.jsonl"} | KEY, "env": {"AUDIT_KEY": new_secret()}}
    first = lab.proxy("GET api.test", **options)
    first.stop()
    evidence = first.audit.path.read_bytes()[:-30]
    first.audit.path.write_bytes(evidence)
    second = lab.proxy("GET api.test", **options)
    second.stop()
    assert second.audit.path.read_bytes().startswith(evidence + b"\n")
    assert [record["event"] for record in second.audit.records()] == ["start", "recovered", "start", "stop"]
    verify(second)
    with pytest.raises(AssertionError):
        AuditLog(second.audit.path).check_chain()


def test_the_key_is_a_known_secret(lab, upstream):
    key = new_secret()
    proxy = lab.proxy(upstream.rule(), audit={"path": "audit.jsonl"} | KEY, env={"AUDIT_KEY": key})
    proxy.fetch(upstream, "GET", f"/{key}")
    assert upstream.only_request.target == proxy.audit.one()["path"] == "/" + "*" * len(key)


def test_a_missing_key_stops_the_start(lab):
    proxy = lab.launch(audit=KEY)
    assert proxy.await_exit() != 0
    assert "audit.key" in proxy.stderr and "AUDIT_KEY" in proxy.stderr


def test_run_hides_the_key_and_rotated_files(runner):
    key = new_secret()
    runner.write("logs/key", key)
    audit = {"path": "../logs/audit.jsonl", "key": {"file": "../logs/key"}, "max_size": "1kB"}
    runner.allow("GET api.test", audit=audit)
    log = AuditLog(runner.project / "logs/audit.jsonl", key)
    for _ in range(6):
        assert runner.sh("cat logs/* 2>/dev/null || true").stdout == ""
    assert log.rotated()
    log.check_chain()


def test_the_schema_takes_version_1_and_refuses_what_is_not_a_record():
    start, request, *_ = AuditLog(ROOT / "tests/proxy/audit/write/version-1.jsonl").records()
    schema().validate(start)
    schema().validate(request)
    for change in ({"event": "begin", "id": "7"}, {"event": "recovered"}, {"unknown": 1}, {"request_body": {}}):
        with pytest.raises(jsonschema.ValidationError):
            schema().validate(request | change)


def test_parallel_runs_share_one_log_and_one_chain(runner, upstream):
    runner.allow(upstream.rule(), audit={"path": "../audit.jsonl", "max_size": "1MB"})
    runs = [runner.pause(f"for n in $(seq 20); do curl -fsS {upstream.url(f'/{run}')}; done") for run in range(4)]
    for process in runs:
        process.stdin.write("\n")
        process.stdin.flush()
    assert [finish(process).stdout for process in runs] == ["ok" * 20] * 4
    log = AuditLog(runner.project / "audit.jsonl")
    assert len(log.find()) == 80
    log.check_chain()


@pytest.mark.parametrize("harm", [Path.unlink, lambda spool: spool.write_text("")], ids=["deleted", "truncated"])
def test_a_spool_that_is_harmed_is_made_anew(lab, proxy, upstream, harm):
    assert proxy.fetch(upstream).status == 200
    proxy.audit.one()
    harm(lab.directory / ".audit.jsonl.spool")
    assert proxy.fetch(upstream).status == 200
    wait_for(lambda: "made anew" in proxy.stderr, "the message")
    assert proxy.fetch(upstream, "GET", "/last").status == 200
    proxy.crash()
    lab.proxy().stop()
    assert unrecorded(proxy, upstream) == set()


def test_a_loop_on_a_name_that_fails_is_counted_even_under_run(runner):
    runner.allow("missing.test")
    runner.run("curl", "-s", "http://missing.test/[1-3000]", check=False)
    assert sum(record.get("count", 1) for record in runner.audit.find()) == 3000
    assert runner.audit.path.stat().st_size < 600_000
