"""Requests leave with a signature that botocore would have made, over what is really sent."""

import gzip
import json

import pytest
from harness.protocols.wire import CHUNKED, Message, chunk, last_chunk, response
from harness.services.aws import AwsKeys, aws_chunked, is_signed_by
from harness.services.issuers import key_references
from harness.support import KIB, MIB, PENSTOCK, masked, text_of

REGION = "eu-west-2"
CHECKSUM = {"x-amz-checksum-crc32": "AAAAAA=="}
TARGETS = [
    "/",
    "/a/b/",
    "//a///b//",
    "/a%20b/c%2Fd/%25",
    "/%E2%82%AC/%e2%82%ac/%7E~-_.",
    "/a+b=c,d:e@f$g&h!'()*;i",
    "/model/anthropic.claude-v2%3A1/invoke",
    "/2015-03-31/functions/arn:aws:lambda:eu-west-2:1:function:f/invocations",
    "/?",
    "/?acl",
    "/?uploads=&b=2&a=1",
    "/?a=2&a=10&a=1&A=3&a-b=1&a1=0&a=",
    "/?q=a%20b+c%2Bd&path=/x/y%2fz",
    "/?k=v=w&&%E2%82%AC=%e2%82%ac&t=%7E~*",
    "/?q=what?&=nameless&half=100%",
]


class Signing:
    """A proxy that signs requests for `site`."""

    def __init__(self, lab, service, host="aws.test", inject=None):
        self.site, self.service, self.keys = lab.upstream(host), service, AwsKeys.new(temporary=True)
        credential = {"source": {"aws": key_references(lab, self.keys)}}
        credential["inject"] = inject or {"sigv4": {"region": REGION, "service": service}}
        self.proxy = lab.injecting_proxy(self.site, credential=credential)
        self.client = self.proxy.open(self.site)

    def sent(self, *request, **options):
        """What the upstream got."""
        assert self.client.request(*request, **options).outcome == 200
        return self.last()

    def last(self):
        request = self.site.requests[-1]
        assert is_signed_by(request, self.keys, REGION, self.service), request
        return request


@pytest.fixture
def s3(lab):
    return Signing(lab, "s3")


@pytest.fixture
def sqs(lab):
    return Signing(lab, "sqs")


def chunked_fields(kind, size, **more):
    trailer = {"x-amz-trailer": "x-amz-checksum-crc32"} if kind.endswith("TRAILER") else {}
    fields = {"x-amz-content-sha256": f"STREAMING-{kind}", "x-amz-decoded-content-length": size}
    return fields | {"Content-Encoding": "aws-chunked"} | trailer | more


@pytest.mark.parametrize("service", ["s3", "execute-api"])
def test_awkward_paths_queries_and_fields(lab, service):
    signing = Signing(lab, service)
    for target in TARGETS:
        assert signing.sent("GET", target).target == target
    fields = {"X-Amz-Meta-A": "one   two\t three", "x-amz-meta-a": "again", "X-Amz-Meta-A-B": "", "Content-Type": "a/b"}
    request = signing.sent("PUT", "/", fields, b"text")
    assert not is_signed_by(Message("PUT /other HTTP/1.1", request.fields, b"text"), signing.keys, REGION, service)


def test_the_clients_signature_is_removed(s3):
    fields = dict.fromkeys(["Authorization", "X-Amz-Date", "X-Amz-Security-Token", "x-amz-s3session-token"], "theirs")
    assert "theirs" not in str(s3.sent("GET", "/", fields))
    presigned = "X-Amz-Algorithm=a&x-amz-credential=b&X-Amz-Date=c&X-Amz-Expires=9&X-Amz-SignedHeaders=host"
    presigned += "&versionId=1&X-Amz-Security-Token=d&X-Amz-%53ignature=e"
    assert s3.sent("GET", f"/key?{presigned}").target == "/key?versionId=1"
    assert s3.sent("GET", "/key?AWSAccessKeyId=a&Expires=1&Signature=b").target == "/key"
    assert s3.sent("GET", "/key?Expires=1").target == "/key?Expires=1"


def test_the_signature_covers_what_masking_left(sqs):
    secret = sqs.keys.secret_key
    fields = {"X-Amz-Target": secret, "x-amz-content-sha256": "0" * 64, "Content-Type": "text/plain"}
    request = sqs.sent("POST", f"/{secret}?q={secret}", fields, f"a {secret} b".encode())
    assert secret not in str(request)
    assert request.body.decode() == f"a {masked(secret)} b"
    request = sqs.sent("POST", "/", {"Content-Encoding": "gzip"}, gzip.compress(f"a {secret} b".encode()))
    assert gzip.decompress(request.body).decode() == f"a {masked(secret)} b"


def test_an_error_that_quotes_the_request_is_masked(sqs):
    sqs.site.reply(lambda request: response(request.header("X-Amz-Security-Token").encode(), "403 Forbidden"))
    assert sqs.client.request().body.decode() == masked(sqs.keys.token)


