"""Programs that could notice `penstock run` work in it as they do outside."""

import os
import re
import shutil
import socket
import sys
import urllib.request

import pytest
from harness.protocols.tunnels import spare_port
from harness.protocols.wire import response
from harness.runner import finish
from harness.services import packages
from harness.services.agents import install
from harness.support import MIB, ROOT, new_secret, unavailable

DOWNLOADS = (".tgz", ".whl", "/download", ".zip", ".pom")
SERVER = """
import http.server, socket, sys
class Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
server = Server((sys.argv[1], int(sys.argv[2])), http.server.SimpleHTTPRequestHandler)
print(flush=True)
server.serve_forever()
"""


@pytest.mark.parametrize("manager", ["npm", "pip", "uv", "cargo", "go", "maven"])
def test_installing_with_a_cold_and_then_a_warm_cache(runner, upstream, manager):
    if manager == "uv":
        if not (ROOT / ".cache/uv/bin/uv").exists():
            unavailable("needs uv from conda-forge")
        shutil.copy(ROOT / ".cache/uv/bin/uv", runner.write("~/.local/bin/uv", ""))
        runner.env["PATH"] += f":{runner.home}/.local/bin"
    runner.allow(upstream.rule())
    script = getattr(packages, manager)(runner, upstream)
    before = sorted(runner.home.iterdir())
    for is_cold in (True, False):
        upstream.requests.clear()
        said = runner.sh(script).stderr.replace(str(runner.home), "")
        assert "penstock" not in said.replace("penstock: reached", "")
        assert any(request.target.endswith(DOWNLOADS) for request in upstream.requests) == is_cold
    assert [path for path in sorted(runner.home.iterdir()) if path.name != "state"] == before


def test_chromium_loads_a_page(runner, upstream):
    upstream.reply(response(b"<script>document.write(6 * 7)</script>", headers={"Content-Type": "text/html"}))
    runner.allow(upstream.rule())
    quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
    assert "42</body>" in runner.run("chromium", "--headless", *quiet, "--dump-dom", upstream.url()).stdout


def test_ssh_accepts_a_system_configuration_that_root_owns(lab, runner):
    if os.geteuid() != 0:
        unavailable("needs root, to own a file")
    (settings := lab.directory / "ssh_config.d").mkdir(0o755)
    (settings / "site.conf").write_text("Host *\n  Port 2202\n")
    user = f"setpriv --reuid {runner.home.stat().st_uid} --regid {runner.home.stat().st_gid} --clear-groups"
    # ssh insists on an account.
    (accounts := lab.directory / "passwd").write_text(f"me:x:{runner.home.stat().st_uid}:0::{runner.home}:/bin/sh\n")
    mounts = f"mount --bind {settings} /etc/ssh/ssh_config.d; mount --bind {accounts} /etc/passwd"
    script = f"{mounts}; cd {runner.project}; {user} ./penstock run ssh -G host.test"
    assert "port 2202" in lab.run("unshare", "-m", "sh", "-ec", script, env=runner.env).stdout


def test_a_withheld_variable_is_named(runner):
    runner.env["DATABASE_URL"] = url = f"postgres://shop:{new_secret()}@localhost/shop"
    done = runner.sh("echo $DATABASE_URL")
    assert done.stdout == "\n"
    assert done.stderr == "penstock: withheld DATABASE_URL, which may be secret; to pass one, add --env DATABASE_URL\n"
    done = runner.sh("echo $DATABASE_URL", flags=["--env", "DATABASE_URL"])
    assert (done.stdout, done.stderr) == (url + "\n", "")


def test_npm_and_yarn_are_asked_once_for_their_registries_and_never_in_the_project(runner):
    yarn = install(runner, "yarn") / "bin"
    runner.write(".npmrc", "registry=https://project.test/\n")
    runner.write("node_modules/.bin/npm", "#!/bin/sh\necho https://planted.test/\n", 0o755)
    runner.write("~/bin/npm", f'#!/bin/sh\necho >> ~/asked; exec {shutil.which("npm")} "$@"\n', 0o755)
    runner.env["PATH"] = f"{runner.project}/node_modules/.bin:{runner.home}/bin:{yarn}:{runner.env['PATH']}"
    own_answers = runner.outside(f"cd /; {shutil.which('npm')} config get registry; yarn config get registry").stdout
    for _ in range(2):
        found = finish(runner.start(runner.binary, "presets", "npm")).stdout
        expected = list(dict.fromkeys(url.rstrip("/") for url in own_answers.split()))
        assert re.findall("On this machine: (.*)", found) == expected
    assert (runner.home / "asked").read_text() == "\n"
    runner.run("true", flags=["--preset", "npm"])


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_published_port_opens_a_dev_server_to_the_host(runner, address):
    port, page = spare_port(), new_secret() * MIB
    runner.write("index.html", page)
    process = runner.launch(sys.executable, "-c", SERVER, address, port, flags=["--publish", port])
    assert process.stdout.readline() == "\n"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://localhost:{port}/") as answer:
        assert answer.read().decode() == page
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port))
    taken = runner.run("true", flags=["--publish", port], check=False)
    assert taken.returncode == 125 and f"127.0.0.1:{port}: Address already in use" in taken.stderr
