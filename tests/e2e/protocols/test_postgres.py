"""The `postgres` rule, between real clients under `run` and a real server."""

import json
import secrets
import shutil
import socket
import struct
from pathlib import Path

import pytest
from harness.admin import SOCKET
from harness.faults import bytes_in, is_sanitized
from harness.operations import reload
from harness.protocols.tunnels import RawServer
from harness.runner import finish
from harness.services.agents import PACKAGES
from harness.services.postgres import Postgres, postgres_program
from harness.services.vault import Vault
from harness.support import MIB, PENSTOCK, masked, wait_for

PASSWORD = {"db": {"source": {"env": "DB_PASSWORD"}}}
SLEEPING = "select count(*) from pg_stat_activity where query like 'select pg_sleep%' and state = 'active'"


@pytest.fixture
def server(lab, runner):
    made = Postgres(lab)
    runner.env |= {
        "DB_PASSWORD": made.password, "PATH": f"{Path(postgres_program('psql')).parent}:{runner.env['PATH']}"
    }
    runner.allow(made.rule(), credentials=PASSWORD)
    return made


def psql(runner, url, statement="select current_user"):
    """Its output, or its complaint."""
    done = runner.run("psql", "-XAtw", url, "-c", statement, check=False)
    return done.stdout.strip() if done.returncode == 0 else done.stderr


def message(kind, body):
    return kind + struct.pack(">I", len(body) + 4) + body


def startup(database="shop"):
    return message(b"", struct.pack(">I", 3 << 16) + f"user\0anyone\0database\0{database}\0\0".encode())


def read_message(wire):
    kind, size = struct.unpack(">cI", wire.read(5))
    return kind, wire.read(size - 4)


def test_three_clients_work_with_no_secret(runner, server):
    encrypted = "select current_user, ssl from pg_stat_ssl where pid = pg_backend_pid()"
    for mode in ("disable", "prefer", "verify-full"):
        assert psql(runner, server.url(query=f"sslmode={mode}&password=any"), encrypted) == "agent_ro|t"
    record = runner.audit.one()
    assert record["operation"] == {"kind": "postgres", "user": "agent_ro", "database": "shop"}
    assert (record["decision"], record["credential"], record.get("reason")) == ("allow", "db", None)
    runner.audit.check_schema()

    script = (
        "import os, psycopg, sys; "
        "print(psycopg.connect(sys.argv[1]).execute('select %s + 1', [1]).fetchone(), os.environ)"
    )
    said = runner.python(script, server.url()).stdout
    assert said.startswith("(2,)") and server.password not in said

    for package in [
        *PACKAGES.glob("pg*"), *PACKAGES.glob("postgres-*"), *PACKAGES.glob("split2"), *PACKAGES.glob("xtend")
    ]:
        shutil.copytree(package, runner.project / "node_modules" / package.name)
    script = "const pool = new (require('pg').Pool)({connectionString: process.argv[1]});"
    script += "pool.query('select $1::int + 2 as sum', [1]).then(({rows}) => { console.log(rows[0].sum); pool.end(); })"
    assert runner.run("node", "-e", script, server.url(query="sslmode=verify-full")).stdout == "3\n"


def test_what_is_refused_is_an_error_that_psql_prints(runner, server):
    for url, cause in [
        (server.url("payroll"), "allows the database 'payroll'"),
        (server.url(query="replication=database"), "replication is not allowed"),
        (server.url(query="options=-c%20role%3Dboss"), "`role` cannot be set"),
        (server.url(query="options=--Session-Authorization%3Dboss"), "`session_authorization` cannot be set"),
        (server.url(query="options=-e"), "only settings"),
        (server.url().replace(server.host, "other.test"), "host_not_allowed"),
    ]:
        assert "FATAL:  penstock: " in (said := psql(runner, url)) and cause in said
        assert {record["decision"] for record in runner.audit.find()} == {"deny"}
    assert psql(runner, server.url(query="options=-c%20search_path%3Dapp"), "show search_path") == "app"


