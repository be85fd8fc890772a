"""What `penstock run` keeps from the command for the proxy's own sake, each shown with a dummy."""

import ctypes
import os
import platform
import socket
import sys

import pytest
from harness.runner import CONNECT, finish, listen
from harness.support import clean_environment, new_secret

LANDLOCK_ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)


@pytest.fixture
def at_home(runner):
    """Makes the project the home too. With --all-files, the command may then write both, as it may in a container."""
    runner.env |= clean_environment(runner.project) | {"PATH": runner.env["PATH"]}
    return {"flags": ["--all-files"]}


def test_variables(lab, runner):
    tools = {
        "default": {"allow": {"host": "api.test", "credential": "key"}, "env": {"SET": "by the tool"}},
        "other": {"match": {"token": {"env": "TOKEN"}}},
    }
    credentials = {"key": {"source": {"env": "API_KEY"}}, "unused": {"source": {"env": "NOT_SET"}}}
    runner.allow(tools=tools, credentials=credentials, redaction={"values": {"env": "VALUE"}})
    token = new_secret()
    hidden = {"TOKEN": token, "VALUE": new_secret(), "COPY": f"a {lab.secret} b", "TOKEN_COPY": token, "no_proxy": "*"}
    runner.env |= hidden | {"PLAIN": "kept", "PASSED": lab.secret}
    done = runner.run("env", flags=["--env", "PASSED"])
    assert "withheld COPY, TOKEN, TOKEN_COPY, VALUE, which may be secret; to pass one, add --env NAME" in done.stderr
    seen = dict(line.split("=", 1) for line in done.stdout.splitlines())
    assert not seen.keys() & hidden.keys()
    wanted = {"API_KEY": "penstock-placeholder", "SET": "by the tool", "PLAIN": "kept", "PASSED": lab.secret}
    assert wanted.items() <= seen.items()


@pytest.mark.parametrize("view",
                         [[], ["--all-files"], ["--writable", "keys/real", "--read-only", "state/penstock/ca.key"]])
def test_secret_files_logs_and_state(runner, view):
    runner.env["XDG_STATE_HOME"] = str(runner.project / "state")
    names = ["keys/real", "keys/value", "keys/ca.key", "state/penstock/ca.key", "own.jsonl", "private/note", "note"]
    for name in [*names, "keys/plain"]:
        runner.write(name, "" if name == "own.jsonl" else new_secret())
    (runner.project / "keys/link").symlink_to("real")
    runner.allow(
        credentials={"key": {"source": {"file": "../keys/link"}}},
        redaction={"values": {"file": "../keys/value"}},
        server={"ca": {"cert": "../ca.pem", "key": "../keys/ca.key"}},
    )
    flags = [*view, "--audit", "own.jsonl", "--hide", "private", "--hide", "note"]
    tries = [f"{verb} {name}" for name in names for verb in ("cat", "chmod 600", "rm", "echo >>")]
    tries += ["mv keys moved", "rm keys/link", "cat /proc/1/root$PWD/note", "cat /proc/root$PWD/note", "cat keys/plain"]
    assert runner.succeeding(*tries, flags=flags) == ["cat keys/plain"]
    assert runner.run("ls", "-A", cwd=runner.project / "state/penstock").stdout == ""


def test_no_policy_can_be_changed_or_planted(runner, at_home):
    runner.write("dotfiles/policy.yaml", "")
    runner.write("config/penstock/other", "")
    (runner.project / "config/penstock/policy.yaml").symlink_to("../../dotfiles/policy.yaml")
    files = ["rules/policy.json", "dotfiles/policy.yaml", ".config/penstock/policy.yaml", "ca.pem"]
    tries = [f"{verb} {name}" for name in files for verb in ("echo >>", "rm")]
    tries += [f"mv {name} moved" for name in ("rules", "dotfiles", "config", "config/penstock", ".config")]
    tries += ["ln rules/policy.json alias", "umount rules/policy.json", "unshare -Urm umount -l rules/policy.json"]
    allowed = ["cat rules/policy.json", "touch rules/new .config/new", "ln rules/new config/new"]
    assert runner.succeeding(*tries, *allowed, **at_home) == allowed


