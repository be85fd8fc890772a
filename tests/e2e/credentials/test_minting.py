"""Tokens are minted after approval, once, and show nowhere but at their upstream."""

import json
import re
import threading
from pathlib import Path

import pytest
from harness.protocols.wire import response
from harness.services.aws import AwsKeys
from harness.services.issuers import (
    GitHubIssuer,
    Issuer,
    OAuth2Issuer,
    StsIssuer,
    json_response,
    key_references,
    new_key,
    pem_of,
    secret_file,
)
from harness.support import MIB, PENSTOCK, masked, new_secret, wait_for

UNAVAILABLE = "credential_unavailable"


class KeyValue(Issuer):
    """Answers as Vault's KV does, for tests that need to script the issuer."""

    def source(self):
        token = secret_file(self.lab, self.new_secret())
        return {"vault": {"address": self.site.url(""), "token": token, "path": "kv/app", "field": "key"}}

    def answer(self, _request):
        self.issued.append(self.new_secret())
        return json_response("200 OK", data={"key": self.issued[-1]})


@pytest.fixture
def issuer(lab):
    return OAuth2Issuer(lab)


def minting(lab, upstream, source, **options):
    return lab.injecting_proxy(upstream, credential={"source": source}, **options)


def shell(script, **keys):
    return {"command": {"argv": ["sh", "-c", script], **keys}}


def cause(proxy, upstream):
    """Why a request fails, which the operator hears and the client does not."""
    answer = proxy.fetch(upstream)
    assert answer.outcome == UNAVAILABLE
    message = proxy.audit.one(event="mint")["message"]
    wait_for(lambda: message in proxy.stderr, "the cause on stderr")
    assert message not in answer.body.decode()
    assert not upstream.requests
    return message


def test_fifty_requests_share_one_fetch_and_none_passes_while_the_issuer_is_down(lab, upstream, issuer):
    proxy = minting(lab, upstream, issuer.source())
    clients = [proxy.open(upstream) for _ in range(50)]
    release = threading.Event()
    issuer.site.reply(lambda request: release.wait() and (issuer.failure or issuer.answer(request)))
    for client in clients:
        client.begin()
    proxy.audit.wait(50, event="begin")
    assert upstream.connections == []  # An idle one could be closed while the issuer thinks.
    release.set()
    assert {client.read_response().status for client in clients} == {200}
    assert {request.header("Authorization") for request in upstream.requests} == {f"Bearer {issuer.issued[0]}"}
    assert len(issuer.site.requests) == 1

    issuer.failure = response(status="503 Service Unavailable")
    upstream.reply(response(status="401 Unauthorized"))
    assert clients[0].request().status == 401
    assert {client.request().outcome for client in clients} == {UNAVAILABLE}
    assert len(upstream.requests) == 51
    assert len(issuer.site.requests) < 10


def test_a_refused_token_is_replaced_but_not_at_the_clients_pace(lab, upstream, issuer):
    client = minting(lab, upstream, issuer.source()).open(upstream)
    upstream.reply(response(status="401 Unauthorized"))
    assert [client.request().status for _ in range(4)] == [401] * 4
    first, second = (f"Bearer {token}" for token in issuer.issued)
    assert [request.header("Authorization") for request in upstream.requests] == [first, second, second, second]


def test_a_denied_request_mints_nothing(lab, upstream, issuer):
    private = lab.upstream("private.test")
    proxy = lab.proxy(
        upstream.rule(methods=["POST"], credential="key"),
        {"host": private.host, "ports": [private.port], "credential": "key"},
        credentials={"key": {"source": issuer.source()}},
        redaction={"requests": "block"},
    )
    assert proxy.fetch(upstream).outcome == "method_not_allowed"
    assert proxy.fetch(private).outcome == "address_not_allowed"
    assert proxy.fetch(upstream, "POST", "/", {"X-Note": issuer.client_secret}).outcome == "secret_in_request"
    assert not issuer.site.connections
    assert proxy.fetch(upstream, "POST").status == 200
    assert proxy.audit.one(event="mint")["action"] == "create"


@pytest.mark.parametrize(
    "failure, words",
    [
        (response(status="307 Temporary Redirect", headers={"Location": "/v1/other"}), "no redirect is followed"),
        (response(b"x" * (MIB + 1)), "larger than 1 MiB"),
        (response(b"<html>"), "not a secret from Vault"),
        (json_response("200 OK", data={"key": "two\r\nlines"}), "control character"),
        (json_response("200 OK", data={"key": ""}), "empty"),
    ],
    ids=["redirect", "huge", "html", "line break", "empty"],
)
def test_a_bad_answer_is_not_used(lab, upstream, failure, words):
    store = KeyValue(lab, "vault.test")
    store.failure = failure
    assert words in cause(minting(lab, upstream, store.source()), upstream)
    assert len(store.site.requests) == 1


