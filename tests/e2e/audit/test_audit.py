"""One chained record for everything, or no traffic."""

import datetime
import json
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness.protocols.wire import response
from harness.support import wait_for
from harness.upstream import Site


def test_the_fields_of_an_allowed_request(lab, upstream):
    upstream.reply(response(b"r" * 3000, "201 Created"))
    proxy = lab.injecting_proxy(upstream)
    client = proxy.open(upstream)
    client.request("POST", "/v1/things?private=1", body=b"q" * 2000)
    record = proxy.audit.one()
    expected = {
        "v": 1,
        "event": "request",
        "tool": "default",
        "client": "%s:%d" % client.socket.getsockname(),
        "method": "POST",
        "scheme": "https",
        "host": upstream.host,
        "port": upstream.port,
        "path": "/v1/things",
        "decision": "allow",
        "rule": "default.allow[0]",
        "credential": "key",
        "address": "127.0.0.1",
        "status": 201,
    }
    assert {name: record.get(name) for name in expected} == expected
    varying = {"seq", "time", "id", "protocol", "bytes_up", "bytes_down", "duration_ms", "policy", "replica", "prev"}
    assert set(record) == set(expected) | varying
    assert 2000 <= record["bytes_up"] < 2500 and 3000 <= record["bytes_down"] < 3500
    written = datetime.datetime.strptime(record["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs(datetime.datetime.now(datetime.timezone.utc) - written) < datetime.timedelta(minutes=5)


def test_a_denial_leaves_out_what_does_not_apply(proxy):
    proxy.fetch(Site("denied.test", 443, tls=True), "GET", '/"quoted"')
    record = proxy.audit.one(decision="deny", reason="host_not_allowed", status=403, host="denied.test")
    assert record["path"] == '/"quoted"'
    assert not {"rule", "credential", "address", "findings"} & set(record)


def test_every_request_has_one_record(proxy, upstream):
    def visit(number):
        client = proxy.open(upstream)
        return [client.request("GET", f"/{number}/{n}").status for n in range(25)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(visit, range(8))) == [[200] * 25] * 8
    proxy.stop()
    records = proxy.audit.wait(200)
    assert len({record["path"] for record in records}) == len({record["id"] for record in records}) == 200


def test_the_chain_runs_on_across_a_restart(lab, upstream):
    for _ in range(2):
        proxy = lab.proxy(upstream.rule())
        proxy.fetch(upstream)
        proxy.stop()
    events = [record["event"] for record in proxy.audit.records() if record["event"] != "begin"]
    assert events == ["start", "request", "stop"] * 2
    proxy.audit.check_chain()


def test_the_log_goes_to_stdout_by_default(lab, upstream):
    proxy = lab.proxy(upstream.rule(), audit={})
    proxy.fetch(upstream)
    assert proxy.audit.path.name == "stdout"
    proxy.audit.one(status=200)


def check_unavailable(proxy, upstream):
    wait_for(lambda: proxy.fetch(upstream).outcome == "audit_unavailable", "the failed write to be noticed")
    forwarded = len(upstream.requests)
    assert proxy.fetch(upstream).status == 503
    assert len(upstream.requests) == forwarded


def test_503_once_the_reader_of_stdout_has_gone(lab):
    upstream = lab.upstream(tls=False)
    proxy = lab.proxy(upstream.rule(), audit={}, stdout=subprocess.PIPE)
    with proxy.process.stdout as pipe:
        assert json.loads(pipe.readline())["event"] == "start"
    check_unavailable(proxy, upstream)


def test_503_only_while_the_file_cannot_grow(lab):
    upstream = lab.upstream(tls=False)
    proxy = lab.proxy(upstream.rule())
    proxy.audit.one(event="start")
    pid = proxy.process.pid
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    # Room for part of a record: the chain must survive a torn write.
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (proxy.audit.path.stat().st_size + 40, before[1]))
    check_unavailable(proxy, upstream)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
    wait_for(lambda: proxy.fetch(upstream).status == 200, "the log to recover")
    proxy.stop()
    proxy.audit.wait(len(upstream.requests), status=200)


def test_a_log_that_cannot_be_opened_stops_the_start(lab):
    (lab.directory / "folder").mkdir()
    proxy = lab.launch(audit={"path": "folder"})
    assert proxy.await_exit() != 0
    assert "folder" in proxy.stderr and "penstock: ready" not in proxy.stderr
