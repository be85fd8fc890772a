"""git against git http-backend."""

import os
import shutil

import pytest
from harness.proxy import basic
from harness.support import MIB

SETTINGS = ["-c", "user.name=test", "-c", "user.email=test@git.test", "-c", "core.compression=0"]
AS_BASIC = {"inject": {"basic": "x-access-token"}}


class Git:
    def __init__(self, lab, proxy=None, login=""):
        self._lab = lab
        self._env = lab.env | {"GIT_TERMINAL_PROMPT": "0"}
        if proxy:
            self._env |= {"https_proxy": proxy.url(login), "GIT_SSL_CAINFO": str(proxy.ca_file)}

    def __call__(self, *arguments, **options):
        return self._lab.run("git", *SETTINGS, *arguments, env=self._env, **options)

    def commit(self, checkout, size):
        (self._lab.directory / checkout / "data").write_bytes(os.urandom(size))
        self("-C", checkout, "add", "data")
        self("-C", checkout, "commit", "-m", "Add data")

    def head(self, repository):
        return self("-C", repository, "rev-parse", "main").stdout


def seeded_server(lab, size=100):
    server, git = lab.git_server(), Git(lab)
    git("init", "--initial-branch=main", f"--separate-git-dir={server.repository}", "seed")
    git.commit("seed", size)
    git("-C", server.repository, "config", "core.bare", "true")
    return server


@pytest.fixture
def server(lab):
    return seeded_server(lab)


def test_clone_and_push_with_the_credential_only_in_the_proxy(lab, server):
    server.authorization = basic("x-access-token", lab.secret)
    proxy = lab.injecting_proxy(server.upstream, credential=AS_BASIC)
    git = Git(lab, proxy)
    git("clone", server.url, "clone")
    git.commit("clone", 5 * MIB)
    git("-C", "clone", "push")
    assert git.head(server.repository) == git.head("clone")
    assert {record["status"] for record in proxy.audit.wait(len(server.upstream.requests))} == {200}
    push = server.upstream.requests[-1]
    assert push.header("Transfer-Encoding") == "chunked" and len(push.body) > 5 * MIB
    pushes = proxy.audit.wait(2, path="/repo.git/git-receive-pack")
    assert {record["protocol"] for record in pushes} == {"http/1.1"}


def test_a_150_mib_clone(lab):
    server = seeded_server(lab, 150 * MIB)
    server.authorization = basic("x-access-token", lab.secret)
    proxy = lab.injecting_proxy(server.upstream, credential=AS_BASIC)
    git = Git(lab, proxy)
    git("clone", "--bare", server.url, "clone")
    assert git.head("clone") == git.head(server.repository)
    assert max(record["bytes_down"] for record in proxy.audit.wait(len(server.upstream.requests))) > 150 * MIB
    for folder in ("seed", "git", "clone"):
        shutil.rmtree(lab.directory / folder)


def test_a_gzipped_fetch_request(lab, server):
    git = Git(lab, lab.proxy(server.upstream.rule()))
    branches = "".join(f"create refs/heads/branch-{n} main\n" for n in range(50))
    git("-C", server.repository, "update-ref", "--stdin", input=branches)
    git("clone", server.url, "clone")
    assert git.head("clone") == git.head(server.repository)
    assert server.upstream.requests[-1].header("Content-Encoding") == "gzip"


def test_a_token_in_the_proxy_url(lab, server):
    coder = {"match": [{"token": {"env": "API_KEY"}}], "allow": [server.upstream.rule()]}
    proxy = lab.proxy(tools={"coder": coder})
    Git(lab, proxy, f"coder:{lab.secret}")("clone", server.url, "clone")
    challenge = proxy.audit.one(status=407)
    allowed = proxy.audit.wait(len(server.upstream.requests), tool="coder", status=200)
    assert allowed[0]["client"] == challenge["client"]


def test_read_only_rules_allow_clone_but_not_push(lab, server):
    site = server.upstream
    git = Git(lab, lab.proxy(site.rule(methods=["GET"]), site.rule(methods=["POST"], paths=["/*/git-upload-pack"])))
    git("clone", server.url, "clone")
    git.commit("clone", 100)
    refused = git("-C", "clone", "push", check=False)
    assert refused.returncode != 0 and "403" in refused.stderr
    assert git.head(server.repository) != git.head("clone")


def test_git_shows_why_a_host_is_denied(lab):
    refused = Git(lab, lab.proxy())("clone", "https://denied.test/repo.git", check=False)
    assert any(line.startswith("remote: ") and "denied.test" in line for line in refused.stderr.splitlines())
