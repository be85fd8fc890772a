"""`cmake --install`, from the build that PENSTOCK belongs to. It installs under /tmp."""

import json
import re
import tempfile
from pathlib import Path

import pytest
from harness.runner import finish
from harness.support import PENSTOCK, ROOT, clean_environment, run, unavailable

BUILD = PENSTOCK.parent
# zsh completes only in its line editor, so this types into one. The candidates are caught as they are added.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD; unsetopt autolist"
zpty -w shell 'compadd() { local -a seen; builtin compadd -O seen "$@"; print -l -- "" "<"${^seen}">" }'
zpty -w shell 'ask() { zle complete-word; print "the""end" }; zle -N ask; bindkey "^I" ask'
zpty -wn shell "$2"$'\t'
zpty -r shell said '*theend*'
print -r -- $said | sed -n 's/^<\(.*\)>\r$/\1/p'
"""
BASH = """
source "$1"; read -ra COMP_WORDS <<<"$2"; [[ $2 == *" " ]] && COMP_WORDS+=("")
COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _penstock; printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.fixture(scope="module")
def scratch():
    if not (BUILD / "cmake_install.cmake").exists():
        unavailable("PENSTOCK is not in a build directory")
    # The runner's user must be able to reach it.
    with tempfile.TemporaryDirectory(prefix="penstock-install-", dir="/tmp") as directory:
        Path(directory).chmod(0o755)
        yield Path(directory)


@pytest.fixture(scope="module")
def prefix(scratch):
    run("cmake", "--install", BUILD, "--prefix", scratch / "local", env=clean_environment(scratch))
    return scratch / "local"


def help_of(lab, *command):
    """The commands and the long options that --help lists."""
    text = lab.run(PENSTOCK, *command, "--help").stdout
    listed = re.search(r"^(?:Subc|C)ommands:\n((?:  .*\n)+)", text, re.M | re.I)
    options = re.findall(r"^ +(?:-\w, ?)?(--[\w-]+)", text, re.M)
    return re.findall(r"^  ([\w-]+)", listed[1], re.M) if listed else [], set(options)


def every_command(lab, *command):
    commands, options = help_of(lab, *command)
    yield command, commands, options
    for name in commands:
        yield from every_command(lab, *command, name)


def complete(lab, prefix, shell, line):
    share = prefix / "share"
    arguments = {
        "bash": ("-c", BASH, "bash", share / "bash-completion/completions/penstock", line),
        "zsh": ("-fc", ZSH, "zsh", share / "zsh/site-functions", line),
        "fish": ("-Nc", "source $argv[1]; complete -C $argv[2]", next(share.glob("fish/*/penstock.fish")), line),
    }
    env = lab.env | {"PATH": f"{prefix}/bin:/usr/bin:/bin", "TERM": "dumb"}
    return {each.partition("\t")[0] for each in lab.run(shell, *arguments[shell], env=env).stdout.splitlines() if each}


def test_run_and_serve_work_with_the_source_tree_out_of_reach(lab, runner, upstream, prefix):
    hide = f"mount -t tmpfs none '{ROOT}'; test ! -e '{ROOT}/CMakeLists.txt' && exec \"$@\""
    hidden = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", hide, "sh", prefix / "bin/penstock")
    finish(runner.start(*hidden, "init", "--preset", "pypi", "starter.yaml"))
    finish(runner.start(*hidden, "check", "--policy", "starter.yaml"))
    schema = "policy.schema.json"
    assert (runner.project / schema).read_text() == (prefix / "share/penstock" / schema).read_text()

    credentials, server = {"key": {"source": {"env": "API_KEY"}}}, {"listen": "127.0.0.1:0"}
    runner.allow(upstream.rule(paths="/open", credential="key"), credentials=credentials, server=server)
    curl = ("curl", "-sS", "-w", "%{http_code} ", "-o", "/dev/null", "-o", "/dev/null")
    urls = (upstream.url("/open"), upstream.url("/shut"))
    assert finish(runner.start(*hidden, "run", "--", *curl, *urls)).stdout == "200 403 "

    serving = runner.start(*hidden, "serve")
    port = next(found[1] for line in serving.stderr if (found := re.search(r"listening on \S+:(\d+)", line)))
    assert "penstock: ready\n" in serving.stderr
    trust = runner.write("trust.pem", finish(runner.start(*hidden, "ca")).stdout)
    assert lab.run(*curl, "--proxy", f"127.0.0.1:{port}", "--cacert", trust, *urls).stdout == "200 403 "
    serving.terminate()
    records = [json.loads(line) for line in finish(serving).stdout.splitlines()]
    assert [record["decision"] for record in records if record["event"] == "request"] == ["allow", "deny"]
    assert [request.header("Authorization") for request in upstream.requests] == [f"Bearer {lab.secret}"] * 2


def test_the_files(prefix):
    assert f"ExecStart={prefix}/bin/penstock serve" in (prefix / "lib/systemd/system/penstock.service").read_text()
    for pattern in ("man/man1/penstock.1", "zsh/*/_penstock", "penstock/audit-record.schema.json", "penstock/alerts*"):
        assert len(list((prefix / "share").glob(pattern))) == 1, pattern
    for example in (ROOT / "configs/examples").glob("*.yaml"):
        assert (prefix / "share/doc/penstock/configs/examples" / example.name).read_text() == example.read_text()


def test_the_manuals_links_hold(prefix):
    manual = prefix / "share/doc/penstock"
    pages = [manual / "README.md", *manual.glob("docs/**/*.md")]
    links = {page.parent / path for page in pages for path in re.findall(r"]\(([^):#]+)[)#]", page.read_text())}
    assert manual / "LICENSE" in links
    assert [link for link in links if not link.exists()] == []


def test_the_man_page_has_all_that_help_has(lab, prefix):
    done = lab.run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=400n", prefix / "share/man/man1/penstock.1")
    assert done.stderr == "" and "@" not in done.stdout
    top, *sections = re.split(r"^   penstock ([a-z ]+)\n", done.stdout, flags=re.M)
    described = {(): top} | {tuple(name.split()): text for name, text in zip(sections[::2], sections[1::2])}
    for command, _, options in every_command(lab):
        shown = set(re.findall(r"^ {7}(?:-\w, ?)?(--[\w-]+)", described.pop(command), re.M))
        assert shown | {"--help", "--policy"} == options | {"--policy"}, command
    assert described == {}


def test_completion_offers_all_that_help_has(lab, prefix):
    inherited = {}
    for command, commands, options in every_command(lab):
        line, inherited[command] = " ".join(("penstock", *command)), options
        expected = options | inherited[command[:1]] if command else options
        assert complete(lab, prefix, "bash", f"{line} --") == expected, command
        assert not commands or complete(lab, prefix, "bash", f"{line} ") == set(commands)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_completes(lab, prefix, shell):
    (lab.directory / "some-file").touch()
    commands, _ = help_of(lab)
    assert complete(lab, prefix, shell, "penstock ") == set(commands)
    assert complete(lab, prefix, shell, "penstock audit show --f") == {"--follow"}
    assert complete(lab, prefix, shell, "penstock run --preset c") == {"cargo", "claude-code", "codex"}
    assert complete(lab, prefix, shell, "penstock firewall print --backend ") == {"nftables", "iptables"}
    assert "penstock" in complete(lab, prefix, shell, "penstock run -- pensto")
    # bash's line editor adds the files itself.
    assert complete(lab, prefix, shell, "penstock scan some-") == (set() if shell == "bash" else {"some-file"})
