"""What went into a build's program, read from the program, the build's records and dpkg's."""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

# The kernel's headers describe its interface, and put no code into the program.
INTERFACE_ONLY = {"linux"}


@dataclass
class Component:
    """One Debian source package."""

    name: str
    version: str
    packages: set[str] = field(default_factory=set)
    # By the name that the loader asks for. With none, it is compiled in, from headers or an archive.
    libraries: dict[str, Path] = field(default_factory=dict)


def output_of(*command: str | Path) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LD_")} | {"LC_ALL": "C"}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def shared_libraries(program: Path) -> dict[str, Path]:
    listing = output_of("ldd", program)
    if "not found" in listing:
        raise SystemExit(f"{program} lacks libraries:\n{listing}")
    return {name: Path(path) for name, path in re.findall(r"^\s*([^/\s]+) => (/.*) \(0x", listing, re.M)}


def compiled_in(build: Path) -> set[Path]:
    """The system's headers and archives that the program was made from."""
    inputs = output_of("ninja", "-C", build, "-t", "inputs", "penstock").splitlines()
    objects = [name for name in inputs if name.endswith((".o", ".gch"))]
    headers = re.findall(r"^    (/usr/.*)$", output_of("ninja", "-C", build, "-t", "deps", *objects), re.M)
    link = output_of("ninja", "-C", build, "-t", "commands", "-s", "penstock").split()
    archives = [word for word in link if word.startswith("/usr/") and word.endswith(".a")]
    source = Path(__file__).resolve().parents[3]
    files = {Path(name).resolve() for name in {*headers, *archives}}
    return {file for file in files if not file.is_relative_to(source) and not file.is_relative_to(build)}


def owners(files: Iterable[Path]) -> dict[Path, str]:
    """Each file's package. dpkg may know a file in /usr/lib by its older name in /lib."""
    spellings = {name: file for file in files for name in (str(file), str(file).removeprefix("/usr"))}
    found = subprocess.run(["dpkg-query", "--search", *spellings], capture_output=True, text=True).stdout
    known = {spellings[name]: package for package, name in re.findall(r"^([^\s,]+): (/.*)$", found, re.M)}
    if strays := set(spellings.values()) - set(known):
        raise SystemExit(f"{min(strays)} is from no Debian package, so its licence is not known")
    return known


def components_of(build: Path) -> list[Component]:
    libraries = {name: path.resolve() for name, path in shared_libraries(build / "penstock").items()}
    package_of = owners({*libraries.values(), *compiled_in(build)})
    components: dict[str, Component] = {}
    for package in set(package_of.values()):
        name, version = output_of("dpkg-query", "-Wf", "${source:Package} ${source:Version}", package).split()
        component = components.setdefault(name, Component(name, version))
        component.packages.add(package.partition(":")[0])
        component.libraries |= {soname: path for soname, path in libraries.items() if package_of[path] == package}
    return [components[name] for name in sorted(components) if name not in INTERFACE_ONLY]


def glibc_needed(files: Iterable[Path]) -> str:
    versions = re.findall(r"\bGLIBC_(\d+)\.(\d+)", output_of("objdump", "--private-headers", *files))
    return "{}.{}".format(*max((int(major), int(minor)) for major, minor in versions))