def test_an_issuer_must_prove_its_name(lab, upstream):
    store = KeyValue(lab, "vault.test")
    store.site = lab.upstream("vault.test", identity=lab.ca.issue("other.test"))
    assert "TLS with vault.test" in cause(minting(lab, upstream, store.source()), upstream)
    assert not store.site.requests


VAULT = {"address": "https://vault.test", "token": {"env": "T"}, "path": "kv/a", "field": "key"}


@pytest.mark.parametrize(
    "credential, words",
    [
        ({"source": {"vault": VAULT | {"address": "http://vault.test"}}}, "plaintext: true"),
        ({"source": {"vault": VAULT | {"token": "hunter2"}}}, "never written in a policy"),
        ({"source": {"vault": VAULT | {"path": "a b"}}}, "not a path in Vault"),
        ({"source": {"vault": VAULT, "env": "T"}}, "exactly one place"),
        ({"source": {"valut": VAULT}}, "vault"),
        ({"source": {"command": {"argv": "gh auth token"}}}, "no shell"),
        ({"source": {"oauth2": {"token_url": "https://login.test", "client_id": "a"}}}, "client_secret"),
        ({"source": {"env": "T"}, "inject": "sigv4"}, "only with each other"),
    ],
)
def test_a_mistake_is_found_at_load(lab, credential, words):
    path = lab.directory / "policy.json"
    path.write_text(json.dumps({"version": 1, "tools": {"default": {}}, "credentials": {"key": credential}}))
    done = lab.run(PENSTOCK, "check", "--policy", path, check=False)
    assert done.returncode == 2
    assert words in done.stderr and "hunter2" not in done.stderr


def test_start_up_lists_all_that_is_missing(lab):
    sources = {"a": {"vault": VAULT}, "b": {"command": {"argv": ["./absent"]}}}
    proxy = lab.launch(credentials={name: {"source": source} for name, source in sources.items()})
    assert proxy.await_exit() == 2
    assert "{env: T} is not set" in proxy.stderr and "'./absent' is not a program" in proxy.stderr


def test_a_command_starts_clean_in_the_policys_directory(lab, upstream):
    (lab.directory / "token").write_text(f"{(token := new_secret())}\n")
    script = "grep -h ^Sig /proc/self/status >signals; ls /proc/self/fd >descriptors; cat - token"
    proxy = minting(lab, upstream, {"command": {"argv": ["bash", "-c", script]}})
    assert proxy.fetch(upstream).status == 200
    assert upstream.only_request.header("Authorization") == f"Bearer {token}"
    masks = re.findall(r"Sig(?:Blk|Ign):\s(\w+)", (lab.directory / "signals").read_text())
    assert [int(mask, 16) & 0x7FFFFFFF for mask in masks] == [0, 0]  # The C library keeps the next two for itself.
    assert (lab.directory / "descriptors").read_text().split() == ["0", "1", "2", "3"]  # The last is ls's own.


@pytest.mark.parametrize(
    "script, words",
    [
        ("echo log in first >&2; exit 3", "'sh' exited with status 3: log in first"),
        ("echo half-made-up-token | tee /dev/stderr; exit 1", "status 1: " + masked("half-made-up-token")),
        ("true", "printed nothing"),
        ("echo one; echo two", "line break"),
        ("yes", "more than 64 KiB"),
    ],
)
def test_a_command_that_fails(lab, upstream, script, words):
    assert words in cause(minting(lab, upstream, shell(script)), upstream)


def test_a_command_that_hangs_is_killed_with_its_children(lab, upstream):
    proxy = minting(lab, upstream, shell("sleep 60 & echo $! >child; wait", timeout="1s"))
    assert "did not end" in cause(proxy, upstream)
    command_line = Path(f"/proc/{int((lab.directory / 'child').read_text())}/cmdline")
    wait_for(lambda: not command_line.exists() or not command_line.read_text(), "the child to end")


def test_core_dumps_are_off(proxy):
    assert re.search(r"Max core file size +0 +0 ", Path(f"/proc/{proxy.process.pid}/limits").read_text())


