"""Runs clang-tidy on each source, unless the same content has passed before in any checkout."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "penstock" / "clang-tidy"
TIDY = "clang-tidy-22"
JOBS = 2
PRECOMPILED = re.compile(r" -Winvalid-pch| (-Xclang )?-include(-pch)? (-Xclang )?\S*cmake_pch\S*")


def compile_commands(builds: list[Path]) -> dict[Path, list[str]]:
    """Each source's command for clang, from the first build that compiles it. Warnings are errors."""
    commands: dict[Path, list[str]] = {}
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            words = [word for word in shlex.split(PRECOMPILED.sub("", entry["command"])) if word != "-Werror"]
            flags = words[1:words.index("-o")]
            commands.setdefault(Path(entry["file"]), ["/usr/bin/clang++-22", *flags, "-Werror", "-c", entry["file"]])
    return commands


def files_read(database: Path) -> dict[Path, list[Path]]:
    """Every file that compiling each source reads. A source that cannot be preprocessed is left out."""
    command = ["clang-scan-deps-22", f"-compilation-database={database}", "-j", str(JOBS)]
    rules = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout.replace("\\\n", " ")
    inputs = ([Path(word) for word in shlex.split(rule)[1:]] for rule in rules.splitlines())
    return {files[0]: files for files in inputs if files}


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def cache_entry(version: str, source: Path, command: list[str], inputs: list[Path]) -> Path:
    folders = [folder for folder in source.parents if folder.is_relative_to(ROOT)]
    settings = [file for folder in folders if (file := folder / ".clang-tidy").exists()]
    facts = [version, *command, *(f"{file} {digest_of(file)}" for file in settings + inputs)]
    return CACHE / hashlib.sha256("\n".join(facts).replace(str(ROOT), "").encode()).hexdigest()


def passes(database: Path, source: Path, entry: Path | None) -> bool:
    command = [TIDY, "--quiet", f"-p={database.parent}", str(source)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
    elif entry:
        entry.touch()
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, action="append", required=True, help="a configured build directory")
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()
    sources = [source.resolve() for source in arguments.sources]
    commands = compile_commands(arguments.build)
    if unbuilt := [str(source) for source in sources if source not in commands]:
        sys.exit(f"no target compiles {', '.join(unbuilt)}")

    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY, "--version"], text=True).partition("\n")[0]
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(JOBS) as pool:
        database = Path(directory) / "compile_commands.json"
        rows = [{"directory": str(ROOT), "file": str(source), "arguments": commands[source]} for source in sources]
        database.write_text(json.dumps(rows))
        inputs = files_read(database)
        entries = {source: cache_entry(version, source, commands[source], inputs[source]) for source in inputs}
        stale = [source for source in sources if source not in entries or not entries[source].exists()]
        print(f"{len(stale)} of {len(sources)} sources need checking", flush=True)
        outcomes = list(pool.map(lambda source: passes(database, source, entries.get(source)), stale))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
