"""Real clients do real work against nginx, set up by `penstock env` alone."""

import hashlib
import os
import sys

import pytest
from harness.support import MIB, text_of

PYTHON_CLIENTS = {
    "urllib": "from urllib.request import urlopen; body = urlopen(url).read()",
    "requests": "import requests; body = requests.get(url).content",
    "httpx": "import httpx; body = httpx.get(url).content",
}

# Node 20 ignores the proxy variables, so this does what its proxy agents do: CONNECT, for plain HTTP too.
NODE_CLIENT = """
const url = new URL(process.argv[1]), proxy = new URL(process.env.HTTPS_PROXY);
require("http").request({host: proxy.hostname, port: proxy.port, method: "CONNECT", path: url.host})
  .on("connect", (_, socket) => {
    const secure = url.protocol === "https:";
    const createConnection = () => secure ? require("tls").connect({socket, servername: url.hostname}) : socket;
    require(secure ? "https" : "http").get(url, {createConnection}, answer => answer.pipe(process.stdout));
  }).end();
"""


@pytest.fixture
def upstream(lab):
    return lab.nginx()


@pytest.fixture
def sandbox(lab, proxy):
    return proxy.sandbox_environment(lab.env)


def test_curl_uploads_and_downloads(lab, proxy, upstream, sandbox):
    data = os.urandom(8 * MIB)
    (lab.directory / "sent").write_bytes(data)
    lab.run("curl", "-fsS", "-T", "sent", upstream.url("/blob"), env=sandbox)
    lab.run("curl", "-fsS", "-o", "whole", upstream.url("/blob"), env=sandbox)
    lab.run("curl", "-fsS", "-o", "part", "--range", "100-199", upstream.url("/blob"), env=sandbox)
    assert (lab.directory / "whole").read_bytes() == data
    assert (lab.directory / "part").read_bytes() == data[100:200]
    assert sorted(record["status"] for record in proxy.audit.wait(3)) == [200, 201, 206]


def test_curl_streams_an_upload_and_reuses_its_tunnel(lab, upstream, sandbox):
    text = text_of(MIB).decode()
    lab.run("curl", "-fsS", "-T", "-", upstream.url("/text"), env=sandbox, input=text)
    twice = [upstream.url("/text")] * 2
    done = lab.run("curl", "-fsS", "--compressed", "-w", "%{num_connects}", *twice, env=sandbox)
    assert done.stdout == f"{text}1{text}0"


@pytest.mark.parametrize("library", PYTHON_CLIENTS)
def test_python(lab, proxy, upstream, sandbox, library):
    (upstream.content / "text").write_bytes(text_of(MIB))
    script = f"import hashlib, sys; url = sys.argv[1]; {PYTHON_CLIENTS[library]}; print(hashlib.sha1(body).hexdigest())"
    done = lab.run(sys.executable, "-c", script, upstream.url("/text"), env=sandbox)
    assert done.stdout.strip() == hashlib.sha1(text_of(MIB)).hexdigest()
    proxy.audit.one(path="/text", status=200)


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_node(lab, tls):
    site = lab.upstream(tls=tls)
    sandbox = lab.proxy(site.rule()).sandbox_environment(lab.env)
    assert lab.run("node", "-e", NODE_CLIENT, site.url(), env=sandbox).stdout == "ok"


def test_the_sandbox_holds_only_a_placeholder(lab):
    site = lab.upstream()
    sandbox = lab.injecting_proxy(site).sandbox_environment(lab.env)
    assert sandbox["API_KEY"] == "penstock-placeholder"
    assert lab.secret not in str(sandbox)
    lab.run("curl", "-fsS", "--oauth2-bearer", sandbox["API_KEY"], site.url(), env=sandbox)
    assert site.only_request.header("Authorization") == f"Bearer {lab.secret}"
