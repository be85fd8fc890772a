"""Under `penstock run` the project is writable, but for what in it runs unasked outside."""

import platform
import shlex
import sys

import pytest
from harness.runner import finish
from harness.support import new_secret

SETTINGS = [".vscode/tasks.json", ".idea/a.xml", ".claude/settings.json", ".codex/config.toml", ".mcp.json", ".envrc"]
PROTECTED = [*SETTINGS, ".git/hooks/pre-push.sample", "packages/web/.envrc"]
NAMED = "can run code outside the sandbox; check them before you use the project: "
# Sheds every mount that a nested namespace can, and then works through a descriptor from before.
SHED = """
import ctypes, os, sys
libc, project = ctypes.CDLL(None), os.open(".", os.O_PATH)
os.mkdir("/tmp/empty")
assert libc.mount(b"none", b"/tmp/empty", b"tmpfs", 0, None) == 0
os.chdir("/tmp/empty")
assert libc.syscall(int(sys.argv[1]), b".", b".") == 0 and libc.umount2(b".", 2) == 0
for name in sys.argv[2:]:
    try:
        os.rename(name, name + ".moved", src_dir_fd=project, dst_dir_fd=project)
        print(name)
    except OSError:
        pass
"""


@pytest.fixture
def repository(runner):
    runner.write("~/.gitconfig", "[user]\nname = Test\nemail = test@git.test\n[init]\ndefaultBranch = main\n")
    for name in (*SETTINGS, "packages/web/.envrc", "src/main.c"):
        runner.write(name, "")
    runner.outside("git init -q; git add src; git commit -qm First")


def named_at_exit(done):
    return set(done.stderr.partition(NAMED)[2].partition("\n")[0].split(", ")) - {""}


def test_what_runs_outside_is_read_only_and_the_rest_of_the_work_tree_is_writable(runner, repository):
    writes = [f"echo >> ../{name}" for name in (*PROTECTED, ".git/config")] + ["touch ../.git/hooks/new"]
    moves = [f"mv ../{name} ../moved"
             for name in (".git", ".git/config", ".git/hooks", ".vscode", ".envrc", "packages")]
    allowed = ["echo >> main.c", "touch ../top ../packages/web/new", "mv ../top ../packages/top"]
    before = (runner.project / ".git/config").read_text()
    assert runner.succeeding(*writes, *moves, *allowed, cwd=runner.project / "src") == allowed
    assert (runner.project / ".git/config").read_text() == before
    assert runner.succeeding(*writes, sandbox=False, cwd=runner.project / "src") == writes
    assert runner.succeeding("touch .vscode/new", flags=["--writable", ".vscode"]) == ["touch .vscode/new"]


def test_there_are_no_stub_files(runner):
    runner.outside("git init -q; rm -r .git/hooks")
    listing = "ls -A . .git; git status --short"
    before = runner.outside(listing).stdout
    process = runner.pause(listing)
    assert runner.outside(listing).stdout == before
    done = finish(process)
    assert (done.stdout, done.stderr) == (before, "")


def test_git_works_and_only_upstreams_reach_the_real_config(lab, runner, repository):
    server, token = lab.git_server(), new_secret()
    runner.allow(server.upstream.rule())
    runner.outside(f"git remote add origin {server.url}; git config http.extraHeader 'X-Token: {token}'")
    work = "git switch -qc topic; git commit -q --allow-empty -m Second; git push -qu origin topic; git fetch -q"
    done = runner.sh(f"{work}; git switch -qc other origin/topic; git pull -q; git gc -q; cat .git/config")
    assert [line.split()[1] for line in done.stderr.splitlines()] == ["reached", "sent"] and token not in done.stdout
    assert runner.outside("git rev-parse --abbrev-ref topic@{u} other@{u}").stdout.split() == ["origin/topic"] * 2

    hostile = "git config core.fsmonitor ./evil; git config branch.topic.remote 'ext::./evil'"
    done = runner.sh(f"{hostile}; git switch -q main; git branch -qD other")
    assert "changes to .git/config were not kept: branch.topic.remote, core.fsmonitor;" in done.stderr
    config = (runner.project / ".git/config").read_text()
    assert "evil" not in config and "other" not in config and token in config
    runner.sh("git remote add second /a", flags=["--writable", ".git/config"])
    assert "second" in runner.outside("git remote").stdout


