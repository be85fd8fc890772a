"""Mocks of the model vendors, under their own host names, each with one made-up account. They need a private network.

A vendor has `model` (a ScriptedModel), `sites` (by host), `secrets` (all that it has given out), `refreshes` (how many
it has granted) and `refused` (the requests that came with a wrong credential).
"""

import json
import re
import time
from urllib.parse import parse_qsl

import jwt

from harness.network import LOOPBACK
from harness.services import agents
from harness.services.agents import json_response
from harness.support import new_secret


class Vendor:
    rotates = True
    public_paths = ()

    def __init__(self, lab, runner, *steps):
        self.runner, self.secrets, self.refused, self.refreshes = runner, [], [], 0
        self.key = self.access = self.refresh_token = None
        self.lifetime = 3600
        self.before_refresh = lambda: None  # May return a response, which is sent instead.
        self.sites = {
            host: lab.upstream(host, address=f"127.0.1.{number}", port=443) for number, host in enumerate(self.hosts, 1)
        }
        self.model = self.api(self.sites[self.hosts[0]], *steps)
        for site in self.sites.values():
            site.reply(self._reply)
        self.allow()

    def allow(self, *rules, sections=None, **keys):
        """Writes a policy of the agent's preset, with these keys."""
        self.runner.allow({"preset": self.preset, "addresses": LOOPBACK, **keys}, *rules, **(sections or {}))

    def use_key(self):
        self.key = self.runner.env[self.variable] = self._new_secret()

    def sign_in(self, lifetime=3600):
        """Saves a new login, as the agent would. Earlier tokens stop working."""
        self.access, self.refresh_token = self.new_access(lifetime), self._new_secret()
        self.login_file = self.runner.write(self.login_path, json.dumps(self.login(lifetime)), 0o600)

    def expire(self):
        """As if the login's time had run out, without the wait."""
        self.sign_in(-1)
        self.access = None

    def saved(self):
        return json.loads(self.login_file.read_text())

    def new_access(self, lifetime):
        return self._new_secret()

    def _new_secret(self, secret=None):
        self.secrets.append(secret or new_secret())
        return self.secrets[-1]

    def _reply(self, request):
        path = request.target.partition("?")[0]
        if f"{request.header('Host')}{path}" == self.token_endpoint:
            return self.before_refresh() or self._refresh(request)
        if path in self.public_paths:
            return json_response({})
        if not self.is_ours(request):
            self.refused.append(request)
            return json_response({"error": {"type": "authentication_error", "message": "no"}}, "401 Unauthorized")
        pages = self.pages()
        return json_response(pages[path]) if path in pages else self.model.reply(request)

    def has_login(self, request):
        return self.access is not None and request.header("Authorization") == f"Bearer {self.access}"

    def _refresh(self, request):
        is_json = request.header("Content-Type") == "application/json"
        asked = request.json() if is_json else dict(parse_qsl(request.body.decode()))
        if asked != {"grant_type": "refresh_token", "refresh_token": self.refresh_token, **self.client()}:
            self.refused.append(request)
            return json_response({"error": "invalid_grant"}, "400 Bad Request")
        self.refreshes += 1
        self.access = self.new_access(self.lifetime)
        answer = {"access_token": self.access, "token_type": "Bearer", "expires_in": self.lifetime}
        if self.rotates:
            self.refresh_token = answer["refresh_token"] = self._new_secret()
        return json_response(answer)


