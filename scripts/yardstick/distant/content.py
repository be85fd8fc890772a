"""What the distant origin serves and is sent: npm packages, a git repository and a model call. All is reproducible."""

import base64
import hashlib
import io
import json
import random
import statistics
import subprocess
import tarfile
from pathlib import Path

from lab import source_text
from processes import run

PACKAGES = 300
DIRECT_DEPENDENCIES = 30
REPOSITORY_FILES = 3200
FILE_BYTES = 64 << 10
CALL_BYTES = 512 << 10


def manifest(name: str, dependencies: range) -> dict[str, object]:
    return {"name": name, "version": "1.0.0", "dependencies": {f"p{number}": "^1.0.0" for number in dependencies}}


def _tarball(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def write_registry(directory: Path, url: str) -> None:
    """Each package needs the three of the next level. Tarballs are 16 KiB at the median, and reach 1.3 MiB."""
    directory.mkdir(parents=True)
    generator, sizes = random.Random(0), statistics.NormalDist(14, 2.2)
    ranks = generator.sample(range(PACKAGES), PACKAGES)
    for number, rank in enumerate(ranks):
        name, first = f"p{number}", DIRECT_DEPENDENCIES + 3 * number
        described = manifest(name, range(first, min(first + 3, PACKAGES)))
        size = round(2 ** sizes.inv_cdf((rank + 0.5) / PACKAGES))
        files = {f"{index}.js": generator.randbytes(size // 8).hex().encode() for index in range(7)}
        tarball = _tarball(files | {"package.json": json.dumps(described).encode()})
        (directory / f"{name}.tgz").write_bytes(tarball)
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()
        version = described | {"dist": {"tarball": f"{url}{name}.tgz", "integrity": integrity}}
        document = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        (directory / name).write_text(json.dumps(document))


def write_repository(directory: Path) -> None:
    """One commit of random files, so the pack is as large as they are."""
    run("git", "init", "--quiet", "--bare", "--initial-branch=main", directory)
    generator = random.Random(0)
    stream = [b"commit refs/heads/main\ncommitter A <a@origin.test> 0 +0000\ndata 0\n"]
    for number in range(REPOSITORY_FILES):
        stream += [f"M 644 inline {number // 64}/{number}\ndata {FILE_BYTES}\n".encode()]
        stream += [generator.randbytes(FILE_BYTES)]
    importing = ["git", "-C", str(directory), "-c", "pack.compression=0", "fast-import", "--quiet", "--depth=0"]
    subprocess.run(importing, input=b"".join(stream), check=True)


def model_call() -> str:
    """The call of an agent that has read source files, 4 KiB at a time."""
    source, piece = source_text(CALL_BYTES), 4 << 10
    messages: list[dict[str, object]] = []
    while len(json.dumps(messages)) < CALL_BYTES:
        start, name = len(messages) // 2 * piece, f"toolu_{len(messages)}"
        use = {"type": "tool_use", "id": name, "name": "Read", "input": {"file_path": f"/src/{name}.cpp"}}
        result = {"type": "tool_result", "tool_use_id": name, "content": source[start:][:piece]}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return json.dumps({"model": "m-1", "max_tokens": 8192, "stream": True, "messages": messages})