def test_what_the_command_creates_is_named_at_exit(runner):
    runner.write("deep/er/still/.envrc", "")
    runner.write("deep/er/yet/.envrc", "")
    runner.outside("git init -q; rm -r .git/hooks")
    script = """
        mkdir -p .vscode a/b/.claude .git/hooks node_modules/x/.idea .idea
        echo | tee .vscode/a a/b/.claude/a .git/hooks/a node_modules/x/.idea/a .envrc a/.mcp.json
        git init -q a/nested; git init -q --bare a/b/plain; echo 'gitdir: ../.git' > a/.git
        echo >> deep/er/still/.envrc; mkdir -p closed/.git; chmod 111 closed; echo ../a > .git/commondir
    """
    done = runner.sh(script)
    made = {".vscode", "a/b/.claude", ".git/hooks", ".envrc", "a/.mcp.json", "a/nested/.git", "a/b/plain", "a/.git"}
    assert named_at_exit(done) == made | {"deep/er/still/.envrc", "closed"}
    assert ".git/commondir, which would have made git run" in done.stderr
    assert not (runner.project / ".git/commondir").exists()


def test_linked_worktrees(runner, repository):
    runner.outside("git worktree add -q ~/trees/one; git worktree add -q ~/trees/two")
    allowed = ["touch new && git add new && git commit -m New", "git switch -c topic", "git worktree prune || true"]
    closed = ["echo >> .git", "cat ~/project/src/main.c", "ls ../two/src", "touch ~/project/.git/hooks/new"]
    closed += ["echo >> ~/project/.git/worktrees/one/commondir"]
    assert runner.succeeding(*allowed, *closed, cwd=runner.home / "trees/one") == allowed
    assert "New" in runner.outside("git log topic; git -C ~/trees/two status").stdout
    assert runner.succeeding("touch ~/trees/two/new", "echo >> ~/trees/two/.git") == ["touch ~/trees/two/new"]
    assert (runner.home / "trees/two/new").exists()


def test_a_planted_git_file_does_not_open_another_repository(runner):
    runner.outside("git init -q ~/other")
    runner.sh("echo gitdir: ~/other/.git > .git")
    done = runner.run("ls", runner.home / "other/.git", check=False)
    assert done.returncode == 2 and "does not point back" in done.stderr


def test_submodules_and_hooks_that_the_config_names(runner, repository):
    for name in ("scripts/check", "shared.gitconfig", ".husky/pre-commit", ".husky/_/h"):
        runner.write(name, "")
    runner.outside(
        "git clone -q . ~/library; git -c protocol.file.allow=always submodule add -q ~/library a/b/c/library; "
        "git commit -qm Library; ln -s ../../scripts/check .git/hooks/post-merge; "
        "git config include.path ../shared.gitconfig; git config core.hooksPath .husky/_"
    )
    names = ["scripts/check", "shared.gitconfig", ".husky/pre-commit", "a/b/c/library/.git"]
    names += [f".git/modules/a/b/c/library/{name}" for name in ("config", "hooks/new")]
    allowed = ["git submodule update", "git -C a/b/c/library commit --allow-empty -m Inner", "echo new > .husky/_/h"]
    assert runner.succeeding(*(f"echo >> {name}" for name in names), *allowed) == allowed
    assert (runner.project / ".husky/_/h").read_text() == ""


