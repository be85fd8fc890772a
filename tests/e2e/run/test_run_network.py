"""Under `penstock run`, clients with no proxy settings reach what is allowed and nothing else."""

import io
import json
import shlex
import socket
import sys
import tarfile
import zipfile

import pytest
from harness.authority import Authority
from harness.protocols.tunnels import RawServer
from harness.protocols.wire import response
from harness.runner import finish
from harness.support import KIB

JAVA = """class Get { public static void main(String[] urls) throws Exception {
  new java.net.URL(urls[0]).openStream().transferTo(System.out); } }"""
FETCH = "fetch(process.argv[1]).then(async answer => { console.log(await answer.text()); process.exit(+!answer.ok) })"
PYTHON = [sys.executable, "-c"]
CLIENTS = {
    "curl": ["curl", "-fsS"],
    "wget": ["wget", "-qO-"],
    "node": ["node", "-e", FETCH],
    "urllib": [*PYTHON, "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"],
    "requests": [*PYTHON, "import sys, requests; r = requests.get(sys.argv[1]); print(r.text); sys.exit(not r.ok)"],
    "java": ["java", "-XX:TieredStopAtLevel=1", "Get.java"],
}


@pytest.fixture
def other(lab, runner, upstream):
    """A site that no rule allows, beside `upstream`, which one does."""
    runner.allow(upstream.rule())
    runner.env |= dict.fromkeys(("https_proxy", "ALL_PROXY", "npm_config_proxy"), "http://stale.test:3128")
    site = lab.upstream("other.test")
    yield site
    assert site.connections == [] and lab.dns.lookups("other.test") == 0


def assert_refused(runner, *command):
    done = runner.run(*command, check=False)
    assert done.returncode != 0
    assert runner.audit.find(host="other.test", reason="host_not_allowed"), done.stderr
    assert "to allow: --allow '" in done.stderr


@pytest.mark.parametrize("client", CLIENTS)
def test_client(runner, upstream, other, client):
    runner.write("Get.java", JAVA)
    done = runner.run(*CLIENTS[client], upstream.url())
    assert (done.stdout.strip(), done.stderr) == ("ok", "penstock: reached api.test (1)\n")
    assert_refused(runner, *CLIENTS[client], other.url())


def test_git(lab, runner, other):
    server = lab.git_server()
    runner.allow(server.upstream.rule())
    commit = "git -c user.name=test -c user.email=test@git.test commit --allow-empty -m First"
    runner.sh(f"git clone {server.url} clone; cd clone; {commit}; git push origin HEAD:main")
    assert "First" in lab.run("git", "-C", server.repository, "log", "main").stdout
    assert_refused(runner, "git", "clone", other.url("/repo.git"))


