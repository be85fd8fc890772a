"""`check`, `explain`, `env` and `ca`, through the binary. None of them opens a connection."""

import json
import os
import pty
import re
import secrets
import shlex
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[3]
BINARY = str(Path(os.environ.get("PENSTOCK", ROOT / "build" / "penstock")).resolve())

POLICY = """\
version: 1
tools:
  coder:
    match: {token: {env: CODER_TOKEN}}
    allow:
      - GET docs.test
      - {name: api, host: api.test, methods: POST, paths: /v1/**, credential: api}
    deny: [docs.test/private/**]
    env: {GREETING: "it's $HOME `id`", NO_PROXY: localhost}
  default:
    allow: [GET docs.test]
credentials:
  api: {source: {env: API_KEY}}
"""


class Commands:
    """Runs the binary in a directory that is also its home, with nothing inherited."""

    def __init__(self, directory):
        self.directory = directory
        self.environment = {
            "PATH": os.environ["PATH"], "HOME": str(directory), "PENSTOCK_POLICY": str(directory / "policy.yaml"),
        }
        self.write(POLICY)

    def write(self, policy):
        (self.directory / "policy.yaml").write_text(policy)

    def run(self, *arguments, code=0, stdout=subprocess.PIPE, **variables):
        done = subprocess.run([BINARY, *arguments], cwd=self.directory, env=self.environment | variables, text=True,
                              stdout=stdout, stderr=subprocess.PIPE, timeout=60)
        assert done.returncode == code, (done.stdout, done.stderr)
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)


@pytest.fixture
def cli(tmp_path):
    return Commands(tmp_path)


def test_help_and_version(cli):
    assert re.fullmatch(r"penstock \d+\.\d+\.\d+\n", cli.run("--version").stdout)
    overview = cli.run("--help").stdout
    for command in ("serve", "check", "explain", "env", "ca"):
        assert f"\n  {command} " in overview
        assert "--policy" in cli.run(command, "--help").stdout


@pytest.mark.parametrize("arguments, hint", [
    ("", "Usage"),
    ("chekc", "chekc"),
    ("check --verbose", "penstock check --help"),
    ("serve --json", "--json"),
    ("explain GET", "URL"),
    ("explain https://docs.test GET", "method comes first"),
    ("explain GET ftp://docs.test", "http, https, ws or wss"),
    ("explain --tool nobody GET docs.test", "coder, default"),
    ("check --policy missing.yaml", "missing.yaml"),
    ("--policy missing.yaml check", "missing.yaml"),
    ("env --tool coder", "CODER_TOKEN"),
])
def test_bad_usage_says_what_is_wrong(cli, arguments, hint):
    done = cli.run(*arguments.split(), code=2)
    assert hint in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("command", ["serve", "check", "explain GET docs.test", "env", "ca"])
def test_a_bad_policy_stops_every_command(cli, command):
    cli.write(POLICY.replace("methods:", "method:"))
    assert "policy.yaml:7:" in cli.run(*command.split(), code=2).stderr


def test_output_that_cannot_be_written_is_an_error(cli):
    with open("/dev/full", "w") as full:
        assert "stdout" in cli.run("ca", code=2, stdout=full).stderr


def test_check_needs_no_secret_and_writes_nothing(cli):
    done = cli.run("check")
    assert "ok: 2 tools, 4 rules, 0 warnings" in done.stdout
    assert done.stderr == ""
    assert os.listdir(cli.directory) == ["policy.yaml"]


def test_check_warns_and_still_passes(cli):
    cli.write(POLICY.replace("allow: [GET docs.test]", "allow: [docs.test, GET docs.test]"))
    assert re.search(r"warning: .*policy.yaml:11:\d+: rule default.allow\[1\] has no effect", cli.run("check").stderr)
    assert [warning["line"] for warning in cli.json("check")["warnings"]] == [11]


