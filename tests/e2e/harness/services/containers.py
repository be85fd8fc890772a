"""buildah and podman with no daemon, no registry and a store of their own."""

import contextlib
import re
import shutil
import subprocess
from pathlib import Path

from harness.support import PENSTOCK, ROOT, program, run, wait_for

BASE = "localhost/base"
IMAGE = "localhost/penstock"
BASE_PROGRAMS = ["bash", "sh", "cp", "mkdir", "ln", "ldd", "sleep", "nft", "curl", "ls"]
SYSTEM_ROOTS = "/etc/ssl/certs/ca-certificates.crt"


class Engine:
    def __init__(self, lab):
        self.lab = lab
        # podman refuses a long path for its run-time state.
        self.directory = lab.scratch()
        self._store = ["--root", self.directory / "root", "--runroot", self.directory / "run", "--storage-driver=vfs"]
        # runc will not set podman's default sysctls on a network namespace that it shares.
        configuration = self.directory / "containers.conf"
        configuration.write_text("[containers]\ndefault_sysctls = []\n")
        self._env = lab.env | {"CONTAINERS_CONF": str(configuration)}
        lab.callback(self._stop)

    def _stop(self):
        def uses_the_store(command_line):
            with contextlib.suppress(OSError):
                return bytes(self.directory) in command_line.read_bytes()

        # Newest first, since a container cannot go while another shares its network.
        for container in reversed(self.podman("ps", "--all", "--quiet", "--sort=created").stdout.split()):
            self.podman("rm", "--force", "--time=0", container)
        # Each container's monitor then runs a clean-up of its own, which would write to the store as it is removed.
        wait_for(lambda: not any(map(uses_the_store, Path("/proc").glob("[0-9]*/cmdline"))), "podman's clean-up")

    def buildah(self, *arguments):
        return self.lab.run("buildah", *self._store, *arguments).stdout.strip()

    @property
    def podman_command(self):
        settings = ["--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"]
        return ["podman", *map(str, self._store), *settings, "--tmpdir", str(self.directory / "tmp")]

    def podman(self, *arguments, **options):
        return self.lab.run(*self.podman_command, *arguments, env=self._env, **options)

    def serve_api(self, resolver):
        """Docker's API, for Compose, in the lab's network. Returns the value for DOCKER_HOST."""
        with open(self._env["CONTAINERS_CONF"], "a") as settings:
            settings.write(f'default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\ndns_servers = ["{resolver}"]\n')
            settings.write(f'[network]\nnetwork_config_dir = "{self.directory}/networks"\n')
        socket = self.directory / "api"
        command = [*self.podman_command, "system", "service", "--time=0", f"unix://{socket}"]
        self.lab.callback(self.lab.enter_context(subprocess.Popen(command, env=self._env)).terminate)
        wait_for(socket.exists, "podman's API")
        return f"unix://{socket}"

    def run(self, *arguments, **options):
        limits = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]
        return self.podman("run", "--pull=never", *limits, *arguments, **options)

    def make_base(self, roots=SYSTEM_ROOTS):
        """A few of this machine's programs, with their libraries and penstock's. It trusts the file `roots`."""
        root = self.directory / "base"
        programs = {name: program(name) for name in BASE_PROGRAMS}
        libraries = run("ldd", PENSTOCK, *programs.values(), env=self.lab.env, check=False).stdout
        copies = {path: path for path in [*re.findall(r"\s(/\S+) \(0x", libraries), "/etc/protocols"]}
        copies |= {f"/bin/{name}": path for name, path in programs.items()} | {SYSTEM_ROOTS: roots}
        for target, source in copies.items():
            (root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / target[1:])
        container = self.buildah("from", "scratch")
        self.buildah("copy", container, root, "/")
        self.buildah("config", "--env", "PATH=/usr/local/bin:/bin", container)
        self.buildah("commit", "--rm", container, BASE)

    def build_image(self):
        context = self.directory / "context"
        shutil.copytree(ROOT / "docker", context / "docker")
        shutil.copy(ROOT / ".dockerignore", context)
        (context / "build").mkdir()
        shutil.copy(PENSTOCK, context / "build" / "penstock")
        choices = ["--build-arg", f"BASE={BASE}", "--build-arg", "BINARY=prebuilt"]
        file = context / "docker" / "Dockerfile"
        self.buildah("bud", "--isolation=chroot", "--pull-never", *choices, "-f", file, "-t", IMAGE, context)
