"""boto3 with placeholder keys, through the proxy, to rclone's S3 server, which checks every signature."""

import base64
import hashlib
import json
import re
import subprocess
import sys
import zlib

import pytest
from harness.services.aws import AwsKeys, aws_chunked
from harness.services.issuers import key_references
from harness.support import MIB, ROOT, text_of, unavailable, wait_for
from harness.upstream import Site

RCLONE = ROOT / ".cache/rclone/bin/rclone"
KEY = "a folder/€ +&=?%~*(1).txt"


@pytest.fixture
def s3(lab):
    """A Site with `keys` and `content`, the folder of its buckets."""
    if not RCLONE.exists():
        unavailable("needs rclone, which scripts/test installs with micromamba")
    keys, identity, log, content = AwsKeys.new(), lab.ca.issue("s3.test"), lab.directory / "log", lab.directory / "s3"
    content.mkdir()
    log.touch()
    command = [RCLONE, "serve", "s3", content, "--addr", "127.0.0.1:0", "--log-file", log]
    command += ["--cert", identity.cert, "--key", identity.key, "--auth-key", f"{keys.access_key},{keys.secret_key}"]
    with subprocess.Popen(command, env=lab.env) as server:
        try:
            port = wait_for(lambda: re.search(r"https://127\.0\.0\.1:(\d+)", log.read_text()), "rclone to listen")[1]
            lab.dns.add("s3.test", "127.0.0.1")
            site = Site("s3.test", int(port), tls=True)
            site.keys, site.content = keys, content
            yield site
        finally:
            server.kill()


def run_client(lab, s3, keys, data):
    credential = {"source": {"aws": key_references(lab, keys)}}
    credential["inject"] = {"sigv4": {"region": "us-east-1", "service": "s3"}}
    proxy = lab.injecting_proxy(s3, credential=credential)
    env = proxy.sandbox_environment(lab.env | {"AWS_EC2_METADATA_DISABLED": "true"})
    assert env["AWS_ACCESS_KEY_ID"] == env["AWS_SECRET_ACCESS_KEY"] == "penstock-placeholder"
    (lab.directory / "upload").write_bytes(data)
    client = lab.run(sys.executable, ROOT / "tests/e2e/peers/s3_client.py", s3.url(""), "upload", env=env)
    return proxy, json.loads(client.stdout)


def test_multipart_chunked_and_presigned(lab, s3):
    data = text_of(11 * MIB)
    proxy, seen = run_client(lab, s3, s3.keys, data)
    digest = hashlib.sha256(data).hexdigest()
    assert seen == {"listed": [KEY], "fetched": digest, "presigned": digest}
    assert (s3.content / "bucket" / KEY).read_bytes() == data
    # rclone checks this upload's signature and length, but 1.73 stores it with the unsigned framing on.
    checksum = {"x-amz-checksum-crc32": base64.b64encode(zlib.crc32(data).to_bytes(4, "big")).decode()}
    assert (s3.content / "bucket/chunked").read_bytes() in (data, aws_chunked(data, MIB, checksum))
    proxy.audit.wait(2, method="POST", status=200)  # The multipart upload's start and end.
    proxy.audit.wait(2, method="PUT", bytes_up=5 * MIB)


def test_a_wrong_key_is_refused(lab, s3):
    _, seen = run_client(lab, s3, s3.keys._replace(secret_key=AwsKeys.new().secret_key), b"")
    assert seen == {"error": "SignatureDoesNotMatch"}
    assert list(s3.content.iterdir()) == []