def test_check_runs_the_policys_tests(cli):
    cli.write(POLICY + """\
tests:
  - {tool: coder, request: "POST https://api.test/v1/x", expect: allow}
  - {tool: coder, request: "GET https://docs.test/", expect: deny}
  - {tool: default, request: "POST https://api.test/v1/x", expect: allow}
""")
    text = cli.run("check", code=1).stdout
    assert re.search(r"policy.yaml:16:\d+: test failed: expected deny .* coder.allow\[0\]", text)
    assert "1 of 3 tests passed" in text
    report = cli.json("check", code=1)
    assert report["ok"] is False
    assert [test["passed"] for test in report["tests"]] == [True, False, False]


def test_check_reports_a_bad_policy_in_json(cli):
    cli.write("version: 1\ntool: {}\n")
    report = cli.json("check", code=2)
    assert report["ok"] is False
    assert "policy.yaml:2:1" in report["error"]


@pytest.mark.parametrize("asked, expected", [
    ("post https://api.test/v1/x?q=1", {"decision": "allow", "rule": "api", "line": 7, "credential": "api"}),
    ("CONNECT api.test:443", {"decision": "allow", "rule": "api"}),
    ("CONNECT api.test:9999", {"decision": "deny", "reason": "port_not_allowed"}),
    ("POST http://api.test/v1/x", {"decision": "deny", "reason": "port_not_allowed", "credential": None}),
    ("GET docs.test/Private", {"decision": "deny", "reason": "denied_by_rule", "rule": "coder.deny[0]", "line": 8}),
    ("GET docs.test/a/%2e%2e/b", {"decision": "deny", "reason": "bad_request", "suggestion": None}),
    ("PUT docs.test/a", {"decision": "deny", "reason": "method_not_allowed", "suggestion": "PUT docs.test/a"}),
    ("GET other.test/a", {"decision": "deny", "reason": "host_not_allowed", "suggestion": "GET other.test"}),
])
def test_explain(cli, asked, expected):
    answer = cli.json("explain", "--tool", "coder", *asked.split(), code=int(expected["decision"] == "deny"))
    assert {key: answer.get(key) for key in expected} == expected


@pytest.mark.parametrize("host", ["10.0.0.1", "[::ffff:10.0.0.1]", "[64:ff9b::a00:1]", "169.254.169.254"])
def test_explain_checks_a_literal_address(cli, host):
    cli.write("version: 1\ntools: {default: {allow: ['*']}}\n")
    assert cli.json("explain", "GET", f"http://{host}/", code=1)["reason"] == "address_not_allowed"


