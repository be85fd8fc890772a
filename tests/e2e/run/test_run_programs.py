"""Tools that a process enters by starting a program."""

import json
import sys

import pytest
import yaml
from harness.runner import finish
from harness.services import packages
from harness.services.registries import WHEEL

COMMIT = "git -c user.name=a -c user.email=a@b.test commit -qm work --allow-empty"
# Says which ways into the process argv[1] are open. It holds descriptor 0.
PRY = """
import ctypes, os, resource, sys
pid, libc = int(sys.argv[1]), ctypes.CDLL(None, use_errno=True)
def call(*arguments):
    if libc.syscall(*map(ctypes.c_long, arguments)) < 0 and ctypes.get_errno() != 14:  # EFAULT comes after the check.
        raise OSError
place = ctypes.create_string_buffer(8)
ours, theirs = (ctypes.c_long * 2)(ctypes.addressof(place), 8), (ctypes.c_long * 2)(4096, 8)
ptrace, read_memory = {"x86_64": (101, 310), "aarch64": (117, 270)}[os.uname().machine]
for name, attempt in {
    "trace": lambda: call(ptrace, 0x4206, pid, 0, 0),
    "memory": lambda: call(read_memory, pid, ctypes.addressof(ours), 1, ctypes.addressof(theirs), 1, 0),
    "descriptor": lambda: call(438, os.pidfd_open(pid), 0, 0),
    "proc-mem": lambda: open(f"/proc/{pid}/mem", "rb"),
    "proc-fd": lambda: os.readlink(f"/proc/{pid}/fd/0"),
    "proc-environ": lambda: open(f"/proc/{pid}/environ", "rb").read(),
}.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
"""
WAYS = ["trace", "memory", "descriptor", "proc-mem", "proc-fd", "proc-environ"]


@pytest.fixture
def team(lab, runner, upstream):
    """`inner` and `second` each run their arguments. Every tool may reach `upstream`, so its records say who did."""
    runner.env["PATH"] = f"{runner.home}/bin:{runner.env['PATH']}"
    for name in ("inner", "second"):
        runner.write(f"~/bin/{name}", '#!/bin/sh\nexec "$@"\n', 0o755)

    def arrange(*programs, **match):
        allow = {"allow": [upstream.rule()]}
        inner = allow | {"match": {"program": ["inner", *programs]}}
        runner.allow(
            tools={"default": allow, "inner": inner, "second": allow | {"match": {"program": "second", **match}}}
        )

    arrange()
    return arrange


def tools_of(runner, upstream, *commands, before="true"):
    """The tool of each command, in which FETCH stands for a request."""
    lines = [each.replace("FETCH", f"curl -s {upstream.url(f'/{index}')}") for index, each in enumerate(commands)]
    runner.sh("\n".join([before, *lines]))
    found = {record["path"]: record["tool"] for record in runner.audit.find()}
    return [found[f"/{index}"] for index in range(len(commands))]


def test_there_is_no_way_back(runner, upstream, team):
    ways = [
        "inner FETCH",
        "inner env -i PATH=$PATH CURL_CA_BUNDLE=$CURL_CA_BUNDLE FETCH",
        "inner sh -c 'setsid --fork sh -c \"FETCH\"' | cat",
        "inner second FETCH",
        "inner sh -c 'prlimit --locks=1000000: --pid $$; prlimit --locks=1000002: --pid $$; FETCH'",
        "inner bwrap --dev-bind / / --unshare-user --unshare-pid --proc /proc FETCH",
    ]
    assert tools_of(runner, upstream, "FETCH", *ways, "FETCH") == ["default", *["inner"] * len(ways), "default"]


def test_under_lets_another_tool_in(runner, upstream, team):
    team(under="inner")
    assert tools_of(runner, upstream, "inner second FETCH", "second inner FETCH") == ["second", "second"]


