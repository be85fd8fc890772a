"""A new process takes over from an old one, replicas share one policy, and the CA rotates."""

import collections
import json
import queue
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from dnslib import DNSRecord
from harness.admin import Desk, login
from harness.audit import AuditLog
from harness.authority import client_context
from harness.operations import monitor
from harness.protocols.tunnels import is_listening, spare_port
from harness.protocols.wire import CHUNKED, Cut, chunk, head, last_chunk, response
from harness.proxy import ANY_PORT
from harness.services.store import Redis
from harness.support import PATIENCE, PENSTOCK, new_secret, program, wait_for
from harness.upgrades import Service, write_policy
from harness.upstream import Site


@pytest.fixture
def site(lab):
    """/stream sends what is put into the newest of `feeds`, until that is None."""
    site = lab.upstream()
    site.feeds = []

    def script(wire, request):
        wire.read_body(request)
        if request.target != "/stream":
            return wire.send(response())
        feed = queue.Queue()
        site.feeds.append(feed)
        wire.send(head("HTTP/1.1 200 OK", CHUNKED))
        for data in iter(feed.get, None):
            wire.send(chunk(data))
        wire.send(last_chunk())

    site.script = script
    return site


class Stream:
    def __init__(self, service, site, grant=None):
        self.client = service.tunnel(site, grant and login(grant))
        self.client.begin("GET", "/stream")
        assert self.client.read_head().status == 200
        self._feed = site.feeds[-1]
        self.check()

    def check(self):
        self._feed.put(b"tick\n")
        assert self.client.read_chunked(5) == b"tick\n"

    def finish(self):
        self.check()
        self._feed.put(None)
        assert self.client.read_chunk() == b""
        self.client.close()

    def await_cut(self):
        with pytest.raises(Cut):
            self.client.read(1)


def tools(site):
    return {"default": {"allow": [site.rule()]}, "task": {"allow": [site.rule()], "grant_only": True}}


@pytest.fixture
def service(lab, site):
    write_policy(lab, tools(site))
    return Service(lab)


def status(service, site, grant):
    client, answer = service.connect(f"{site.host}:{site.port}", login(grant))
    if answer.status == 200:
        client.authority = site.authority
        client.start_tls(service.trust, server_hostname=site.host)
        answer = client.request()
    client.close()
    return answer.status


def verify(lab, *arguments, **options):
    return json.loads(lab.run(PENSTOCK, "audit", "verify", "--json", "--no-key", *arguments, **options).stdout)


def events(log):
    return collections.Counter((record["event"], record.get("action")) for record in log.records())


class Load:
    """Clients that make requests until they are stopped, and never retry. Each request has a path of its own."""

    def __init__(self, lab, replicas, site, grant):
        self.paths = {replica: [] for replica in replicas}
        self._site, self._grant = site, grant
        self._stopping = threading.Event()
        pool = lab.enter_context(ThreadPoolExecutor(3 * len(replicas) + 1))
        lab.callback(self._stopping.set)
        self._clients = [pool.submit(self._call, each, keeps) for each in replicas for keeps in (1, 1, 50)]
        self._clients.append(pool.submit(self._probe))

    def let_run(self):
        """Until every replica has served a few more."""
        for paths in self.paths.values():
            goal = len(paths) + 30
            wait_for(lambda: len(paths) >= goal or any(each.done() for each in self._clients), "more requests")
        for ended in filter(lambda each: each.done(), self._clients):
            ended.result()

    def stop(self):
        self._stopping.set()
        for each in self._clients:
            each.result()

    def _call(self, replica, requests_per_connection):
        while not self._stopping.is_set():
            client = replica.tunnel(self._site, login(self._grant))
            for _ in range(requests_per_connection):
                path = f"/{new_secret()}"
                answer = client.request("POST", path, body=b"x")
                assert (answer.status, answer.body) == (200, b"ok"), answer
                self.paths[replica].append(path)
                if answer.header("Connection") == "close":
                    break
            client.close()

    def _probe(self):
        while not self._stopping.is_set():
            for replica in self.paths:
                assert monitor(replica, "/readyz").status == 200
                assert [each["id"] for each in replica.admin.list()] == [self._grant["id"]]


