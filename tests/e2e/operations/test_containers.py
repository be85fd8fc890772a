"""The files in docker/, and the systemd unit."""

import json
import shutil

import pytest
import yaml
from harness.services.containers import BASE, IMAGE, Engine
from harness.support import PENSTOCK, ROOT, wait_for
from harness.topology import Host, Tap, address_pair, assign

DOCKER = ROOT / "docker"
PROXY_UID = 65532


def services():
    return yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


def options_of(service, policy):
    """What a Compose service asks for, as podman's options. Its network is left to the caller."""
    options = [f"--cap-drop={name}" for name in service["cap_drop"]]
    options += [f"--cap-add={name}" for name in service.get("cap_add", [])]
    options += [f"--security-opt={name.removesuffix(':true')}" for name in service["security_opt"]]
    options += [f"--volume={volume.replace('./policy.yaml', str(policy))}" for volume in service["volumes"]]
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
    engine.make_base()
    engine.build_image()

    policy = yaml.safe_load((DOCKER / "policy.yaml").read_text())
    policy["tools"]["default"]["allow"] = [site.rule(addresses=[address], credential="anthropic")]
    policy["upstream"] = {"resolvers": [lab.dns.address], "ca_file": "/run/secrets/upstream-ca"}
    policy_file, secrets, resolv = (lab.directory / name for name in ("policy.yaml", "secrets", "resolv.conf"))
    policy_file.write_text(json.dumps(policy))
    resolv.write_text(f"nameserver {address}\n")
    secrets.mkdir()
    (secrets / "anthropic").write_text(lab.secret)
    shutil.copy(lab.ca.cert, secrets / "upstream-ca")

    def start(name, *arguments, **options):
        network = [f"--network=ns:{host.path}", f"--volume={resolv}:/etc/resolv.conf:ro", "--no-hosts"]
        return engine.run(*network, *options_of(services()[name], policy_file), *arguments, **options)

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
    start("proxy", "--detach", "--name=proxy", f"--volume={secrets}:/run/secrets:ro", IMAGE)
    wait_for(lambda: "penstock: ready" in engine.podman("logs", "proxy").stderr, "the proxy")
    assert engine.podman("inspect", "--format={{.Config.User}}", "proxy").stdout.strip() == f"{PROXY_UID}:{PROXY_UID}"

    allowed = in_sandbox("curl", "-sSf", site.url())
    assert allowed.returncode == 0, allowed.stderr
    assert site.only_request.header("x-api-key") == lab.secret
    assert "is not allowed" in in_sandbox("curl", "-sS", "https://other.test/").stdout
    assert {name for name, _ in lab.dns.queries} == {site.host}
    assert in_sandbox("ls", "-A", "/etc/penstock-trust").stdout == "bundle.pem\n"
    assert in_sandbox("bash", "-c", "echo $(</etc/penstock-trust/bundle.pem)").stdout.count("PRIVATE KEY") == 0

    engine.podman("kill", "proxy")
    assert in_sandbox("curl", "-sSk", f"https://{address}/").returncode == 7  # Could not connect.
    assert not direct_datagram_arrives("after-the-rules")
    assert len(site.connections) == 1


def test_the_compose_file_is_valid(lab):
    has_plugin = shutil.which("docker") and lab.run("docker", "compose", "version", check=False).returncode == 0
    compose = ["docker", "compose"] if has_plugin else ["docker-compose"]
    env = lab.env | {"ANTHROPIC_KEY_FILE": str(lab.directory / "key")}
    sandbox = yaml.safe_load(lab.run(*compose, "-f", DOCKER / "compose.yaml", "config", env=env).stdout)["services"]
    assert "secrets" not in sandbox["sandbox"] and len(sandbox["sandbox"]["volumes"]) == 1


def test_the_pod_keeps_keys_and_privileges_from_the_sandbox(lab):
    config, pod = yaml.safe_load_all((DOCKER / "kubernetes.yaml").read_text())
    assert yaml.safe_load(config["data"]["policy.yaml"]) == yaml.safe_load((DOCKER / "policy.yaml").read_text())
    firewall, _, proxy = pod["spec"]["initContainers"]
    (sandbox,) = pod["spec"]["containers"]
    rules = lab.run(PENSTOCK, "firewall", "print", *firewall["args"][2:], "--policy", DOCKER / "policy.yaml").stdout
    assert f" {proxy['securityContext']['runAsUser']} " in rules and proxy["restartPolicy"] == "Always"
    assert sandbox["securityContext"]["runAsUser"] not in (0, PROXY_UID)
    assert sandbox["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert [mount["name"] for mount in sandbox["volumeMounts"]] == ["trust"]
    assert {each["name"]: each["value"] for each in sandbox["env"]} == services()["sandbox"]["environment"]


def test_the_systemd_unit_is_valid(lab):
    unit = lab.directory / "penstock.service"
    unit.write_text((ROOT / "configs" / unit.name).read_text().replace("/usr/local/bin/penstock", str(PENSTOCK)))
    assert unit.name not in lab.run("systemd-analyze", "verify", unit).stderr
