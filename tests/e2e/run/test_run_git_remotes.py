"""ssh remotes of a host that has a `git` rule."""

import pytest

COMMIT = "git -c user.name=a -c user.email=a@b.test commit -qm work --allow-empty"


@pytest.fixture
def forge(lab, runner):
    server = lab.git_server()
    server.authorization = f"Bearer {lab.secret}"
    server.rule = server.upstream.rule(git={"repos": "repo", "push": ["agent/*"]}, credential="key")
    server.credentials = {"key": {"source": {"env": "API_KEY"}}}
    runner.allow(server.rule, credentials=server.credentials)
    lab.run("sh", "-c", f"git init -q seed; cd seed; {COMMIT}; git push -q {server.repository} HEAD:main")
    return server


def test_each_way_to_write_one_goes_over_https_and_the_branch_rule_holds(runner, forge):
    runner.outside("git init -q; git remote add odd ssh://org-7@git.test:7999/repo.git")
    runner.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "my.own", "GIT_CONFIG_VALUE_0": "kept"}
    remotes = [
        "git@git.test:repo.git", "git@git.test:/repo.git", "ssh://git@git.test/repo.git", "git.test:repo.git", "odd"
    ]
    reads = [*(f"git ls-remote {remote}" for remote in remotes), "git config my.own"]
    clone = f"git clone -q {remotes[0]} clone && cd clone && {COMMIT} && git push origin HEAD:agent/x"
    assert runner.succeeding(*reads, clone, "cd clone && git push origin HEAD:main") == [*reads, clone]
    assert runner.audit.one(decision="deny")["operation"]["refs"] == ["refs/heads/main"]


def test_a_submodule(runner, forge):
    add = "git submodule add -q git@git.test:repo.git inner"
    runner.sh(
        f"git init -q outer; cd outer; {add}; {COMMIT};"
        "git clone -q --recurse-submodules . ../again; test -e ../again/inner/.git"
    )
    assert "git@git.test:repo.git" in (runner.project / "again/.gitmodules").read_text()


def test_a_users_own_rewrite_to_ssh_gives_way(runner, forge):
    runner.write("~/.gitconfig", f'[url "git@git.test:"]\ninsteadOf = {forge.upstream.url()}\n')
    runner.run("git", "ls-remote", forge.url)


def test_env_does_the_same(lab, forge):
    proxy = lab.proxy(forge.rule, credentials=forge.credentials)
    listed = lab.run("git", "ls-remote", "git@git.test:repo.git", env=proxy.sandbox_environment(lab.env)).stdout
    assert "refs/heads/main" in listed
