"""An agent's real work against the distant origin: under `penstock run`, or with no proxy."""

import contextlib
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from contenders import Job
from distant import content
from distant.origin import REGISTRY_URL, REPOSITORY_URL, ROUND_TRIP_MS, distant_origin
from lab import DISTANT_HOST, PLACEHOLDER_AUTHORIZATION, REAL_AUTHORIZATION
from processes import LOAD_CORE, PROXY_CORE, Command, Failure, run
from trial import Metrics, Trial

TURNS_TO_WARM_UP = 3
SYSTEM_ROOTS = Path("/etc/ssl/certs/ca-certificates.crt")


@dataclass(frozen=True)
class Shell:
    """Runs commands in a new project, with a new home, on both cores."""

    project: Path
    authorization: str
    launcher: Command

    def timed(self, *command: str | Path) -> tuple[float, str]:
        os.sync()  # Or it would pay for what the last one wrote.
        started = time.monotonic()
        output = run(*self.launcher, *command, timeout=None)
        return time.monotonic() - started, output


@contextlib.contextmanager
def shell_for(trial: Trial, requests: int) -> Iterator[Shell]:
    """Afterwards, a contender must have logged this many requests."""
    lab, configure = trial.lab, trial.contender.configure
    with distant_origin(lab), tempfile.TemporaryDirectory(dir=lab.directory) as name:
        home, project, own = (Path(name, part) for part in ("home", "project", "contender"))
        for directory in (home, project, own):
            directory.mkdir()
        job = Job(own, lab.interception_ca, lab.fixed_leaf, lab.origin_ca.certificate, trial.variant)
        launcher: list[str | Path] = ["taskset", "-c", f"{PROXY_CORE},{LOAD_CORE}", "env", "-i", "-C", project]
        launcher += [f"PATH={os.environ['PATH']}", f"HOME={home}"]
        if configure:
            launcher += configure(job)
        else:
            # As under `run`, a client has the system's roots to read as well.
            bundle = own / "roots.pem"
            bundle.write_text(SYSTEM_ROOTS.read_text() + lab.origin_ca.certificate.read_text())
            launcher += [f"SSL_CERT_FILE={bundle}", f"GIT_SSL_CAINFO={bundle}"]
            launcher += [f"NODE_EXTRA_CA_CERTS={lab.origin_ca.certificate}"]
        yield Shell(project, PLACEHOLDER_AUTHORIZATION if configure else REAL_AUTHORIZATION, launcher)
        if configure and (logged := job.access_log.read_text().count('"status":200')) < requests:
            raise Failure(f"{logged} access log lines for {requests} requests")


def install(trial: Trial) -> Metrics:
    with shell_for(trial, 2 * content.PACKAGES + 3) as shell:
        manifest = content.manifest("app", range(content.DIRECT_DEPENDENCIES))
        (shell.project / "package.json").write_text(json.dumps(manifest))
        token = f"--{REGISTRY_URL.removeprefix('https:')}:_authToken={shell.authorization.removeprefix('Bearer ')}"
        plain = ("--globalconfig=/dev/null", "--no-audit", "--no-fund", "--no-update-notifier", "--fetch-retries=0")
        npm, _ = shell.timed("npm", "install", f"--registry={REGISTRY_URL}", token, *plain)
        if (installed := len(list(shell.project.glob("node_modules/p*/package.json")))) != content.PACKAGES:
            raise Failure(f"npm installed {installed} packages instead of {content.PACKAGES}")
        header = f"http.extraHeader=Authorization: {shell.authorization}"
        git, _ = shell.timed("git", "-c", header, "clone", "--quiet", REPOSITORY_URL, "clone")
        if (files := len(list(shell.project.glob("clone/[0-9]*/*")))) != content.REPOSITORY_FILES:
            raise Failure(f"git checked out {files} files instead of {content.REPOSITORY_FILES}")
    return {"s": npm + git, "npm s": npm, "git s": git}


def agent_turn(trial: Trial) -> Metrics:
    turns = TURNS_TO_WARM_UP + max(5, round(10 * trial.seconds))
    with shell_for(trial, turns) as shell:
        (shell.project / "call.json").write_text(content.model_call())
        shutil.copy(Path(__file__).with_name("agent.py"), shell.project)
        agent = (sys.executable, "agent.py", DISTANT_HOST, "call.json", str(turns))
        _, output = shell.timed("env", f"AUTHORIZATION={shell.authorization}", *agent)
    milliseconds = list(map(float, output.split()))
    if min(milliseconds) < ROUND_TRIP_MS:
        raise Failure("an answer came in less than a round trip")
    return {"ms to first event": statistics.median(milliseconds[TURNS_TO_WARM_UP:]), "first turn ms": milliseconds[0]}
