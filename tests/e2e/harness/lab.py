"""One test's world: a resolver, a CA, and every server started in it."""

import contextlib
import tempfile
from pathlib import Path

from harness.authority import Authority, server_context
from harness.proxy import ANY_PORT, Proxy
from harness.resolver import StubResolver
from harness.services.servers import GitServer, Nginx
from harness.support import clean_environment, new_secret, run
from harness.upstream import Upstream


class Lab(contextlib.ExitStack):
    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.env = clean_environment(directory)
        self.ca = Authority(directory)
        self.dns = self._own(StubResolver())
        self.secret = new_secret()  # In the proxy's environment as $API_KEY, and never in a client's.

    def scratch(self, parent=None):
        """A directory outside the lab's own. It is removed once all that the lab starts from now on has stopped."""
        # The children of a killed process end a moment after it, and may write until then.
        directory = tempfile.TemporaryDirectory(prefix="penstock-", dir=parent, ignore_cleanup_errors=True)
        return Path(self.enter_context(directory))

    def upstream(self, host="api.test", *, tls=True, identity=None, address="127.0.0.1", port=0):
        self.dns.add(host, address)
        context = server_context(identity or self.ca.issue(host)) if tls else None
        return self._own(Upstream(host, context, address, port))

    def nginx(self, host="files.test", **options):
        self.dns.add(host, "127.0.0.1")
        return self._own(Nginx(host, self.ca.issue(host), self.directory / "nginx", self.env, **options))

    def git_server(self, host="git.test"):
        return GitServer(self.upstream(host), self.directory / "git", self.env)

    def launch(self, *rules, env=None, stdout=None, **sections):
        """Starts penstock. `rules` are the default tool's; `sections` are laid over a policy that stays in the lab."""
        policy = {"version": 1, "tools": {"default": {"allow": list(rules)}}, "audit": {"path": "audit.jsonl"}}
        policy |= sections
        policy["server"] = {"listen": [{"address": ANY_PORT}], "workers": 2} | sections.get("server", {})
        own_upstream = {"resolvers": [self.dns.address], "ca_file": str(self.ca.cert)}
        policy["upstream"] = own_upstream | sections.get("upstream", {})
        proxy = Proxy(policy, self.directory, self.env | {"API_KEY": self.secret} | (env or {}), stdout)
        self.callback(proxy.stop)
        return proxy

    def proxy(self, *rules, **options):
        """As launch, and waits until it is ready."""
        proxy = self.launch(*rules, **options)
        proxy.await_ready()
        return proxy

    def injecting_proxy(self, site, *rules, credential=None, **options):
        """A proxy that adds `secret` to requests for the site, as the credential named `key`."""
        credentials = {"key": {"source": {"env": "API_KEY"}, **(credential or {})}}
        return self.proxy(site.rule(credential="key"), *rules, credentials=credentials, **options)

    def run(self, *command, env=None, **options):
        return run(*command, env=env or self.env, cwd=self.directory, **options)

    def curl(self, proxy, *arguments, login="", **options):
        return self.run("curl", "-sS", "--proxy", proxy.url(login), "--cacert", proxy.ca_file, *arguments, **options)

    def _own(self, server):
        self.callback(server.close)
        return server
