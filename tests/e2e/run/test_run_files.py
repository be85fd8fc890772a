"""The default view of `penstock run` outside the project. What is closed is first shown to be open outside."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest
from harness.runner import finish, listen, own
from harness.support import PENSTOCK, new_secret, unavailable, wait_for

STORES = [
    ".ssh/id_ed25519", ".gnupg/private-keys-v1.d/a.key", ".aws/credentials", ".config/gcloud/credentials.db",
    ".azure/msal_token_cache.json", ".kube/config", ".docker/config.json", ".pypirc", ".cargo/credentials.toml",
    ".netrc", ".git-credentials", ".config/gh/hosts.yml", "config/gh/hosts.yml", ".claude/.credentials.json",
    ".codex/auth.json", ".gemini/oauth_creds.json", ".local/share/keyrings/login.keyring", ".pgpass",
    ".mozilla/firefox/a/logins.json", ".config/google-chrome/Default/Cookies", ".bash_history", ".zsh_history",
    ".zsh_history.old", ".claude.json.backup.1767000000",
]


def connect(path):
    return f"nc -zU {path}"


@pytest.fixture
def elsewhere(lab):
    """A directory of the user's that is in neither the home nor a temporary directory."""
    if os.geteuid() != 0:
        unavailable("needs root, to make a directory in /srv")
    return own(lab.scratch("/srv"))


def test_writes_to_the_home_land_in_a_layer_for_the_project_and_tool(runner):
    files = [runner.write(f"~/{name}", "mine\n") for name in (".bashrc", ".local/bin/tool", ".cache/old")]
    runner.allow(tools={"default": {}, "other": {}})
    done = runner.sh("cd; echo theirs | tee -a .bashrc .local/bin/tool .cache/new notes; rm .cache/old")
    layer = Path(done.stderr.partition("~/notes is not in your home, but in the run's layer: ")[2].strip())
    assert (layer / "notes").read_text() == "theirs\n"
    assert [file.read_text() for file in files] == ["mine\n"] * 3
    assert not (runner.home / ".cache/new").exists() and not (runner.home / "notes").exists()

    show = "cd; cat .bashrc .cache/*"
    assert runner.sh(show).stdout == "mine\ntheirs\ntheirs\n"
    assert runner.sh(show, flags=["--tool", "other"]).stdout == "mine\nmine\n"
    assert runner.sh(show, cwd=runner.write("~/second/file", "").parent).stdout == "mine\nmine\n"


def test_two_runs_at_once_in_one_project(runner):
    script = "echo {0} > ~/.own; echo {0} > {0}; cat ~/.own"
    first, second = (runner.pause(script.format(name)) for name in ("first", "second"))
    assert [(done.stdout, done.stderr) for done in map(finish, (second, first))] == [("second\n", ""), ("first\n", "")]
    assert runner.sh("cat ~/.own first second").stdout == "first\nfirst\nsecond\n"


def test_credential_stores_and_documents_are_hidden(runner):
    names = [*STORES, "Documents/tax.txt", "code/other/main.c", "notes.txt"]
    for name in [*names, ".config/tool/settings", ".cargo/env"]:
        runner.write(f"~/{name}", "dummy")
    runner.env["KUBECONFIG"] = f"/absent:{runner.write('~/.clusters/a', 'dummy')}"
    closed = [f"grep dummy ~/{name}" for name in [*names, ".clusters/a"]]
    kept = ["grep dummy ~/.config/tool/settings", "grep dummy ~/.cargo/env"]
    assert runner.succeeding(*closed, *kept, sandbox=False) == closed + kept
    assert runner.succeeding(*closed, *kept, "mv ~/.config ~/.moved && grep -r dummy ~/.moved/gh") == kept
    assert runner.succeeding(*closed, *kept, flags=["--all-files"]) == closed + kept


