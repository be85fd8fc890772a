"""What goes when a grant ends: its streams of every kind, and what was minted for it."""

import functools
import signal
import threading

import jwt
import pytest
import websockets
from harness.admin import SOCKET, Admin, granting_proxy, login
from harness.protocols.versions import H2, StreamClient, StreamUpstream
from harness.protocols.websocket import EchoServer
from harness.protocols.wire import Cut
from harness.runner import finish
from harness.services.aws import AwsKeys
from harness.services.issuers import GitHubIssuer, OAuth2Issuer, StsIssuer, new_key, pem_of
from harness.services.vault import Vault
from harness.support import PATIENCE, new_secret, wait_for


class Holder:
    """The proxy, as the holder of a grant reaches it."""

    def __init__(self, proxy, grant):
        self.ca_file, self.trust = proxy.ca_file, proxy.trust
        self.connect = functools.partial(proxy.connect, headers=login(grant))


def minting_proxy(lab, site, source, **credential):
    tools = {"task": {"allow": [site.rule(credential="key")], "grant_only": True}}
    proxy = lab.proxy(tools=tools, credentials={"key": {"source": source, **credential}}, server={"admin": SOCKET})
    return proxy, Admin(proxy)


def token_of(proxy, site, grant):
    """What the site gets for a request under the grant."""
    assert proxy.tunnel(site, login(grant)).request().status == 200
    return site.requests[-1].header("Authorization").removeprefix("Bearer ")


def test_its_http2_streams_are_cut_and_others_on_their_upstream_connection_are_not(lab):
    site = StreamUpstream(lab, H2)
    far_ends = {}

    def endless(stream, request):
        far_ends[request.target] = stream
        stream.respond()
        stream.send(b"tick")

    site.script = endless
    proxy, admin = granting_proxy(lab, site.rule(), server={"workers": 1})
    grant, spared = admin.create(), admin.create()
    holder, bystander = (StreamClient(lab, Holder(proxy, each), site) for each in (grant, spared))
    streams = {}
    for client, path in [(holder, "/one"), (holder, "/two"), (bystander, "/spared")]:
        streams[path] = client.send(path=path)
        assert (streams[path].read_head().status, streams[path].read(4)) == (200, b"tick")
    assert len(site.connections) == 1

    admin.revoke(grant)
    for path in ("/one", "/two"):
        with pytest.raises(Cut):
            streams[path].read(1)
        far_ends[path].await_abort()
    proxy.audit.wait(2, grant=grant["id"], reason="grant_revoked", status=200)
    far_ends["/spared"].send(b"tock")
    assert streams["/spared"].read(4) == b"tock"


def test_its_websocket_is_cut(lab):
    server = EchoServer(lab)
    proxy, admin = granting_proxy(lab, server.rule())
    grant = admin.create()

    async def talk(client):
        await client.send("hello")
        assert await client.recv() == "hello"
        admin.revoke(grant)
        with pytest.raises(websockets.ConnectionClosedError):
            await client.recv()

    server.converse(Holder(proxy, grant), talk)
    assert proxy.audit.one(method="WEBSOCKET", grant=grant["id"])["reason"] == "grant_revoked"


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_its_github_token_is_its_own_and_is_revoked(lab, upstream, ending):
    github = GitHubIssuer(lab)
    proxy, admin = minting_proxy(lab, upstream, github.source())
    spared = admin.create()
    kept = token_of(proxy, upstream, spared)
    grant = admin.create(ttl="2s" if ending == "expired" else "1h", labels={"job": "7"})
    token = token_of(proxy, upstream, grant)
    assert github.issued == [kept, token]

    if ending == "revoked":
        admin.revoke(grant)
    record = proxy.audit.one(event="mint", action="revoke")
    assert (record["grant"], record["labels"], record.get("reason")) == (grant["id"], {"job": "7"}, None)
    assert github.revoked == [token]
    assert token_of(proxy, upstream, spared) == kept


def test_a_token_that_arrives_after_its_grant_has_ended_is_revoked_unused(lab, upstream):
    github, release = GitHubIssuer(lab), threading.Event()
    github.site.reply(lambda request: release.wait(PATIENCE) and github.answer(request))
    proxy, admin = minting_proxy(lab, upstream, github.source())
    grant = admin.create()
    proxy.tunnel(upstream, login(grant)).begin()
    wait_for(lambda: github.site.requests, "the fetch to start")
    admin.revoke(grant)
    release.set()
    proxy.audit.one(event="mint", action="revoke", grant=grant["id"])
    assert github.revoked == github.issued != []
    assert not upstream.requests


def test_its_vault_lease_is_its_own_and_is_revoked(lab, upstream):
    vault = Vault(lab, leased=True)
    vault.write("secret/app", key=new_secret(), ttl="1h")
    proxy, admin = minting_proxy(lab, upstream, vault.source("secret/app"))
    grant, spared = admin.create(), admin.create()
    token_of(proxy, upstream, spared)
    kept = vault.leases("secret/app")
    token_of(proxy, upstream, grant)
    assert len(vault.leases("secret/app")) == 2
    admin.revoke(grant)
    wait_for(lambda: vault.leases("secret/app") == kept, "the grant's lease to end")


