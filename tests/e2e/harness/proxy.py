"""The penstock process under test, and the ways in to it."""

import base64
import functools
import json
import re
import signal
import socket
import subprocess
import threading

from harness.audit import AuditLog
from harness.authority import client_context
from harness.protocols.wire import Client, head
from harness.support import PATIENCE, PENSTOCK, program, run, wait_for

ANY_PORT = "127.0.0.1:0"


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Proxy:
    """`penstock serve`. `ports` lists the listeners in order; `via` is always an index into it."""

    def __init__(self, policy, directory, env, stdout=None):
        self.policy = policy
        self.directory = directory
        self.env = env
        # A proxy would reload a file that a later one wrote.
        earlier = len(list(directory.glob("policy*.json")))
        self.policy_file = directory / f"policy{earlier or ''}.json"
        self.policy_file.write_text(json.dumps(policy, indent=2))
        key = env.get(policy["audit"].get("key", {}).get("env"))
        self.audit = AuditLog(directory / policy["audit"].get("path", "stdout"), key)
        self.stderr = ""
        self.ports = []
        self._clients = []
        with open(directory / "stdout", "wb") as file:
            command = [program(str(PENSTOCK)), "serve", "--policy", self.policy_file]
            self.process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=stdout or file, stderr=subprocess.PIPE
            )
        self._reader = threading.Thread(target=self._read_stderr, daemon=True)
        self._reader.start()

    def await_ready(self):
        wait_for(lambda: "penstock: ready\n" in self.stderr or not self._reader.is_alive(), "penstock to start")
        assert "penstock: ready\n" in self.stderr, self.stderr
        self.ports = [int(port) for port in re.findall(r"^penstock: listening on \S+:(\d+) \(", self.stderr, re.M)]

    def await_exit(self):
        status = self.process.wait(PATIENCE)
        self._reader.join()
        return status

    def crash(self):
        self.process.kill()
        self.await_exit()
        self.ports = []

    def stop(self):
        """SIGINT must end it cleanly, and leave a whole chain of records that fit the schema."""
        for client in self._clients:
            client.close()
        self.process.send_signal(signal.SIGINT)
        try:
            status = self.await_exit()
        finally:
            self.process.kill()
        assert not re.search(r"Sanitizer|runtime error:", self.stderr), self.stderr
        if self.ports:
            assert status == 0, self.stderr
            self.audit.check_chain()
            self.audit.check_schema()

    @functools.cached_property
    def ca_file(self):
        path = self.directory / "proxy-ca.pem"
        path.write_text(run(PENSTOCK, "ca", "--policy", self.policy_file, env=self.env).stdout)
        return path

    @functools.cached_property
    def trust(self):
        return client_context(self.ca_file)

    def url(self, login=""):
        return f"http://{login and login + '@'}127.0.0.1:{self.ports[0]}"

    def sandbox_environment(self, base, *options):
        """`base` and the variables that `penstock env` prints, once the policy names the ports that were chosen."""
        listen = [
            listener | {"address": f"127.0.0.1:{port}"}
            for listener, port in zip(self.policy["server"]["listen"], self.ports)
        ]
        settled = self.directory / "settled-policy.json"
        settled.write_text(json.dumps(self.policy | {"server": self.policy["server"] | {"listen": listen}}))
        script = run(PENSTOCK, "env", "--policy", settled, *options, env=self.env).stdout
        output = run("sh", "-eac", f"{script}\nenv -0", env=base).stdout
        return dict(entry.split("=", 1) for entry in output.split("\0") if entry)

    def dial(self, authority="", prefix="", *, via=0, source="127.0.0.1"):
        """A connection on which nothing has been sent."""
        sock = socket.create_connection(("127.0.0.1", self.ports[via]), PATIENCE, (source, 0))
        self._clients.append(Client(sock, authority, prefix))
        return self._clients[-1]

    def absolute(self, site, **options):
        """A client that sends absolute-form requests."""
        return self.dial(site.authority, site.url(""), **options)

    def connect(self, target, headers=None, **options):
        """Sends CONNECT. Returns the client and the answer."""
        client = self.dial(target, **options)
        client.send(head(f"CONNECT {target} HTTP/1.1", {"Host": target, **(headers or {})}))
        return client, client.read_response("CONNECT")

    def tunnel(self, site, headers=None, **options):
        """A client inside an accepted CONNECT, with TLS if the site has it."""
        client, answer = self.connect(f"{site.host}:{site.port}", headers, **options)
        assert answer.status == 200, answer
        client.authority = site.authority
        return self._secured(client, site)

    def transparent(self, site, **options):
        """A client that believes the listener to be the site."""
        return self._secured(self.dial(site.authority, **options), site)

    def open(self, site, **options):
        """A client that reaches the site as most do: CONNECT for TLS, else absolute-form."""
        return self.tunnel(site, **options) if site.tls else self.absolute(site, **options)

    def fetch(self, site, *request, **options):
        """One request on a connection of its own."""
        client = self.open(site)
        answer = client.request(*request, **options)
        client.close()
        return answer

    def _secured(self, client, site):
        if site.tls:
            client.start_tls(self.trust, server_hostname=site.host.strip("[]"))
        return client

    def _read_stderr(self):
        with self.process.stderr as lines:
            for line in lines:
                self.stderr += line.decode(errors="replace")
