"""usage: pack.py BUILD OUTPUT

Packs a build's program as a tarball and as a Debian package, each with its libraries beside it and an SBOM.
"""

import gzip
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from contents import Component, components_of, glibc_needed, output_of
from sbom import bill_of, sha256_of

HERE = Path(__file__).resolve().parent
COMMON_LICENSES = Path("/usr/share/common-licenses")
# Left to the system, by source package. Debian and Ubuntu all have OpenSSL 3, and keep it patched. Their other
# libraries change names from one release to the next.
TARBALL_LEAVES = {"glibc"}
PACKAGE_LEAVES = {"glibc", "openssl"}
# `firewall` executes nft, which reads netbase's /etc/protocols. A gateway's firewall also executes ip.
CONTROL = """\
Package: penstock
Version: {version}
Architecture: {architecture}
Maintainer: The penstock project
Installed-Size: {kibibytes}
Depends: libc6 (>= {glibc}), libssl3 | libssl3t64, ca-certificates, netbase, nftables, tzdata
Recommends: iproute2
Suggests: iptables, redis-server
Section: net
Priority: optional
Description: egress proxy for AI-agent sandboxes
 It lets each tool reach only the hosts, methods and paths that a policy lists,
 adds credentials so that the sandbox never holds a key, masks secrets, limits
 rates, and writes a chained audit log.
"""


@dataclass
class Release:
    build: Path
    output: Path
    version: str
    components: list[Component]
    made: int  # The time of every file, so that one build always packs to the same bytes.

    def stage(self, root: Path, prefix: str, leaves: set[str]) -> Path:
        """Installs under `root`, with the libraries and their licences."""
        output_of("env", f"DESTDIR={root}", "cmake", "--install", self.build, "--strip", "--prefix", prefix)
        tree = root / prefix.lstrip("/")
        libraries, licenses = tree / "lib/penstock", tree / "share/doc/penstock/licenses"
        libraries.mkdir()
        licenses.mkdir()
        for component in self.components:
            if component.name in leaves:
                continue
            for name, path in component.libraries.items():
                shutil.copyfile(path, libraries / name)
            copy_licenses(component, licenses / component.name)
        # Unlike a RUNPATH, an RPATH also serves the libraries' own needs, so they stay as Debian built them.
        output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib/penstock", tree / "bin/penstock")
        return tree

    def write_bill(self, artefact: Path, leaves: set[str]) -> None:
        bill = bill_of(artefact, self.version, self.components, leaves, self.made)
        Path(f"{artefact}.cdx.json").write_text(bill)

    def make_tarball(self, root: Path) -> None:
        name = f"penstock-{self.version}-linux-{platform.machine()}"
        tree = self.stage(root, "/usr/local", TARBALL_LEAVES).rename(root / name)
        print(f"the program needs glibc {glibc_needed(binaries_in(tree))} or later", file=sys.stderr)
        options = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", f"--mtime=@{self.made}"]
        archive = subprocess.run(["tar", "-C", str(root), *options, "-c", name], check=True, stdout=subprocess.PIPE)
        tarball = self.output / f"{name}.tar.gz"
        tarball.write_bytes(gzip.compress(archive.stdout, compresslevel=6, mtime=0))
        self.write_bill(tarball, TARBALL_LEAVES)

    def make_package(self, root: Path) -> None:
        tree = self.stage(root, "/usr", PACKAGE_LEAVES)
        architecture = output_of("dpkg", "--print-architecture").strip()
        size = sum(file.lstat().st_size for file in tree.rglob("*") if file.is_file())
        control = root / "DEBIAN"
        control.mkdir()
        glibc = glibc_needed(binaries_in(tree))
        fields = CONTROL.format(version=self.version, architecture=architecture, kibibytes=size >> 10, glibc=glibc)
        (control / "control").write_text(fields)
        for script in ("postinst", "prerm"):
            shutil.copyfile(HERE / script, control / script).chmod(0o755)
        package = self.output / f"penstock_{self.version}_{architecture}.deb"
        dpkg_deb = ("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build")
        output_of("env", f"SOURCE_DATE_EPOCH={self.made}", *dpkg_deb, root, package)
        self.write_bill(package, PACKAGE_LEAVES)


def binaries_in(tree: Path) -> list[Path]:
    return [tree / "bin/penstock", *(tree / "lib/penstock").iterdir()]


def copy_licenses(component: Component, directory: Path) -> None:
    """Its copyright file, and the licences that this only refers to."""
    notices = [Path("/usr/share/doc", package, "copyright") for package in sorted(component.packages)]
    if lost := [notice for notice in notices if not notice.exists()]:
        raise SystemExit(f"{lost[0]} is missing; install its package again, with its documents")
    text = "\n".join(dict.fromkeys(notice.read_text(errors="replace") for notice in notices))
    directory.mkdir()
    (directory / "copyright").write_text(text)
    for name in set(re.findall(r"common-licenses/([\w.-]*\w)", text)):
        if (COMMON_LICENSES / name).is_file():
            shutil.copyfile(COMMON_LICENSES / name, directory / name)


def main(build: Path, output: Path) -> None:
    os.umask(0o022)
    program = build / "penstock"
    version = output_of(program, "--version").split()[-1]
    made = int(os.environ.get("SOURCE_DATE_EPOCH", program.stat().st_mtime))
    release = Release(build, output, version, components_of(build), made)
    output.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        release.make_tarball(Path(scratch, "tarball"))
        release.make_package(Path(scratch, "package"))
    files = sorted(output.iterdir())
    (output / "SHA256SUMS").write_text("".join(f"{sha256_of(file)}  {file.name}\n" for file in files))
    print(*sorted(output.iterdir()), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
