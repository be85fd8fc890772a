"""The files in docker/, and the systemd unit."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from harness.faults import is_sanitized
from harness.services.containers import BASE, IMAGE, Engine
from harness.support import PENSTOCK, ROOT, new_secret, wait_for
from harness.topology import Host, Tap, address_pair, assign

DOCKER = ROOT / "docker"
UNIT = ROOT / "configs/penstock.service"
PROXY_UID = 65532


def services():
    return yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


def replace(path, text, mode=0o644):
    """As an editor does: by renaming a new file over the old one."""
    draft = path.with_name("draft")
    draft.write_text(text)
    draft.chmod(mode)
    draft.replace(path)


def volume_of(volume, directory):
    """A Compose volume as podman takes it, with its source on the host moved into `directory`."""
    if isinstance(volume, str):
        return volume.replace("./", f"{directory}/")
    assert volume["source"].startswith("${PENSTOCK_SECRETS:") and volume["read_only"]
    return f"{directory}/secrets:{volume['target']}:ro"


def options_of(service, directory):
    """What a Compose service asks for, as podman's options. Its network is left to the caller."""
    options = [f"--cap-drop={name}" for name in service["cap_drop"]]
    options += [f"--cap-add={name}" for name in service.get("cap_add", [])]
    options += [f"--security-opt={name.removesuffix(':true')}" for name in service["security_opt"]]
    options += [f"--volume={volume_of(volume, directory)}" for volume in service["volumes"]]
    options += [f"--env={name}={value}" for name, value in service.get("environment", {}).items()]
    options += [f"--user={service['user']}"] if "user" in service else []
    options += [f"--entrypoint={json.dumps(service['entrypoint'])}"] if "entrypoint" in service else []
    return options + ["--read-only"] * service.get("read_only", False)


@pytest.mark.private_network
def test_the_image_confines_a_sandbox_container(lab):
    if "san.so" in lab.run("ldd", PENSTOCK).stdout:
        pytest.skip("the image takes the release build, whose run has this test; a sanitizer's runtime is not shipped")
    host, outside, address = Host(lab, new=False), Host(lab), address_pair(2, 2)[0]
    host.attach("wan", outside, number=2)
    host.ip(*assign("wan", 2, 1), f"route add default via {address}")
    with outside.entered():
        site = lab.upstream(address=address, port=443)
    engine = Engine(lab)
    shutil.copytree("/usr/share/zoneinfo", engine.directory / "base/usr/share/zoneinfo", symlinks=True)
    engine.make_base()
    engine.build_image()

    policy = yaml.safe_load((DOCKER / "policy/policy.yaml").read_text())
    policy["tools"]["default"]["allow"] = [site.rule(addresses=[address], credential="anthropic")]
    policy["upstream"] = {"resolvers": [lab.dns.address], "ca_file": "/run/secrets/upstream-ca"}
    policy_file, secrets, resolv = (lab.directory / name for name in ("policy/policy.yaml", "secrets", "resolv.conf"))
    policy_file.parent.mkdir()
    policy_file.write_text(json.dumps(policy))
    resolv.write_text(f"nameserver {address}\n")
    secrets.mkdir()
    (secrets / "anthropic").write_text(lab.secret)
    shutil.copy(lab.ca.cert, secrets / "upstream-ca")

    def start(name, *arguments, **options):
        network = [f"--network=ns:{host.path}", f"--volume={resolv}:/etc/resolv.conf:ro", "--no-hosts"]
        return engine.run(*network, *options_of(services()[name], lab.directory), *arguments, **options)

    def in_sandbox(*command):
        return engine.podman("exec", "sandbox", *command, check=False)

    def direct_datagram_arrives(text):
        in_sandbox("bash", "-c", f"echo {text} >/dev/udp/{address}/9")
        return tap.saw(text.encode())

    tap = Tap(outside)
    start("ca", IMAGE, *services()["ca"]["command"])
    start("sandbox", "--detach", "--name=sandbox", BASE, *services()["sandbox"]["command"])
    assert direct_datagram_arrives("before-the-rules")
    lab.callback(host.firewall, "remove")  # The lab stops its resolver with a datagram, which the rules refuse.
    start("network", "--detach", "--name=network", IMAGE)
    health = services()["network"]["healthcheck"]["test"][1:]
    wait_for(lambda: engine.podman("exec", "network", *health, check=False).returncode == 0, "the rules")
    start("proxy", "--detach", "--name=proxy", IMAGE)
    wait_for(lambda: "penstock: ready" in engine.podman("logs", "proxy").stderr, "the proxy")
    assert engine.podman("inspect", "--format={{.Config.User}}", "proxy").stdout.strip() == f"{PROXY_UID}:{PROXY_UID}"

    allowed = in_sandbox("curl", "-sSf", site.url())
    assert allowed.returncode == 0, allowed.stderr
    assert site.only_request.header("x-api-key") == lab.secret
    assert "is not allowed" in in_sandbox("curl", "-sS", "https://other.test/").stdout
    assert {name for name, _ in lab.dns.queries} == {site.host}
    assert in_sandbox("ls", "-A", "/etc/penstock-trust").stdout == "bundle.pem\n"
    assert in_sandbox("bash", "-c", "echo $(</etc/penstock-trust/bundle.pem)").stdout.count("PRIVATE KEY") == 0

    zone = "test -s /usr/share/zoneinfo/Europe/Paris -a -s /usr/share/zoneinfo/UTC -a -s /usr/share/zoneinfo/US/Eastern"
    engine.podman("exec", "proxy", "sh", "-c", zone)

    replace(secrets / "anthropic", next_secret := new_secret())
    assert in_sandbox("curl", "-sSf", site.url()).returncode == 0
    assert site.requests[-1].header("x-api-key") == next_secret
    replace(policy_file, json.dumps(policy | {"tools": {"default": {}}}))
    wait_for(lambda: "penstock: reloaded" in engine.podman("logs", "proxy").stderr, "the reload")
    assert "is not allowed" in in_sandbox("curl", "-sS", site.url()).stdout

    connections = len(site.connections)
    engine.podman("kill", "proxy")
    assert in_sandbox("curl", "-sSk", f"https://{address}/").returncode == 7  # Could not connect.
    assert not direct_datagram_arrives("after-the-rules")
    assert len(site.connections) == connections


