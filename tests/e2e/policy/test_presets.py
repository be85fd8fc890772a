"""The presets, `penstock presets` and `penstock init`.

Servers that stand in for a real host are on loopback, where the lab's own resolver says that host is."""

import json
import secrets
import sys

import pytest
import yaml
from harness.network import LOOPBACK
from harness.protocols.wire import response
from harness.services.registries import WHEEL, serve_a_package, serve_a_wheel
from harness.support import PENSTOCK, ROOT
from protocols.test_git import Git, seeded_server

LAYER = "registry-v2/docker/registry/v2/blobs/sha256/ab/ab12/data"
GEMINI = "generativelanguage.googleapis.com"
# What each allows, and what it must not.
CASES = {
    "pypi": (
        ["GET pypi.org/simple/six/", "GET files.pythonhosted.org/packages/a/six.whl"],
        ["POST upload.pypi.org/legacy/", "POST pypi.org/legacy/", "PUT files.pythonhosted.org/a"],
    ),
    "cargo": (
        ["GET index.crates.io/se/rd/serde", "GET crates.io/api/v1/crates", "GET static.crates.io/crates/a/1/download"],
        ["PUT crates.io/api/v1/crates/new", "DELETE crates.io/api/v1/crates/a/1/yank", "GET crates.io/api/v1/me"],
    ),
    "go": (
        ["GET proxy.golang.org/rsc.io/quote/@v/list", "GET storage.googleapis.com/proxy-golang-org-prod/a.zip"],
        ["GET storage.googleapis.com/other/a.zip", "PUT storage.googleapis.com/proxy-golang-org-prod/a.zip"],
    ),
    "maven": (
        [
            "GET repo.maven.apache.org/maven2/a/1/a-1.pom",
            "GET plugins.gradle.org/m2/a/1/a-1.pom",
            "GET services.gradle.org/distributions/gradle-9.0-bin.zip",
        ],
        ["PUT repo.maven.apache.org/maven2/a/1/a-1.pom", "GET github.com/a/b"],
    ),
    "npm": (
        ["GET registry.test/@a%2fb", "POST registry.test/-/npm/v1/security/advisories/bulk"],
        ["PUT registry.test/@a%2fb", "POST registry.test/-/v1/login", "DELETE registry.test/a/-rev/1"],
    ),
    "docker-hub": (
        [
            "GET auth.docker.io/token",
            "GET registry-1.docker.io/v2/",
            "HEAD registry-1.docker.io/v2/library/debian/manifests/12",
            f"GET production.cloudfront.docker.com/{LAYER}",
        ],
        [
            "POST registry-1.docker.io/v2/a/b/blobs/uploads/",
            "PUT registry-1.docker.io/v2/a/b/manifests/1",
            f"GET other.r2.cloudflarestorage.com/{LAYER}",
        ],
    ),
    "huggingface": (
        [
            "HEAD huggingface.co/gpt2/resolve/main/config.json",
            "GET huggingface.co/datasets/a/b/resolve/refs%2Fconvert%2Fparquet/c.parquet",
            "GET huggingface.co/api/models/a/b/revision/main",
            "GET huggingface.co/api/models/a/b/xet-read-token/main",
            "POST huggingface.co/api/datasets/a/b/paths-info/main",
            "POST huggingface.co/api/datasets/a/b/paths-info/refs%2Fconvert%2Fparquet",
            "POST huggingface.co/api/models/gpt2/paths-info/refs%2Fpr%2F1",
            "GET huggingface.co/datasets/squad/resolve/main/a.json",
            "GET huggingface.co/kernels/a/b/resolve/main/c.so",
            "GET cas-server.xethub.hf.co/v1/reconstructions/ab12",
            "GET us.aws.cdn.hf.co/xet-bridge-us/ab12",
        ],
        [
            "GET huggingface.co/api/models/a/b/xet-write-token/main",
            "POST huggingface.co/api/models/a/b/commit/main",
            "POST huggingface.co/api/models/a/paths-info/commit/main",
            "GET huggingface.co/api/models/a/commits/xet-write-token/main",
            "POST huggingface.co/api/repos/create",
            "POST huggingface.co/api/jobs/a/b/paths-info/main",
            "POST cas-server.xethub.hf.co/v1/shards",
            "GET a-b.hf.space/",
        ],
    ),
    "github-read": (
        [
            "POST github.com/a/b.git/git-upload-pack",
            "GET api.github.com/repos/a/b/issues",
            "GET codeload.github.com/a/b/tar.gz/main",
            "GET release-assets.githubusercontent.com/github-production-release-asset/1/ab12",
        ],
        [
            "POST github.com/a/b.git/git-receive-pack",
            "POST github.com/a/b.git/info/lfs/objects/batch",
            "POST api.github.com/graphql",
            "POST api.github.com/gists",
            "GET objects.githubusercontent.com/other/1",
        ],
    ),
    "anthropic": (
        ["POST api.anthropic.com/v1/messages", "GET api.anthropic.com/v1/models"],
        ["POST api.anthropic.com/v1/files", "GET api.anthropic.com/v1/messages/batches"],
    ),
    "openai": (
        ["POST api.openai.com/v1/chat/completions", "POST api.openai.com/v1/responses"],
        ["POST api.openai.com/v1/files", "GET api.openai.com/v1/responses/1"],
    ),
    "claude-code": (
        ["POST api.anthropic.com/v1/messages", "POST platform.claude.com/v1/oauth/token"],
        ["POST api.anthropic.com/api/oauth/claude_cli/create_api_key", "POST api.anthropic.com/v1/files"],
    ),
    "codex": (
        [
            "WEBSOCKET api.openai.com/v1/responses",
            "POST chatgpt.com/backend-api/codex/responses",
            "GET chatgpt.com/backend-api/wham/accounts/check",
            "GET chatgpt.com/backend-api/wham/config/bundle",
            "POST auth.openai.com/api/accounts/deviceauth/token",
        ],
        [
            "GET chatgpt.com/backend-api/conversations",
            "POST chatgpt.com/backend-api/wham/tasks",
            "POST ab.chatgpt.com/otlp/v1/metrics",
            "GET github.com/openai/plugins.git/info/refs",
        ],
    ),
    "gemini": (
        [f"POST {GEMINI}/v1beta/models/a:streamGenerateContent", f"GET {GEMINI}/v1/models"],
        [f"POST {GEMINI}/upload/v1beta/files", f"POST {GEMINI}/v1beta/models/a:batchGenerateContent"],
    ),
    "gemini-cli": (
        [f"POST {GEMINI}/v1beta/models/a:countTokens", "POST cloudcode-pa.googleapis.com/v1internal:loadCodeAssist"],
        ["POST cloudcode-pa.googleapis.com/v1internal:recordCodeAssistMetrics", "GET www.googleapis.com/drive/v3"],
    ),
}
MODELS = {"anthropic", "openai", "gemini", "claude-code", "codex", "gemini-cli"}
NAMES = sorted([*CASES, "apt"])


