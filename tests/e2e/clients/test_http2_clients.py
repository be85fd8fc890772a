"""curl, nghttp and h2load speak HTTP/2 through the proxy to nginx, which speaks either version."""

import os

import pytest
from harness.protocols.versions import H1, H2, VERSIONS
from harness.proxy import ANY_PORT
from harness.support import KIB, MIB, text_of

TRANSPARENT = {"listen": [{"address": ANY_PORT, "mode": "transparent"}]}
CURL_OPTION = {H1: "--http1.1", H2: "--http2"}


@pytest.mark.parametrize("client_version, upstream_version", [(H2, H2), (H2, H1), (H1, H2)])
def test_curl_uploads_and_downloads(lab, client_version, upstream_version):
    nginx = lab.nginx(http2=upstream_version == H2)
    proxy = lab.injecting_proxy(nginx)
    data = os.urandom(8 * MIB)
    (lab.directory / "sent").write_bytes(data)
    options = [CURL_OPTION[client_version], "-f", "-w", "%header{x-protocol}", nginx.url("/blob")]
    lab.curl(proxy, "-T", "sent", *options)
    assert lab.curl(proxy, "-o", "got", *options).stdout == {H1: "HTTP/1.1", H2: "HTTP/2.0"}[upstream_version]
    assert (lab.directory / "got").read_bytes() == data
    assert sorted(record["status"] for record in proxy.audit.wait(2, protocol=client_version)) == [200, 201]


def test_curl_reads_a_refusal_of_its_upload(lab):
    nginx = lab.nginx(http2=True)
    (lab.directory / "sent").write_bytes(text_of(8 * MIB))
    done = lab.curl(lab.proxy(nginx.rule(methods=["GET"])), "--http2", "-i", "-T", "sent", nginx.url("/blob"))
    assert "HTTP/2 403" in done.stdout and "penstock-reason: method_not_allowed" in done.stdout


# nghttp and h2load know nothing of proxies, so they take a transparent listener to be port 443 of the site.
@pytest.mark.private_network
@pytest.mark.parametrize("options", [[], ["--window-bits=10", "--padding=100"]], ids=["plain", "odd"])
def test_nghttp(lab, options):
    nginx = lab.nginx(http2=True, port=443)
    proxy = lab.proxy(nginx.rule(), server=TRANSPARENT)
    (lab.directory / "sent").write_bytes(text_of(MIB))
    target = [f"--header=:authority: {nginx.host}", f"https://127.0.0.1:{proxy.ports[0]}/text"]
    lab.run("nghttp", *options, "--header=:method: PUT", "--data=sent", *target)
    assert lab.run("nghttp", *options, *target).stdout == text_of(MIB).decode()
    proxy.audit.wait(2, protocol=H2, host=nginx.host)


@pytest.mark.private_network
@pytest.mark.parametrize("upstream_version", VERSIONS)
def test_h2load(lab, upstream_version):
    nginx = lab.nginx(http2=upstream_version == H2, port=443)
    proxy = lab.injecting_proxy(nginx, server=TRANSPARENT)
    (nginx.content / "text").write_bytes(text_of(KIB))
    requests = 3000  # nginx sends GOAWAY after each thousand on a connection.
    load = [f"--requests={requests}", "--clients=4", "--max-concurrent-streams=32"]
    report = lab.run("h2load", *load, f"--connect-to=127.0.0.1:{proxy.ports[0]}", nginx.url("/text")).stdout
    assert f"{requests} succeeded" in report and f"{requests} 2xx" in report and f"({requests * KIB}) data" in report
    proxy.audit.wait(requests, protocol=H2, status=200)