def test_a_refused_database_is_advised_a_postgres_rule(runner):
    runner.env["PATH"] = f"{Path(postgres_program('psql')).parent}:{runner.env['PATH']}"
    complaint, _, receipt = psql(runner, "postgresql://anyone@other.test/shop").partition("penstock: refused")
    for said in (complaint, receipt):
        assert '{host: "other.test", postgres: {user: ' in said and "mode: tcp" not in said


def test_a_client_can_tell_why_the_server_is_of_no_use(runner, server):
    runner.allow(server.rule(databases=["*"]), credentials=PASSWORD)
    send = f"import socket; s = socket.create_connection({(server.host, server.port)}); s.send({startup('none')})"
    assert "C3D000" in runner.python(f"{send}; print(s.makefile('rb').read())").stdout
    assert runner.run("pg_isready", "-d", server.url()).returncode == 0
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        runner.allow(server.rule() | {"ports": port}, credentials=PASSWORD)
        url = server.url().replace(str(server.port), str(port))
        assert runner.run("pg_isready", "-d", url, check=False).returncode == 1


def test_a_refusal_does_not_confirm_a_guess_at_the_password(runner, server):
    runner.env["DB_PASSWORD"] = "hunter2"
    assert "the database 'hunter2'" in psql(runner, server.url("hunter2"))


def test_each_way_to_log_in(lab, runner, server):
    cert, key = (str(runner.write(f"~/{file.name}", file.read_text())) for file in lab.ca.issue("client.test"))
    credentials = PASSWORD | {
        "wrong": {"source": {"env": "API_KEY"}},
        "cert": {"source": {"certificate": {"cert": {"file": cert}, "key": {"file": key}}}},
    }
    for rule, outcome in [
        (server.rule("wrong"), "with the credential 'wrong': the server said: password authentication failed"),
        (server.rule(user="cleartext"), "a login other than SCRAM-SHA-256"),
        (server.rule(user="unencrypted", plaintext=True), "unencrypted"),
        (server.rule(user="certified"), "requires a valid client certificate"),
        (server.rule(["db", "cert"], user="certified"), "certified"),
    ]:
        runner.allow(rule, credentials=credentials)
        said = psql(runner, server.url())
        assert said == outcome if " " not in outcome else outcome in said
        assert not any(secret in said + runner.audit.path.read_text() for secret in (lab.secret, server.password))
    lab.dns.add("alias.test", "127.0.0.1")
    runner.allow(server.rule() | {"host": "alias.test"}, credentials=PASSWORD)
    assert "hostname mismatch" in psql(runner, server.url().replace(server.host, "alias.test"))


def test_each_database_may_have_a_rule_of_its_own(runner, server):
    runner.allow(server.rule(), server.rule(user="unencrypted", databases="pay*", plaintext=True), credentials=PASSWORD)
    assert [psql(runner, server.url(name)) for name in ("shop", "payroll")] == ["agent_ro", "unencrypted"]


def test_a_query_is_cancelled_even_at_the_limit_of_connections(runner, server):
    runner.allow(server.rule() | {"limits": {"concurrent": 1}}, credentials=PASSWORD)
    script = (
        f"env --default-signal=INT psql -Xw {server.url()} -c 'select pg_sleep(600)' & read -r _; kill -INT $!; wait"
    )
    process = runner.launch("sh", "-c", script)
    wait_for(lambda: server.sql(SLEEPING) == "1", "the query")
    assert "canceling statement due to user request" in finish(process).stderr
    ends = [(each["operation"].get("action"), each.get("reason")) for each in runner.audit.find()]
    assert sorted(ends, key=str) == [("cancel", None), (None, None)]  # Either connection may end first.


