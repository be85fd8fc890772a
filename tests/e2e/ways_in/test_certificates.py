"""The CA, and the leaves that clients are shown."""

import ssl
import stat

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from harness.authority import Authority, client_context
from harness.support import wait_for
from harness.upstream import Site

HOSTS = ["api.test", "under_score.test", "xn--bcher-kva.test", f"{'a' * 63}.{'b' * 63}.test", "127.0.0.9", "[::1]"]


def operator_ca(cert, key):
    return {"ca": {"cert": str(cert), "key": str(key)}}


def test_leaves_pass_strict_verification(lab):
    proxy = lab.proxy()
    for host in HOSTS:
        leaf = ssl.DER_cert_to_PEM_cert(proxy.open(Site(host, 443, tls=True)).socket.getpeercert(binary_form=True))
        options = ["-x509_strict", "-purpose", "sslserver", "-auth_level", "2", "-CAfile", proxy.ca_file]
        assert lab.run("openssl", "verify", *options, input=leaf).stdout == "stdin: OK\n", host


def test_the_ca_is_made_once_and_kept_private(lab, upstream):
    first = lab.proxy(upstream.rule())
    trust = first.trust
    first.stop()
    second = lab.proxy(upstream.rule())
    second.trust = trust
    assert second.fetch(upstream).status == 200
    files = [file for file in (lab.directory / "state" / "penstock").rglob("*") if file.is_file()]
    assert [stat.S_IMODE(file.stat().st_mode) for file in files if b"PRIVATE KEY" in file.read_bytes()] == [0o600]
    assert "PRIVATE KEY" not in first.ca_file.read_text()


@pytest.mark.parametrize("kind", ["ec", "rsa"])
def test_an_operators_ca_signs_the_leaves(lab, upstream, kind):
    ca = Authority(lab.directory, key=rsa.generate_private_key(65537, 2048) if kind == "rsa" else None)
    proxy = lab.proxy(upstream.rule(), server=operator_ca(ca.cert, ca.key))
    proxy.trust = client_context(ca.cert)
    assert proxy.fetch(upstream).status == 200


@pytest.mark.parametrize("fault", ["not a CA", "expired", "another key", "missing"])
def test_an_unusable_ca_is_refused_at_start(lab, fault):
    expired = Authority(lab.directory, days=-1)
    cert, key = {
        "not a CA": lab.ca.issue("leaf.test"),
        "expired": (expired.cert, expired.key),
        "another key": (lab.ca.cert, expired.key),
        "missing": (lab.directory / "absent.pem", lab.ca.key),
    }[fault]
    proxy = lab.launch(server=operator_ca(cert, key))
    assert proxy.await_exit() == 2
    assert cert.name in proxy.stderr or key.name in proxy.stderr


def test_a_client_that_does_not_trust_the_ca_gets_a_record_and_a_hint(lab, proxy, upstream):
    done = lab.run("curl", "-sS", "--proxy", proxy.url(), upstream.url(), check=False)
    assert done.returncode == 60
    proxy.audit.one(reason="client_tls_failed", host=upstream.host)
    wait_for(lambda: "SSL_CERT_FILE" in proxy.stderr, "the hint")


def test_tls_1_2_works(proxy, upstream):
    proxy.trust.maximum_version = ssl.TLSVersion.TLSv1_2
    client = proxy.open(upstream)
    assert (client.socket.version(), client.request().status) == ("TLSv1.2", 200)
