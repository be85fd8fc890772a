"""A real PostgreSQL, which takes only TLS and SCRAM from the network."""

import glob
import os
import shutil
import signal
import subprocess

from harness.protocols.tunnels import spare_port
from harness.support import new_secret, run, unavailable, wait_for
from harness.network import LOOPBACK

NOBODY = 65534
# The server refuses to run as root.
OWNER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
# A role's name says how it may log in.
LOGINS = """
local all all trust
hostnossl all cleartext 127.0.0.1/32 password
hostnossl all unencrypted 127.0.0.1/32 scram-sha-256
hostssl all cleartext 127.0.0.1/32 password
hostssl all certified 127.0.0.1/32 scram-sha-256 clientcert=verify-ca
hostssl all all 127.0.0.1/32 scram-sha-256
hostssl replication all 127.0.0.1/32 scram-sha-256
"""


def postgres_program(name):
    found = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"))
    return found[-1] if found else unavailable("needs PostgreSQL")


class Postgres:
    """Has the databases shop and payroll. Each role's password is `password`."""

    def __init__(self, lab, host="db.test"):
        self.host, self.port, self.password = host, spare_port(), new_secret()
        self._env = lab.env
        self._directory = lab.scratch("/tmp")
        lab.dns.add(host, "127.0.0.1")
        for name, source in zip(("server.crt", "server.key", "root.crt"), (*lab.ca.issue(host), lab.ca.cert)):
            shutil.copy(source, self._directory / name)
        (self._directory / "logins").write_text(LOGINS)
        for path in (self._directory, *self._directory.iterdir()) if OWNER else ():
            os.chown(path, NOBODY, NOBODY)
        options = {"env": lab.env, "cwd": self._directory, **OWNER}
        run(postgres_program("initdb"), "--no-sync", "--no-locale", "-E", "UTF8", "-U", "admin", "data", **options)
        files = {
            "ssl_cert_file": "server.crt", "ssl_key_file": "server.key", "ssl_ca_file": "root.crt", "hba_file": "logins"
        }
        settings = {name: self._directory / file for name, file in files.items()} | {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self._directory,
            "ssl": "on",
            "fsync": "off",
        }
        command = [
            postgres_program("postgres"), "-D", "data", *(f"--{name}={value}" for name, value in settings.items())
        ]
        server = lab.enter_context(subprocess.Popen(command, **options))
        lab.callback(server.send_signal, signal.SIGQUIT)
        wait_for(lambda: self._psql("postgres", "select 1", check=False).returncode == 0, "PostgreSQL to start")
        roles = ("agent_ro", "cleartext", "unencrypted", "certified")
        logins = (f"create role {role} login replication password '{self.password}'" for role in roles)
        self._psql("postgres", "create database shop", "create database payroll", "create role boss", *logins)
        self.sql("grant boss to agent_ro; grant all on schema public to public")

    def sql(self, statement):
        """As the superuser, in shop."""
        return self._psql("shop", statement).stdout.strip()

    def rule(self, credential="db", **keys):
        postgres = {"user": "agent_ro", "databases": ["shop"]} | keys
        where = {"host": self.host, "ports": self.port, "addresses": LOOPBACK}
        return where | {"postgres": {key: value for key, value in postgres.items() if value}, "credential": credential}

    def url(self, database="shop", query=""):
        return f"postgresql://anyone@{self.host}:{self.port}/{database}{query and '?' + query}"

    def _psql(self, database, *statements, **options):
        where = ["-h", self._directory, "-p", str(self.port), "-U", "admin", database]
        commands = (f"--command={statement}" for statement in statements)
        return run(postgres_program("psql"), "-XAt", *commands, *where, env=self._env, **options)
