"""`git` rules, with real git and git-lfs against git http-backend."""

import gzip
import hashlib
import json
import zlib

import pytest
from harness.operations import reload
from harness.protocols.wire import CHUNKED, chunk, response
from harness.proxy import basic
from harness.support import MIB, PENSTOCK, wait_for
from protocols.test_git import AS_BASIC, Git, seeded_server

AGENT = {"repos": ["repo"], "push": ["agent/*"]}
PUSH = "/repo.git/git-receive-pack"


class Forge:
    """A server that wants the proxy's token, a clone, and a rule for the whole host ahead of the git rule."""

    def __init__(self, lab, git_keys=AGENT):
        self.server = seeded_server(lab)
        self.server.authorization = basic("x-access-token", lab.secret)
        self.site = self.server.upstream
        rule = self.site.rule(git=git_keys)
        self.proxy = lab.injecting_proxy(self.site, rule, credential=AS_BASIC)
        self.git = Git(lab, self.proxy)
        self.git("clone", self.server.url, "clone")
        self.git.commit("clone", 100)

    def configure(self, *setting):
        self.git("-C", self.server.repository, "config", *setting)

    def refs(self):
        return self.git("-C", self.server.repository, "for-each-ref").stdout

    def push(self, *arguments):
        self.git("-C", "clone", "push", "origin", *arguments)

    def refused_push(self, *arguments):
        """What git prints. No command has reached the server."""
        before, seen = self.refs(), len(self.site.requests)
        done = self.git("-C", "clone", "push", "origin", *arguments, check=False)
        assert done.returncode != 0 and self.refs() == before
        assert all(each.method == "GET" or each.body == b"0000" for each in self.site.requests[seen:])
        return done.stderr


def rejections(output):
    return [line for line in output.splitlines() if line.startswith(" ! [remote rejected]")]


def commands(ref):
    line = f"{'0' * 40} {'1' * 40} {ref}\0report-status".encode()
    return b"%04x%s0000" % (len(line) + 4, line)


@pytest.fixture
def forge(lab):
    return Forge(lab)


@pytest.mark.parametrize("version", [0, 2])
def test_the_rule_alone_serves_clone_and_push_with_the_token_only_in_the_proxy(lab, version):
    server = seeded_server(lab)
    server.authorization = basic("x-access-token", lab.secret)
    site = server.upstream
    credentials = {"key": {"source": {"env": "API_KEY"}, **AS_BASIC}}
    proxy = lab.proxy(site.rule(git=AGENT, credential="key"), credentials=credentials)
    git = Git(lab, proxy)
    git("config", "--global", "protocol.version", version)
    git("clone", "--depth=1", server.url, "clone")
    git.commit("clone", 100)
    git("-C", "clone", "push", "--atomic", "origin", "main:agent/x", "main:agent/y/z")
    assert git("-C", server.repository, "rev-parse", "agent/x").stdout == git.head("clone")
    assert b"shallow " in site.requests[-1].body
    refs = ["refs/heads/agent/x", "refs/heads/agent/y/z"]
    operation = proxy.audit.one(path=PUSH, event="request")["operation"]
    assert operation == {"kind": "git", "repository": "repo", "action": "push", "refs": refs}
    assert proxy.audit.find(path="/repo.git/git-upload-pack")[0]["operation"]["action"] == "fetch"
    assert proxy.fetch(site, "GET", "/repo.git/config").outcome == "path_not_allowed"


def test_main_a_tag_a_deletion_and_a_mixed_push_are_rejected_whatever_allows_the_host(forge):
    forge.push("main:agent/x")
    forge.git("-C", "clone", "tag", "agent/v1")
    [line] = rejections(forge.refused_push("main"))
    assert "main -> main (penstock: rule default.allow[1] lets a push change only refs/heads/agent/*)" in line
    assert rejections(forge.refused_push("agent/v1"))
    assert "`delete: true`" in rejections(forge.refused_push(":agent/x"))[0]
    mixed = forge.refused_push("main:agent/y", "main")
    assert len(rejections(mixed)) == 2
    assert "remote: penstock: this push to repo is not allowed: refs/heads/main" in mixed
    records = forge.proxy.audit.wait(4, decision="deny", reason="operation_not_allowed")
    assert ["refs/heads/agent/x"] in [record["operation"].get("deleted") for record in records]


