"""The Helm chart, as helm renders it and a real API server judges it. Nothing runs its pods."""

import copy
import json
import re
import shutil
import socket
import subprocess

import pytest
import yaml
from harness.faults import is_sanitized
from harness.network import bound_socket
from harness.protocols.wire import Client
from harness.support import PATH, PENSTOCK, ROOT, new_secret, unavailable, wait_for
from harness.topology import Host, address_pair, assign

CHART = ROOT / "docker/chart"
PAGE = (ROOT / "docs/reference/deployment.md").read_text().split("\n## Kubernetes\n")[1]
POLICY = re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1]
PACKAGES = ["kubernetes-helm", "kubernetes-server", "kubernetes-client", "etcd"]
SEARCHED = ":".join([*(f"{ROOT}/.cache/{package}/bin" for package in PACKAGES), PATH])

COMMON = {"image": "registry.test/penstock:1", "policy": POLICY, "secretName": "keys"}
SANDBOXES = [{"namespace": "sandboxes"}, {"namespace": "penstock", "labels": {"role": "sandbox"}}]
GATEWAY = COMMON | {"mode": "gateway", "caSecretName": "ca"}
GATEWAY["gateway"] = {"from": ["10.244.0.0/16"], "sandboxes": SANDBOXES}
SIDECAR = COMMON | {"mode": "sidecar", "sidecar": {"sandbox": {"image": "registry.test/sandbox:1"}}}
PEERS = [{"podSelector": {"matchLabels": {"role": "operator"}}}]
ADMIN = {"tokenKey": "token", "from": PEERS}
WORK = [{"name": "work", "mountPath": "/work"}]
OPTIONAL = {
    "teams": {"a": "tools:\n  a-coder: {allow: GET a.test}\n", "b": "tools: {}"},
    "server": {"store": "redis://store.test", "max_connections": 1000000},
    "caSecretName": "ca",
    "bindAddress": "[::]",
    "imagePullSecrets": [{"name": "registry"}],
    "env": [{"name": "HOOK", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "hook"}}}],
    "volumes": [{"name": "work", "emptyDir": {}}],
    "volumeMounts": WORK,
    "podAnnotations": {"team": "platform"},
    "nodeSelector": {"pool": "egress"},
    "tolerations": [{"key": "egress", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {}},
    "gateway": {"port": 8080, "clusterIP": "10.96.0.9", "metricsFrom": PEERS, "admin": ADMIN},
    "sidecar": {"sandbox": {"user": 1000000, "env": [{"name": "A", "value": "1"}], "volumeMounts": WORK}},
}


def merged(base, more):
    both = {key: merged(base[key], more[key]) for key in base.keys() & more.keys() if isinstance(base[key], dict)}
    return base | more | both


VARIANTS = {"gateway": GATEWAY, "sidecar": SIDECAR}
VARIANTS |= {f"full-{mode}": merged(values, OPTIONAL) for mode, values in VARIANTS.items()}


@pytest.fixture(autouse=True)
def only_in_the_release_build():
    if is_sanitized():
        pytest.skip("this tests the chart and not the program; the release build's run has it")


def tool(name):
    why = f"needs {name}, which scripts/test installs from conda-forge if micromamba is there"
    return shutil.which(name, path=SEARCHED) or unavailable(why)


def template(lab, values, **options):
    command = ("template", "test", CHART, "--namespace=penstock", "--kube-version=1.29.0", "--values=-")
    return lab.run(tool("helm"), *command, input=json.dumps(values), **options)


def render(lab, values):
    return [each for each in yaml.safe_load_all(template(lab, values).stdout) if each]


def only(kind, objects):
    (found,) = [each for each in objects if each["kind"] == kind]
    return found


def pod_of(objects):
    return only("Deployment", objects)["spec"]["template"]


def mount_policy(objects, directory):
    """Lays the ConfigMap out as the pod's volume asks."""
    (volume,) = [each for each in pod_of(objects)["spec"]["volumes"] if each["name"] == "policy"]
    for item in volume["configMap"]["items"]:
        (directory / item["path"]).parent.mkdir(exist_ok=True)
        (directory / item["path"]).write_text(only("ConfigMap", objects)["data"][item["key"]])
    return directory / "policy.yaml"