def test_a_lease_that_cannot_be_used_is_given_back(lab, upstream):
    vault = Vault(lab, leased=True)
    vault.write("secret/app", lines="one line\nand another", empty="", ttl="1h")
    fields = ("absent", "lines", "empty")
    proxy = lab.proxy(
        *(upstream.rule(paths=[f"/{field}"], credential=field) for field in fields),
        credentials={field: {"source": vault.source("secret/app", field)} for field in fields},
    )
    assert {proxy.fetch(upstream, "GET", f"/{field}").outcome for field in fields} == {"credential_unavailable"}
    wait_for(lambda: not vault.leases("secret/app"), "the leases to end")


@pytest.mark.parametrize("kind", ["oauth2", "aws", "jwt"])
def test_two_grants_get_two_tokens(lab, upstream, kind):
    credential = {}
    if kind == "jwt":
        (lab.directory / "key.pem").write_text(pem_of(new_key("ES256")))
        source = {"jwt": {"key": {"file": "key.pem"}, "issuer": "proxy", "audience": "api"}}
    elif kind == "aws":
        source, credential = StsIssuer(lab).source(), {"inject": {"sigv4": {"region": "us-east-1", "service": "sqs"}}}
    else:
        source = OAuth2Issuer(lab).source()
    proxy, admin = minting_proxy(lab, upstream, source, **credential)
    grants = [admin.create(), admin.create()]
    # In a signature, the key's id comes before the first slash.
    tokens = [token_of(proxy, upstream, grant).partition("/")[0] for grant in grants * 2]
    assert tokens[0] != tokens[1] and tokens[:2] == tokens[2:]
    if kind == "jwt":
        claims = [jwt.decode(token, options={"verify_signature": False}) for token in tokens[:2]]
        assert [each["grant"] for each in claims] == [grant["id"] for grant in grants]


@pytest.mark.parametrize("ending", ["exit", signal.SIGTERM, signal.SIGHUP], ids=["exit", "term", "hup"])
def test_a_run_revokes_its_token_however_it_ends(lab, runner, upstream, ending):
    github = GitHubIssuer(lab)
    source = github.source(private_key={"file": str(runner.write("app.pem", github.secrets[0]))})
    runner.allow(upstream.rule(credential="key"), credentials={"key": {"source": source}})
    process = runner.launch("sh", "-c", f"curl -sS {upstream.url()}; echo; read -r _; exit 3")
    assert process.stdout.readline() == "ok\n"
    assert not github.revoked
    if ending != "exit":
        process.send_signal(ending)
        process.wait(PATIENCE)
    finish(process, check=False)
    assert github.revoked == github.issued != []


@pytest.mark.parametrize("place", ["env", "file"])
@pytest.mark.parametrize("used", [True, False], ids=["used", "unused"])
def test_a_run_hides_every_secret_that_a_source_names(runner, place, used):
    marks, files = [], []

    def hidden(value=None):
        value = value or new_secret()
        marks.append(value.splitlines()[1] if "\n" in value else value)
        name = f"PART_{len(marks)}"
        if place == "env":
            runner.env[name] = value
            return {"env": name}
        files.append(str(runner.write(f"keys/{name}", value)))
        return {"file": files[-1]}

    def rsa():
        return hidden(pem_of(new_key("RS256")))

    client = {"token_url": "https://login.test/token", "client_id": "agent"}
    names = ("access_key_id", "secret_access_key", "session_token")
    sources = [
        {"oauth2": client | {"client_id": hidden(), "client_secret": hidden()}},
        {"oauth2": client | {"refresh_token": hidden()}},
        {"oauth2": client | {"subject_token": hidden()}},
        {"oauth2": client | {"service_account": rsa()}},
        {"github_app": {"app_id": 1, "installation_id": 2, "private_key": rsa(), "api_url": "https://github.test"}},
        {"aws": {name: hidden(value) for name, value in zip(names, AwsKeys.new(temporary=True))}},
        {"aws": {"role_arn": StsIssuer.ROLE, "web_identity_token": hidden(), "sts_url": "https://sts.test"}},
        {"vault": {"address": "https://vault.test", "token": hidden(), "path": "kv/app", "field": "key"}},
        {"jwt": {"key": hidden(pem_of(new_key("ES256"))), "issuer": "proxy", "audience": "api"}},
    ]
    signing = {"inject": {"sigv4": {"region": "us-east-1", "service": "sqs"}}}
    credentials = {f"c{n}": {"source": each} | (signing if "aws" in each else {}) for n, each in enumerate(sources)}
    rules = [{"host": f"{name}.test", "credential": name} for name in credentials if used]
    runner.allow(*rules, credentials=credentials)
    runner.env["HARMLESS"] = "kept"
    shown = runner.run("sh", "-c", 'env; cat /proc/[0-9]*/environ "$@"; true', "sh", *files).stdout
    assert "HARMLESS=kept" in shown
    assert [mark for mark in marks if mark in shown] == []