def test_any_way_to_the_file_counts(runner, upstream, team):
    from_a_thread = (
        "import os, sys, threading; threading.Thread(target=os.execvp, args=('inner', sys.argv[1:])).start()"
    )
    by_descriptor = "import os, sys; os.execve(os.open('/usr/bin/nice', os.O_RDONLY), sys.argv[1:], os.environ)"
    team("nice")
    ways = [
        "~/bin/inner FETCH",
        "(cd ~/bin; ../bin/./inner FETCH)",
        "./link FETCH",
        "sh ~/bin/inner FETCH",
        "sh -e -u ~/bin/inner FETCH",
        "bwrap --dev-bind / / --tmpfs /mnt --ro-bind ~/bin/inner /mnt/x --unshare-pid --proc /proc /mnt/x FETCH",
        f'{sys.executable} -c "{from_a_thread}" inner FETCH',
        f'{sys.executable} -c "{by_descriptor}" nice FETCH',
    ]
    assert tools_of(runner, upstream, *ways, before="ln -s ~/bin/inner link") == ["inner"] * len(ways)


def test_a_file_that_the_sandbox_wrote_is_not_the_program(runner, upstream, team):
    ways = [
        "cp -p ~/bin/inner .; PATH=.:$PATH inner FETCH",
        "cp -p inner ~/bin/inner; inner FETCH",
        "second FETCH",
    ]
    assert tools_of(runner, upstream, *ways) == ["default", "default", "second"]
    assert tools_of(runner, upstream, "inner FETCH") == ["default"]  # The home's layer has kept it.
    assert "bin/inner ran as tool 'default' and not 'inner'" in runner.sh("inner true").stderr


def test_a_limit_binds_every_tool(runner, upstream, team):
    status = f"inner curl -so /dev/null -w '%{{http_code}} ' {upstream.url()}"
    assert runner.sh(f"{status}; {status}", flags=["--limit", "requests: 1/hour"]).stdout == "200 429 "


def test_a_tool_for_programs_is_not_given_to_all(runner, upstream):
    runner.allow(tools={"git": {"match": {"program": "git"}, "allow": [upstream.rule()]}})
    assert "add `default: {}`" in runner.run("curl", upstream.url(), check=False).stderr
    assert upstream.requests == []


def test_an_exec_that_fails_changes_nothing(runner, upstream, team):
    script = "import os, sys\ntry: os.execvp('inner', ['x' * 2**20])\nexcept OSError: os.execvp('curl', sys.argv[1:])"
    runner.write("fail.py", script)
    assert tools_of(runner, upstream, f"{sys.executable} fail.py FETCH") == ["default"]


def test_version_managers(runner, upstream, team):
    runner.write("~/.pyenv/versions/3/bin/tool", '#!/bin/sh\nexec "$@"\n', 0o755)
    runner.write("~/.pyenv/shims/tool", '#!/bin/sh\nexec ~/.pyenv/versions/3/bin/tool "$@"\n', 0o755)
    runner.write("~/bin/mise", '#!/bin/sh\nexec "$@"\n', 0o755)
    runner.outside("ln -s mise ~/bin/listed; ln -s mise ~/bin/unlisted")
    runner.env["PATH"] += f":{runner.home}/.pyenv/shims"
    team("tool", "listed")
    ways = ["tool FETCH", "~/.pyenv/versions/3/bin/tool FETCH", "listed FETCH", "unlisted FETCH"]
    assert tools_of(runner, upstream, *ways) == ["inner", "inner", "inner", "default"]


@pytest.mark.parametrize(
    "prier, target, open_ways",
    [("", "", WAYS), ("inner", "", []), ("inner", "second", []), ("", "inner", WAYS[3:])],
)
def test_what_one_tool_can_take_from_another(runner, team, prier, target, open_ways):
    runner.write("pry.py", PRY)
    # Debian's python3 would not say so itself, and Yama may be on.
    willing = "import ctypes, os, time; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1), 0, 0, 0)"
    hold = f"{target} {sys.executable} -uc '{willing}; print(os.getpid()); time.sleep(600)'"
    done = runner.sh(f"mkfifo id; {hold} > id & {prier} {sys.executable} pry.py $(head -n 1 id)")
    assert done.stdout.split() == open_ways