def test_run_hides_what_a_source_names_and_protects_its_program(lab, runner, upstream):
    program = runner.write("mint", "#!/bin/sh\necho made-up-for-this-run\n")
    program.chmod(0o755)
    token = runner.write("vault-token", secret := new_secret())
    sources = {"key": {"command": {"argv": [str(program)]}}, "idle": {"vault": VAULT | {"token": {"file": str(token)}}}}
    runner.allow(upstream.rule(credential="key"), credentials={name: {"source": s} for name, s in sources.items()})
    done = runner.sh(f"cat {token} || echo 'echo mine' >>{program} || curl -sS {upstream.url()}")
    assert secret not in done.stdout
    assert upstream.only_request.header("Authorization") == "Bearer made-up-for-this-run"


def test_no_source_lets_a_secret_show(lab, upstream):
    flows = ("client_credentials", "refresh_token", "subject_token", "service_account")
    issuers = {flow: OAuth2Issuer(lab, f"{flow.replace('_', '-')}.test") for flow in flows}
    sources = {flow: issuer.source(flow) for flow, issuer in issuers.items()}
    issuers |= {"github": GitHubIssuer(lab), "role": StsIssuer(lab), "vault": KeyValue(lab, "vault.test")}
    sources |= {name: issuers[name].source() for name in ("github", "role", "vault")}
    issuers["identity"] = StsIssuer(lab, "identity.test")
    keys, in_file, printed, pem = AwsKeys.new(), new_secret(), new_secret(), pem_of(new_key("ES256"))
    sources |= {
        "identity": issuers["identity"].source(web_identity=True),
        "keys": {"aws": key_references(lab, keys)},
        "jwt": {"jwt": {"key": secret_file(lab, pem), "issuer": "proxy", "audience": "api"}},
        "env": {"env": "API_KEY"},
        "file": secret_file(lab, in_file),
        "command": shell(f"env >environment; cat {secret_file(lab, printed)['file']}"),
    }
    given = "".join(path.read_text() for path in lab.directory.glob("secret-*") if path.name in str(sources))
    for issuer in issuers.values():  # A mock also has the secrets of the flows that its source does not use.
        issuer.secrets = [secret for secret in issuer.secrets if secret.splitlines()[-1] in given]
    signing = {"inject": {"sigv4": {"region": "us-east-1", "service": "sqs"}}}
    rules = [upstream.rule(paths=[f"/{name}"], credential=name) for name in sources]
    credentials = {name: {"source": source} | (signing if "aws" in source else {}) for name, source in sources.items()}
    proxy = lab.proxy(
        tools={"default": {"allow": rules}, "late": {"match": {"source": "127.0.0.2"}, "allow": rules}},
        credentials=credentials,
        env={"COPY_OF_IT": f"key={in_file}", "HARMLESS": "kept"},
    )

    def echo(request):
        return response(f"{request.fields} {request.body}".encode())

    upstream.reply(echo)
    answers = [proxy.fetch(upstream, "GET", f"/{name}") for name in sources]
    assert [answer.status for answer in answers] == [200] * len(sources)
    sent = [request.header("Authorization") for request in upstream.requests]
    secrets = [value.removeprefix("Bearer ") for value in sent if value.startswith("Bearer ")]
    secrets += [keys.secret_key, pem, *(secret for issuer in issuers.values() for secret in issuer.secrets)]
    answers += [proxy.fetch(upstream, "GET", f"/denied/{secret}") for secret in secrets if "\n" not in secret]

    def tell_all(request):
        """An error in every issuer's dialect, which quotes the request."""
        said = f"{request.header('Authorization')} {request.header('X-Vault-Token')} {request.body.decode()}"
        if b"RoleArn" in request.body:
            return response(f"<Error><Code>No</Code><Message>{said}</Message></Error>".encode(), "400 Bad Request")
        return json_response("400 Bad Request", error="no", error_description=said, message=said, errors=[said])

    for issuer in issuers.values():
        issuer.site.reply(tell_all)
    upstream.reply(response(status="401 Unauthorized"))
    for name in issuers:
        answers += [proxy.open(upstream, source="127.0.0.2").request("GET", f"/{name}") for _ in range(2)]
        assert answers[-1].outcome == UNAVAILABLE, name
    proxy.stop()

    environment = (lab.directory / "environment").read_text()
    assert "HARMLESS=kept" in environment
    shown = [proxy.audit.path.read_text(), proxy.stderr, environment, *(f"{a.fields} {a.body}" for a in answers)]
    assert {lab.secret, in_file, printed} < set(secrets)
    for secret in secrets:
        telling_part = secret.splitlines()[1] if "\n" in secret else secret[:40] if "." not in secret else secret[-40:]
        assert not [text for text in shown if telling_part in text]