@pytest.mark.parametrize("kind", ["redis", "valkey"])
def test_two_replicas_are_upgraded_and_the_ca_rotated_under_load(lab, site, kind):
    store = Redis(lab, kind).start()
    own = {name: {"admin": {"socket": f"{name}.sock"}, "audit": f"{name}.jsonl"} for name in "ab"}
    limited = {"task": {"allow": [site.rule()], "grant_only": True, "limits": {"requests": "1000000/h"}}}

    def configure(signing, *also):
        ca = {"cert": f"{signing}/ca.pem", "key": f"{signing}/ca.key"}
        ca |= {"also_trust": [f"{each}/ca.pem" for each in also]} if also else {}
        server = {"replicas": own, "ca": ca, "store": {"url": store.url, "password": {"env": "PASSWORD"}}}
        write_policy(lab, limited, server, audit={"max_size": "64KiB"})

    def rotate(*step):
        configure(*step)
        for replica in replicas:
            assert replica.reload().status == 200
        load.let_run()

    def hand_out_trust():
        given = lab.directory / "given.pem"
        given.write_text(lab.run(PENSTOCK, "ca", "--policy", replicas[0].policy_file).stdout)
        for replica in replicas:
            replica.trust = client_context(given)
        return given.read_text()

    for name in ("old", "next"):
        lab.run(PENSTOCK, "ca", "--create", name)
    old, new = [(lab.directory / name / "ca.pem").read_text() for name in ("old", "next")]
    configure("old")
    replicas = [Service(lab, "--replica", name, name=name, env={"PASSWORD": store.password}) for name in own]
    assert hand_out_trust() == old
    grant = replicas[0].admin.create(ttl="1h")
    wait_for(replicas[1].admin.list, "the grant to spread")
    streams = [Stream(replica, site, grant) for replica in replicas]
    load = Load(lab, replicas, site, grant)

    draining = []
    for replica in replicas:
        load.let_run()
        draining.append(replica.upgrade())
    rotate("old", "next")
    assert hand_out_trust() == old + new
    load.let_run()
    rotate("next", "old")
    rotate("next")
    assert hand_out_trust() == new
    for stream, process in zip(streams, draining):
        load.let_run()
        assert not process.has_ended()
        stream.finish()
        process.await_end()
    load.let_run()
    load.stop()

    assert len(site.requests) == sum(map(len, load.paths.values())) + len(streams)
    for replica, paths in load.paths.items():
        wait_for(replica.audit.rotated, "rotation to resume")
        replica.stop()
        records = replica.audit.find()
        assert sorted(record["path"] for record in records) == sorted([*paths, "/stream"])
        assert {(record["status"], record.get("reason")) for record in records} == {(200, None)}
        verdict = verify(lab, *replica.audit.rotated(), replica.audit.path)
        assert [verdict[key] for key in ("intact", "chains", "unclean_stops", "unended_starts")] == [True, 1, 0, 0]


def test_grants_pass_on_and_a_revocation_reaches_every_older_process(service, site):
    kept, revoked = service.admin.create(labels={"job": "a b"}), service.admin.create()
    listed = service.admin.list()
    oldest, lasting = Stream(service, site, revoked), Stream(service, site, kept)
    first = service.upgrade()
    second = service.upgrade()
    assert service.admin.list() == listed and status(service, site, kept) == 200
    oldest.check()
    service.admin.revoke(revoked)
    oldest.await_cut()
    lasting.finish()
    first.await_end()
    second.await_end()
    assert status(service, site, kept) == 200 and status(service, site, revoked) != 200
    service.audit.one(path="/stream", reason="grant_revoked")
    counted = events(service.audit)
    assert (counted["grant", "create"], counted["grant", "revoke"], counted["stop", None]) == (2, 1, 2)


def test_more_grants_than_a_socket_holds_pass_on(service):
    labels = {f"label{number}": "x" * 256 for number in range(16)}
    for _ in range(200):
        service.admin.create(labels=labels)
    listed = service.admin.list()
    service.upgrade()
    assert service.admin.list() == listed and len(listed) == 200