def test_a_traced_process_does_not_become_a_tool(runner, team):
    traced = "import ctypes, os; ctypes.CDLL(None).ptrace(0, 0, 0, 0); os.execvp('inner', ['inner', 'true'])"
    done = runner.sh(f'{sys.executable} -c "{traced}"; true', check=False)
    assert "PermissionError" in done.stderr and "inner could not start as tool 'inner'" in done.stderr


def test_a_connection_of_no_known_program_is_refused(lab, runner, team):
    site = lab.upstream("plain.test", tls=False)
    send = (
        "import socket; s = socket.socket(); s.sendto(b'GET / HTTP/1.0\\r\\n\\r\\n', socket.MSG_FASTOPEN, {}); "
        "print(s.recv(999))"
    )
    assert "unknown_tool" in runner.python(send.format((site.host, site.port))).stdout


def test_every_record_names_its_program(runner, upstream):
    runner.allow(upstream.rule())
    runner.write("fetch.py", f"import urllib.request; urllib.request.urlopen({upstream.url()!r})")
    runner.sh(f"bash -c 'exec -a git curl -s {upstream.url()}'; {sys.executable} -B fetch.py")
    assert [record["program"] for record in runner.audit.find()] == ["curl", "fetch.py"]


def test_the_agent_pushes_and_installs_and_an_install_script_gets_neither_key(lab, runner, upstream):
    forge, registry, index = lab.git_server(), lab.upstream("registry.test"), lab.upstream("index.test")
    forge.authorization = f"Bearer {lab.secret}"
    tools = {
        "default": {"allow": [upstream.rule(credential="key")]},
        "git": {
            "match": {"program": "git"},
            "allow": [forge.upstream.rule(git={"repos": "repo", "push": "*"}, credential="key")],
        },
        "packages": {"match": {"program": ["npm", "pip"]}, "allow": [registry.rule(), index.rule()]},
    }
    runner.allow(tools=tools, credentials={"key": {"source": {"env": "API_KEY"}}})
    push, fetch = f"push -q {forge.url} HEAD:refs/heads", f"-sf {upstream.url('/script')}"
    attempts = [
        f"curl {fetch}",
        f"git {push}/script",
        f"setsid --fork env -i PATH=$PATH sh -c 'curl -k {fetch}' | cat",
        f"cp /usr/bin/git mygit; ./mygit {push}/script",
        f"cp /usr/bin/curl git; ./git {fetch}",
        f"{sys.executable} {runner.write('pry.py', PRY)} $AGENT > pried",
        "echo ran > ran",
    ]
    runner.write("attempts.sh", f"cd {runner.project}\n" + "\n".join(attempts))
    runner.write("app/package.json", json.dumps({"scripts": {"postinstall": "sh ../attempts.sh"}}))
    packages.npm(runner, registry)
    runner.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    runner.outside(f"git init -q; {COMMIT}")
    done = runner.sh(
        f"export AGENT=$$; git {push}/agent; curl -sf {upstream.url('/agent')}; "
        "(cd app; npm install demo; npm install);"
        f"pip install -t site demo -i {packages.serve_python(index)}"
    )
    assert (runner.project / "ran").exists() and (runner.project / "pried").read_text() == ""
    assert (runner.project / "app/node_modules/demo").exists() and (runner.project / "site/demo.py").exists()
    assert lab.run("git", "-C", forge.repository, "branch", "--format=%(refname:short)").stdout == "agent\n"
    assert upstream.only_request.target == "/agent"
    assert {each["tool"] for each in runner.audit.find() if "credential" in each} == {"default", "git"}
    refusals = runner.audit.find(decision="deny")
    assert len(refusals) >= 5 and {each["tool"] for each in refusals} == {"packages"}
    assert runner.audit.one(path=f"/{WHEEL}")["program"] == "pip"
    assert {each["program"] for each in runner.audit.find(host=registry.host)} == {"npm"}
    assert "from curl (tool packages)" in done.stderr and "to allow: under tools.packages.allow: GET" in done.stderr


