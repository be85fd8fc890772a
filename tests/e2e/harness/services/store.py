"""A real Redis or Valkey, and replicas that share it."""

import os
import shutil
import subprocess
from unittest import mock

from harness.admin import SOCKET, Desk
from harness.protocols.tunnels import is_listening, spare_port
from harness.support import PATH, ROOT, new_secret, program, unavailable, wait_for

COMMANDS = """eval evalsha select ping time hget hgetall hset hsetnx hdel hlen hexists pexpireat persist
zadd zrem zrange zrangebyscore lpush ltrim lpos lindex lrange""".split()


def valkey_server():
    found = shutil.which("valkey-server", path=f"{ROOT / '.cache/valkey-server/bin'}{os.pathsep}{PATH}")
    return found or unavailable("needs valkey-server, which scripts/test installs from conda-forge")


class Redis:
    """Keeps nothing on disk. Wants a password, and speaks TLS as store.test on `tls_port`."""

    def __init__(self, lab, kind="redis"):
        self._server = valkey_server() if kind == "valkey" else program("redis-server")
        self._lab = lab
        self._replicas = 0
        self.password = new_secret()
        self.port, self.tls_port = spare_port(), spare_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.process = None
        lab.dns.add("store.test", "127.0.0.1")
        lab.callback(self.kill)

    def start(self):
        identity = self._lab.ca.issue("store.test")
        settings = {"bind": "127.0.0.1", "port": self.port, "requirepass": self.password, "save": ""}
        settings |= {"tls-port": self.tls_port, "tls-cert-file": identity.cert, "tls-key-file": identity.key}
        settings |= {"tls-auth-clients": "no", "dir": self._lab.directory, "logfile": "redis.log"}
        options = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
        self.process = subprocess.Popen([self._server, *options], env=self._lab.env)
        wait_for(lambda: is_listening(self.port) and is_listening(self.tls_port), "Redis to listen")
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def call(self, *words):
        """The lines of the reply."""
        env = self._lab.env | {"REDISCLI_AUTH": self.password}
        return self._lab.run("redis-cli", "-h", "127.0.0.1", "-p", self.port, *words, env=env).stdout.splitlines()

    def lives(self):
        """The milliseconds left to each key. One script reads them all, since keys come and go."""
        script = "local all = redis.call('KEYS', '*') for i, key in ipairs(all) do all[i] = redis.call('PTTL', key) end"
        return [int(life) for life in self.call("EVAL", f"{script} return all", 0)]

    def add_user(self, name, password):
        """With only the rights that docs/reference/fleet.md asks for."""
        self.call("ACL", "SETUSER", name, "on", f">{password}", "~penstock:*", *[f"+{each}" for each in COMMANDS])

    def replica(self, tools, *, url=None, password=None):
        """A proxy named r1, r2 and so on, with a directory of its own, and its admin API as `admin`."""
        self._replicas += 1
        directory = self._lab.directory / str(self._replicas)
        directory.mkdir()
        server = {"admin": SOCKET, "store": {"url": url or self.url, "password": {"env": "STORE_PASSWORD"}}}
        env = {"STORE_PASSWORD": password or self.password, "PENSTOCK_REPLICA": f"r{self._replicas}"}
        with mock.patch.object(self._lab, "directory", directory):
            proxy = self._lab.proxy(tools=tools, server=server, env=env)
        proxy.admin = Desk(proxy)
        return proxy