def test_what_is_replaced_or_made_during_the_run_stays_hidden(runner, elsewhere):
    (key := elsewhere / "key").write_text(new_secret())
    runner.allow(redaction={"values": {"file": str(key)}}, tools={"default": {"files": {"hide": f"{elsewhere}/late"}}})
    for name in ("~/.netrc", "~/.npmrc", "~/.config/other"):
        runner.write(name, "")
    paths = f"~/.netrc ~/.npmrc ~/.ssh/id ~/.config/gh/hosts.yml {key} {elsewhere}/late"
    process = runner.pause(f"cat {paths}; true")
    runner.outside(f"for p in {paths}; do mkdir -p ${{p%/*}}; echo token=leak > $p.new; mv $p.new $p; done")
    assert finish(process).stdout == ""


def test_a_document_that_is_made_during_the_run_is_hidden(runner):
    process = runner.pause("timeout 20 sh -c 'while cat ~/Later/note; do :; done' > /dev/null")
    runner.write("~/Later/note", "dummy")
    finish(process)


@pytest.mark.parametrize(
    "name, text, kept",
    [
        (".npmrc", "registry=https://npm.test/\r\n//npm.test/:_authToken={}\r\nalways-auth=true",
         "npm.test/\nalways-auth"),
        (".npmrc", "\ufeff_auth = {0}\n; _password={0}\n//a.test/:_authToken=${{TOKEN}}\n", "=${TOKEN}"),
        (".yarnrc.yml", 'npmScopes:\n  a:\n    npmAuthToken: "{}"\n    npmAlwaysAuth: true\n', "npmAlwaysAuth"),
        (".yarnrc", '"//a.test/:_authToken" "{}"\nsave-prefix "~"\n', "save-prefix"),
        (".gitconfig", '[url "https://{0}@git.test/"]\ninsteadOf = g:\n[http]\n\textraHeader = X: {0}\n', "//git.test"),
        (".config/pip/pip.conf", "[global]\nindex-url = https://me:{}@pip.test/simple\n", "https://pip.test/simple"),
        (".cargo/config.toml", '[registries.a]\nindex = "sparse+https://a.test/"\ntoken = "{}"\n', "sparse+https"),
        (".gradle/gradle.properties", "repoPassword={}\norg.gradle.caching=true\n", "caching"),
        (".m2/settings.xml", "<server><id>a</id><password>\n{}\n</password></server>", "<id>a</id></server>"),
        (".claude.json", '{{"primaryApiKey": "{0}", "a": [{{"GH_TOKEN": "{0}", "maxTokens": 5}}]}}', '"maxTokens":5'),
        (".claude.json", '{{"args": ["--api-key", "{0}", "A_KEY={0}"], "url": "https://a.test/?token={0}&b"}}', "=&b"),
        (".gitconfig", '[credential]\nhelper = "!f() {{ echo a; \\\necho password={}; }}; f"\n', 'password=; }; f"'),
        (".gitconfig", '[a]\nb = "!echo password=$GH_TOKEN user: me"\ntoken = {}\n', "password=$GH_TOKEN user: me"),
        (".codex/config.toml", 'env = {{ API_KEY = "{}", MODE = "x" }}\n', '{ API_KEY = "", MODE = "x" }'),
        (".bashrc.d/keys", 'STRIPE_KEY={0}!a TF_VAR_api_token={0} DB_PASS="a\\${0}" EDITOR=vim.basic',
         " EDITOR=vim.basic"),
        (".bashrc", "export MYSQL_PWD={0} APP_CREDENTIALS={0} OLDPWD=/tmp\n", "OLDPWD=/tmp"),
        (".config/fish/config.fish", "set -gx GITHUB_TOKEN_WORK {}\nset -gx EDITOR vim\n", "EDITOR vim"),
        (".bashrc", "if true; then export GH_TOKEN='{}'; fi\nexport A_TOKEN=$(b)\n", "; fi\nexport A_TOKEN=$(b)"),
    ],
)
def test_settings_show_without_their_tokens(runner, name, text, kept):
    secret = new_secret()
    runner.write(f"~/{name}", text.format(secret))
    shown = runner.sh(f"cat ~/{name}; echo >> ~/{name}").stdout
    assert secret not in shown and kept in shown
    assert secret in runner.sh(f"cat ~/{name}", flags=["--read-only", runner.home / name]).stdout