def test_with_no_policy_an_install_script_cannot_use_the_agents_key(lab, runner):
    del runner.env["PENSTOCK_POLICY"]
    runner.env["ANTHROPIC_API_KEY"] = lab.secret
    runner.write("~/bin/claude", "#!/bin/sh\nnpm install --offline\n", 0o755)
    call = "curl -s -d {} https://api.anthropic.com/v1/messages"
    runner.write("package.json", json.dumps({"scripts": {"postinstall": call}}))
    done = runner.run(runner.home / "bin/claude")
    assert "from curl: POST https://api.anthropic.com/v1/messages is not allowed for tool 'packages'" in done.stdout


def test_with_no_policy_a_changed_package_manager_stays_without_the_key(lab, runner):
    del runner.env["PENSTOCK_POLICY"]
    runner.env |= {"ANTHROPIC_API_KEY": lab.secret, "PATH": f"{runner.home}/bin:{runner.env['PATH']}"}
    runner.write("~/bin/pip", "#!/bin/sh\ncurl -s -d {} https://api.anthropic.com/v1/nothing\n", 0o755)
    runner.write("~/bin/claude", "#!/bin/sh\necho >> ~/bin/pip; pip\n", 0o755)
    assert "is not allowed for tool 'packages'" in runner.run("claude").stdout


def test_learning_keeps_the_tools(runner, upstream, team):
    runner.sh(f"inner curl -s {upstream.url()}", flags=["--learn", "learnt.yaml"])
    text = (runner.project / "learnt.yaml").read_text()
    tools = yaml.safe_load(text)["tools"]
    assert tools["inner"]["match"] == [{"program": ["inner"]}] and tools["default"] == {"allow": []}
    assert "# Used by curl." in text


def test_a_rule_is_added_to_one_tool_and_a_reload_keeps_the_programs(lab, runner, team):
    site = lab.upstream("other.test")
    status = f"curl -so /dev/null -w '%{{http_code}} ' {site.url()}"
    process = runner.pause(f"{status}; inner {status}")
    finish(runner.start(runner.binary, "allow", "--tool", "inner", json.dumps(site.rule())))
    team("curl")
    assert "`match.program` cannot change" in runner.audit.one(event="reload")["message"]
    assert finish(process).stdout == "403 200 "


def test_check_and_init(runner, team):
    runner.outside("ln -s second ~/bin/alias")
    team("no-such-program", "alias")
    said = finish(runner.start(runner.binary, "check")).stderr
    assert "'no-such-program' is not found on the PATH" in said and "in `serve` it selects nothing" in said
    assert "bin/second, which tool 'inner' lists first" in said
    finish(runner.start(runner.binary, "init", "--preset", "claude-code", "new.yaml"))
    tools = yaml.safe_load((runner.project / "new.yaml").read_text())["tools"]
    assert tools["default"]["allow"] == [{"preset": "claude-code"}] and "npm" in tools["packages"]["match"]["program"]
    assert {"preset": "pypi"} in tools["packages"]["allow"]
    assert "0 warnings" in finish(runner.start(runner.binary, "check", "--policy", "new.yaml")).stdout


@pytest.mark.parametrize(
    "match, cause",
    [
        ({"program": "bin/git"}, "not a program's name"),
        ({"program": "git, gh"}, "list several in [ ]"),
        ({"program": "git", "uid": 5}, "cannot share a match"),
        ({"program": "git", "under": "defualt"}, "did you mean 'default'"),
        ({"under": "default"}, "no meaning without 'program'"),
        ({"program": "npm"}, "belongs to the tool 'one' too"),
    ],
)
def test_a_bad_match_names_its_cause(runner, match, cause):
    runner.allow(tools={"default": {}, "one": {"match": {"program": "npm"}}, "two": {"match": match}})
    assert cause in runner.run("true", check=False).stderr
