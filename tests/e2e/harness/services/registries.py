"""Package registries that hold one package, `demo`, and accept whatever is sent to them."""

import io
import json
import tarfile
import zipfile

from harness.protocols.wire import response

WHEEL = "demo-1.0-py3-none-any.whl"


def serve_a_package(registry, manifest):
    """For npm."""
    package, tarball = json.loads(manifest.read_text()), io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        archive.add(manifest, "package/package.json")
    versions = {"1.0.0": package | {"dist": {"tarball": registry.url("/demo/-/demo-1.0.0.tgz")}}}
    index = json.dumps({"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": versions}).encode()
    answers = {"/demo": index, "/demo/-/demo-1.0.0.tgz": tarball.getvalue()}
    registry.reply(lambda request: response(answers.get(request.target, b"{}")))


def wheel():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("demo.py", "")
        archive.writestr("demo-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
        archive.writestr("demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("demo-1.0.dist-info/RECORD", "")
    return content.getvalue()


def serve_a_wheel(index, storage):
    """For pip. The index redirects the download to the storage host. Returns the wheel."""
    content = wheel()
    page = response(f'<a href="/packages/{WHEEL}">{WHEEL}</a>'.encode(), "200 OK", {"Content-Type": "text/html"})
    moved = response(b"", "302 Found", {"Location": storage.url(f"/packages/{WHEEL}")})
    index.reply(lambda request: moved if request.target.endswith(WHEEL) else page)
    storage.reply(response(content))
    return content
