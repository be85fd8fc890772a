"""The tarball and the Debian package that `scripts/release` makes of the build that PENSTOCK belongs to."""

import fcntl
import hashlib
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness.faults import is_sanitized
from harness.runner import finish
from harness.support import PENSTOCK, ROOT, clean_environment, program, run, unavailable
from harness.upgrades import Service, write_policy

BUILD = PENSTOCK.parent
GLIBC = r"libc\.so|libm\.so|ld-linux"
OPENSSL = r"libssl\.so|libcrypto\.so"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    if is_sanitized():
        pytest.skip("a sanitizer's build is not released")
    if not (BUILD / "cmake_install.cmake").exists():
        unavailable("PENSTOCK is not in a build directory")
    # The workers share one.
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    with open(shared / "release.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "release").exists():
            run(ROOT / "scripts/release", BUILD, shared / "release", env=clean_environment(shared), timeout=300)
    return shared / "release"


def libraries_of(lab, file):
    return [Path(path) for path in re.findall(r"\s(/\S+) \(0x", lab.run("ldd", file).stdout)]


def copy_into(root, *files):
    for file in files:
        (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file.relative_to("/"))


def unpack_tarball(lab, release, root):
    (root / "opt").mkdir(parents=True)
    lab.run("tar", "-C", root / "opt", "-xf", *release.glob("*.tar.gz"))
    return next((root / "opt").iterdir())


def dpkg(lab, root, *arguments):
    (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    lab.run("dpkg", f"--root={root}", "--log=/dev/null", "--force-depends,script-chrootless,not-root", *arguments)


def install_package(lab, release, root):
    dpkg(lab, root, "--install", *release.glob("*.deb"))
    return root / "usr"


@pytest.mark.parametrize("install, needs", [(unpack_tarball, GLIBC), (install_package, f"{GLIBC}|{OPENSSL}")])
def test_run_and_serve_work_in_a_bare_root(lab, runner, upstream, release, install, needs):
    root = runner.home / "root"
    binary = "/" / install(lab, release, root).relative_to(root) / "bin/penstock"
    copy_into(root, *(file for file in libraries_of(lab, PENSTOCK) if re.match(needs, file.name)))
    # The client's libraries are where only it looks.
    (root / "client").mkdir()
    for file in [program("curl"), *libraries_of(lab, program("curl"))]:
        shutil.copy(file, root / "client")
    loader = f"/client/{next(root.glob('client/ld-linux*')).name}"
    # The roots are where Fedora has them, and nothing is where Debian's OpenSSL looks.
    (root / "etc/pki/tls/certs").mkdir(parents=True)
    shutil.copyfile(lab.ca.cert, root / "etc/pki/tls/certs/ca-bundle.crt")
    for name in ("proc", "dev", "tmp"):
        (root / name).mkdir()
    mounts = ("--ro-bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp")
    penstock = ("bwrap", "--die-with-parent", *mounts, "--bind", runner.home, runner.home, binary)

    runner.allow(
        upstream.rule(paths="/open", credential="key"),
        credentials={"key": {"source": {"env": "API_KEY"}}},
        server={"listen": "127.0.0.1:0"},
        upstream={"resolvers": [lab.dns.address]},
    )
    checks = json.loads(finish(runner.start(*penstock, "doctor", "--json")).stdout)["checks"]
    assert {check["name"]: check["status"] for check in checks}["time zones"] == "warning"

    requests = ("-sS", "-w", "%{http_code} ", "-o", "/dev/null", "-o", "/dev/null")
    requests += (upstream.url("/open"), upstream.url("/shut"))
    curl = (loader, "--library-path", "/client", "/client/curl")
    assert finish(runner.start(*penstock, "run", "--", *curl, *requests)).stdout == "200 403 "

    serving = runner.start(*penstock, "serve")
    port = next(found[1] for line in serving.stderr if (found := re.search(r"listening on \S+:(\d+)", line)))
    assert "penstock: ready\n" in serving.stderr
    trust = runner.write("trust.pem", finish(runner.start(*penstock, "ca")).stdout)
    assert lab.run("curl", "--proxy", f"127.0.0.1:{port}", "--cacert", trust, *requests).stdout == "200 403 "
    assert [request.header("Authorization") for request in upstream.requests] == [f"Bearer {lab.secret}"] * 2


def test_serve_upgrades_from_one_tarball_to_the_next_through_a_link(lab, upstream, release):
    write_policy(lab, {"default": {"allow": [upstream.rule()]}})
    service = Service(lab)
    for name in ("old", "new"):
        service.install(unpack_tarball(lab, release, lab.directory / name) / "bin/penstock")
        service.upgrade().await_end()
    shutil.rmtree(lab.directory / "old")
    assert service.open(upstream).request().status == 200


@pytest.mark.parametrize(
    "install, bill, system",
    [(unpack_tarball, "*.tar.gz.cdx.json", {"glibc"}), (install_package, "*.deb.cdx.json", {"glibc", "openssl"})],
)
def test_the_sbom_and_the_licences_cover_what_is_shipped(lab, release, install, bill, system):
    prefix = install(lab, release, lab.directory / "root")
    components = {each["name"]: each for each in json.loads(next(release.glob(bill)).read_text())["components"]}
    linkage = {name: each["properties"][0]["value"] for name, each in components.items()}
    assert {name for name in components if linkage[name] == "system"} == system
    assert (linkage["cli11"], linkage["re2"]) == ("compiled-in", "bundled")
    assert "googletest" not in components

    listed = [file for each in components.values() for file in each.get("components", [])]
    shipped = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in prefix.glob("lib/penstock/*")}
    assert {file["name"]: file["hashes"][0]["content"] for file in listed} == shipped
    licenses = prefix / "share/doc/penstock/licenses"
    assert {file.parent.name for file in licenses.glob("*/copyright")} == set(components) - system
    assert "LESSER GENERAL PUBLIC LICENSE" in (licenses / "libseccomp/LGPL-2.1").read_text()


def test_the_checksums_cover_every_file(lab, release):
    checked = run("sha256sum", "--check", "SHA256SUMS", env=lab.env, cwd=release).stdout.splitlines()
    assert checked == [f"{file.name}: OK" for file in sorted(release.iterdir()) if file.name != "SHA256SUMS"]
    assert len(checked) == 4


def test_the_package_depends_on_what_the_program_loads_and_runs(lab, release):
    prefix = install_package(lab, release, lab.directory / "root")
    depends = re.findall(r"(?:^|[,|] )([\w-]+)", lab.run("dpkg-deb", "-f", *release.glob("*.deb"), "Depends").stdout)
    listing = lab.run("dpkg-query", "--listfiles", *depends, check=False).stdout
    loaded = {file.name for file in libraries_of(lab, prefix / "bin/penstock") if not file.is_relative_to(prefix)}
    assert "libssl.so.3" in loaded
    assert {*loaded, "nft", "protocols", "update-ca-certificates", "Paris"} <= {Path(n).name for n in listing.split()}
    assert "ExecStart=/usr/bin/penstock serve" in (prefix / "lib/systemd/system/penstock.service").read_text()


@pytest.mark.parametrize("abi, own_profile", [("3.0", None), ("4.0", None), ("4.0", "# An administrator's.\n")])
def test_the_apparmor_profile_is_in_force_only_where_the_parser_can_read_it(lab, release, abi, own_profile):
    root = lab.directory / "root"
    profile = root / "etc/apparmor.d/penstock"
    (profile.parent / "abi").mkdir(parents=True)
    (profile.parent / "abi" / abi).touch()
    if own_profile:
        profile.write_text(own_profile)
    install_package(lab, release, root)
    assert profile.is_symlink() == (abi == "4.0" and not own_profile)
    assert not profile.is_symlink() or "userns," in (root / profile.readlink().relative_to("/")).read_text()
    dpkg(lab, root, "--remove", "penstock")
    assert profile.read_text() == own_profile if own_profile else not os.path.lexists(profile)
