"""Client certificates, keys in a path, and several credentials on one rule."""

import shutil
import ssl

import pytest
from cryptography import x509
from harness.authority import Authority, server_context
from harness.support import PENSTOCK, new_secret
from harness.upstream import Upstream

CERTIFICATE = {"source": {"certificate": {"cert": {"file": "client.pem"}, "key": {"file": "client.key"}}}}
IN_PATH = {"source": {"env": "BOT"}, "inject": {"path": "/bot{secret}/"}}


def install(lab, cert, key):
    """Returns the certificate's serial number."""
    for source, name in ((key, "client.key"), (cert, "client.pem")):
        shutil.copy(source, lab.directory / "draft")
        (lab.directory / "draft").replace(lab.directory / name)
    return x509.load_pem_x509_certificate(cert.read_bytes()).serial_number


@pytest.mark.parametrize("http2", [False, True])
def test_a_certificate_serves_only_its_rule_and_is_read_again(lab, http2):
    site = lab.nginx(client_ca=lab.ca.cert, http2=http2)
    (site.content / "with").write_text("inside")
    first = install(lab, *lab.ca.issue("client.test"))
    credentials = {"machine": CERTIFICATE | {"inject": "client_certificate"}}
    proxy = lab.proxy(site.rule(paths="/with", credential="machine"), site.rule(), credentials=credentials)
    client = proxy.open(site)
    assert int(client.request("GET", "/with").header("X-Client"), 16) == first
    assert b"No required SSL certificate" in client.request("GET", "/without").body
    second = install(lab, *lab.ca.issue("client.test"))
    assert int(client.request("GET", "/with").header("X-Client"), 16) == second
    assert [each["credential"] for each in proxy.audit.wait(2, path="/with")] == ["machine"] * 2

    install(lab, *lab.ca.issue("client.test", days=-1))
    assert client.request("GET", "/with").outcome == "credential_unavailable"
    assert "the certificate expired at" in proxy.audit.one(event="mint", reason="credential_unavailable")["message"]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_certificate_that_the_server_rejects_is_named(lab, version):
    context = server_context(lab.ca.issue("api.test"))
    context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, version
    context.load_verify_locations(lab.ca.cert)
    lab.dns.add("api.test", "127.0.0.1")
    site = Upstream("api.test", context)
    lab.callback(site.close)
    install(lab, *Authority(lab.directory).issue("client.test"))
    proxy = lab.proxy(site.rule(paths="/with", credential="machine"), site.rule(), credentials={"machine": CERTIFICATE})
    answer = proxy.fetch(site, "GET", "/with")
    assert answer.status == 502 and b"rejected the client certificate of the credential 'machine'" in answer.body
    assert "credential 'machine'" in proxy.audit.one(path="/with")["message"]
    if version == ssl.TLSVersion.TLSv1_3:  # TLS 1.2 has no alert that says so.
        assert b"the server wants a client certificate" in proxy.fetch(site).body


@pytest.mark.parametrize(
    "cause", ["the certificate expired at", "does not match", "no PEM certificate", "no PEM private key"]
)
def test_a_bad_certificate_stops_the_start(lab, cause):
    cert, key = lab.ca.issue("client.test", days=-1 if "expired" in cause else 1)
    other = lab.ca.issue("client.test").key
    install(lab, cert, other if "match" in cause else cert if "private" in cause else key)
    if cause == "no PEM certificate":
        shutil.copy(key, lab.directory / "client.pem")
    proxy = lab.launch({"host": "a.test", "credential": "machine"}, credentials={"machine": CERTIFICATE})
    assert proxy.await_exit() == 2 and "credential 'machine'" in proxy.stderr and cause in proxy.stderr
    assert not any(line in proxy.stderr for line in key.read_text().splitlines()[1:-1])


def test_a_key_in_the_path(lab, upstream):
    token = f"123456:{new_secret()}"
    proxy = lab.proxy(
        upstream.rule(credential="bot"), credentials={"bot": IN_PATH}, env={"BOT": token},
        audit={"path": "audit.jsonl", "detail": "bodies"}
    )
    for written in ("penstock-placeholder", "1:penstock-placeholder"):
        assert proxy.fetch(upstream, "GET", f"/bot{written}/send?text=penstock-placeholder").status == 200
        assert upstream.requests[-1].target == f"/bot{token}/send?text=penstock-placeholder"
        assert proxy.audit.one(path=f"/bot{written}/send")["credential"] == "bot"
    for path in ("/bot9:theirs/send", "/bot9:theirs/botpenstock-placeholder/", "/botpenstock-placeholderx/", "/"):
        assert proxy.fetch(upstream, "GET", path).outcome == "path_not_allowed"
    assert len(upstream.requests) == 2 and token not in proxy.audit.path.read_text()
    theirs = upstream.url("/bot9:theirs/")
    explained = lab.run(PENSTOCK, "explain", "--policy", proxy.policy_file, "GET", theirs, check=False)
    assert "must start with /botpenstock-placeholder/" in explained.stdout


def test_several_credentials_on_one_rule(lab, upstream):
    secrets = {name: new_secret() for name in ("BOT", "APP", "ID")}
    credentials = {
        "bot": IN_PATH,
        "app": {"source": {"env": "APP"}, "inject": {"header": "DD-Application-Key"}},
        "id": {"source": {"command": {"argv": ["echo", secrets["ID"]]}}, "inject": {"query": "id"}},
    }
    proxy = lab.proxy(upstream.rule(credential=["id", "app", "bot"]), credentials=credentials, env=secrets)
    theirs = {"DD-Application-Key": "theirs", "Authorization": "Bearer theirs"}
    assert proxy.fetch(upstream, "GET", "/botpenstock-placeholder/a?id=theirs", theirs).status == 200
    sent = upstream.only_request
    assert sent.target == f"/bot{secrets['BOT']}/a?id={secrets['ID']}"
    assert (sent.header("DD-Application-Key"), sent.header("Authorization")) == (secrets["APP"], None)
    assert proxy.audit.one()["credential"] == "id,app,bot" and "used by no rule" not in proxy.stderr


def test_each_of_several_must_fit(lab):
    def check(second, url="https://a.test/"):
        (lab.directory / "p.yaml").write_text(
            "version: 1\ntools: {default: {allow: {host: a.test, credential: [one, two]}}}\n"
            f"credentials: {{one: {{source: {{env: A}}, plaintext: true}}, two: {{source: {{env: B}}, {second}}}}}"
        )
        done = lab.run(PENSTOCK, "explain", "--policy", "p.yaml", "GET", url, check=False)
        return done.stdout + done.stderr

    assert "both go in the header authorization" in check("inject: {basic: me}")
    assert "leaves out a.test" in check("inject: {query: k}, hosts: b.test")
    assert "needs TLS" in check("inject: {query: k}", "http://a.test/")