def start(lab, name, *command, **options):
    """Returns a function that gives the process's output so far, and fails if it has ended."""
    log = lab.directory / f"{name}.log"
    with open(log, "w") as file:
        options = {"env": lab.env, "cwd": lab.directory, "stdin": subprocess.DEVNULL} | options
        process = subprocess.Popen(command, stdout=file, stderr=file, **options)
    lab.callback(process.wait)
    lab.callback(process.kill)

    def output():
        assert process.poll() is None, log.read_text()[-4000:]
        return log.read_text()

    return output


class Cluster:
    """kube-apiserver on loopback, and etcd on Unix sockets."""

    def __init__(self, lab):
        self.lab = lab
        etcd, peer = "unix://etcd:1", "unix://etcd:2"
        sockets = [f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}"]
        sockets += [f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"]
        start(lab, "etcd", tool("etcd"), *sockets, "--enable-grpc-gateway=false")
        wait_for((lab.directory / "etcd:1").exists, "etcd to listen")

        holder = lab.enter_context(bound_socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)  # The server cannot take port 0.
        port, identity, token = holder.getsockname()[1], lab.ca.issue("127.0.0.1"), new_secret()
        (lab.directory / "tokens").write_text(f"{token},admin,1,system:masters\n")
        settings = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "permit-port-sharing": "true",
            "tls-cert-file": identity.cert,
            "tls-private-key-file": identity.key,
            "token-auth-file": "tokens",
            "service-account-issuer": "https://cluster.test",
            "service-account-key-file": identity.cert,
            "service-account-signing-key-file": identity.key,
            "service-cluster-ip-range": "10.96.0.0/24",
        }
        output = start(lab, "api", tool("kube-apiserver"), *(f"--{key}={value}" for key, value in settings.items()))

        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(lab.ca.cert)}
        configuration = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (lab.directory / "kubeconfig").write_text(json.dumps(configuration))
        self.env = lab.env | {"KUBECONFIG": str(lab.directory / "kubeconfig"), "PATH": SEARCHED}
        wait_for(lambda: "Serving securely" in output(), "the API server to listen")
        wait_for(lambda: self.kubectl("get", "--raw=/readyz", check=False).returncode == 0, "the API server")

    def kubectl(self, *arguments, **options):
        return self.lab.run(tool("kubectl"), *arguments, env=self.env, **options)

    def judge(self, objects):
        command = ("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-")
        return self.kubectl(*command, input=yaml.safe_dump_all(objects), check=False)


