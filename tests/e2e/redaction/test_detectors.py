"""What detectors do in each part of a request, what they leave alone, and `penstock scan`."""

import base64
import hashlib
import json
import os
import random
import string
import subprocess
import uuid

import pytest
from harness.protocols.codings import decode, encode, grpc_message
from harness.protocols.versions import VERSIONS, StreamClient, StreamUpstream
from harness.protocols.websocket import EchoServer
from harness.support import MIB, PATIENCE, PENSTOCK, masked, text_of

JSON = {"Content-Type": "application/json"}


def made_up(prefix, size, alphabet=string.ascii_letters + string.digits):
    return prefix + "".join(random.Random(size).choices(alphabet, k=size))


KEY = made_up("gl" + "pat-", 20)
KEY_ID = made_up("AK" + "IA", 16, string.ascii_uppercase + "234567")


def findings(record):
    return {(each["where"], each["action"]) for each in record.get("findings", [])}


@pytest.fixture
def proxy(lab, upstream):
    return lab.proxy(upstream.rule())


@pytest.mark.parametrize("version", VERSIONS)
def test_a_key_is_masked_in_every_part(lab, version):
    upstream = StreamUpstream(lab, version)
    proxy = lab.proxy(upstream.rule())
    stream = StreamClient(lab, proxy, upstream, version).begin("POST", f"/{KEY}?q={KEY}", {"x-note": KEY})
    stream.send(json.dumps({"text": f"use\n{KEY}"}).encode())
    stream.end({"x-last": KEY})
    assert stream.read_response().status == 200
    seen, mask = upstream.only_request, masked(KEY)
    assert (seen.target, seen.header("x-note"), seen.trailers) == (f"/{mask}?q={mask}", mask, [("x-last", mask)])
    assert seen.json() == {"text": f"use\n{mask}"}
    places = {f"request_{part}" for part in ("path", "query", "headers", "body", "trailers")}
    assert findings(proxy.audit.one()) == {(place, "mask") for place in places}
    assert KEY not in proxy.audit.path.read_text()


@pytest.mark.parametrize("viewer", [["cat", "-n"], ["grep", "-Hn", ""], ["sed", "s/^/+/"]])
def test_a_private_key_is_masked_as_a_tool_shows_it(lab, proxy, upstream, viewer):
    key = lab.run("openssl", "genpkey", "-algorithm", "RSA").stdout
    shown = lab.run(*viewer, input=key).stdout
    proxy.fetch(upstream, "POST", "/", JSON, json.dumps({"content": shown}).encode())
    for line in key.splitlines()[1:-1]:
        shown = shown.replace(f"{line}\n", f"{masked(line)}\n")
    assert upstream.only_request.json() == {"content": shown}


@pytest.mark.parametrize("encode_file", [base64.b64encode, base64.encodebytes])
def test_a_key_file_in_base64_is_masked(lab, proxy, upstream, encode_file):
    key = lab.run("openssl", "genpkey", "-algorithm", "RSA").stdout
    digits = encode_file(key.encode()).decode()
    proxy.fetch(upstream, "POST", "/", JSON, json.dumps({"content": digits}).encode())
    assert upstream.only_request.json()["content"].count("*") > 0.9 * len(digits)
    assert [each["detector"] for each in proxy.audit.one()["findings"]] == ["private_key"]


def test_each_rule_may_have_its_own_action(lab, upstream):
    actions = ["block", "log", "none"]
    rules = [upstream.rule(paths=[f"/{action}"], redaction={"requests": action}) for action in actions]
    proxy = lab.proxy(*rules)
    outcomes = [proxy.fetch(upstream, "POST", f"/{action}", JSON, KEY.encode()).outcome for action in actions]
    assert outcomes == ["secret_in_request", 200, 200]
    assert [seen.body for seen in upstream.requests if seen.body] == [KEY.encode()] * 2
    noted = [findings(proxy.audit.one(path=f"/{action}")) for action in actions]
    assert noted == [{("request_body", "block")}, {("request_body", "log")}, set()]


def test_the_policy_chooses_the_detectors(lab, upstream):
    proxy = lab.proxy(upstream.rule(), redaction={"detectors": "pii", "patterns": {"ticket": "ACME-[0-9]{8}"}})
    body = encode("br", f"ACME-12345678 {KEY} jo@corp.io".encode())
    proxy.fetch(upstream, "POST", "/", {"Content-Encoding": "br"}, body)
    ticket, key, address = decode("br", upstream.only_request.body).decode().split()
    assert (ticket, key) == ("*" * 13, KEY) and "jo" not in address
    assert "ticket" in [each["detector"] for each in proxy.audit.one()["findings"]]