def test_pip(runner, upstream, other):
    wheel, name = io.BytesIO(), "demo-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("demo.py", "")
        archive.writestr("demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
        archive.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("demo-1.0.dist-info/RECORD", "")
    index = response(f'<a href="/{name}">{name}</a>'.encode(), headers={"Content-Type": "text/html"})
    upstream.reply(lambda request: response(wheel.getvalue()) if request.target.endswith(".whl") else index)
    runner.env["PIP_CONFIG_FILE"] = "/dev/null"
    install = [sys.executable, *"-m pip install --disable-pip-version-check --retries 0 -t site demo -i".split()]
    assert_refused(runner, *install, other.url())
    runner.run(*install, upstream.url())
    assert (runner.project / "site/demo.py").exists()


def test_npm(runner, upstream, other):
    package, tarball = {"name": "demo", "version": "1.0.0"}, io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        archive.add(runner.write("manifest", json.dumps(package)), "package/package.json")
    versions = {"1.0.0": package | {"dist": {"tarball": upstream.url("/demo.tgz")}}}
    index = json.dumps({"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": versions}).encode()
    upstream.reply(lambda request: response(tarball.getvalue() if request.target.endswith(".tgz") else index))
    install = "npm install demo --prefix app --globalconfig none --no-audit --no-update-notifier --fetch-retries 0"
    assert_refused(runner, *install.split(), "--registry", other.url())
    runner.run(*install.split(), "--registry", upstream.url())
    assert (runner.project / "app/node_modules/demo/package.json").exists()


def test_the_credential_is_added_outside_the_sandbox(lab, runner, upstream):
    runner.allow(upstream.rule(credential="key"), credentials={"key": {"source": {"env": "API_KEY"}}})
    assert runner.sh(f'echo $API_KEY; curl -fsS {upstream.url()}').stdout == "penstock-placeholder\nok"
    assert upstream.only_request.header("Authorization") == f"Bearer {lab.secret}"


def test_the_summary_names_each_remedy_once_and_it_works(lab, runner, upstream):
    lab.dns.add("pypi.org", "127.0.0.1")
    urls = [upstream.url("/a"), upstream.url("/b"), "https://pypi.org/simple/", "http://api.test:7/it's"]
    lines = runner.run("curl", "-s", *urls).stderr.splitlines()
    assert lines == [
        f"penstock: refused 4 requests (log: {runner.audit.path})",
        f"  GET {upstream.authority}/a and 1 more: host_not_allowed",
        f"    to allow: --allow 'GET {upstream.authority}'",
        "  GET pypi.org:443/simple/: host_not_allowed",
        "    to allow: --preset pypi",
        "  GET api.test:7/it's: host_not_allowed",
        "    to allow: --allow 'GET api.test:7'",
    ]
    flags = shlex.split(lines[2].split(": ")[1] + " --preset pypi")
    runner.run("curl", "-s", *urls[:3], flags=flags)
    assert [record["rule"] for record in runner.audit.find()] == ["--allow[0]", "--allow[0]", "--preset[0]"]


def test_flags_add_to_a_policy_but_replace_the_built_in_one(lab, runner, upstream):
    second = lab.upstream("second.test")
    runner.allow(upstream.rule())
    flags = ["--allow", json.dumps(second.rule())]
    assert runner.run("curl", "-fsS", upstream.url(), second.url(), flags=flags).stdout == "okok"
    # With no policy the resolver would be the system's, so this request is one that no preset allows.
    del runner.env["PENSTOCK_POLICY"]
    post = ["curl", "-s", "-d", "", "https://pypi.org/"]
    assert "method_not_allowed" in runner.run(*post).stderr
    assert "host_not_allowed" in runner.run(*post, flags=["--allow", "*.api.test"]).stderr


def test_localhost_is_the_commands_own_but_for_forwarded_ports(lab, runner):
    site = lab.upstream(tls=False)
    url = f"http://localhost:{site.port}/"
    assert runner.run("curl", "-s", url, check=False).returncode == 7
    runner.python(f"import socket as s; a = ('localhost', {site.port}); b = s.create_server(a); s.create_connection(a)")
    assert site.connections == []
    assert runner.run("curl", "-fsS", url, url, flags=["--forward", site.port]).stdout == "okok"


def test_a_forwarded_reply_outlasts_its_servers_reset(lab, runner):
    script = """if True:
        import socket, sys
        address = ("127.0.0.1", int(sys.argv[1]))
        slow = socket.socket()
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        slow.connect(address)
        input()
        slow.send(b"x")
        socket.create_connection(address).recv(1)  # By now, the forwarder has met the reset.
        print(len(slow.makefile("rb").read()))
    """
    site = RawServer(lab)
    process = runner.launch(*PYTHON, script, site.port, flags=["--forward", site.port])
    server = site.accept()
    server.send(bytes(64 * KIB))
    server.shut_down(socket.SHUT_WR)
    server.await_acknowledgement()
    server.reset()
    print(file=process.stdin, flush=True)
    site.accept().send(b"!")
    assert int(finish(process).stdout) == 64 * KIB


def test_a_forwarded_upload_outlasts_its_clients_reset(lab, runner):
    script = """if True:
        import fcntl, socket, struct, sys, termios
        address = ("127.0.0.1", int(sys.argv[1]))
        hasty = socket.create_connection(address)
        hasty.sendall(bytes(224 * 1024))  # More than the queue to the server takes.
        hasty.shutdown(socket.SHUT_WR)
        while fcntl.ioctl(hasty, termios.TIOCOUTQ, bytes(4)) != bytes(4):
            pass
        hasty.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        hasty.close()
        print(flush=True)
        input()
        socket.create_connection(address).recv(1)
    """
    site = RawServer(lab, receive_buffer=4096)
    process = runner.launch(*PYTHON, script, site.port, flags=["--forward", site.port])
    server = site.accept()
    process.stdout.readline()
    server.send(b"x")
    print(file=process.stdin, flush=True)
    later = site.accept()  # By now, the forwarder has met the reset.
    assert len(server.drain()) == 224 * KIB
    later.close()
    finish(process)


def test_udp_is_refused_at_once(runner):
    script = "import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.connect(('api.test', 443)); s.send(b'x')"
    assert "PermissionError" in runner.python(script, check=False).stderr


@pytest.mark.parametrize("transport", ["+notcp", "+tcp"])
def test_any_dns_server_is_the_proxy(lab, runner, transport):
    assert runner.run("dig", "+short", transport, "@dns.test", "api.test").stdout.startswith("198.1")
    assert lab.dns.queries == []


def test_a_refused_raw_connection_is_given_a_rule_that_carries_it(lab, runner):
    site = lab.upstream(tls=False)
    script = f"import socket; s = socket.create_connection(('api.test', {site.port})); s.send(b'\\0\\1\\r\\n\\r\\n')"
    script += "; s.shutdown(socket.SHUT_WR); s.recv(1)"
    remedy = runner.python(script, check=False).stderr.partition("to allow: ")[2]
    assert site.connections == []
    runner.python(script, flags=shlex.split(remedy), check=False)
    # The rule matches, and only the mock's loopback address is in the way.
    assert runner.audit.find(event="tunnel", rule="--allow[0]", reason="address_not_allowed"), runner.audit.records()


def test_the_receipt_has_allowed_requests_that_failed(lab, runner):
    untrusted = lab.upstream("untrusted.test", identity=Authority(lab.directory).issue("untrusted.test"))
    runner.allow(untrusted.rule())
    heading, request, cause = runner.run("curl", "-s", untrusted.url("/a"), untrusted.url("/b")).stderr.splitlines()
    assert heading == f"penstock: could not complete 2 requests (log: {runner.audit.path})"
    assert request == f"  GET {untrusted.authority}/a and 1 more: upstream_tls_failed"
    assert "upstream.ca_file" in cause


def test_the_receipt_gives_a_rule_for_a_private_address_that_the_command_is_not_told(runner, upstream):
    done = runner.run("curl", "-s", upstream.url(), flags=["--allow", upstream.authority])
    assert "address_not_allowed" in done.stdout and "127.0.0.1" not in done.stdout
    rule = done.stderr.partition(", as in ")[2].strip()
    assert runner.run("curl", "-s", upstream.url(), flags=["--allow", rule]).stdout == "ok"