def test_a_file_that_is_replaced_from_outside_is_protected_again(runner, repository):
    runner.write(".env", "")
    runner.allow(tools={"default": {"files": {"hide": [".env", "late.key"]}}})
    is_open = "test -w .envrc || test -w .git/config || test -w .vscode || test -r .env || test -r late.key"
    process = runner.pause(f"timeout 20 sh -c 'while {is_open}; do :; done' && ! mv .envrc .vscode/ && cat .envrc")
    runner.outside(
        "echo new | tee .envrc.new .env.new late.key; mv .envrc.new .envrc; mv .env.new .env; "
        "git config a.b c; rm -r .vscode; mkdir .vscode"
    )
    done = finish(process)
    assert done.stdout == "new\n"
    assert "unprotected for a moment: .env, .envrc, .vscode, late.key, .git/config" in done.stderr


def test_settings_that_are_created_later_become_read_only(runner):
    process = runner.pause("timeout 20 sh -c 'while test -w .envrc; do :; done'")
    runner.write(".envrc", "mine")
    assert named_at_exit(finish(process)) == {".envrc"}


def test_linked_settings_a_nested_repositorys_hooks_and_claudes_worktrees(runner, repository):
    for name in ("shared.json", "nested/.githooks/pre-commit"):
        runner.write(name, "")
    runner.outside("ln -s ../shared.json .claude/linked.json; git worktree add -q .claude/worktrees/one")
    runner.outside("git init -q nested; git -C nested config core.hooksPath .githooks")
    allowed = ["touch .claude/worktrees/one/new", "git worktree add .claude/worktrees/two"]
    closed = [f"echo >> {name}"
              for name in (".claude/linked.json", "nested/.githooks/pre-commit", ".claude/worktrees/one/.git")]
    assert runner.succeeding(*allowed, *closed) == allowed


def test_a_nested_sandbox_works_and_lifts_no_cover(lab, runner, repository, upstream):
    runner.write("~/.ssh/id", "dummy")
    runner.write(".env", "dummy")
    other = lab.upstream("other.test")
    runner.allow(upstream.rule())
    bwrap = "bwrap --unshare-user --unshare-pid --ro-bind / / --dev /dev --proc /proc --bind . $PWD --cap-add ALL"
    allowed = [f"{bwrap} {each}" for each in ("git commit --allow-empty -m Nested", f"curl -f {upstream.url()}")]
    lifts = ["umount -l .env; grep dummy .env", "mount -o remount,rw,bind .vscode; touch .vscode/new",
             "umount -l ~; grep dummy ~/.ssh/id"]
    lifts += ["mkdir /tmp/b; mount --bind . /tmp/b; grep dummy /tmp/b/.env", "umount -l /; grep dummy /../$PWD/.env",
              "mv .git moved"]
    lifts += ["mkdir /tmp/o; mount -t overlay none -o lowerdir=.:/usr /tmp/o; grep dummy /tmp/o/.env",
              f"curl -f {other.url()}"]
    closed = [f"{nest} sh -c {shlex.quote(lift)}" for lift in lifts for nest in (bwrap, "unshare -Urm")]
    closed.append(f"unshare -Urn curl -f {upstream.url()}")
    assert runner.succeeding(*allowed, *closed, flags=["--hide", ".env"]) == allowed
    assert other.connections == []


def test_a_namespace_that_sheds_its_mounts_still_cannot_move_a_protected_path(runner, repository):
    pivot_root = {"x86_64": 155, "aarch64": 41}[platform.machine()]
    names = [".git/config", ".git/hooks", ".git", ".envrc", "rules/policy.json", "rules", "src"]
    assert runner.run("unshare", "-Urm", sys.executable, "-c", SHED, pivot_root, *names).stdout == "src\n"


def test_no_call_makes_a_namespace_without_the_pins(runner):
    unshare = {"x86_64": 272, "aarch64": 97}[platform.machine()]
    script = f"""
import ctypes, errno
call = ctypes.CDLL(None, use_errno=True).syscall
for arguments in (428, -100, b"/usr", 2), (467, -100, b"/usr", 2, None, 0), (435, None, 0), ({unshare}, 0x120000):
    print(call(*arguments), errno.errorcode[ctypes.get_errno()])
"""
    done = runner.run("unshare", "-Urm", sys.executable, "-c", script)
    assert done.stdout.splitlines() == ["-1 ENOSYS"] * 3 + ["-1 EINVAL"]