def test_honest_traffic_is_left_alone(proxy, upstream):
    blob = base64.b64encode(os.urandom(2 * MIB)).decode()
    words = f"penstock-placeholder disk-usage-report-for-last-month {hashlib.sha1().hexdigest()} {uuid.uuid4()}"
    body = json.dumps({"image": blob, "signature": blob[:4000], "text": words}).encode()
    target = f"/o?X-Amz-Credential={KEY_ID}%2F20260102%2Fs3&X-Amz-Signature={hashlib.sha256().hexdigest()}"
    assert proxy.fetch(upstream, "PUT", target, JSON, body).status == 200
    assert (upstream.only_request.target, upstream.only_request.body) == (target, body)
    assert findings(proxy.audit.one()) == set()


def test_only_the_signature_of_a_presigned_url_is_spared(lab, upstream):
    proxy = lab.injecting_proxy(upstream)
    proxy.fetch(upstream, "GET", f"/?AWSAccessKeyId={KEY_ID}&note={KEY}&Signature={lab.secret}")
    proxy.fetch(upstream, "GET", f"/?AWSAccessKeyId={KEY_ID}")
    assert [seen.target for seen in upstream.requests] == [
        f"/?AWSAccessKeyId={KEY_ID}&note={masked(KEY)}&Signature={masked(lab.secret)}",
        f"/?AWSAccessKeyId={masked(KEY_ID)}",
    ]


@pytest.mark.parametrize("action", ["mask", "block"])
def test_a_vendors_key_passes_in_a_query_to_its_own_host_alone(lab, action):
    own, other = lab.upstream("maps.googleapis.com"), lab.upstream("other.test")
    proxy = lab.proxy(own.rule(), other.rule(), redaction={"requests": action})
    key = made_up("AI" + "za", 35)
    assert proxy.fetch(own, "GET", f"/own?a=1&key={key}&b=2").outcome == 200
    assert own.only_request.target == f"/own?a=1&key={key}&b=2"
    assert findings(proxy.audit.one(path="/own")) == {("request_query", "log")}
    for site, query, secret in [(other, f"key={key}", key), (own, f"a={KEY}&key={key}", KEY),
                                (own, f"key={key}&b={KEY}", KEY), (own, f"key={KEY},{key[:9]}", KEY)]:
        outcome = proxy.fetch(site, "GET", f"/?{query}").outcome
        assert outcome == ("secret_in_request" if action == "block" else 200)
        assert action == "block" or site.requests[-1].target == "/?" + query.replace(secret, masked(secret))


def test_a_url_that_is_signed_with_a_jwt_passes(proxy, upstream):
    parts = [b'{"alg":"HS256","typ":"JWT"}', b'{"path":"/report.png"}', os.urandom(32)]
    jwt = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    for query in (f"jwt={jwt}", f"token={jwt}", f"note={jwt}", f"token={KEY}"):
        proxy.fetch(upstream, "GET", f"/?{query}")
    assert [seen.target for seen in upstream.requests] == [
        f"/?jwt={jwt}", f"/?token={jwt}", f"/?note={masked(jwt)}", f"/?token={masked(KEY)}"]


def test_a_key_in_an_authentication_header(lab):
    own, other = lab.upstream("api.amazonaws.com"), lab.upstream("other.test")
    proxy = lab.proxy(own.rule(redaction={"requests": "block"}), other.rule(paths="/mask"),
                      other.rule(redaction={"requests": "block"}))
    header = {"Authorization": f"Bearer {KEY_ID}"}
    for site, path in [(own, "/own"), (other, "/mask")]:
        assert proxy.fetch(site, "GET", path, header).status == 200
        assert site.only_request.header("Authorization") == header["Authorization"]
        assert findings(proxy.audit.one(path=path)) == {("request_headers", "log")}
    assert proxy.fetch(other, "GET", "/block", header).outcome == "secret_in_request"


