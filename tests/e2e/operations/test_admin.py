"""The admin API: its description, and who can reach it."""

import json
import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
import yaml
from harness.admin import SOCKET, Admin, granting_proxy
from harness.protocols.tunnels import spare_port
from harness.protocols.wire import Client
from harness.proxy import ANY_PORT
from harness.runner import finish
from harness.services.store import Redis
from harness.support import ROOT, wait_for
from harness.upstream import Site

API = yaml.safe_load((ROOT / "configs/admin.openapi.yaml").read_text())
TCP = {"address": ANY_PORT, "token": {"env": "API_KEY"}}
OPERATIONS = [(method.upper(), path) for path, methods in API["paths"].items() for method in methods]
ERROR = {"$ref": "#/components/schemas/Error"}
MOST_GRANTS = 16384
MOST_RULES = 1000


def validator(schema):
    return jsonschema.Draft202012Validator(schema | {"components": API["components"]})


def check_described(method, path, status, body):
    described = API["paths"][path][method.lower()]["responses"][str(status)]
    if "$ref" in described:
        described = API["components"]["responses"][described["$ref"].rpartition("/")[2]]
    if "application/jsonl" in described.get("content", {}):
        assert all("seq" in json.loads(line) for line in body.splitlines())
    elif "content" in described:
        validator(described["content"]["application/json"]["schema"]).validate(json.loads(body))
    else:
        assert not body