def test_copy_streams_in_flat_memory(runner, server):
    """A quarter of the gibibyte that scripts/postgres-benchmark copies, each way."""
    rows = 256 * 1024
    server.sql("create unlogged table notes (text text); grant all on notes to agent_ro")
    psql = f"psql -XAtw {server.url()} -c"
    process = runner.launch(
        "sh", "-ec",
        f"{psql} 'select 1'; read -r _; "
        f"{psql} \"copy (select repeat('x', 1023) from generate_series(1, {rows})) to stdout\""
        f" | {psql} 'copy notes from stdin where false'; read -r _",
    )

    assert process.stdout.readline() == "1\n"
    before = bytes_in(process.pid, "VmHWM")
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "COPY 0\n"
    records = runner.audit.wait(3)
    assert min(max(each[way] for each in records) for way in ("bytes_up", "bytes_down")) > rows * 1024
    assert is_sanitized() or bytes_in(process.pid, "VmHWM") - before < 16 * MIB


def test_statements_are_recorded_and_masked(runner, server):
    runner.allow(server.rule(), credentials=PASSWORD, audit={"detail": "bodies", "max_body": 200})
    script = (
        "import psycopg, sys; db = psycopg.connect(sys.argv[1], autocommit=True); "
        "[db.execute(*each) for each in eval(input())]"
    )
    statements = [
        ["select %s", ["bound"]],
        [f"select '{server.password}'"],
        [f"select '{'x' * 25}{server.password}'"],
        ["select 4"],
    ]
    process = runner.launch("/usr/bin/python3", "-c", script, server.url())
    print(statements, file=process.stdin, flush=True)
    finish(process)
    logged = runner.audit.one()["statements"]
    assert logged["texts"][:2] == ["select $1", f"select '{masked(server.password)}'"]
    assert logged["texts"][2].endswith("x" + "*" * 13)
    assert (logged["count"], logged["truncated"]) == (4, True)
    runner.audit.check_schema()


def test_vault_leases_a_user_whose_end_closes_the_connection(lab, runner, server):
    vault = Vault(lab)
    server.sql(f"alter role admin password '{server.password}'")
    vault.write("sys/mounts/database", type="database")
    url = f"postgresql://admin:{server.password}@127.0.0.1:{server.port}/shop?sslmode=require"
    vault.write("database/config/shop", plugin_name="postgresql-database-plugin", allowed_roles="*", connection_url=url)
    create = """create role "{{name}}" login password '{{password}}'"""
    for role, ttl in (("long", "1h"), ("short", "3s")):
        vault.write(f"database/roles/{role}", db_name="shop", creation_statements=create, default_ttl=ttl)
    runner.env["VAULT_TOKEN"] = vault.token

    def lease(role):
        source = {
            "address": f"http://127.0.0.1:{vault.port}",
            "token": {"env": "VAULT_TOKEN"},
            "path": f"database/creds/{role}",
        }
        runner.allow(server.rule(user=None), credentials={"db": {"source": {"vault": source}}})

    lease("long")
    user = psql(runner, server.url())
    assert user.startswith("v-") and runner.audit.one()["operation"]["user"] == user
    wait_for(
        lambda: server.sql(f"select count(*) from pg_roles where rolname = '{user}'") == "0", "the role to be dropped"
    )
    lease("short")
    assert "the lease of the credential 'db' has ended" in psql(runner, server.url(), "select pg_sleep(600)")


@pytest.fixture
def impostor(lab):
    """A server of the test's own, behind `serve`. Gives the proxy, the client's wire and the server's."""
    raw = RawServer(lab)
    rule = raw.rule(postgres={"user": "agent_ro", "databases": "shop", "plaintext": True}, credential="db")
    proxy = lab.proxy(rule, credentials={"db": {"source": {"env": "API_KEY"}}}, server={"admin": SOCKET})
    client = proxy.tunnel(raw)
    client.send(startup())
    wire = raw.accept()
    assert wire.read(struct.unpack(">I", wire.read(4))[0] - 4).endswith(b"user\0agent_ro\0database\0shop\0\0")
    proxy.raw, proxy.rule = raw, rule
    return proxy, client, wire