def test_in_an_unmaskable_body_a_detector_logs_and_a_known_secret_refuses(lab, upstream):
    proxy = lab.injecting_proxy(upstream)
    cases = [({name: "c3Vt"}, b"") for name in ("Content-MD5", "Content-Digest", "x-amz-checksum-crc32")]
    cases += [({"x-amz-content-sha256": hashlib.sha256().hexdigest()}, b""), ({}, b"PK\3\4 ")]
    cases += [({"Content-Type": "application/x-protobuf"}, b"")]
    cases += [({"Content-Type": "multipart/form-data; boundary=b"}, b"--b\r\n\r\n\x89PNG\r\n\x1a\n\0 ")]
    for number, (headers, start) in enumerate(cases):
        body = start + f"{KEY} ".encode()
        assert proxy.fetch(upstream, "PUT", f"/{number}", headers, body).status == 200
        assert [seen.body for seen in upstream.requests if seen.target == f"/{number}"] == [body]
        assert findings(proxy.audit.one(path=f"/{number}")) == {("request_body", "log")}
        assert proxy.fetch(upstream, "PUT", "/", headers, start + lab.secret.encode()).outcome == "secret_in_request"
    grpc = proxy.fetch(upstream, "POST", "/", {"Content-Type": "application/grpc"}, grpc_message(lab.secret.encode()))
    assert grpc.outcome == "secret_in_request"
    assert lab.secret not in str([seen.body for seen in upstream.requests])


def test_responses_are_not_guessed_at(lab, upstream):
    upstream.reply(lambda _request: b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(KEY), KEY.encode()))
    assert lab.injecting_proxy(upstream).fetch(upstream).body.decode() == KEY


def test_websocket_text_is_masked_and_binary_is_not(lab):
    server = EchoServer(lab)

    async def talk(client):
        for message in ("word", KEY, KEY.encode(), [KEY[:9], KEY[9:]]):
            await client.send(message)
            await client.recv()
        await client.send(lab.secret.encode())
        await client.wait_closed()
        assert client.close_code == 1008

    server.converse(lab.injecting_proxy(server), talk)
    assert server.messages == ["word", masked(KEY), KEY.encode(), masked(KEY)]


@pytest.fixture
def scan(lab):
    policy = {"version": 1, "tools": {"default": {"allow": []}}}
    policy |= {"credentials": {"unset": {"source": {"env": "UNSET"}}}}
    policy["redaction"] = {"patterns": {"ticket": "ACME-[0-9]{8}"}, "values": {"env": "PASSWORD"}}
    (lab.directory / "scan.yaml").write_text(json.dumps(policy))
    lab.env |= {"PENSTOCK_POLICY": str(lab.directory / "scan.yaml"), "PASSWORD": lab.secret}
    return lambda *arguments, **options: lab.run(PENSTOCK, "scan", *arguments, check=False, **options)


def test_scan_masks_a_file_and_names_the_lines(lab, scan):
    filler = text_of(2 * MIB).decode()
    text = f"{filler}a {lab.secret}\n\nACME-12345678"
    (lab.directory / "notes").write_text(text)
    done = scan("notes")
    assert done.returncode == 1
    assert done.stdout == f"{filler}a {masked(lab.secret)}\n\n{'*' * 13}"
    first = filler.count("\n") + 1
    warning, *found = done.stderr.splitlines()
    assert "UNSET" in warning and found == [f"notes:{first}: known_secret", f"notes:{first + 2}: ticket"]


def test_scan_reports_a_private_key_once(lab, scan):
    key = lab.run("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-384").stdout
    done = scan("--json", input=key)
    assert not any(line in done.stdout for line in key.splitlines()[1:-1])
    found = [each for each in map(json.loads, done.stderr.splitlines()) if "detector" in each]
    assert [(each["file"], each["line"]) for each in found] == [("stdin", 2)]


def test_scan_copies_clean_input_and_explains_a_missing_file(scan):
    text = "no line end " * 200_000
    done = scan(input=text)
    assert (done.returncode, done.stdout == text) == (0, True)
    missing = scan("missing")
    assert missing.returncode == 2 and "cannot read missing" in missing.stderr


def test_scan_fails_if_it_cannot_write(lab, scan):
    done = lab.run("sh", "-c", '"$0" scan >/dev/full', PENSTOCK, input="clean\n", check=False)
    assert done.returncode == 2 and "cannot write to stdout" in done.stderr


def test_scan_streams(lab, scan):
    pipe = subprocess.PIPE
    with subprocess.Popen([PENSTOCK, "scan"], env=lab.env, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as process:
        process.stdin.write(f"{KEY}\n".encode())
        assert process.stdout.readline().decode() == f"{masked(KEY)}\n"
        process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