def test_the_compose_file_is_valid_and_mounts_no_single_file(lab):
    has_plugin = shutil.which("docker") and lab.run("docker", "compose", "version", check=False).returncode == 0
    compose = ["docker", "compose"] if has_plugin else ["docker-compose"]
    env = lab.env | {"PENSTOCK_SECRETS": str(lab.directory)}
    found = yaml.safe_load(lab.run(*compose, "-f", DOCKER / "compose.yaml", "config", env=env).stdout)["services"]
    assert len(found["sandbox"]["volumes"]) == 1
    for service in found.values():
        assert not {"secrets", "configs"} & set(service)  # Each of these is a mounted file.
        sources = [each["source"] if isinstance(each, dict) else each.split(":")[0] for each in service["volumes"]]
        assert all(Path(source).is_dir() for source in sources if "/" in source), sources


def test_the_systemd_unit_is_valid(lab):
    unit = lab.directory / UNIT.name
    unit.write_text(UNIT.read_text().replace("ExecStart=penstock", f"ExecStart={PENSTOCK}"))
    assert unit.name not in lab.run("systemd-analyze", "verify", unit).stderr


class Machine:
    """A container in which systemd has the unit and nothing else, with this machine's /usr and no `kill` program."""

    def __init__(self, lab):
        self.engine = Engine(lab)
        self.root = self.engine.directory / "machine"
        self.write("etc/passwd", "root:x:0:0::/:/bin/sh\n")
        self.write("etc/group", "root:x:0:\n")
        self.write("etc/machine-id", "1" * 32 + "\n")
        self.write("var/tmp/.keep", "")
        self.write("units/sysinit.target", "[Unit]\n")
        self.write(f"units/{UNIT.name}", UNIT.read_text())
        self.write(f"units/{UNIT.name}.d/log.conf", "[Service]\nStandardOutput=append:/log\nStandardError=inherit\n")
        for name in ("bin", "sbin", "lib", "lib64"):
            (self.root / name).symlink_to(f"usr/{name}")
        self.programs = self.engine.directory / "programs"
        self.programs.mkdir()
        self.install()

    def write(self, path, text, mode=0o644):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        replace(self.root / path, text, mode)

    def install(self):
        Path(shutil.copy(PENSTOCK, self.programs / "new")).replace(self.programs / "penstock")

    def boot(self, network):
        options = ["--detach", "--name=machine", f"--network=ns:{network.path}", "--no-hosts", "--systemd=always"]
        # systemd makes the service's own mounts.
        options += ["--cap-add=SYS_ADMIN", "--security-opt=apparmor=unconfined", "--env=SYSTEMD_UNIT_PATH=/units"]
        options += ["--volume=/usr:/usr:ro", f"--volume={self.programs}:/usr/local/bin:ro"]
        options += ["--security-opt=mask=/usr/bin/kill"]
        self.engine.run(*options, "--rootfs", self.root, "/usr/lib/systemd/systemd", "--unit=sysinit.target")
        wait_for(lambda: self.run("systemctl", "is-active", "sysinit.target", check=False).returncode == 0, "systemd")
        # Credentials need this, and systemd does it itself only outside a container.
        self.run("mount", "--make-shared", "/run")

    def run(self, *command, **options):
        return self.engine.podman("exec", "machine", *command, **options)

    def show(self, name):
        return self.run("systemctl", "show", "--value", f"--property={name}", "penstock").stdout.strip()

    @property
    def log(self):
        return (self.root / "log").read_text()