def test_outside_s3_a_body_is_held_up_to_128_mib(sqs):
    body = text_of(25 * MIB)
    sqs.client.send(sqs.client.compose("POST", "/", CHUNKED) + chunk(body) + last_chunk())
    assert sqs.client.read_response().outcome == 200
    assert sqs.last().body == body
    assert sqs.sent("POST", "/", None, b"").body == b""

    sqs.client.send(sqs.client.compose("POST", "/", CHUNKED) + chunk(b"a line\n " * 16 * MIB + b"and more \n"))
    declared = sqs.proxy.fetch(sqs.site, "POST", "/", {"Content-Length": 128 * MIB + 1})
    for answer in (sqs.client.read_response(), declared):
        assert (answer.status, answer.outcome) == (413, "too_large")
    assert len(sqs.site.requests) == 2


def test_an_event_stream_is_refused(sqs):
    answer = sqs.client.request("POST", "/", {"x-amz-content-sha256": "STREAMING-AWS4-HMAC-SHA256-EVENTS"}, b"x")
    assert answer.outcome == "bad_request"
    assert sqs.site.requests == []


def test_an_s3_upload_streams(s3):
    def answer_early(wire, _request):
        wire.read(KIB)
        wire.send(response())

    s3.site.script = answer_early
    s3.client.send(s3.client.compose("PUT", "/big", {"Content-Length": 1024 * MIB}) + text_of(4 * KIB))
    assert s3.client.read_response().outcome == 200
    assert s3.last().header("x-amz-content-sha256") == "UNSIGNED-PAYLOAD"


def test_signed_chunks_become_a_plain_body(s3):
    for data in (text_of(200 * KIB), b""):
        body = aws_chunked(data, 64 * KIB, signed=True)
        request = s3.sent("PUT", "/key", chunked_fields("AWS4-HMAC-SHA256-PAYLOAD", len(data)), body)
        assert (request.body, request.header("Content-Length")) == (data, str(len(data)))
        assert request.header("x-amz-content-sha256") == "UNSIGNED-PAYLOAD"
        assert request.header("Content-Encoding") is None


@pytest.mark.parametrize("kind", ["UNSIGNED-PAYLOAD-TRAILER", "AWS4-HMAC-SHA256-PAYLOAD-TRAILER"])
def test_chunks_keep_their_checksum(s3, kind):
    for data, coding in ((text_of(MIB + 5), ""), (b"", ""), (gzip.compress(b"some text"), "gzip,")):
        fields = chunked_fields(kind, len(data), **{"Content-Encoding": f"{coding}aws-chunked"})
        request = s3.sent("PUT", "/key", fields, aws_chunked(data, 64 * KIB, CHECKSUM, signed="HMAC" in kind))
        assert request.body == aws_chunked(data, MIB, CHECKSUM)
        assert request.header("Content-Length") == str(len(request.body))
        assert request.header("x-amz-content-sha256") == "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
        assert request.header("Content-Encoding") == f"{coding}aws-chunked"


def test_chunks_cannot_split_a_secret(s3):
    data = f"a {s3.keys.secret_key} b".encode()
    fields = chunked_fields("AWS4-HMAC-SHA256-PAYLOAD", len(data))
    request = s3.sent("PUT", "/key", fields, aws_chunked(data, 5, signed=True))
    assert request.body.decode() == f"a {masked(s3.keys.secret_key)} b"
    fields = chunked_fields("UNSIGNED-PAYLOAD-TRAILER", len(data))
    assert s3.client.request("PUT", "/key", fields, aws_chunked(data, 5, CHECKSUM)).outcome == "secret_in_request"


def test_bad_chunks_are_refused(s3):
    whole = aws_chunked(b"four", 4, CHECKSUM)
    for size, body in ((3, whole), ("", whole), (4, whole[:5]), (4, aws_chunked(b"four", 4))):
        answer = s3.proxy.fetch(s3.site, "PUT", "/key", chunked_fields("UNSIGNED-PAYLOAD-TRAILER", size), body)
        assert answer.outcome == "bad_request"
        assert b"aws-chunked" in answer.body


def test_the_host_implies_region_and_service(lab):
    Signing(lab, "sqs", f"sqs.{REGION}.amazonaws.com", "sigv4").sent()  # The lab's resolver gives it a local address.


def test_a_host_that_implies_nothing_is_an_error(lab, upstream):
    credentials = {"key": {"source": {"aws": key_references(lab, AwsKeys.new())}, "hosts": ["*.test"]}}
    proxy = lab.proxy(upstream.rule(host="*.test", credential="key"), credentials=credentials)
    answer = proxy.fetch(upstream)
    assert answer.outcome == "credential_unavailable"
    assert b"api.test does not imply an AWS region and service" in answer.body
    assert upstream.requests == []

    exact = lab.directory / "exact.json"
    exact.write_text(json.dumps(proxy.policy | {"tools": {"default": {"allow": [upstream.rule(credential="key")]}}}))
    checked = lab.run(PENSTOCK, "check", "--policy", exact, check=False)
    assert checked.returncode == 2
    assert "api.test does not imply an AWS region and service" in checked.stderr
