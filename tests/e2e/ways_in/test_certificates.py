"""The CA, and the leaves that clients are shown."""

import ssl
import stat

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from harness.admin import SOCKET, Admin
from harness.authority import Authority, client_context
from harness.support import PENSTOCK, wait_for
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


def test_a_reload_takes_swapped_files_or_is_refused(lab, upstream):
    old, new = Authority(lab.directory, days=10), Authority(lab.directory, days=100)
    key = lab.directory / "audit.key"
    key.write_text("first " * 4)
    audit = {"key": {"file": str(key)}, "path": "/dev/null"}
    proxy = lab.proxy(upstream.rule(), audit=audit, server=operator_ca(old.cert, old.key) | {"admin": SOCKET})
    wait_for(lambda: "the CA expires within 10 day" in proxy.stderr, "the warning")
    assert proxy.fetch(upstream).status == 200
    old.cert.write_bytes(new.cert.read_bytes())
    assert b"does not match" in Admin(proxy).call("POST", "/v1/reload").body
    old.key.write_bytes(new.key.read_bytes())
    assert Admin(proxy).call("POST", "/v1/reload").status == 200
    proxy.trust = client_context(new.cert)
    assert proxy.fetch(upstream).status == 200
    key.write_text("second " * 4)
    assert b"audit.key's secret cannot change" in Admin(proxy).call("POST", "/v1/reload").body


def test_clients_of_the_old_certificate_trust_a_renewed_ca(lab, upstream):
    directory = lab.directory / "state" / "penstock"
    lab.run(PENSTOCK, "ca")
    ending = lab.run("openssl", "x509", "-in", directory / "ca.pem", "-key", directory / "ca.key", "-days", "20").stdout
    for file in (directory / "ca.pem", lab.directory / "old.pem"):
        file.write_text(ending)
    proxy = lab.proxy(upstream.rule())
    proxy.trust = client_context(lab.directory / "old.pem")
    assert proxy.fetch(upstream).status == 200
    assert "has been renewed" in proxy.stderr and proxy.ca_file.read_text() != ending


@pytest.mark.private_network
def test_root_gets_the_services_ca_and_makes_no_other(lab):
    script = f"""mount -t tmpfs none /var/lib; mkdir /var/lib/penstock; unset XDG_STATE_HOME
        {PENSTOCK} ca || XDG_STATE_HOME=/var/lib {PENSTOCK} ca
        {PENSTOCK} ca"""
    done = lab.run("unshare", "--mount", "sh", "-ec", script)
    half = len(done.stdout) // 2
    assert "start the service" in done.stderr and "CERTIFICATE" in done.stdout[:half] == done.stdout[half:]
    assert not list(lab.directory.rglob("ca.key"))


def test_a_root_that_a_reload_removes_vouches_for_no_pooled_connection(lab, upstream):
    proxy = lab.proxy(upstream.rule(), server={"admin": SOCKET})
    client = proxy.open(upstream)
    assert client.request().status == 200
    lab.ca.cert.write_bytes(Authority(lab.directory).cert.read_bytes())
    assert Admin(proxy).call("POST", "/v1/reload").status == 200
    assert client.request().outcome == "upstream_tls_failed"