def test_the_new_process_stops_as_any_other_does(lab, service):
    grant = service.admin.create()
    service.upgrade().await_end()
    service.processes[-1].signal(signal.SIGTERM)
    service.processes[-1].await_end()
    service.audit.one(event="grant", action="revoke", grant=grant["id"])
    assert list(lab.directory.rglob("*.sock")) == []


@pytest.mark.private_network
def test_a_process_in_another_user_namespace_may_not_take_over(lab, service, site):
    refused = lab.run("unshare", "--map-root-user", *service.command, "--take-over", check=False)
    assert refused.returncode == 2 and "another user namespace" in refused.stderr
    assert service.fetch(site).status == 200


@pytest.mark.private_network
def test_pid_1_does_not_hand_over(lab, site):
    serve = [PENSTOCK, "serve", "--policy", write_policy(lab, tools(site))]
    script = """(until test -S state/penstock/upgrades/*.sock; do sleep 0.01; done; "$@" --take-over; kill -INT 1) &
        exec "$@" """
    done = lab.run("unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script, "sh", *serve)
    assert "cannot take over: the running process is PID 1" in done.stderr


def test_a_freeze_reaches_the_old_process_and_passes_on(service, site):
    grant = service.admin.create()
    stream = Stream(service, site, grant)
    service.upgrade()
    assert service.admin.call("PATCH", f"/v1/grants/{grant['id']}", {"frozen": True}).status == 200
    stream.await_cut()
    service.upgrade().await_end()
    assert status(service, site, grant) != 200
    assert service.admin.call("PATCH", f"/v1/grants/{grant['id']}", {"frozen": False}).status == 200
    assert status(service, site, grant) == 200
    service.audit.one(event="grant", action="freeze")


def test_grants_end_in_the_old_process_when_the_new_one_dies(service, site):
    granted, plain = Stream(service, site, service.admin.create()), Stream(service, site)
    service.upgrade()
    service.processes[-1].signal(signal.SIGKILL)
    granted.await_cut()
    plain.finish()


def test_added_rules_pass_on_and_a_removal_reaches_the_old_process(lab, site):
    write_policy(lab, {"default": {"allow": ["other.test"]}})
    service = Service(lab)
    for rule in (json.dumps(site.rule()), "dropped.test"):
        assert service.admin.call("POST", "/v1/rules", {"rule": rule, "ttl": "1h"}).status == 201
    assert service.admin.call("DELETE", "/v1/rules/2").status == 204
    listed = service.admin.call("GET", "/v1/rules").json()
    stream = Stream(service, site)
    service.upgrade()
    assert service.admin.call("GET", "/v1/rules").json() == listed and service.fetch(site).status == 200
    assert service.admin.call("POST", "/v1/rules", {"rule": "third.test"}).json()["id"] == "3"
    stream.check()
    assert service.admin.call("DELETE", "/v1/rules/1").status == 204
    stream.await_cut()


def test_an_address_from_dns_keeps_its_name(lab):
    """In so small a range names meet, so an address depends on what was asked before."""
    write_policy(lab, {"default": {}}, {"listen": [{"address": ANY_PORT, "mode": "dns"}], "dns_range": "10.9.0.0/24"})
    service = Service(lab)

    def look_up(names):
        replies = {name: DNSRecord.question(name).send("127.0.0.1", port, timeout=PATIENCE) for name in names}
        return {name: str(DNSRecord.parse(reply).a.rdata) for name, reply in replies.items()}

    port = service.ports[0]
    names = [f"host{number}.test" for number in range(32)]
    before = look_up(names)
    service.upgrade().await_end()
    assert look_up(reversed(names)) == before
    service.stop()
    service.start()
    port = service.ports[0]
    assert look_up(reversed(names)) != before


def test_a_new_process_that_fails_harms_nothing(lab, site):
    write_policy(lab, tools(site), audit={"path": "audit.jsonl", "max_size": "64KiB"})
    service = Service(lab, env={"KEY": new_secret()})
    grant = service.admin.create()
    stream = Stream(service, site, grant)

    service.install(lab.directory / "missing")
    assert "cannot run" in service.fail_to_upgrade()
    service.install(program("false"))
    service.fail_to_upgrade()
    service.install(PENSTOCK)
    write_policy(lab, tools(site), {"metrics": f"127.0.0.1:{site.port}"})
    assert "cannot listen" in service.fail_to_upgrade()
    write_policy(lab, tools(site), audit={"path": "audit.jsonl", "key": {"env": "KEY"}})
    assert "another audit.key" in service.fail_to_upgrade()
    write_policy(lab, tools(site), {"store": {"url": f"redis://127.0.0.1:{spare_port()}"}})
    assert "server.store cannot be reached" in service.fail_to_upgrade()

    write_policy(lab, tools(site))
    assert lab.run(*service.command, check=False).returncode == 2
    assert status(service, site, grant) == monitor(service, "/readyz").status == 200
    assert [each["id"] for each in service.admin.list()] == [grant["id"]]
    wait_for(lambda: service.fetch(site, "GET", "/" + "x" * 2000) and service.audit.rotated(), "rotation to resume")
    service.upgrade()
    stream.finish()
    assert events(service.audit)["grant", "revoke"] == 0


def test_settings_that_need_a_restart_change_with_an_upgrade(lab, site):
    def configure(*ports, **server):
        write_policy(lab, tools(site), {"listen": [{"address": f"127.0.0.1:{port}"} for port in ports], **server})

    kept, dropped, added = spare_port(), spare_port(), spare_port()
    configure(kept, dropped)
    service = Service(lab, "--take-over")
    assert "nothing to take over" in service.stderr
    stream = Stream(service, site)
    configure(added, kept, workers=1, admin={"socket": "moved.sock"})
    service.start("--take-over")
    assert [service.tunnel(site, via=via).request().status for via in (0, 1)] == [200, 200]
    assert not is_listening(dropped)
    assert [path.name for path in lab.directory.glob("*.sock")] == ["moved.sock"]
    stream.finish()


def test_the_old_process_cuts_what_outlasts_the_drain_timeout(lab, site):
    write_policy(lab, tools(site), {"drain_timeout": "1s"})
    service = Service(lab)
    stream = Stream(service, site)
    service.upgrade().await_end()
    stream.await_cut()
    service.audit.one(path="/stream", reason="proxy_stopped")
    assert "draining for up to 1 s" in service.stderr and service.fetch(site).status == 200


def test_a_killed_process_loses_no_record(lab, service, site):
    Stream(service, site)
    old = service.upgrade()
    Stream(service, site)
    old.signal(signal.SIGKILL)
    service.audit.one(event="unclean_stop")
    service.audit.one(event="begin", path="/stream")

    service.processes[-1].signal(signal.SIGKILL)
    service.processes[-1].await_end()
    service.start()
    service.audit.wait(2, event="begin", path="/stream")
    service.stop()
    assert list(lab.directory.glob(".*.spool*")) == []


def test_chains_that_interleave_on_stdout_verify(lab, site):
    write_policy(lab, tools(site), audit={})
    service = Service(lab)
    log = AuditLog(service.stdout)
    stream = Stream(service, site)
    old = service.upgrade()
    log.wait(2, event="start")
    stream.finish()
    old.await_end()
    assert service.fetch(site).status == 200
    service.stop()
    verdict = verify(lab, "--partial", log.path)
    assert (verdict["chains"], verdict["records"]) == (2, len(log.lines()))
    assert not verify(lab, log.path, check=False)["intact"]


def test_without_a_store_a_waiting_request_is_withdrawn(lab, site):
    write_policy(lab, {"default": {"allow": [site.rule(approval=True)]}})
    service = Service(lab)
    client = service.open(site)
    client.begin()
    Desk(service).wait()
    service.upgrade()
    assert client.read_response().outcome == "approval_timeout"


def test_with_a_store_a_request_goes_on_waiting(lab, site):
    store = Redis(lab).start()
    server = {"store": {"url": store.url, "password": {"env": "PASSWORD"}}}
    write_policy(lab, {"default": {"allow": [site.rule(approval=True)]}}, server)
    service = Service(lab, env={"PASSWORD": store.password})
    client, desk = service.open(site), Desk(service)
    client.begin()
    desk.wait()
    service.upgrade()
    assert desk.decide(desk.wait()).status == 200
    assert client.read_response().status == 200


def test_no_replica_is_reachable_through_another(lab):
    ports = [spare_port() for _ in range(3)]
    listen, admin, metrics = [f"127.0.0.1:{port}" for port in ports]
    other = {"listen": [{"address": listen}], "admin": {"address": admin, "token": {"env": "TOKEN"}}}
    replicas = {"a": {"audit": "a.jsonl"}, "b": other | {"metrics": metrics, "audit": "b.jsonl"}}
    sites = [Site("127.0.0.1", port, tls=False) for port in ports]
    write_policy(lab, {"default": {"allow": [each.rule() for each in sites]}}, {"replicas": replicas})
    first, _ = [Service(lab, "--replica", name, name=name, env={"TOKEN": new_secret()}) for name in replicas]
    assert [first.fetch(each).outcome for each in sites] == ["address_not_allowed"] * 3


def test_a_run_reaches_no_replicas_log_or_admin_api(runner):
    port = spare_port()
    log = runner.write("b.jsonl", "a record\n")
    admin = {"address": f"127.0.0.1:{port}", "token": {"env": "API_KEY"}}
    runner.allow(server={"replicas": {"b": {"admin": admin, "audit": str(log)}}})
    assert runner.succeeding("grep -q record b.jsonl", "true") == ["true"]
    assert "admin API's port" in runner.run("true", flags=["--forward", port], check=False).stderr


def test_also_trust_gives_out_certificates_and_nothing_else(lab, site):
    made = json.loads(lab.run(PENSTOCK, "ca", "--create", "next", "--json").stdout)
    key = lab.directory / made["key"]
    assert key.stat().st_mode & 0o777 == 0o600
    assert "exists already" in lab.run(PENSTOCK, "ca", "--create", "next", check=False).stderr
    (lab.directory / "both.pem").write_text(key.read_text() + made["certificate"])
    policy = write_policy(lab, tools(site), {"ca": {"also_trust": ["both.pem", "next/ca.pem"]}})
    service = Service(lab)
    given = lab.run(PENSTOCK, "ca", "--policy", policy, "--bundle", "bundle.pem").stdout
    assert given == (lab.directory / "state/penstock/ca.pem").read_text() + made["certificate"]
    named = json.loads(lab.run(PENSTOCK, "env", "--policy", policy, "--json").stdout)["SSL_CERT_FILE"]
    assert all((lab.directory / bundle).read_text().endswith(given) for bundle in ("bundle.pem", named))

    for bad in ("missing.pem", made["key"], str(lab.ca.issue("leaf.test").cert)):
        write_policy(lab, tools(site), {"ca": {"also_trust": [bad]}})
        refusals = [lab.run(PENSTOCK, each, "--policy", policy, check=False).stderr for each in ("ca", "serve")]
        for message in (*refusals, service.reload().json()["error"]["message"]):
            assert "server.ca.also_trust" in message and bad in message


def test_a_log_that_is_deleted_during_the_drain_goes_on_in_one_chain(service, site):
    stream = Stream(service, site)
    old = service.upgrade()
    service.audit.path.unlink()
    assert service.fetch(site, "GET", "/after").status == 200
    service.audit.one(path="/after")
    stream.finish()
    old.await_end()
    service.audit.one(event="stop")
    service.audit.check_chain()


def test_an_upgrade_cannot_leave_the_store_that_holds_its_grants(lab, site):
    store = Redis(lab).start()
    write_policy(lab, tools(site), {"store": {"url": store.url, "password": {"env": "PASSWORD"}}})
    service = Service(lab, env={"PASSWORD": store.password})
    grant = service.admin.create()
    write_policy(lab, tools(site))
    done = lab.run(PENSTOCK, "serve", "--take-over", "--policy", service.policy_file, check=False)
    assert done.returncode == 2 and "cannot change or remove server.store" in done.stderr
    assert status(service, site, grant) == 200