@pytest.fixture
def penstock(lab):
    (lab.directory / ".npmrc").write_text("registry=https://registry.test/\n")
    return lambda *arguments, **options: lab.run(PENSTOCK, *arguments, **options)


def preset(name, **keys):
    return {"preset": name, "addresses": LOOPBACK, **keys}


def stand_ins(lab, *hosts):
    return [lab.upstream(host, address=f"127.0.1.{number}", port=443) for number, host in enumerate(hosts, 1)]


def write_policy(lab, rule, **sections):
    policy = {"version": 1, "tools": {"default": {"allow": [rule]}}, **sections}
    (lab.directory / "p.json").write_text(json.dumps(policy))
    return "--policy", "p.json"


@pytest.mark.parametrize("name", CASES)
def test_what_a_preset_allows(lab, penstock, name):
    tests = [{"request": r, "expect": word} for word, group in zip(("allow", "deny"), CASES[name]) for r in group]
    assert "0 warnings" in penstock("check", *write_policy(lab, {"preset": name}, tests=tests)).stdout


def test_read_only_presets_have_no_write_but_the_posts_that_only_ask(penstock):
    asking = ("/-/npm/v1/security/", "s/*/*/paths-info/", "[^/]+/paths-info/", "/*/*/git-upload-pack")
    for name in set(NAMES) - MODELS:
        sections = yaml.safe_load(penstock("presets", name).stdout)
        for section, rule in [(section, rule) for section, rules in sections.items() for rule in rules]:
            method, *paths = rule.split() if isinstance(rule, str) else (rule["methods"], *rule["paths"])
            only_asks = section != "storage" and all(any(each in path for each in asking) for path in paths)
            assert method == "GET" or (method == "POST" and only_asks), (name, rule)