def fill(admin):
    client = Client(admin.dial(), "localhost")
    request = client.compose("POST", "/v1/grants", {"Authorization": f"Bearer {admin.token}"}, b'{"tool":"default"}')
    for _ in range(MOST_GRANTS // 64):
        client.send(request * 64)
        assert {client.read_response().status for _ in range(64)} == {201}
    client.close()


def test_the_server_gives_every_described_reply_and_no_other(lab, upstream):
    tool = {"ask": True, "allow": [upstream.rule(approval=True)], "limits": {"requests": "9/min"}}
    proxy = lab.proxy(tools={"default": tool}, server={"admin": TCP})
    admin, seen = Admin(proxy, lab.secret), set()

    def call(method, path, body=b"", by=admin, id="0"):
        answer = by.call(method, path.format(id=id), body)
        check_described(method, path, answer.status, answer.body)
        kind = "application/jsonl" if "records" in path and answer.status == 200 else "application/json"
        assert answer.header("Content-Type") == (None if answer.status == 204 else kind)
        seen.add((method, path, answer.status))
        return answer

    terms = {"tool": "default", "ttl": "1h", "source": "127.0.0.9", "labels": {"task": "42"}}
    validator({"$ref": "#/components/schemas/Terms"}).validate(terms)
    grant = call("POST", "/v1/grants", terms).json()
    for body in [terms, {"tool": "nobody"}, b" " * 65537]:
        call("POST", "/v1/grants", body)
    assert len(call("GET", "/v1/grants").json()["grants"]) == 1
    for _ in range(2):
        for body in [{"frozen": True, "ttl": "2h"}, {}]:
            call("PATCH", "/v1/grants/{id}", body, id=grant["id"])
        call("DELETE", "/v1/grants/{id}", id=grant["id"])
    proxy.open(upstream).begin("POST", body=b"\xff" * 4096)
    (waiting,) = wait_for(lambda: call("GET", "/v1/approvals").json()["approvals"], "the request to wait")
    for body in [{}, b" " * 65537, {"decision": "deny", "name": "Ada"}, {"decision": "deny"}]:
        call("GET", "/v1/approvals/{id}", id=waiting["id"])
        call("POST", "/v1/approvals/{id}", body, id=waiting["id"])
    proxy.absolute(Site("other.test", 80, False)).begin("GET", "/", {"Penstock-Justification": "why not"})
    (waiting,) = wait_for(lambda: call("GET", "/v1/approvals").json()["approvals"], "the question")
    call("POST", "/v1/approvals/{id}", {"decision": "approve", "rule": "third.test", "scope": "run"}, id=waiting["id"])
    for body in [{"rule": "a.test", "ttl": "1h"}, {"rule": "a.test", "grant": "0"}, {"url": "a.test"}, b" " * 65537]:
        call("POST", "/v1/rules", body)
        call("POST", "/v1/choices", body)
    for id in ["1", "default"]:
        for operation in [("GET", "/v1/limits/{id}"), ("GET", "/v1/records/{id}"), ("DELETE", "/v1/rules/{id}")]:
            call(*operation, id=id)
    assert len(call("GET", "/v1/rules").json()["rules"]) == 1
    for number in range(MOST_RULES - 1):
        assert admin.call("POST", "/v1/rules", {"rule": f"{number}.a.test"}).status == 201
    call("POST", "/v1/rules", {"rule": "b.test"})
    call("POST", "/v1/reload")
    # While the file has a writer, no reload takes the saved rule over.
    with proxy.policy_file.open("a") as writer:
        saved = call("POST", "/v1/rules", {"rule": "a.test", "save": True}).json()
        print(file=writer, flush=True)
        call("DELETE", "/v1/rules/{id}", id=saved["id"])
    proxy.policy_file.unlink()
    call("POST", "/v1/reload")
    for operation in OPERATIONS:
        for token in [None, lab.secret[:-1]]:
            assert call(*operation, by=Admin(proxy, token)).status == 401
    fill(admin)
    call("POST", "/v1/grants", terms)
    redis = Redis(lab)
    storeless = redis.replica({"default": {}}).admin
    call("GET", "/v1/grants", by=storeless)
    call("DELETE", "/v1/grants/{id}", by=storeless)
    call("PATCH", "/v1/grants/{id}", {"frozen": True}, by=storeless)
    rules = {"method": "GET", "path": "/v1/rules"}
    (own,) = call("GET", "/v1/replicas").json()["replicas"]
    for body, id in [(rules, own["instance"]), (rules, "0"), ({}, "0"), (b" " * 65537, "0")]:
        call("POST", "/v1/replicas/{id}", body, id=id)

    def call_another_replica(by, request, instance):
        calls = [("GET", "/v1/approvals/{id}", b"", by, request), ("POST", "/v1/replicas/{id}", rules, by, instance)]
        calls.append(("POST", "/v1/approvals/{id}", {"decision": "deny"}, by, request))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda arguments: call(*arguments), calls))

    call_another_replica(storeless, "0", "0")
    redis.start()
    here, there = [redis.replica({"default": tool}) for _ in range(2)]
    there.open(upstream).begin("POST", body=b"\x01" * (3 << 20))  # Each byte takes six in JSON.
    waiting = here.admin.wait()
    call("GET", "/v1/approvals/{id}", by=here.admin, id=waiting["id"])
    other = call("GET", "/v1/replicas", by=here.admin).json()["replicas"][-1]
    there.process.send_signal(signal.SIGSTOP)
    try:
        call_another_replica(here.admin, waiting["id"], other["instance"])
    finally:
        there.process.send_signal(signal.SIGCONT)
    # The denial was given up on, so it is not carried out late.
    assert here.admin.wait()["id"] == waiting["id"] and here.admin.decide(waiting).status == 200

    described = {(m, p, int(status)) for m, p in OPERATIONS for status in API["paths"][p][m.lower()]["responses"]}
    # 403 is for a Unix socket, and has a test of its own.
    assert seen == {each for each in described if each[2] != 403}
    for path, methods in API["paths"].items():
        answer = admin.call("PUT", path.format(id="0"))
        assert (answer.status, set(answer.header("Allow").lower().split(", "))) == (405, set(methods))
        validator(ERROR).validate(answer.json())
    for path in ["/", "/v1/grants/", "/v1/grants/a/b"]:
        assert admin.call("GET", path).json()["error"]["type"] == "not_found"