def test_another_repository_may_be_fetched_but_not_pushed_to(lab):
    forge = Forge(lab, {"repos": ["other"], "push": ["*"]})
    assert "remote: penstock: this push to repo is not allowed" in forge.refused_push("main:agent/x")
    direct = forge.proxy.fetch(forge.site, "POST", PUSH, body=commands("refs/heads/agent/x"))
    assert b"ng refs/heads/agent/x penstock: no git rule names this repository" in direct.body


def test_a_rule_without_push_is_fetch_only(lab):
    assert "fetch only" in rejections(Forge(lab, {"repos": ["REPO.git"]}).refused_push("main:agent/x"))[0]


def test_deleting_can_be_permitted(lab):
    forge = Forge(lab, AGENT | {"delete": True})
    forge.push("main:agent/x")
    forge.push(":agent/x")
    assert "agent/x" not in forge.refs()


def test_a_pack_larger_than_can_be_held_streams_or_is_rejected_in_words(forge):
    forge.git.commit("clone", 10 * MIB)
    assert rejections(forge.refused_push("main"))
    forge.push("main:agent/big")
    probe, push = forge.site.requests[-2:]
    assert probe.body == b"0000" and len(push.body) > 10 * MIB and "agent/big" in forge.refs()


def test_push_options_pass_unless_they_reach_past_the_refs(forge):
    forge.configure("receive.advertisePushOptions", "true")
    for option in ("merge_request.auto_merge", "repo.private=false", "--submit"):
        assert "push option" in forge.refused_push("-o", option, "main:agent/x")
    forge.push("-o", "ci.skip", "main:agent/x")
    assert forge.proxy.audit.one(path=PUSH, decision="allow", status=200)["operation"]["options"] == ["ci.skip"]


def test_an_option_in_the_name_of_a_gerrit_ref_is_judged_too(lab, upstream):
    proxy = lab.proxy(upstream.rule(git={"repos": "acme/app", "push": "refs/for/*"}))

    def push(ref):
        command = f"{'0' * 40} {'1' * 40} {ref}\0".encode()
        fields = {"Content-Type": "application/x-git-receive-pack-request"}
        body = b"%04x%s0000" % (len(command) + 4, command)
        return proxy.fetch(upstream, "POST", "/acme/app.git/git-receive-pack", fields, body).outcome

    assert [push(f"refs/for/main%{each}") for each in ("topic=a", "topic=a,submit")] == [200, "operation_not_allowed"]


def test_a_signed_push(lab, forge):
    forge.configure("receive.certNonceSeed", "seed")
    lab.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    forge.git("config", "--global", "gpg.format", "ssh")
    forge.git("config", "--global", "user.signingKey", lab.directory / "key")
    assert rejections(forge.refused_push("--signed", "main"))
    forge.push("--signed", "main:agent/x")
    assert b"push-cert-end" in forge.site.requests[-1].body and "agent/x" in forge.refs()


def test_sha_256(lab):
    lab.env["GIT_DEFAULT_HASH"] = "sha256"
    forge = Forge(lab)
    assert rejections(forge.refused_push("main"))
    forge.push("main:agent/x")
    assert b"object-format=sha256" in forge.site.requests[-1].body
    assert rejections(forge.refused_push(":agent/x"))


