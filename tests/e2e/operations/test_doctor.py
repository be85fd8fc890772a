"""`penstock doctor`, on this machine and on ones that lack something."""

import json

import pytest
from harness.network import bound_socket
from harness.runner import finish

FREE = {"listen": "127.0.0.1:0"}


def doctor(runner, *arguments, around=()):
    """What is not ok, by command and name."""
    done = finish(runner.start(*around, runner.binary, "doctor", "--json", *arguments), check=False)
    report = json.loads(done.stdout)
    found = {(check["for"], check["name"]): check for check in report["checks"] if check["status"] != "ok"}
    assert all(check["fix"] for check in found.values())
    assert report["ok"] == (missing(found) == set()) and done.returncode == (0 if report["ok"] else 1)
    return found


def missing(found):
    return {key for key, check in found.items() if check["status"] == "missing"}


def after(script):
    """Runs the script, and then the command, in namespaces in which it may change the machine."""
    return ("unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh")


def test_it_finds_nothing_missing_here_and_leaves_no_trace(lab, runner, upstream):
    with bound_socket() as issuer:
        issuer.listen()
        source = {"token_url": f"https://127.0.0.1:{issuer.getsockname()[1]}/", "client_id": "me"}
        credentials = {"key": {"source": {"oauth2": source | {"client_secret": {"env": "API_KEY"}}}}}
        runner.allow(upstream.rule(credential="key"), credentials=credentials, server=FREE)
        before = sorted(runner.home.rglob("*"))
        text = finish(runner.start(runner.binary, "doctor")).stdout
        issuer.setblocking(False)
        with pytest.raises(BlockingIOError):
            issuer.accept()
    for name in ("user namespaces", "netfilter", "mounts", "overlayfs", "seccomp", "listener", "secrets", "roots"):
        assert f"  ok       {name}: " in text
    assert text.endswith("Nothing is missing.\n") and lab.secret not in text
    assert sorted(runner.home.rglob("*")) == before
    assert not upstream.requests and not lab.dns.queries


@pytest.mark.parametrize(
    "script, check, status, fix",
    [
        ("echo 0 >/proc/sys/user/max_user_namespaces", ("run", "user namespaces"), "missing", "max_user_namespaces="),
        ("mount --bind /dev/null /proc/uptime", ("run", "mounts"), "missing", "systempaths=unconfined"),
        ("mount -t tmpfs none /etc/ssl/certs", ("run", "CA bundle"), "missing", "ca-certificates"),
        ("mount -t tmpfs none /etc/ssl/certs", ("both", "roots"), "warning", "ca-certificates"),
        ("mount -t tmpfs none /usr/share/zoneinfo", ("both", "time zones"), "warning", "tzdata"),
        ("mount -t tmpfs none /usr/sbin", ("serve", "firewall"), "warning", "nftables"),
        ("ulimit -n 256", ("both", "descriptors"), "warning", "LimitNOFILE"),
        ("export XDG_STATE_HOME=/usr/state", ("serve", "state directory"), "missing", "XDG_STATE_HOME"),
        ("echo 'version: [' >$PENSTOCK_POLICY", ("both", "policy"), "missing", ""),
    ],
)
def test_it_names_what_is_lacking_and_the_fix(runner, script, check, status, fix):
    runner.allow(server=FREE)
    found = doctor(runner, around=after(script))
    assert found[check]["status"] == status and fix in found[check]["fix"]


def test_where_apparmor_restricts_user_namespaces_it_points_to_the_profile(runner):
    # Covering the kernel's settings also makes a step fail inside the namespaces, as the restriction does.
    setting = "mount -t tmpfs none /proc/sys/kernel; echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    found = doctor(runner, "run", around=(*after(setting), "unshare", "--map-user=1", "--map-group=1"))
    fix = found["run", "mounts"]["fix"]
    assert fix.startswith("AppArmor restricts") and "install the Debian package" in fix


def test_without_a_resolver_it_warns(runner):
    runner.allow(server=FREE, upstream={})
    found = doctor(runner, around=after("mount --bind /dev/null /etc/resolv.conf"))
    assert "upstream.resolvers" in found["both", "resolver"]["fix"]


def test_what_only_serve_needs_does_not_count_against_run(runner):
    with bound_socket() as holder:
        holder.listen()
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        admin = {"address": "127.0.0.1:0", "token": {"env": "ADMIN_TOKEN"}}
        runner.allow(server={"listen": address, "admin": admin, "ca": {"cert": "absent.pem", "key": "absent.key"}})
        found = doctor(runner)
        assert missing(found) == {("serve", "listener"), ("serve", "secrets"), ("serve", "CA")}
        assert address in found["serve", "listener"]["detail"] and "ADMIN_TOKEN" in found["serve", "secrets"]["detail"]
        assert missing(doctor(runner, "run")) == set()
        assert missing(doctor(runner, "serve")) == missing(found)


def test_each_replica_is_checked_unless_one_is_named(runner):
    with bound_socket() as holder:
        holder.listen()
        taken = f"127.0.0.1:{holder.getsockname()[1]}"
        runner.allow(server={"replicas": {"a": FREE, "b": {"listen": taken, "audit": "none/log"}}})
        lacking = {("serve", "listener of replica b"), ("serve", "audit log of replica b")}
        assert missing(doctor(runner, "serve")) == lacking
        assert missing(doctor(runner, "serve", "--replica", "a")) == set()


def test_both_need_a_credentials_secret_and_the_logs_directory(runner, upstream):
    credentials = {"key": {"source": {"file": "absent"}}}
    runner.allow(upstream.rule(credential="key"), credentials=credentials, audit={"path": "none/log"}, server=FREE)
    assert missing(doctor(runner)) == {(job, name) for job in ("run", "serve") for name in ("secrets", "audit log")}


def test_inside_a_run_both_it_and_run_say_that_runs_do_not_nest(runner):
    inner = runner.run(runner.binary, "run", "--", "true", check=False)
    assert inner.returncode == 125 and "runs do not nest" in inner.stderr and "/proc" not in inner.stderr
    found = doctor(runner, "run", around=(runner.binary, "run", "--"))
    assert "runs do not nest" in found["run", "user namespaces"]["detail"]
