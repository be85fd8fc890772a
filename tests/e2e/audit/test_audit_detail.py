"""What `detail: headers` and `detail: bodies` record, and what they never do."""

import gzip
import secrets

import brotli
import pytest
import zstandard

from harness.protocols.versions import VERSIONS, StreamClient, StreamUpstream
from harness.support import masked, text_of

CODINGS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstandard.compress}
CONTENT = {"query", "request_headers", "response_headers", "request_body", "response_body"}


class Scene:
    """A proxy that knows `lab.secret` but redacts nothing in traffic."""

    def __init__(self, lab, version):
        self.lab = lab
        self.upstream = StreamUpstream(lab, version)

    def start(self, *rules, **audit):
        injects = any("credential" in rule for rule in rules)
        self.proxy = self.lab.proxy(
            *(rules or [self.upstream.rule()]),
            audit={"path": "audit.jsonl", "detail": "bodies"} | audit,
            redaction={"requests": "none", "values": [{"env": "API_KEY"}]},
            credentials={"key": {"source": {"env": "API_KEY"}}} if injects else {},
        )
        self.client = StreamClient(self.lab, self.proxy, self.upstream, self.upstream.version)

    def echo(self, body, fields=()):
        """What is recorded of a body, which must be the same both ways."""
        self.upstream.reply(body, fields=fields)
        path = f"/{len(self.upstream.requests)}"
        assert self.client.request("POST", path, fields, body).body == body == self.upstream.requests[-1].body
        record = self.proxy.audit.one(path=path)
        assert record["request_body"] == record["response_body"]
        return record["request_body"]


@pytest.fixture(params=VERSIONS)
def scene(request, lab):
    return Scene(lab, request.param)


def github_token():
    return "ghp_" + secrets.token_hex(18)


def test_headers_are_as_before_injection_and_masked(lab, scene):
    scene.start(scene.upstream.rule(credential="key"), detail="headers")
    token = github_token()
    private = ["Authorization", "Proxy-Authorization", "Cookie", "X-Api-Key", "X_Auth_Token"]
    scene.upstream.reply(b"ok", fields=[("Set-Cookie", "private"), ("X-Echo", lab.secret)])
    fields = [("X-Note", "one"), ("X-Note", token), *((name, "private") for name in private)]
    scene.client.request("POST", f"/a?k={lab.secret}&sig=private&n=1", fields, b"body")
    record = scene.proxy.audit.one()
    assert record["query"] == f"k={masked(lab.secret)}&sig=[omitted]&n=1"
    assert record["request_headers"] == [
        ["x-note", "one"],
        ["x-note", masked(token)],
        *([name.lower(), "[omitted]"] for name in private if name != "Cookie" or scene.upstream.version != "h2"),
    ] + ([["cookie", "[omitted]"]] if scene.upstream.version == "h2" else [])
    assert record["response_headers"] == [["set-cookie", "[omitted]"], ["x-echo", masked(lab.secret)]]
    assert CONTENT - set(record) == {"request_body", "response_body"}
    assert lab.secret in scene.upstream.only_request.header("Authorization")


def test_a_signed_url_in_a_header_loses_its_signature(scene):
    scene.start(detail="headers")
    url = "https://files.test/a?n=1&X-Amz-Signature="
    scene.upstream.reply(b"ok", fields=[("Location", url + "private")])
    scene.client.request("GET", "/", [("Referer", url + "private")])
    record = scene.proxy.audit.one()
    assert record["request_headers"] == [["referer", url + "[omitted]"]]
    assert record["response_headers"] == [["location", url + "[omitted]"]]


def test_a_rule_sets_its_own_detail(scene):
    rules = [scene.upstream.rule(paths=f"/{level}", audit={"detail": level}) for level in ("metadata", "bodies")]
    scene.start(*rules, detail="headers")
    for path in ("/metadata", "/bodies", "/refused"):
        scene.client.request("POST", path + "?q", body=b"text")
    recorded = {record["path"]: CONTENT & set(record) for record in scene.proxy.audit.wait(3)}
    assert recorded == {"/metadata": set(), "/bodies": CONTENT, "/refused": {"query", "request_headers"}}


def test_bodies_are_masked_cut_and_marked(lab, scene):
    scene.start(max_body=100)
    token = github_token()
    assert scene.echo(f"é {token} {lab.secret}".encode()) == {"text": f"é {masked(token)} {masked(lab.secret)}"}
    assert scene.echo(b"x" * 100) == {"text": "x" * 100}
    assert scene.echo(b"x" * 300_000) == {"text": "x" * 100, "truncated": True}
    assert scene.echo(("x" * 99 + "é").encode()) == {"text": "x" * 99, "truncated": True}
    for secret in (token, lab.secret):
        assert scene.echo(f"{'.' * 79} {secret} ".encode()) == {"text": "." * 79 + " " + "*" * 20, "truncated": True}
    for binary in (b"\0\1\2", b"caf\xe9 au lait"):
        assert scene.echo(binary) == {"binary": True}


def test_bodies_are_decoded(lab, scene):
    scene.start()
    long = text_of(1 << 20)
    for name, compress in CODINGS.items():
        fields = [("Content-Encoding", name)]
        assert scene.echo(compress(f"a {lab.secret}".encode()), fields) == {"text": f"a {masked(lab.secret)}"}
        packed = brotli.compress(long, quality=1) if name == "br" else compress(long)
        assert scene.echo(packed, fields) == {"text": long[:16384].decode(), "truncated": True}
    for name in ("gzip", "unheard-of"):
        assert scene.echo(b"this is in no such coding", [("Content-Encoding", name)]) == {"binary": True}


def test_half_a_secret_in_an_aborted_body_is_left_out(lab, scene):
    scene.start()
    sent = f"key is {lab.secret[:-1]}".encode()
    scene.upstream.script = lambda stream, _request: (stream.respond(), stream.send(sent))
    stream = scene.client.send()
    stream.read_head()
    assert stream.read(len(sent)) == sent
    stream.abort()
    assert scene.proxy.audit.one()["response_body"] == {"text": "key is ", "truncated": True}
