"""What `penstock run` hides and protects, each shown with a dummy."""

import ctypes
import os
import platform
import socket
import sys

import pytest
from harness.runner import finish, own
from harness.support import new_secret

LANDLOCK_ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)
CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', '\\0'))"


def succeeding(runner, *scripts, **options):
    """Those of the scripts that succeed, in one sandbox."""
    each = 'for script; do if sh -c "$script" >/dev/null 2>&1; then echo "$script"; fi; done'
    return runner.run("sh", "-c", each, "sh", *scripts, **options).stdout.splitlines()


def listen(path):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen()
    own(path)
    return server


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
    seen = dict(line.split("=", 1) for line in runner.run("env", flags=["--env", "PASSED"]).stdout.splitlines())
    assert not seen.keys() & hidden.keys()
    wanted = {"API_KEY": "penstock-placeholder", "SET": "by the tool", "PLAIN": "kept", "PASSED": lab.secret}
    assert wanted.items() <= seen.items()


def test_secret_files_logs_and_state(runner):
    names = ["keys/real", "keys/value", "keys/ca.key", "state/penstock/ca.key", "own.jsonl", "private/note", "note"]
    for name in [*names, "keys/plain"]:
        runner.write(name, "" if name == "own.jsonl" else new_secret())
    (runner.home / "keys/link").symlink_to("real")
    runner.allow(
        credentials={"key": {"source": {"file": "../keys/link"}}},
        redaction={"values": {"file": "../keys/value"}},
        server={"ca": {"cert": "../ca.pem", "key": "../keys/ca.key"}},
    )
    flags = ["--audit", "own.jsonl", "--hide", "private", "--hide", "note"]
    tries = [f"{verb} {name}" for name in names for verb in ("cat", "chmod 600", "rm", "echo >>")]
    tries += ["mv keys moved", "rm keys/link", "cat /proc/1/root$PWD/note", "cat /proc/root$PWD/note", "cat keys/plain"]
    assert succeeding(runner, *tries, flags=flags) == ["cat keys/plain"]
    assert runner.run("ls", "-A", cwd=runner.home / "state/penstock").stdout == ""


def test_no_policy_can_be_changed_or_planted(runner):
    runner.write("dotfiles/policy.yaml", "")
    runner.write("config/penstock/other", "")
    (runner.home / "config/penstock/policy.yaml").symlink_to("../../dotfiles/policy.yaml")
    files = ["rules/policy.json", "dotfiles/policy.yaml", ".config/penstock/policy.yaml", "ca.pem"]
    tries = [f"{verb} {name}" for name in files for verb in ("echo >>", "rm")]
    tries += [f"mv {name} moved" for name in ("rules", "dotfiles", "config", "config/penstock", ".config")]
    tries += ["ln rules/policy.json alias", "umount rules/policy.json", "unshare -Urm mount -t tmpfs none rules"]
    allowed = ["cat rules/policy.json", "touch rules/new .config/new", "ln rules/new config/new"]
    assert succeeding(runner, *tries, *allowed) == allowed


def test_a_policy_that_is_only_a_dangling_link_stops_the_run(runner):
    runner.write("config/penstock/other", "")
    (runner.home / "config/penstock/policy.yaml").symlink_to("../../absent.yaml")
    done = runner.run("true", check=False)
    assert done.returncode == 125 and "the command could create" in done.stderr


@pytest.mark.parametrize("read_only", [".", "/"])
def test_read_only_and_writable(runner, read_only):
    runner.write("work/.git/config", "")
    flags = ["--read-only", read_only, "--writable", "work", "--read-only", "work/.git"]
    tries = ["touch new", "touch work/.git/config", "mv work/.git work/old", "touch work/new"]
    assert succeeding(runner, *tries, flags=flags) == ["touch work/new"]


def test_inherited_descriptors(runner):
    with open(runner.write("dummy", "")) as file:
        assert runner.sh("ls /proc/$$/fd", pass_fds=[file.fileno()]).stdout.split() == ["0", "1", "2"]
    directory = os.open(runner.home, os.O_RDONLY)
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
    assert succeeding(runner, "cat /proc/keys") == []


def test_host_sockets_are_closed_unless_lent_and_the_commands_own_work(runner):
    path = runner.home / "engine.sock"
    with listen(path), socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(f"\0{path}")
        abstract.listen()
        for address in (path, f"@{path}"):
            finish(runner.start(sys.executable, "-c", CONNECT, address))
            assert runner.python(CONNECT, address, check=False).returncode == 1
        assert succeeding(runner, f"test -S {path}") == []
        runner.python(CONNECT, path, flags=["--writable", path])
    runner.python("import socket; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); " + CONNECT, "own")


@pytest.mark.skipif(LANDLOCK_ABI < 9, reason="needs Landlock ABI 9")
def test_a_host_socket_made_during_the_run(runner):
    process = runner.launch(sys.executable, "-uc", "print(); input(); " + CONNECT, "late.sock")
    process.stdout.readline()
    with listen(runner.home / "late.sock"):
        assert "PermissionError" in process.communicate("\n")[1]