class Anthropic(Vendor):
    preset, variable, api = "claude-code", "ANTHROPIC_API_KEY", agents.Messages
    hosts = ("api.anthropic.com", "platform.claude.com")
    token_endpoint = "platform.claude.com/v1/oauth/token"
    login_path = "~/.claude/.credentials.json"

    def command(self):
        return agents.claude_command(self.runner), "-p", "Go.", "--dangerously-skip-permissions"

    def client(self):
        return {"client_id": "9d1c250a-e61b-44d9-88ed-5944d1962f5e"}

    def login(self, lifetime):
        account = {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
        tokens = {"accessToken": self.access, "refreshToken": self.refresh_token}
        expiry = {"expiresAt": int((time.time() + lifetime) * 1000)}
        return {"claudeAiOauth": account | tokens | expiry, "mcpOAuth": {"wiki": {"accessToken": self._new_secret()}}}

    def saved_tokens(self):
        return tuple(self.saved()["claudeAiOauth"][name] for name in ("accessToken", "refreshToken"))

    def is_ours(self, request):
        if key := request.header("x-api-key"):
            return key == self.key and not request.header("Authorization")
        return self.has_login(request)

    def pages(self):
        return {}


class OpenAi(Vendor):
    preset, variable, api = "codex", "OPENAI_API_KEY", agents.Responses
    hosts = ("api.openai.com", "chatgpt.com", "auth.openai.com")
    token_endpoint = "auth.openai.com/oauth/token"
    login_path = "~/.codex/auth.json"
    account = "workspace-1"
    public_paths = ("/backend-api/plugins/export/curated",)

    def command(self):
        flags = ["--skip-git-repo-check", "--sandbox", "danger-full-access", "--model", "gpt-mock"]
        return agents.codex_command(self.runner), "exec", *flags, "Go."

    def client(self):
        return {"client_id": "app_EMoamEEZ73f0CkXaXp7hrann"}

    def new_access(self, lifetime):
        account = {"chatgpt_plan_type": "business", "chatgpt_account_id": self.account, "chatgpt_user_id": "user-1"}
        claims = {"exp": int(time.time() + lifetime), "email": "me@example.com", "https://api.openai.com/auth": account}
        return self._new_secret(jwt.encode(claims, new_secret()))

    def login(self, lifetime):
        tokens = {"id_token": self.new_access(lifetime), "access_token": self.access, "account_id": self.account}
        tokens["refresh_token"] = self.refresh_token
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        return {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": tokens, "last_refresh": now}

    def saved_tokens(self):
        return tuple(self.saved()["tokens"][name] for name in ("access_token", "refresh_token"))

    def is_ours(self, request):
        has_key = request.header("Authorization") == f"Bearer {self.key}"
        if request.header("Host") != "chatgpt.com":
            return has_key
        return self.has_login(request) or (has_key and "/codex/models" in request.target)

    def pages(self):
        routing = {"workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}
        return {
            "/backend-api/wham/accounts/check": {"accounts": [{"id": self.account, **routing}]},
            "/backend-api/wham/config/bundle": {},
            "/backend-api/wham/settings/user": {},
        }


class Google(Vendor):
    preset, variable, api = "gemini-cli", "GEMINI_API_KEY", agents.Gemini
    hosts = tuple(f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "oauth2", "www"))
    token_endpoint = "oauth2.googleapis.com/token"
    login_path = "~/.gemini/oauth_creds.json"
    rotates = False
    scope = "https://www.googleapis.com/auth/cloud-platform"

    def command(self):
        return agents.gemini_command(self.runner), "--yolo", "--skip-trust", "-m", "gemini-2.5-pro", "-p", "Go."

    def client(self):
        scripts = (path.read_text() for path in (agents.PACKAGES / "@google/gemini-cli/bundle").glob("chunk-*.js"))
        found = next(filter(None, (re.findall(r'OAUTH_(CLIENT_ID|CLIENT_SECRET) = "(.*)"', text) for text in scripts)))
        return {name.lower(): value for name, value in found}

    def sign_in(self, lifetime=3600):
        super().sign_in(lifetime)
        settings = {"security": {"auth": {"selectedType": "oauth-personal"}}}
        self.runner.write("~/.gemini/settings.json", json.dumps(settings))

    def login(self, lifetime):
        tokens = {"access_token": self.access, "refresh_token": self.refresh_token, "id_token": self._new_secret()}
        expiry = {"expiry_date": int((time.time() + lifetime) * 1000)}
        return tokens | expiry | {"scope": self.scope, "token_type": "Bearer"}

    def saved_tokens(self):
        return tuple(self.saved()[name] for name in ("access_token", "refresh_token"))

    def is_ours(self, request):
        if request.header("Host") == self.hosts[0]:
            return self.key is not None and request.header("x-goog-api-key") == self.key
        return self.has_login(request)

    def pages(self):
        return {
            "/tokeninfo": {"scope": self.scope, "expires_in": "3599"},
            "/oauth2/v2/userinfo": {"email": "me@example.com"},
            "/v1internal:loadCodeAssist": {"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "project-1"},
            "/v1internal:listExperiments": {},
            "/v1internal:fetchAdminControls": {},
            "/v1internal:retrieveUserQuota": {"buckets": []},
        }


VENDORS = [Anthropic, OpenAi, Google]