@pytest.mark.parametrize(
    "name, given, withheld",
    [
        ("docker-hub", "GET auth.docker.io/token", "GET registry-1.docker.io/v2/"),
        ("huggingface", "GET huggingface.co/api/whoami-v2", "GET cas-server.xethub.hf.co/v1/reconstructions/1"),
        ("github-read", "GET api.github.com/user", "GET codeload.github.com/a/b/zip/main"),
        ("github-read", "GET github.com/a/b", "GET raw.githubusercontent.com/a/b/main/c"),
        ("claude-code", "POST api.anthropic.com/v1/messages", "POST platform.claude.com/v1/oauth/token"),
        ("codex", "POST api.openai.com/v1/responses", "POST chatgpt.com/backend-api/codex/responses"),
    ],
)
def test_a_credential_reaches_only_the_api(lab, penstock, name, given, withheld):
    policy = write_policy(lab, {"preset": name, "credential": "key"}, credentials={"key": {"source": {"env": "KEY"}}})
    answers = [json.loads(penstock("explain", *policy, "--json", *each.split()).stdout) for each in (given, withheld)]
    assert [answer.get("credential") for answer in answers] == ["key", None]


def test_npm_installs_and_audits_but_cannot_publish(lab):
    registry, mine = lab.upstream("registry.test"), lab.directory / "mine"
    mine.mkdir()
    (mine / "package.json").write_text(json.dumps({"name": "demo", "version": "1.0.0"}))
    serve_a_package(registry, mine / "package.json")
    login = f"//{registry.authority}/:_authToken=none"
    (lab.directory / ".npmrc").write_text(f"registry={registry.url()}\n{login}\nupdate-notifier=false\n")
    proxy = lab.proxy(preset("npm", credential="key"), credentials={"key": {"source": {"env": "API_KEY"}}})
    npm, sandbox = ("npm", "--globalconfig", "none"), proxy.sandbox_environment(lab.env)

    lab.run(*npm, "install", "demo", "--audit", "--prefix", "app", env=sandbox)
    assert (lab.directory / "app/node_modules/demo/package.json").exists()
    assert proxy.audit.one(method="POST", path="/-/npm/v1/security/advisories/bulk")["status"] == 200
    assert {request.header("Authorization") for request in registry.requests} == {f"Bearer {lab.secret}"}

    (mine / "package.json").write_text(json.dumps({"name": "demo", "version": "2.0.0"}))
    refused = lab.run(*npm, "publish", "./mine", env=sandbox, check=False)
    assert refused.returncode != 0 and "403" in refused.stderr
    assert proxy.audit.one(method="PUT")["reason"] == "method_not_allowed"
    assert {request.method for request in registry.requests} == {"GET", "POST"}