@pytest.mark.parametrize("variables, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(cli, variables, coloured):
    screen, terminal = pty.openpty()
    try:
        cli.run("explain", "GET", "docs.test", stdout=terminal, **variables)
        assert (b"\x1b[" in os.read(screen, 4096)) == coloured
    finally:
        os.close(screen)
        os.close(terminal)


def test_env_survives_a_shell_and_holds_no_credential(cli):
    token, key = secrets.token_hex(8) + "@:/'", secrets.token_hex(16)
    exports = cli.run("env", "--tool", "coder", CODER_TOKEN=token, API_KEY=key).stdout
    assert key not in exports
    printed = subprocess.run(["sh", "-ec", exports + "env -0"], env={"PATH": os.environ["PATH"]}, text=True,
                             capture_output=True, check=True).stdout
    variables = dict(entry.split("=", 1) for entry in printed.split("\0") if entry)
    assert variables.items() >= cli.json("env", "--tool", "coder", CODER_TOKEN=token).items()
    assert variables["GREETING"] == "it's $HOME `id`"
    assert variables["NO_PROXY"] == "localhost"
    assert variables["API_KEY"] == "penstock-placeholder"
    url = urlsplit(variables["https_proxy"])
    assert (url.username, unquote(url.password), url.hostname, url.port) == ("coder", token, "127.0.0.1", 3128)


def test_env_gives_a_full_bundle_and_a_plain_no_proxy(cli):
    variables = cli.json("env")
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        assert variables[name] == "http://127.0.0.1:3128"
    assert not set(variables["NO_PROXY"]) & set("[]/")
    assert "API_KEY" not in variables
    for name in ("SSL_CERT_FILE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"):
        bundle = Path(variables[name]).read_text()
        assert cli.run("ca").stdout in bundle
        assert bundle.count("BEGIN CERTIFICATE") > 1
        assert "PRIVATE KEY" not in bundle


@pytest.mark.parametrize("listener, url", [
    ("{address: '[::1]:81', tool: coder}", "http://[::1]:81"),
    ("{address: '0.0.0.0:81', tool: coder, from: 10.0.0.0/8}", "http://127.0.0.1:81"),
    ("{address: '127.0.0.1:81', tool: coder, mode: transparent}", None),
])
def test_env_prefers_the_tools_own_listener(cli, listener, url):
    cli.write(POLICY + f"server: {{listen: [{{address: '127.0.0.1:3128'}}, {listener}]}}\n")
    assert cli.json("env", "--tool", "coder").get("HTTPS_PROXY") == url


def test_env_refuses_a_tool_that_no_listener_serves(cli):
    cli.write(POLICY + "server: {listen: {address: '127.0.0.1:81', tool: coder}}\n")
    assert "no client can be tool 'default'" in cli.run("env", code=2).stderr


def test_check_says_how_to_keep_a_tool_for_run_alone(cli):
    cli.write("version: 1\ntools: {default: {}, upload: {}}\n")
    assert "if it is only for `run --tool`, set `grant_only: true`" in cli.run("check").stderr
    cli.write("version: 1\ntools: {default: {}, upload: {grant_only: true}}\n")
    assert cli.run("check").stderr == ""


@pytest.mark.parametrize("arguments, words", [
    (["chek"], "unknown command 'chek'; use one of: run, "),
    (["grant"], "`penstock grant` needs one of: create, list, "),
    (["grant", "delete"], "unknown command 'delete'; use one of: create, "),
    (["check", "mine.yaml"], "write --policy mine.yaml"),
    (["audit", "verify"], "FILE is required; see `penstock audit verify --help`"),
])
def test_bad_usage_names_the_fix(cli, arguments, words):
    assert words in cli.run(*arguments, code=2).stderr


def test_ca_is_made_once_or_is_the_operators(cli):
    first = cli.run("ca").stdout
    assert first.startswith("-----BEGIN CERTIFICATE-----")
    assert cli.json("ca")["certificate"] == first

    other = cli.run("ca", XDG_STATE_HOME=str(cli.directory / "other")).stdout
    assert other != first
    first_bundle = Path(cli.json("env")["SSL_CERT_FILE"])
    cli.write(POLICY + "server: {ca: {cert: other/penstock/ca.pem, key: other/penstock/ca.key}}\n")
    assert cli.run("ca").stdout == other
    assert other in Path(cli.json("env")["SSL_CERT_FILE"]).read_text()
    assert first in first_bundle.read_text()


def test_the_manual_shows_real_output(cli):
    manual = (ROOT / "docs/reference/commands.md").read_text()
    cli.write(re.search(r"```yaml\n(.*?)```", manual, re.S)[1])
    examples = re.findall(r"^\$ penstock (.*)\n((?:[^$`].*\n)+)", manual, re.M)
    assert examples
    for command, shown in examples:
        assert cli.run(*shlex.split(command), code=int(shown.startswith("deny"))).stdout == shown


def test_a_value_that_yaml_cannot_read_unquoted_gets_that_advice(lab):
    (lab.directory / "a.yaml").write_text("version: 1\ntools:\n  a:\n    allow:\n      - host: a.test\n"
                                          "        paths: [re:/v1/notes?]\n")
    assert "quote" in lab.run(BINARY, "check", "--policy", "a.yaml", check=False).stderr