def test_bad_terms_are_refused_with_the_cause(lab):
    _, admin = granting_proxy(lab, server={"listen": [{"address": ANY_PORT, "from": ["127.0.0.1"]}]})
    terms = validator({"$ref": "#/components/schemas/Terms"})
    for keys, cause, schema_can_tell in [
        ({"tool": 1}, "`tool` must be", True),
        ({"tool": "tusk"}, "it has: task", False),
        ({"tll": "1m"}, "unknown key 'tll'", True),
        ({"ttl": 60}, "`ttl` must be", True),
        ({"ttl": "0s"}, "`ttl` must be", False),
        ({"source": "127.0.0.0/8"}, "one IP address", False),
        ({"source": "127.0.0.9"}, "no listener serves", False),
        ({"labels": {"a": 1}}, "object of strings", True),
        ({"labels": {"a b": ""}}, "a label's name", True),
        ({"labels": {"a": "x" * 257}}, "longer than 256", True),
        ({"labels": {str(n): "" for n in range(17)}}, "16 labels", True),
    ]:
        answer = admin.call("POST", "/v1/grants", {"tool": "task"} | keys)
        assert answer.status == 400 and cause in answer.json()["error"]["message"], answer
        assert terms.is_valid({"tool": "task"} | keys) != schema_can_tell
    for body in [b"", b"[]", b"{}", b'{"tool":"task"} x', b'{"tool":"a","tool":"task"}', b"[" * 60000]:
        assert admin.call("POST", "/v1/grants", body).status == 400, body[:40]
    assert admin.list() == []
    assert admin.create(labels={"a": '\\":'})["labels"] == {"a": '\\":'}


def test_the_socket_is_private_replaces_a_stale_one_and_is_removed(lab):
    path = lab.directory / "admin.sock"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    lab.callback(os.umask, os.umask(0))
    proxy, admin = granting_proxy(lab)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and admin.list() == []
    proxy.stop()
    assert not path.exists()


@pytest.mark.parametrize("cause", ["another process is listening", "not a socket"])
def test_the_socket_replaces_nothing_else(lab, cause):
    path = lab.directory / "admin.sock"
    if cause == "not a socket":
        path.write_text("precious")
    else:
        live = lab.enter_context(socket.socket(socket.AF_UNIX))
        live.bind(str(path))
        live.listen()
    proxy = lab.launch(server={"admin": SOCKET})
    assert proxy.await_exit() == 2 and cause in proxy.stderr and path.exists()


def test_an_address_needs_a_token(lab):
    proxy = lab.launch(server={"admin": {"address": ANY_PORT}})
    assert proxy.await_exit() == 2 and "token" in proxy.stderr


def test_no_rule_reaches_the_api_through_the_proxy(lab):
    site = Site("127.0.0.1", spare_port(), tls=False)
    proxy = lab.proxy(site.rule(), server={"admin": TCP | {"address": site.authority}})
    assert proxy.fetch(site, "GET", "/v1/grants").outcome == "address_not_allowed"


def test_run_hides_the_token_and_will_not_lend_the_address(lab, runner):
    site = lab.upstream(tls=False)  # Stands for the API of a `serve` with the same policy.
    runner.allow(site.rule(), server={"admin": TCP | {"address": f"127.0.0.1:{site.port}"}})
    output = runner.sh(f"env; curl -sS {site.url()}").stdout
    assert lab.secret not in output and "address_not_allowed" in output and not site.requests
    refused = runner.run("true", flags=["--forward", site.port], check=False)
    assert refused.returncode == 125 and "admin API" in refused.stderr


def test_the_socket_refuses_its_owner_in_another_user_namespace(runner):
    path = runner.project / "admin.sock"
    runner.allow(server={"admin": {"socket": str(path)}, "listen": ANY_PORT},
                 audit={"path": str(runner.project / "log")})
    curl = ["curl", "-sS", "-g", "-w", "%{http_code}", "--unix-socket", path]
    script = 'echo waiting; read go; exec "$@" localhost/v1/grants'
    earlier_run = runner.launch("sh", "-c", script, "sh", *curl, flags=["--audit", runner.project / "run-log"])
    assert earlier_run.stdout.readline() == "waiting\n"
    assert "penstock: ready\n" in runner.start(runner.binary, "serve").stderr
    # A recent kernel does not even let it connect.
    assert finish(earlier_run, check=False).stdout[-3:] in ("000", "403")
    for method, route in OPERATIONS:
        confined = runner.start("unshare", "--map-current-user", *curl, "-X", method, f"localhost{route}")
        body, status = finish(confined).stdout.splitlines()
        assert status == "403"
        check_described(method, route, status, body)
    assert finish(runner.start(*curl, "localhost/v1/grants")).stdout.endswith("200")
