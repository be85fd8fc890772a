"""Made-up AWS keys, and botocore's opinion of a signature."""

import hashlib
import re
import secrets
import time
from calendar import timegm
from collections import namedtuple
from urllib.parse import parse_qsl, quote, unquote_to_bytes

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest

from harness.support import new_secret


class AwsKeys(namedtuple("AwsKeys", "access_key secret_key token")):
    @classmethod
    def new(cls, temporary=False):
        return cls(f"MADEUP{secrets.token_hex(7).upper()}", new_secret(), new_secret() + "+/=" if temporary else None)


def is_signed_by(message, keys, region, service):
    """Whether botocore, given the request as a server decodes it, makes the same Authorization."""
    authorization = message.header("Authorization") or ""
    stated = re.search(r"SignedHeaders=([^,]+)", authorization)
    if not stated or message.header("X-Amz-Security-Token") != keys.token:
        return False
    names = stated[1].split(";")
    needed = {name.lower() for name, _ in message.fields if name.lower().startswith("x-amz-")} | {"host"}
    timestamp = message.header("X-Amz-Date")
    if not needed.issubset(names) or abs(timegm(time.strptime(timestamp, "%Y%m%dT%H%M%SZ")) - time.time()) > 300:
        return False

    path, _, query = message.target.partition("?")
    if service == "s3":  # botocore expects the spelling that it would have sent.
        path = "/".join(quote(unquote_to_bytes(segment), safe="") for segment in path.split("/"))
    parameters = parse_qsl(query, keep_blank_values=True)
    request = AWSRequest(message.method, f"https://{message.header('Host')}{path}", params=parameters)
    request.data = message.body
    for name in names:
        for value in message.values(name):
            request.headers[name] = value  # This adds.
    request.context["timestamp"] = timestamp
    claim = message.header("x-amz-content-sha256") or ""
    if re.fullmatch("[0-9a-f]{64}", claim) and claim != hashlib.sha256(message.body).hexdigest():
        return False

    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(keys, service, region)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    expected = f"AWS4-HMAC-SHA256 Credential={signer.scope(request)}, SignedHeaders={stated[1]}, Signature={signature}"
    return authorization == expected


def aws_chunked(data, size, trailers=None, signed=False):
    """The body of a streaming S3 upload. Its signatures are as worthless as those made with placeholder keys."""
    signature = f";chunk-signature={'0' * 64}".encode() if signed else b""
    pieces = [data[start:][:size] for start in range(0, len(data), size)]
    lines = [f"{name}:{value}" for name, value in (trailers or {}).items()]
    lines += [f"x-amz-trailer-signature:{'0' * 64}"] if signed and trailers else []
    body = b"".join(b"%x%s\r\n%s\r\n" % (len(piece), signature, piece) for piece in pieces)
    return body + b"0%s\r\n%s\r\n" % (signature, "".join(f"{line}\r\n" for line in lines).encode())