def test_an_api_server_takes_the_docs_commands_and_each_variant_but_nothing_broken(lab):
    tool("helm")
    cluster = Cluster(lab)
    (lab.directory / "docker").symlink_to(CHART.parent)
    (lab.directory / "policy.yaml").write_text(POLICY)
    (lab.directory / "anthropic.key").write_text(lab.secret)
    shutil.copy(lab.ca.cert, lab.directory / "ca.pem")
    shutil.copy(lab.ca.key, lab.directory / "ca.key")
    done = lab.run("sh", "-ec", "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)), env=cluster.env)
    assert done.stdout.count("STATUS: deployed") == 2 and re.search(r"http://10\.96\.0\.\d+:3128", done.stdout)

    for name, values in VARIANTS.items():
        judged = cluster.judge(render(lab, values))
        assert judged.returncode == 0, f"{name}: {judged.stderr}"

    gateway, sidecar = (only("Deployment", render(lab, values)) for values in (GATEWAY, SIDECAR))
    for change, complaint in [({"readynessProbe": {}}, "unknown field"), ({"name": "Proxy"}, "Invalid value")]:
        broken = copy.deepcopy(gateway)
        broken["spec"]["template"]["spec"]["containers"][0] |= change
        judged = cluster.judge([broken])
        assert judged.returncode != 0 and complaint in judged.stderr

    cluster.kubectl("label", "namespace", "penstock", "pod-security.kubernetes.io/warn=restricted")
    wait_for(lambda: "violate PodSecurity" in cluster.judge([sidecar]).stderr, "the firewall's container to be named")
    assert sidecar["spec"]["template"]["spec"]["initContainers"].pop(0)["name"] == "firewall"
    for restricted in (gateway, sidecar):
        judged = cluster.judge([restricted])
        assert judged.returncode == 0, judged.stderr


@pytest.mark.parametrize("name", VARIANTS)
def test_the_policy_passes_check_and_its_files_are_mounted_as_directories(lab, name):
    objects = render(lab, VARIANTS[name])
    policy = mount_policy(objects, lab.directory)
    assert "0 warnings" in lab.run(PENSTOCK, "check", "--policy", policy).stdout
    assert policy.read_text().startswith(POLICY)
    teams = {file.stem: file.read_text() for file in lab.directory.glob("teams/*.yaml")}
    assert teams == VARIANTS[name].get("teams", {})

    pod = pod_of(objects)["spec"]
    containers = pod["containers"] + pod.get("initContainers", [])
    assert "subPath" not in json.dumps(pod) and all(each["resources"]["limits"] for each in containers)
    (proxy,) = [each for each in containers if each["name"] == "proxy"]
    mounted = {mount["mountPath"] for mount in proxy["volumeMounts"]}
    assert set(re.findall(r"(/(?:run|state)\b[\w/-]*?)/[\w.]+\b(?![/-])", policy.read_text())) <= mounted
    metrics = yaml.safe_load(policy.read_text())["server"]["metrics"]
    assert all(metrics.endswith(f":{proxy[key]['httpGet']['port']}") for key in proxy if key.endswith("Probe"))


def test_sandboxes_reach_only_the_gateways_port_and_only_they_reach_it(lab):
    objects = render(lab, GATEWAY)
    gateway, *sandboxes = [each for each in objects if each["kind"] == "NetworkPolicy"]
    selector, ports = gateway["spec"]["podSelector"], [{"protocol": "TCP", "port": 3128}]
    assert selector["matchLabels"].items() <= pod_of(objects)["metadata"]["labels"].items()
    assert only("Service", objects)["spec"]["selector"] == selector["matchLabels"]
    assert only("PodDisruptionBudget", objects)["spec"]["selector"] == selector

    def peer(namespace, pods):
        return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}, "podSelector": pods}

    confined = [("sandboxes", {}), ("penstock", {"matchLabels": {"role": "sandbox"}})]
    assert gateway["spec"]["ingress"] == [{"ports": ports, "from": [peer(*each) for each in confined]}]
    rules = {"policyTypes": ["Ingress", "Egress"], "egress": [{"ports": ports, "to": [peer("penstock", selector)]}]}
    expected = [(namespace, rules | {"podSelector": pods}) for namespace, pods in confined]
    assert [(each["metadata"]["namespace"], each["spec"]) for each in sandboxes] == expected


def test_the_pod_keeps_keys_and_privileges_from_the_sandbox(lab):
    pod = pod_of(render(lab, SIDECAR | {"caSecretName": "ca"}))["spec"]
    firewall, _, proxy = pod["initContainers"]
    (sandbox,) = pod["containers"]
    uid = proxy["securityContext"]["runAsUser"]
    assert firewall["args"][-2:] == ["--uid", str(uid)] and proxy["restartPolicy"] == "Always"
    assert sandbox["securityContext"]["runAsUser"] not in (0, uid)
    assert sandbox["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert [mount["name"] for mount in sandbox["volumeMounts"]] == ["trust"]
    assert not pod["automountServiceAccountToken"]
    in_compose = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]["sandbox"]["environment"]
    del in_compose["ANTHROPIC_API_KEY"]
    assert {each["name"]: each["value"] for each in sandbox["env"]} == in_compose