@pytest.mark.parametrize("place", ["mirror", pytest.param("pypi.org", marks=pytest.mark.private_network)])
def test_pip_installs_through_a_redirect_but_twine_cannot_publish(lab, place):
    if place == "mirror":
        index, storage = lab.upstream("index.test"), lab.upstream("storage.test")
        rule, upload = preset("pypi", host=[index.url(), storage.url()]), index
    else:
        index, storage, upload = stand_ins(lab, "pypi.org", "files.pythonhosted.org", "upload.pypi.org")
        rule = preset("pypi")
    (lab.directory / WHEEL).write_bytes(serve_a_wheel(index, storage))
    proxy = lab.proxy(rule)
    sandbox = proxy.sandbox_environment(lab.env) | {"PIP_CONFIG_FILE": "/dev/null"}

    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    lab.run(*pip, "install", "--index-url", index.url("/simple/"), "--target", "app", "demo", env=sandbox)
    assert (lab.directory / "app/demo.py").exists() and storage.only_request.target.endswith(WHEEL)

    twine = ("twine", "upload", "--non-interactive", "-u", "me", "-p", "word", "--repository-url")
    refused = lab.run(*twine, upload.url("/legacy/"), WHEEL, env=sandbox, check=False)
    assert refused.returncode != 0 and "403" in refused.stdout + refused.stderr
    assert proxy.audit.one(method="POST")["decision"] == "deny"
    assert {request.method for request in index.requests + upload.requests} == {"GET"}


@pytest.mark.private_network
def test_a_redirect_to_a_shared_storage_host_is_covered_by_path(lab):
    modules, storage = stand_ins(lab, "proxy.golang.org", "storage.googleapis.com")
    modules.reply(lambda request: response(b"", "302 Found", {"Location": storage.url(request.target)}))
    proxy = lab.proxy(preset("go", credential="key"), credentials={"key": {"source": {"env": "API_KEY"}}})
    lab.curl(proxy, "-fL", modules.url("/proxy-golang-org-prod/a.zip"))
    assert modules.only_request.header("Authorization") and not storage.only_request.header("Authorization")
    assert lab.curl(proxy, "-fL", modules.url("/other/a.zip"), check=False).returncode != 0
    assert proxy.fetch(storage, "PUT", "/proxy-golang-org-prod/a.zip").outcome == "method_not_allowed"
    assert len(storage.requests) == 1


@pytest.mark.private_network
def test_github_read_clones_but_cannot_push(lab):
    server, (github,) = seeded_server(lab), stand_ins(lab, "github.com")
    (server.repository.parent / "acme").symlink_to(".")
    github.script = server.upstream.script
    git = Git(lab, lab.proxy(preset("github-read")))
    git("clone", github.url("/acme/repo.git"), "clone")
    git.commit("clone", 100)
    assert git("-C", "clone", "push", check=False).returncode != 0
    assert git.head(server.repository) != git.head("clone")
    assert not any(request.target.endswith("/git-receive-pack") for request in github.requests)


@pytest.mark.private_network
def test_only_a_sign_in_may_carry_a_token_in_its_body(lab):
    sign_in, api = stand_ins(lab, "platform.claude.com", "api.anthropic.com")
    proxy, token = lab.proxy(preset("claude-code")), f"sk-ant-ort01-{secrets.token_urlsafe(69)}AA"
    for url in (sign_in.url("/v1/oauth/token"), api.url("/v1/messages")):
        lab.curl(proxy, "-f", "--json", json.dumps({"refresh_token": token}), url)
    assert token.encode() in sign_in.only_request.body and token.encode() not in api.only_request.body


def test_run_proposes_the_narrowest_preset(runner):
    wanted = {
        "-d {} https://api.openai.com/v1/responses": "openai",
        "-d {} https://chatgpt.com/backend-api/codex/responses": "codex",
        "-d {} https://api.anthropic.com/v1/messages": "anthropic",
        "https://downloads.claude.ai/latest": "claude-code",
        "https://registry-1.docker.io/v2/": "docker-hub",
        "https://huggingface.co/a/b/resolve/main/c": "huggingface",
        "https://api.github.com/repos/a/b": "github-read",
    }
    summary = runner.sh("; ".join(f"curl -s {request}" for request in wanted)).stderr
    assert [line.split()[-1] for line in summary.splitlines() if "to allow: --preset" in line] == list(wanted.values())