@pytest.mark.parametrize("proof", [b"", message(b"R", struct.pack(">I", 12) + b"v=" + b"A" * 43 + b"=")])
def test_a_server_must_prove_that_it_knows_the_password(impostor, proof):
    _, client, wire = impostor
    wire.send(message(b"R", struct.pack(">I", 10) + b"SCRAM-SHA-256\0\0"))
    nonce = read_message(wire)[1].partition(b",r=")[2]
    wire.send(message(b"R", struct.pack(">I", 11) + b"r=" + nonce + b"x,s=c2FsdA==,i=1"))
    read_message(wire)
    wire.send(proof + message(b"R", bytes(4)) + message(b"Z", b"I"))
    assert b"did not prove that it knows the password" in read_message(client)[1]


def test_a_reload_closes_only_what_it_forbids_and_a_strangers_query_cannot_be_cancelled(impostor):
    proxy, client, wire = impostor
    wire.send(message(b"R", bytes(4)) + message(b"K", b"12345678") + message(b"Z", b"I"))
    assert [read_message(client)[0] for _ in range(3)] == [b"R", b"K", b"Z"]
    guesser = proxy.tunnel(proxy.raw)
    guesser.send(message(b"", struct.pack(">I", 80877102) + b"1234" + secrets.token_bytes(4)))
    assert b"no open connection" in read_message(guesser)[1]

    def allow(databases):
        assert reload(proxy, proxy.rule | {"postgres": proxy.rule["postgres"] | {"databases": databases}}).status == 200

    allow(["shop", "more"])
    client.send(message(b"Q", b"select 1\0"))
    assert read_message(wire) == (b"Q", b"select 1\0")
    allow(["more"])
    assert b"the policy was reloaded" in read_message(client)[1]


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"postgres": {"databases": "shop"}}, "user"),
        ({"postgres": {"user": "a"}}, "databases"),
        ({"methods": "GET"}, "is not HTTP"),
        ({"credential": "header"}, "is for HTTP"),
    ],
)
def test_a_bad_rule_names_its_cause(lab, keys, cause):
    rule = {"host": "db.test", "postgres": {"user": "a", "databases": "b"}, "credential": "db"} | keys
    credentials = PASSWORD | {"header": {"source": {"env": "A"}, "inject": {"header": "a"}}}
    (lab.directory / "p.json").write_text(
        json.dumps({"version": 1, "tools": {"default": {"allow": rule}}, "credentials": credentials})
    )
    assert cause in lab.run(PENSTOCK, "check", "--policy", "p.json", check=False).stderr


def test_explain_and_tests_judge_the_database(lab):
    rules = [
        {"host": "db.test", "postgres": {"user": "reader", "databases": "shop"}},
        {"host": "db.test", "postgres": {"user": "writer", "databases": "scratch*"}, "when": {"days": "sat"}},
    ]
    tests = [{"request": "CONNECT db.test:5432/payroll", "expect": "deny"}]
    policy = {"version": 1, "tools": {"default": {"allow": rules}}, "tests": tests}
    (lab.directory / "p.json").write_text(json.dumps(policy))
    lab.run(PENSTOCK, "check", "--policy", "p.json")

    def explain(path, day="2026-01-03"):
        command = ["explain", "--policy", "p.json", "--json", "--at", day, "CONNECT", f"db.test:5432{path}"]
        answer = json.loads(lab.run(PENSTOCK, *command, check=False).stdout)
        return answer.get("reason") or answer["rule"]

    assert explain("") == explain("/shop") == "default.allow[0]"
    assert explain("/scratch1") == "default.allow[1]"
    assert explain("/scratch1", "2026-01-05") == "time_not_allowed"
    assert explain("/payroll") == "operation_not_allowed"