@pytest.mark.private_network
def test_a_node_can_probe_the_sidecar_through_its_firewall(lab):
    objects = render(lab, SIDECAR | {"policy": "version: 1\ntools: {default: {}}\n"})
    firewall, _, proxy = pod_of(objects)["spec"]["initContainers"]
    uid, probe = proxy["securityContext"]["runAsUser"], proxy["startupProbe"]["httpGet"]
    home = lab.scratch("/tmp")  # The proxy's user must reach it.
    shutil.chown(home, uid)
    policy = mount_policy(objects, home)
    policy.write_text(policy.read_text().replace("/state/", f"{home}/"))

    node, pod = Host(lab), Host(lab)
    node.attach("pod", pod, number=0)
    node.ip(*assign("pod", 0, 1))
    pod.run(PENSTOCK, *firewall["args"], "--policy", policy)
    with pod.entered():
        options = {"env": {"XDG_STATE_HOME": str(home)}, "cwd": home, "user": uid}
        output = start(lab, "proxy", shutil.copy(PENSTOCK, home / "program"), "serve", "--policy", policy, **options)
    wait_for(lambda: "penstock: ready" in output(), "the proxy")
    client = Client(node.connect(address_pair(0, 2)[0], probe["port"]), "localhost")
    assert client.request("GET", probe["path"]).status == 200


@pytest.mark.parametrize("seconds, written, grace", [(None, None, 35), (600, "600s", 610)])
def test_the_grace_period_outlasts_the_drain(lab, seconds, written, grace):
    objects = render(lab, GATEWAY | {"drainTimeoutSeconds": seconds})
    assert pod_of(objects)["spec"]["terminationGracePeriodSeconds"] == grace
    assert yaml.safe_load(mount_policy(objects, lab.directory).read_text())["server"].get("drain_timeout") == written


def test_only_what_a_reload_would_refuse_replaces_the_pods(lab):
    def pod(**changes):
        return pod_of(render(lab, GATEWAY | {"teams": {"a": "tools: {}"}} | changes))

    before = pod()
    assert pod(policy=POLICY.replace("pypi", "npm"), teams={"a": "tools: {a-1: {}}"}) == before
    assert pod(server={"store": "redis://store.test"}) != before
    assert pod(policy=POLICY + "upstream: {resolvers: [10.0.0.2]}\n") != before


@pytest.mark.parametrize(
    "base, change, complaints",
    [
        ({}, {}, ["set mode", "set image", "--set-file policy"]),
        (COMMON, {"mode": "gateway"}, ["set caSecretName", "set gateway.from", "set gateway.sandboxes"]),
        (COMMON, {"mode": "sidecar", "secretName": ""}, ["set sidecar.sandbox.image", "set secretName"]),
        (GATEWAY, {"policy": "policy.yaml"}, ["not a YAML mapping"]),
        (GATEWAY, {"policy": '{"version": 1}'}, ["start of a line"]),
        (GATEWAY, {"policy": POLICY + "server: {workers: 1}"}, ["take `server` out"]),
        (GATEWAY, {"policy": POLICY + "audit: {path: a.jsonl}"}, ["audit.path needs"]),
        (GATEWAY, {"server": {"drain_timeout": "1m"}}, ["from drainTimeoutSeconds"]),
        (GATEWAY, {"gateway": {"sandboxes": [{"namespace": "penstock"}]}}, ["the gateway itself"]),
        (GATEWAY, {"gateway": {"admin": {"tokenKey": "t"}}}, ["set both", "set server.store"]),
        (GATEWAY, {"gateway": {"replica": 3}, "teams": {"../a": ""}}, ["schema", "replica", "../a"]),
        (SIDECAR, {"sidecar": {"sandbox": {"user": 65532}}}, ["which the firewall lets out"]),
        (SIDECAR, {"sidecar": {"sandbox": {"volumeMounts": [{"name": "secrets"}]}}}, ["must not name secrets"]),
    ],
)
def test_bad_values_are_explained(lab, base, change, complaints):
    done = template(lab, merged(base, change), check=False)
    assert done.returncode != 0 and [each for each in complaints if each not in done.stderr] == [], done.stderr