def test_presets_lists_and_shows_them(penstock):
    assert [line.split()[0] for line in penstock("presets").stdout.splitlines()] == NAMES
    assert [each["name"] for each in json.loads(penstock("presets", "--json").stdout)["presets"]] == NAMES
    assert penstock("presets", "PyPI").stdout == (ROOT / "configs/presets/pypi.yaml").read_text()
    assert penstock("presets", "npm").stdout.endswith("# On this machine: https://registry.test\n")
    shown = json.loads(penstock("presets", "pypi", "--json").stdout)
    assert [rule["host"] for rule in shown["rules"]] == ["pypi.org", "files.pythonhosted.org"]
    unknown = penstock("presets", "pyip", check=False)
    assert unknown.returncode == 2 and "'pypi'" in unknown.stderr
    assert all(f"| `{name}` |" in (ROOT / "docs/reference/presets.md").read_text() for name in NAMES)


@pytest.mark.parametrize("registry", ["https://{}npm.test:8443/a", "http://{}10.1.2.3/a", "https://{}[fd00::1]:8443/a"])
def test_init_writes_the_operators_registry_where_the_policy_is_looked_for(lab, penstock, registry):
    (lab.directory / ".npmrc").write_text(f"registry={registry.format(f'me:{lab.secret}@')}/\n")
    file = lab.directory / "config/penstock/policy.yaml"
    assert penstock("init").stdout == f"wrote {file}\n"
    assert lab.secret not in file.read_text()
    (lab.directory / ".npmrc").unlink()
    assert f"{file}: ok" in penstock("check").stdout
    assert str(file) in penstock("explain", "GET", registry.format("") + "/left-pad").stdout
    penstock("explain", "GET", "https://pypi.org/simple/six/")


def test_init_takes_presets_and_keeps_a_key_that_is_set_in_the_proxy(lab, penstock):
    flags = [f"--preset={name}" for name in ("claude-code", "anthropic", "codex", "Codex")]
    assert "--policy" in penstock("init", *flags, "new/p.yaml", env=lab.env | {"ANTHROPIC_API_KEY": lab.secret}).stdout
    policy = yaml.safe_load((lab.directory / "new/p.yaml").read_text())
    keyed = [{"preset": name, "credential": "anthropic"} for name in ("claude-code", "anthropic")]
    assert policy["tools"]["default"]["allow"] == [*keyed, {"preset": "codex"}]
    assert policy["credentials"]["anthropic"]["source"] == {"env": "ANTHROPIC_API_KEY"}
    penstock("check", "--policy", "new/p.yaml")


def test_what_init_comments_out_loads(lab, penstock):
    text = penstock("init", "--preset", "openai", "-").stdout
    for start in ("- ", "credential:", "openai:"):
        assert f"# {start}" in text
        text = text.replace(f"# {start}", start)
    (lab.directory / "p.yaml").write_text(text)
    assert "0 warnings" in penstock("check", "--policy", "p.yaml").stdout


def test_init_never_overwrites(lab, penstock):
    for name in ("kept.yaml", "policy.schema.json"):
        (lab.directory / name).write_text("mine")
    (lab.directory / "link.yaml").symlink_to("absent.yaml")
    named = lab.env | {"PENSTOCK_POLICY": "kept.yaml"}
    for arguments in (["kept.yaml"], ["link.yaml"], ["--policy", "kept.yaml"], []):
        refused = penstock("init", *arguments, env=named, check=False)
        assert refused.returncode == 2 and "never overwrites" in refused.stderr
    assert "left as it is" in penstock("init", "new.yaml").stderr
    assert {(lab.directory / name).read_text() for name in ("kept.yaml", "policy.schema.json")} == {"mine"}
    assert not (lab.directory / "absent.yaml").exists()


def test_init_without_a_registry(lab, penstock):
    (lab.directory / ".npmrc").write_text("registry=file:///packages\n")
    for name, cause in (("npm", "name no registry"), ("pyip", "'pypi'")):
        refused = penstock("init", "--preset", name, "p.yaml", check=False)
        assert refused.returncode == 2 and cause in refused.stderr and not (lab.directory / "p.yaml").exists()
    penstock("init", "p.yaml")
    assert "# - {preset: npm" in (lab.directory / "p.yaml").read_text()
    penstock("check", "--policy", "p.yaml")