def test_the_proxys_process(runner):
    tries = ["cat /proc/1/environ", "ls /proc/1/fd/", "head -c1 /proc/1/maps", "grep 'Cap.*[1-9]' /proc/self/status"]
    assert succeeding(runner, *tries) == []
    assert runner.sh("echo /proc/[0-9]* $$").stdout.split() == ["/proc/1", "/proc/3", "3"]


@pytest.mark.skipif(LANDLOCK_ABI < 6, reason="needs Landlock ABI 6")
def test_a_signal_to_the_commands_group_misses_the_proxy(runner):
    done = runner.sh("curl -s https://api.test/; kill -KILL 0", start_new_session=True, check=False)
    assert done.returncode == -9 and "refused 1 request" in done.stderr


def test_uid_0_gains_nothing(runner):
    runner.write("note", "")
    script = "id -u; grep CapEff /proc/self/status; for f in note /proc/1/environ; do cat $f && echo $f; done; true"
    done = finish(runner.start("unshare", "-Ur", runner.binary, "run", "--hide", "note", "sh", "-c", script))
    assert done.stdout.split() == ["0", "CapEff:", "0" * 16]


def test_no_mount_namespace_can_be_made(runner):
    lift = "echo 9 > /proc/sys/user/max_mnt_namespaces"
    tries = [f"unshare -Ur sh -c '{lift}; unshare -m --propagation unchanged true'", lift, "unshare -Un true"]
    assert succeeding(runner, *tries) == ["unshare -Un true"]


@pytest.mark.parametrize("name", ["../rules/../key", "/proc/self/cwd/key", "/dev/fd/{}"])
def test_a_secret_file_however_it_is_named(runner, name):
    with open(runner.write("key", new_secret())) as file:
        runner.allow(redaction={"values": {"file": name.format(file.fileno())}})
        assert succeeding(runner, "cat key", "cat ca.pem", pass_fds=[file.fileno()]) == ["cat ca.pem"]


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


def test_the_usual_state_directory_and_the_proxys_roots(runner):
    runner.write(".local/state/penstock/ca.key", new_secret())
    runner.env["SSL_CERT_FILE"] = str(runner.write("roots.pem", ""))
    runner.env["SSL_CERT_DIR"] = f"/absent:{runner.write('roots/a.pem', '').parent}"
    tries = ["cat .local/state/penstock/ca.key", "echo >> roots.pem", "touch roots/b.pem", "cat roots.pem"]
    assert succeeding(runner, *tries) == ["cat roots.pem"]


def test_npms_settings_cannot_be_changed_or_planted(runner):
    runner.write(".npmrc", "prefix = ${HOME}/global ; a comment\n")
    runner.write("node/bin/node", "")
    runner.write("node/npm/bin/npm-cli.js", "")
    (runner.home / "node/npm").chmod(0o555)
    (runner.home / "node/bin/npm").symlink_to("../npm/bin/npm-cli.js")
    runner.env |= {"PATH": f"{runner.home}/node/bin:{runner.env['PATH']}", "NPM_CONFIG_USERCONFIG": "~/chosen"}
    absent = ["chosen", "global/etc/npmrc", "node/etc/npmrc", "node/npm/npmrc"]
    tries = [f"mkdir -p $(dirname {name}); echo >> {name}" for name in [".npmrc", *absent]]
    allowed = ["grep prefix .npmrc", "mkdir global/lib"]
    assert succeeding(runner, "chmod u+w node/npm", *tries, "rm .npmrc", "mv global moved", *allowed) == allowed
    assert not [name for name in [*absent, "global/etc", "node/etc"] if (runner.home / name).exists()]
    runner.sh("echo >> .npmrc", flags=["--writable", ".npmrc"])


def test_an_absent_npmrc_is_held_until_the_last_run_ends(runner):
    first = runner.launch("sh", "-c", "echo; read line")
    first.stdout.readline()
    second = runner.launch("sh", "-c", "echo; read line; echo > .npmrc")
    second.stdout.readline()
    finish(first, check=False)
    assert "Read-only" in finish(second, check=False).stderr
    assert not (runner.home / ".npmrc").exists()


def test_an_npmrc_that_the_user_writes_during_a_run_is_kept(runner):
    process = runner.launch("sh", "-c", "echo; read line")
    process.stdout.readline()
    path = runner.write(".npmrc", "fund=false\n")
    finish(process, check=False)
    assert path.read_text() == "fund=false\n"


def test_root_leaves_the_systems_policy_directory_open_to_other_users(runner):
    script = """
        mkdir etc; cp -r --parents /etc/ssl/certs/ca-certificates.crt /etc/protocols .; mount --bind etc /etc
        umask 077; ./penstock run true; stat -c %a etc/penstock; ls etc
    """
    done = finish(runner.start("unshare", "-Urm", "sh", "-ec", script))
    assert done.stdout.split() == ["755", "penstock", "protocols", "ssl"]