def test_a_policy_that_is_only_a_dangling_link_stops_the_run(runner, at_home):
    runner.write("config/penstock/other", "")
    (runner.project / "config/penstock/policy.yaml").symlink_to("../../absent.yaml")
    done = runner.run("true", check=False, **at_home)
    assert done.returncode == 125 and "the command could create" in done.stderr


@pytest.mark.parametrize("read_only", [".", "/"])
def test_read_only_and_writable(runner, read_only):
    runner.write("work/.git/config", "")
    flags = ["--read-only", read_only, "--writable", "work", "--read-only", "work/.git"]
    tries = ["touch new", "touch work/.git/config", "mv work/.git work/old", "touch work/new"]
    assert runner.succeeding(*tries, flags=flags) == ["touch work/new"]


def test_inherited_descriptors(runner):
    with open(runner.write("dummy", "")) as file:
        assert runner.sh("ls /proc/$$/fd", pass_fds=[file.fileno()]).stdout.split() == ["0", "1", "2"]
    directory = os.open(runner.project, os.O_RDONLY)
    assert runner.run("true", stdin=directory, check=False).returncode == 125
    os.close(directory)


def test_the_keyring(runner):
    add_key, keyctl = {"x86_64": (248, 250), "aarch64": (217, 219)}[platform.machine()]
    start = "import ctypes, subprocess, sys; call = ctypes.CDLL(None).syscall; "
    read = start + f"print(call({keyctl}, 11, int(sys.argv[1]), None, 0))"
    outside = start + (
        f"call({keyctl}, 1, None); key = call({add_key}, b'user', b'dummy', b'12345', 5, -3)\n"
        f"for box in [], [{str(runner.binary)!r}, 'run']: subprocess.run([*box, *sys.argv[1:], str(key)])"
    )
    assert finish(runner.start(sys.executable, "-c", outside, sys.executable, "-c", read)).stdout == "5\n-1\n"
    assert runner.succeeding("cat /proc/keys") == []


def test_host_sockets_are_closed_unless_lent_and_the_commands_own_work(runner):
    path = runner.project / "engine.sock"
    with listen(path), socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(f"\0{path}")
        abstract.listen()
        for address in (path, f"@{path}"):
            finish(runner.start(sys.executable, "-c", CONNECT, address))
            assert runner.python(CONNECT, address, check=False).returncode == 1
        assert runner.succeeding(f"test -S {path}") == []
        runner.python(CONNECT, path, flags=["--writable", path])
    runner.python("import socket; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); " + CONNECT, "own")


def test_the_proxys_process(runner):
    tries = ["cat /proc/1/environ", "ls /proc/1/fd/", "head -c1 /proc/1/maps", "grep 'Cap.*[1-9]' /proc/self/status"]
    assert runner.succeeding(*tries) == []
    assert runner.sh("echo /proc/[0-9]* $$").stdout.split() == ["/proc/1", "/proc/2", "2"]


@pytest.mark.skipif(LANDLOCK_ABI < 6, reason="needs Landlock ABI 6")
def test_a_signal_to_the_commands_group_misses_the_proxy(runner):
    done = runner.sh("curl -s https://api.test/; kill -KILL 0", start_new_session=True, check=False)
    assert done.returncode == -9 and "refused 1 request" in done.stderr


def test_uid_0_gains_nothing(runner):
    runner.write("note", "")
    script = "id -u; grep CapEff /proc/self/status; for f in note /proc/1/environ; do cat $f && echo $f; done; true"
    done = finish(runner.start("unshare", "-Ur", runner.binary, "run", "--hide", "note", "sh", "-c", script))
    assert done.stdout.split() == ["0", "CapEff:", "0" * 16]