def test_toolchains_and_linked_dotfiles_are_shown(runner):
    runner.write("~/sdk/lang/lib/data", "toolchain\n")
    runner.write("~/sdk/lang/bin/lang", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/data"\n', 0o755)
    runner.write("~/apps/one/one", "#!/bin/sh\n", 0o755)
    runner.write("~/Documents/bin/mine", "#!/bin/sh\n", 0o755)
    for name in ("sdk/private", "apps/one/private", "Documents/private", "dotfiles/private", "dotfiles/ssh/id"):
        runner.write(f"~/{name}", "")
    runner.write("~/dotfiles/gitconfig", "[user]\nname = Me\n")
    runner.outside("cd; ln -s lang sdk/current; ln -s dotfiles/gitconfig .gitconfig; ln -s dotfiles/ssh .ssh")
    runner.outside("cd; mkdir -p .local/bin; ln -s ~/apps/one/one .local/bin; ln -s ~/Documents project/planted")
    path = [runner.home / each for each in ("sdk/current/bin", ".local/bin", "Documents/bin", "project/planted", "")]
    runner.env["PATH"] += "".join(f":{each}" for each in path)
    shown = ["lang | grep toolchain", "one", "mine", "git config user.name", "git config --global user.name You"]
    closed = [f"cat ~/{name}/private" for name in ("sdk", "apps/one", "Documents", "dotfiles")] + ["cat ~/.ssh/id"]
    assert runner.succeeding(*shown, *closed) == shown
    assert "Me" in (runner.home / ".gitconfig").read_text()


def test_git_keeps_the_users_identity_and_ignore_file_wherever_they_are(runner):
    runner.write("~/dotfiles/git/config", "[include]\npath = ~/dotfiles/identity\n[core]\nexcludesFile = ~/ignore\n")
    runner.write("~/dotfiles/identity", f"[user]\nname = Me\n[github]\ntoken = {new_secret()}\n")
    runner.write("~/ignore", ".env\n")
    del runner.env["XDG_CONFIG_HOME"]
    runner.outside("mkdir -p ~/.config/git; ln -s ~/dotfiles/git/config ~/.config/git")
    done = runner.sh("git init -q; git config --get-regexp 'user|token'; git check-ignore .env")
    assert done.stdout == "user.name Me\n.env\n"


def test_a_program_on_the_path_does_not_reveal_its_project_and_a_virtualenv_finds_its_python(runner):
    for name in ("code/other/lib/a", "code/other/.env", "go/src/a", "go/pkg/a", "python/lib/python3.11/os.py"):
        runner.write(f"~/{name}", "")
    for name in ("code/other/bin/tool", "go/bin/lint", "python/bin/python3"):
        runner.write(f"~/{name}", "#!/bin/sh\n", 0o755)
    runner.outside("mkdir -p .venv/bin; ln -s ~/python/bin/python3 .venv/bin/python")
    runner.env["PATH"] += f":{runner.home}/code/other/bin:{runner.home}/go/bin"
    shown = ["tool", "lint", ".venv/bin/python"]
    assert runner.succeeding(*shown, "cat ~/code/other/.env", "cat ~/go/src/a") == shown


def test_work_beside_the_project_is_refused_and_not_lost(runner):
    project = runner.write("~/code/app/file", "").parent
    assert runner.succeeding("mkdir ../sibling", "mkdir inner", cwd=project) == ["mkdir inner"]


@pytest.mark.parametrize("path, said",
                         [("**/*.pem", "one * for each level"), (None, 'home as "~"'), ("~me/a", "your own home")])
def test_a_path_that_would_mislead_is_refused(runner, path, said):
    runner.allow(tools={"default": {"files": {"hide": [path]}}})
    done = runner.run("true", check=False)
    assert done.returncode == 125 and said in done.stderr


def test_temporary_directories_and_devices_are_the_commands_own(runner):
    for directory in ("/tmp", "/var/tmp", "/dev/shm"):
        with tempfile.NamedTemporaryFile(dir=directory) as file:
            tries = [f"test -e {file.name}", f"touch {file.name}.new"]
            assert runner.succeeding(*tries[:1], sandbox=False) == tries[:1]
            assert runner.succeeding(*tries) == tries[1:]
            assert not Path(f"{file.name}.new").exists()
    terminal, _ = os.openpty()
    script = f"ls -A /run /dev/pts; find /dev -type b; {sys.executable} -c 'import os; os.openpty()'"
    assert runner.sh(script).stdout.split() == ["/dev/pts:", "ptmx", "/run:"]
    os.close(terminal)


def test_all_else_is_read_only_but_for_caches_that_variables_name(runner, elsewhere):
    tries = [f"ls {elsewhere}", f"touch {elsewhere}/file"]
    assert runner.succeeding(*tries) == tries[:1]
    runner.env["CARGO_HOME"] = str(elsewhere)
    assert runner.succeeding(*tries) == tries and list(elsewhere.iterdir()) == []
    assert runner.succeeding(*tries, sandbox=False) == tries


@pytest.mark.private_network
def test_root_cannot_write_the_system_either(lab, elsewhere):
    os.chown(elsewhere, 0, 0)
    (project := lab.directory / "project").mkdir()
    writable = "test -w /proc/sys/kernel/core_pattern"
    tries = [f"touch {elsewhere}/file", "test -w /etc", "cat /etc/shadow", "test -w /sys/kernel", writable]
    tries += [f"unshare -Upfm --keep-caps sh -c 'mount -t proc none /proc; {writable}'", "ls /dev/*da /dev/mem"]
    each = 'cd project; for script; do if sh -c "$script" >/dev/null 2>&1; then echo "$script"; fi; done'
    assert lab.run("sh", "-c", each, "sh", *tries[:3]).stdout.splitlines() == tries[:3]
    inside = lab.run("sh", "-c", 'cd project; exec "$@"', "sh", PENSTOCK, "run", "sh", "-c", each[11:], "sh", *tries,
                     "touch a")
    assert inside.stdout == "touch a\n" and (project / "a").exists()


@pytest.mark.parametrize("is_late", [False, True], ids=["early", "late"])
def test_no_host_socket_is_reachable(runner, elsewhere, is_late):
    paths = [runner.home / ".agent.sock", elsewhere / "db.sock", Path(f"{runner.home}.sock"), runner.project / "a.sock"]
    # Only in the project is a new socket covered a moment after it appears.
    script = "timeout 20 sh -c 'while test -S a.sock; do :; done'; "
    script += "; ".join(f"{connect(path)} && echo" for path in paths)
    process = runner.pause(script) if is_late else None
    servers = [listen(path) for path in paths]
    assert len(runner.succeeding(*map(connect, paths), sandbox=False)) == len(paths)
    done = finish(process or runner.pause(script), check=False)
    assert done.stdout == "" and done.stderr.count("nc: ") == len(paths)
    assert runner.succeeding(*map(connect, paths), flags=["--writable", paths[2]]) == [connect(paths[2])]
    paths[2].unlink()
    for server in servers:
        server.close()


@pytest.mark.parametrize("where, said", [("~", "sees only its dotfiles"), ("~/.local", "changes none"),
                                         ("/", "cannot write"), ("/tmp", "loses")])
def test_started_outside_a_project(runner, where, said):
    runner.outside("git init -q ~; mkdir -p ~/.local/bin")
    done = runner.sh("touch ~/new; touch made || true", cwd=where.replace("~", str(runner.home)))
    assert said in done.stderr
    layer = Path(done.stderr.partition("writes to the home go to ")[2].partition(". ")[0])
    assert (layer / "new").exists() and not {"new", "made"} & set(os.listdir(runner.home))


def test_with_mounts_beneath_the_home_the_view_is_stricter_and_says_so(runner):
    for name in (".ssh/id", ".config/gh/hosts.yml", ".config/other", ".cache/remote/file", "Documents/a", ".profile.d"):
        runner.write(f"~/{name}", "")
    script = "ls ~/.ssh ~/.config/gh/* ~/Documents; echo > ~/.profile.d; cat ~/.cache/kept; echo kept > ~/.cache/kept"
    inside = f"./penstock run sh -c '{script}; ls ~/.config; touch ~/.new here'"
    script = f"mount -t tmpfs none ~/.cache/remote; {inside}; {inside}"
    done = finish(runner.start("unshare", "-Urm", "sh", "-ec", script))
    assert done.stdout.split() == ["gh", "other", "kept", "gh", "other"]
    assert done.stderr.count("cannot be one overlay here") == 2 and "Read-only" in done.stderr
    assert (runner.project / "here").exists() and not (runner.home / ".cache/kept").exists()


def test_the_policys_files_and_the_longer_path(runner):
    for name in ("~/.ssh/id", "~/.ssh/known_hosts", "~/data/a.csv", "~/data/b.txt", "~/.notes/a", "a.pem", "[id].key",
                 "docs/a"):
        runner.write(name, "")
    files = {"hide": ["~/.notes", "*.pem", "[id].key", "absent"],
             "read_only": ["~/.ssh/known_hosts", "docs", "~/absent"]}
    runner.allow(tools={"default": {"files": files | {"writable": ["~/data/*.csv", "~/*h"]}}})
    closed = ["cat ~/.ssh/id", "cat ~/data/b.txt", "cat ~/.notes/a", "cat a.pem", "cat '[id].key'", "touch docs/b"]
    shown = ["cat ~/.ssh/known_hosts", "echo real > ~/data/a.csv"]
    assert runner.succeeding(*closed, "echo >> ~/.ssh/known_hosts", *shown) == shown
    assert (runner.home / "data/a.csv").read_text() == "real\n"
    assert runner.succeeding(*closed, flags=["--read-only", runner.home / ".ssh"]) == closed[:1]
    assert runner.succeeding(*closed[:2], "touch ~/real", flags=["--writable", runner.home]) == ["touch ~/real"]
    assert (runner.home / "real").exists()


def test_a_link_that_a_command_planted_reveals_nothing(runner):
    runner.write("~/.ssh/id", "")
    runner.allow(tools={"default": {"files": {"writable": "out"}}})
    runner.sh("ln -s ~/.ssh out")
    done = runner.run("cat", "out/id", check=False)
    assert done.returncode == 125 and "a link that a sandbox could have made" in done.stderr


def test_what_an_earlier_command_left_in_the_layer_cannot_displace_a_mount(runner):
    runner.write("~/data/inner/file", "real")
    runner.sh("ln -s /tmp ~/data; mkdir ~/.own; echo copy > ~/.own/secret")
    runner.write("~/.own/secret", "")
    flags = ["--read-only", runner.home / "data/inner", "--hide", runner.home / ".own/secret"]
    assert runner.sh("cat ~/data/inner/file ~/.own/secret || true", flags=flags).stdout == "real"


def test_runs_are_listed_and_cleaned(runner):
    def runs(*words):
        return json.loads(finish(runner.start(runner.binary, "runs", *words, "--json")).stdout)

    assert runs() == {"runs": []}
    live = runner.pause("cat ~/.warm", flags=["--tool", "default"])
    runner.sh("mkdir -p ~/.locked/in; chmod 0 ~/.locked; exit 3", check=False)
    killed = runner.pause("true")
    killed.kill()
    wait_for(lambda: [run["state"] for run in runs()["runs"]] == ["killed", "ended", "live"], "the kill to show")
    _, ended, first = runs()["runs"]
    assert (ended["exit_code"], ended["program"], ended["directory"]) == (3, "sh", str(runner.project))
    assert first["pid"] == live.pid and first["id"] in finish(runner.start(runner.binary, "runs")).stdout

    assert runs("clean") == {"layers": 1, "runs": 0}
    assert runs("clean", "--all") == {"layers": 0, "runs": 2}
    assert runs()["runs"] == [first] and Path(first["log"]).exists() and not Path(ended["log"]).exists()


def test_old_logs_and_layers_go_by_themselves(runner):
    old = [runner.write(f"~/state/penstock/{name}", "") for name in ("run-1.jsonl", "layers/a-1/file", "other.jsonl")]
    for path in (*old, old[1].parent):
        os.utime(path, (0, 0))
    runner.run("true")
    assert [path.exists() for path in old] == [False, False, True]