@pytest.mark.private_network
def test_the_unit_under_systemd(lab):
    if is_sanitized():
        pytest.skip("the unit's hardening does not suit a sanitizer's runtime; the release build's run has this test")
    machine, site = Machine(lab), lab.upstream()
    page = (ROOT / "docs/reference/deployment.md").read_text()
    # The page's way to name the program, without its rules.
    addition = re.search(r"```ini\n(.*?) firewall apply", page, re.S)[1]
    machine.write(f"units/{UNIT.name}.d/page.conf", f"{addition} --version\n")
    machine.boot(Host(lab, new=False))
    policy = {"version": 1, "tools": {"default": {}}, "server": {"listen": "127.0.0.1:0"}}
    machine.write("etc/penstock/policy.yaml", json.dumps(policy))
    machine.run("systemctl", "start", "penstock")  # With no directory of secrets.

    policy["tools"]["default"] = {"allow": [site.rule(credential="key")]}
    policy["credentials"] = {"key": {"source": {"file": "/run/credentials/penstock.service/secrets_key"}}}
    policy["upstream"] = {"resolvers": [lab.dns.address], "ca_file": "/etc/penstock/upstream.pem"}
    machine.write("etc/penstock/upstream.pem", lab.ca.cert.read_text())
    machine.write("etc/penstock/secrets/key", lab.secret, 0o600)
    (machine.root / "etc/penstock/secrets").chmod(0o700)
    machine.run("systemctl", "stop", "penstock")
    machine.write("etc/penstock/policy.yaml", json.dumps(policy))
    machine.run("systemctl", "start", "penstock")
    assert machine.show("UID") not in ("0", "[not set]")
    port = re.findall(r"listening on \S+:(\d+)", machine.log)[-1]
    ca = machine.root / "var/lib/private/penstock/ca.pem"
    fetch = ("curl", "-sSf", "--proxy", f"127.0.0.1:{port}", "--cacert", ca, site.url())
    lab.run(*fetch)
    assert site.only_request.header("Authorization") == f"Bearer {lab.secret}"

    assert machine.run("/bin/kill", "-l", check=False).returncode != 0
    assert "penstock: reloaded" not in machine.log
    machine.run("systemctl", "reload", "penstock")
    wait_for(lambda: "penstock: reloaded" in machine.log, "the reload")

    old = machine.show("MainPID")
    machine.install()
    machine.run(*re.search(r"`(systemctl kill .*?)`", page)[1].split())
    wait_for(lambda: machine.run("test", "-e", f"/proc/{old}", check=False).returncode == 1, "the old process to end")
    assert machine.show("MainPID") not in (old, "0") and machine.show("NRestarts") == "0", machine.log
    lab.run(*fetch)
    machine.run("systemctl", "stop", "penstock")
    assert machine.show("Result") == "success"