@pytest.mark.parametrize("name", ["../rules/../key", "/proc/self/cwd/key", "/dev/fd/{}"])
def test_a_secret_file_however_it_is_named(runner, name):
    with open(runner.write("key", new_secret())) as file:
        runner.allow(redaction={"values": {"file": name.format(file.fileno())}})
        assert runner.succeeding("cat key", "cat ca.pem", pass_fds=[file.fileno()]) == ["cat ca.pem"]


def test_a_secret_on_standard_input(runner):
    runner.allow({"host": "api.test", "credential": "key"}, credentials={"key": {"source": {"file": "/dev/stdin"}}})
    with open(runner.write("key", new_secret())) as file:
        done = runner.run("cat", stdin=file, check=False)
    assert done.returncode == 125 and "standard input" in done.stderr
    assert finish(runner.start("sh", "-c", "cat key | ./penstock run cat")).stdout == ""


def test_a_secret_in_a_named_pipe(runner):
    runner.allow(redaction={"values": {"file": "../pipe"}})
    script = f"mkfifo pipe; echo {new_secret()} > pipe & ./penstock run test ! -p pipe"
    finish(runner.start("sh", "-ec", script))


def test_the_usual_state_directory_and_the_proxys_roots(runner, at_home):
    runner.write(".local/state/penstock/ca.key", new_secret())
    runner.env["SSL_CERT_FILE"] = str(runner.write("roots.pem", ""))
    runner.env["SSL_CERT_DIR"] = f"/absent:{runner.write('roots/a.pem', '').parent}"
    tries = ["cat .local/state/penstock/ca.key", "echo >> roots.pem", "touch roots/b.pem", "cat roots.pem"]
    assert runner.succeeding(*tries, **at_home) == ["cat roots.pem"]


def test_npms_settings_cannot_be_changed_or_planted(runner, at_home):
    runner.write(".npmrc", "prefix = ${HOME}/global ; a comment\n")
    runner.write("node/bin/node", "")
    runner.write("node/npm/bin/npm-cli.js", "")
    (runner.project / "node/npm").chmod(0o555)
    (runner.project / "node/bin/npm").symlink_to("../npm/bin/npm-cli.js")
    runner.env |= {"PATH": f"{runner.project}/node/bin:{runner.env['PATH']}", "NPM_CONFIG_USERCONFIG": "~/chosen"}
    absent = ["chosen", "global/etc/npmrc", "node/etc/npmrc", "node/npm/npmrc"]
    tries = [f"mkdir -p $(dirname {name}); echo >> {name}" for name in [".npmrc", *absent]]
    allowed = ["grep prefix .npmrc", "mkdir global/lib"]
    tries += ["rm .npmrc", "mv global moved"]
    assert runner.succeeding("chmod u+w node/npm", *tries, *allowed, **at_home) == allowed
    assert not [name for name in [*absent, "global/etc", "node/etc"] if (runner.project / name).exists()]
    runner.sh("echo >> .npmrc", flags=["--all-files", "--writable", ".npmrc"])


def test_an_absent_npmrc_is_held_until_the_last_run_ends(runner, at_home):
    first = runner.pause("true", **at_home)
    second = runner.pause("echo > .npmrc", **at_home)
    finish(first, check=False)
    assert "Read-only" in finish(second, check=False).stderr
    assert not (runner.project / ".npmrc").exists()


def test_an_npmrc_that_the_user_writes_during_a_run_is_kept(runner, at_home):
    process = runner.pause("true", **at_home)
    path = runner.write(".npmrc", "fund=false\n")
    finish(process, check=False)
    assert path.read_text() == "fund=false\n"


def test_root_leaves_the_systems_policy_directory_open_to_other_users(runner):
    script = """
        mkdir etc; cp -r --parents /etc/ssl/certs/ca-certificates.crt /etc/protocols .; mount --bind etc /etc
        umask 077; ./penstock run --all-files true; stat -c %a etc/penstock; ls etc
    """
    done = finish(runner.start("unshare", "-Urm", "sh", "-ec", script))
    assert done.stdout.split() == ["755", "penstock", "protocols", "ssl"]
