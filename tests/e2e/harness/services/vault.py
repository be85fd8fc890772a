"""A real Vault in its development mode."""

import http.client
import json
import os
import shutil
import subprocess

from harness.network import bound_socket
from harness.support import PATH, PATIENCE, ROOT, new_secret, unavailable, wait_for


class Vault:
    """Has KV version 2 at secret/. With `leased`, every read of secret/ makes a lease instead."""

    def __init__(self, lab, leased=False):
        program = shutil.which("vault", path=f"{ROOT / '.cache/vault/bin'}{os.pathsep}{PATH}")
        if not program:
            unavailable("needs vault, which scripts/test installs from conda-forge if micromamba is there")
        self.token = new_secret()
        self._token_file = lab.directory / "vault-token"
        self._token_file.write_text(self.token)
        with bound_socket() as holder:
            self.port = holder.getsockname()[1]
        command = [program, "server", "-dev", "-dev-no-store-token", f"-dev-listen-address=127.0.0.1:{self.port}"]
        log = lab.directory / "vault.log"
        with open(log, "wb") as output:
            self._process = subprocess.Popen(
                command + ["-dev-leased-kv"] * leased,
                env=lab.env | {"VAULT_DEV_ROOT_TOKEN_ID": self.token},
                stdout=output,
                stderr=output,
            )
        lab.callback(self.close)
        wait_for(lambda: "Root Token:" in log.read_text() or self._process.poll() is not None, "Vault to start")
        assert self._process.poll() is None, log.read_text()

    def source(self, path, field="key"):
        address = f"http://127.0.0.1:{self.port}"
        return {"vault": {"address": address, "token": {"file": str(self._token_file)}, "path": path, "field": field}}

    def call(self, method, path, /, **body):
        """The status and the answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, f"/v1/{path}", json.dumps(body) if body else None, {"X-Vault-Token": self.token})
            answer = connection.getresponse()
            return answer.status, json.loads(answer.read() or "{}")
        finally:
            connection.close()

    def write(self, path, /, **body):
        """A new mount refuses writes for a moment."""
        wait_for(lambda: self.call("POST", path, **body)[0] < 300, f"Vault to take {path}")

    def leases(self, path):
        return self.call("LIST", f"sys/leases/lookup/{path}")[1].get("data", {}).get("keys", [])

    def close(self):
        self._process.kill()
        self._process.wait()