def test_a_refusal_by_a_limit_is_a_rejection_too(lab):
    server = seeded_server(lab)
    git = Git(lab, lab.proxy(server.upstream.rule(git=AGENT, limits={"upload": "100KB/h"})))
    git("clone", server.url, "clone")
    git.commit("clone", MIB // 2)
    assert "budget_exhausted" in rejections(git("-C", "clone", "push", "origin", "main:agent/x", check=False).stderr)[0]


@pytest.mark.parametrize("redaction", ["mask", "none"])
def test_gzipped_commands_are_read_and_sent_as_they_came(lab, upstream, redaction):
    proxy = lab.proxy(upstream.rule(git=AGENT), redaction={"requests": redaction})
    good, bad = (gzip.compress(commands(f"refs/heads/{name}") + b"PACK") for name in ("agent/x", "main"))
    assert b"ng refs/heads/main" in proxy.fetch(upstream, "POST", PUSH, {"Content-Encoding": "gzip"}, bad).body
    assert proxy.fetch(upstream, "POST", PUSH, {"Content-Encoding": "compress"}, good).outcome == "unscannable_body"
    deflated = zlib.compress(gzip.decompress(good))
    assert proxy.fetch(upstream, "POST", PUSH, {"Content-Encoding": "deflate"}, deflated).outcome == "unscannable_body"
    assert proxy.fetch(upstream, "POST", PUSH, body=good).outcome == "operation_not_allowed"
    assert proxy.fetch(upstream, "POST", PUSH, {"Content-Encoding": "gzip"}, good).body == b"ok"
    assert upstream.only_request.body == good


def test_rules_hold_under_enforce_false(lab, upstream):
    proxy = lab.proxy(tools={"default": {"enforce": False, "allow": [upstream.rule(git=AGENT)]}})
    assert proxy.fetch(upstream, "GET", "/other.git/info/refs").status == 200
    for method, path in [("POST", "/other.git/git-receive-pack"), ("PUT", "/repo.git/refs/heads/main")]:
        assert proxy.fetch(upstream, method, path, body=b"0000").outcome == "operation_not_allowed"


@pytest.mark.parametrize("before", [{}, {"git": AGENT}])
def test_a_reload_that_tightens_a_rule_stops_a_running_push(lab, upstream, before):
    proxy = lab.proxy(upstream.rule(**before), server={"admin": {"socket": "admin.sock"}})
    client = proxy.open(upstream)
    client.begin("POST", PUSH, CHUNKED)
    client.send(chunk(commands("refs/heads/agent/x") + b"PACK\0"))
    wait_for(lambda: upstream.requests, "the push to begin")
    reload(proxy, upstream.rule(git={"repos": ["repo"], "push": ["other"]}))
    client.send(b"0\r\n\r\n")
    assert client.read_response().header("Penstock-Reason") == "operation_not_allowed"
    assert not upstream.only_request.body


def serve_lfs(server, objects):
    """Adds an LFS server with Gitea's paths."""
    site, serve_git = server.upstream, server.upstream.script

    def script(wire, request):
        if "/info/lfs/" not in request.target:
            return serve_git(wire, request)
        wire.read_body(request)
        name = request.target.rpartition("/")[2]
        if name == "batch":
            batch = json.loads(request.body)
            for each in batch["objects"]:
                each["actions"] = {batch["operation"]: {"href": site.url(f"/repo.git/info/lfs/objects/{each['oid']}")}}
            body = json.dumps({"objects": batch["objects"]}).encode()
            return wire.send(response(body, headers={"Content-Type": "application/vnd.git-lfs+json"}))
        if request.method == "PUT":
            objects[name] = request.body
        wire.send(response(objects[name]) if name in objects else response(b"", "404 Not Found"))

    site.script = script


def test_lfs_uploads_need_push(lab):
    server, objects = seeded_server(lab), {}
    serve_lfs(server, objects)
    site = server.upstream
    writer = Git(lab, lab.proxy(site.rule(git=AGENT)))
    reader = Git(lab, lab.proxy(site.rule(git={"repos": ["repo"]}), audit={"path": "reader.jsonl"}))
    writer("lfs", "install", "--skip-repo")
    writer("clone", server.url, "clone")
    writer("-C", "clone", "lfs", "track", "data")
    writer("-C", "clone", "add", ".gitattributes")
    writer.commit("clone", 1000)
    data = (lab.directory / "clone" / "data").read_bytes()

    refused = reader("-C", "clone", "push", "origin", "main:agent/x", check=False)
    assert "penstock: this LFS write to repo is not allowed" in refused.stderr and not objects
    writer("-C", "clone", "push", "origin", "main:agent/x")
    assert objects == {hashlib.sha256(data).hexdigest(): data}
    reader("clone", "--branch=agent/x", server.url, "second")
    assert (lab.directory / "second" / "data").read_bytes() == data


def test_explain_knows_the_endpoints(lab):
    rules = ["git.test", {"host": "git.test", "git": AGENT}]
    rules += [{"host": "git.test/mcp", "mcp": {"tools": "*"}}, {"host": "git.test/graphql", "graphql": {}}]
    (lab.directory / "policy.json").write_text(json.dumps({"version": 1, "tools": {"default": {"allow": rules}}}))

    def explain(path):
        done = lab.run(PENSTOCK, "explain", "--policy=policy.json", "--json", "POST", f"git.test{path}", check=False)
        return json.loads(done.stdout)

    assert explain(PUSH)["decision"] == explain("/other/git-upload-pack")["decision"] == "allow"
    assert explain("/other/git-receive-pack")["reason"] == "operation_not_allowed"
    for number, (key, path) in enumerate({"git": PUSH, "mcp": "/mcp", "graphql": "/graphql"}.items(), 1):
        assert (explain(path)["rule"], explain(path)[key]) == ("default.allow[0]", f"default.allow[{number}]")
    assert not {"git", "mcp", "graphql"} & explain("/issues").keys()
