"""Mocks of the issuers that cannot run here, each written from its provider's API reference.

Each has `site` (its Upstream), `issued` (what it has given out, in order), `secrets` (every secret that it knows of,
given out or not), `failure` (set it to a response to send that instead) and `source(...)`, the policy's `source`.
"""

import base64
import json
import re
import secrets
import time
from collections import namedtuple
from urllib.parse import parse_qsl, unquote_plus

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from harness.protocols.wire import response
from harness.services.aws import AwsKeys, is_signed_by
from harness.support import new_secret

FORM = "application/x-www-form-urlencoded"
Session = namedtuple("Session", "keys form")


def new_key(kind):
    return ec.generate_private_key(ec.SECP256R1()) if kind == "ES256" else rsa.generate_private_key(65537, 2048)


def pem_of(key, form=serialization.PrivateFormat.PKCS8):
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def secret_file(lab, content):
    """A reference to a new file."""
    path = lab.directory / f"secret-{secrets.token_hex(4)}"
    path.write_text(content)
    return {"file": str(path)}


def json_response(status, **members):
    return response(json.dumps(members).encode(), status, {"Content-Type": "application/json"})


def iso_time(from_now):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + from_now))


def form_of(request):
    assert (request.method, request.header("Content-Type")) == ("POST", FORM)
    pairs = parse_qsl(request.body.decode(), keep_blank_values=True, strict_parsing=True)
    assert len(dict(pairs)) == len(pairs), "a parameter is repeated"
    return dict(pairs)


class Issuer:
    def __init__(self, lab, host):
        self.lab = lab
        self.site = lab.upstream(host)
        self.issued, self.secrets = [], []
        self.failure = None
        self.site.reply(lambda request: self.failure or self.answer(request))

    def new_secret(self, suffix=""):
        self.secrets.append(new_secret() + suffix)
        return self.secrets[-1]


class OAuth2Issuer(Issuer):
    """RFC 6749 (2.3.1, 4.4, 5, 6), RFC 8693 and RFC 7523. Reusing a rotated refresh token ends its chain, as in
    RFC 9700 4.14."""

    CLIENT_ID = "agent:client"
    ACCOUNT = "agent@project.test"
    EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
    BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"

    def __init__(self, lab, host="login.test"):
        super().__init__(lab, host)
        self.url = self.site.url("/oauth/token")
        self.client_secret = self.new_secret("+/%:")
        self.refresh_token = self.new_secret()
        self.subject_token = self.new_secret()
        self.key = None
        self.lifetime = 3600
        self.rotates = True
        self.takes_basic = True
        self.forms = []

    def source(self, flow="client_credentials", **keys):
        """The other flows are named by their keys: refresh_token, subject_token and service_account."""
        if flow == "service_account":
            self.key = new_key("RS256")
            self.secrets.append(pem_of(self.key))
            account = {"type": "service_account", "client_email": self.ACCOUNT, "token_uri": self.url}
            account |= {"private_key_id": "key-1", "private_key": pem_of(self.key)}
            return {"oauth2": {flow: secret_file(self.lab, json.dumps(account, indent=2))} | keys}
        client = {"client_id": self.CLIENT_ID, "client_secret": secret_file(self.lab, self.client_secret)}
        if flow != "client_credentials":
            client[flow] = secret_file(self.lab, getattr(self, flow))
        return {"oauth2": {"token_url": self.url} | client | keys}

    def answer(self, request):
        assert request.target == "/oauth/token"
        form = form_of(request)
        self.forms.append(form)
        grant, more = form.get("grant_type"), {}
        if grant == self.BEARER:
            if problem := self._problem_with(form["assertion"]):
                return self._error("invalid_grant", problem)
        elif self._client_of(request, form) != (self.CLIENT_ID, self.client_secret):
            return self._error("invalid_client", "Client authentication failed", "401 Unauthorized")
        elif grant == "refresh_token":
            if form["refresh_token"] != self.refresh_token:
                self.refresh_token = None
                return self._error("invalid_grant", f"Unknown or reused refresh token {form['refresh_token']}")
            if self.rotates:
                more["refresh_token"] = self.refresh_token = self.new_secret()
        elif grant == self.EXCHANGE:
            if form["subject_token"] != self.subject_token or "subject_token_type" not in form:
                return self._error("invalid_request", "The subject token is not valid")
            more["issued_token_type"] = "urn:ietf:params:oauth:token-type:access_token"
        elif grant != "client_credentials":
            return self._error("unsupported_grant_type", "No such grant type")
        self.issued.append(self.new_secret())
        return json_response(
            "200 OK", access_token=self.issued[-1], token_type="Bearer", expires_in=self.lifetime, **more
        )

    def _client_of(self, request, form):
        if not (login := request.header("Authorization")):
            return form.get("client_id"), form.get("client_secret")
        assert "client_secret" not in form, "a client may authenticate in only one way"
        pair = base64.b64decode(login.removeprefix("Basic ")).decode().split(":", 1)
        return self.takes_basic and tuple(map(unquote_plus, pair))

    def _problem_with(self, assertion):
        self.secrets.append(assertion)
        required = {"require": ["sub", "exp", "iat"]}
        try:
            claims = jwt.decode(
                assertion, self.key.public_key(), ["RS256", "ES256"], required, audience=self.url, issuer=self.ACCOUNT
            )
        except jwt.PyJWTError as error:
            return f"Invalid JWT: {error}"
        return claims["exp"] - claims["iat"] > 3600 and "Invalid JWT: Token must be a short-lived token"

    @staticmethod
    def _error(code, description, status="400 Bad Request"):
        return json_response(status, error=code, error_description=description)


class GitHubIssuer(Issuer):
    """POST /app/installations/ID/access_tokens and DELETE /installation/token, under GitHub Enterprise's /api/v3."""

    APP_ID, INSTALLATION_ID = 1234, 5678
    REPOSITORIES = {"app", "docs"}
    PERMISSIONS = {("contents", "read"), ("contents", "write"), ("issues", "read")}

    def __init__(self, lab, host="github.test"):
        super().__init__(lab, host)
        self.key = new_key("RS256")
        self.secrets.append(pem_of(self.key, serialization.PrivateFormat.TraditionalOpenSSL))  # As GitHub gives it.
        self.lifetime = 3600
        self.scopes = {}  # What each token was asked for.
        self.revoked = []

    def source(self, **keys):
        app = {"app_id": self.APP_ID, "installation_id": self.INSTALLATION_ID, "api_url": self.site.url("/api/v3")}
        return {"github_app": app | {"private_key": secret_file(self.lab, self.secrets[0])} | keys}

    def answer(self, request):
        if not request.header("User-Agent"):
            return response(b"Request forbidden by administrative rules.", "403 Forbidden")
        bearer = (request.header("Authorization") or "").removeprefix("Bearer ")
        call = (request.method, request.target.removeprefix("/api/v3"))
        if call == ("DELETE", "/installation/token"):
            if bearer not in self.issued or bearer in self.revoked:
                return json_response("401 Unauthorized", message="Bad credentials")
            self.revoked.append(bearer)
            return b"HTTP/1.1 204 No Content\r\n\r\n"
        if call != ("POST", f"/app/installations/{self.INSTALLATION_ID}/access_tokens"):
            return json_response("404 Not Found", message="Not Found")
        return self._mint(bearer, request.json())

    def _mint(self, proof, scope):
        self.secrets.append(proof)
        try:
            required = {"require": ["iat", "exp"]}
            claims = jwt.decode(proof, self.key.public_key(), ["RS256"], required, issuer=str(self.APP_ID))
        except jwt.PyJWTError:
            return json_response("401 Unauthorized", message="A JSON web token could not be decoded")
        if claims["exp"] > time.time() + 600:
            return json_response("401 Unauthorized", message="'Expiration time' claim ('exp') is too far in the future")
        if not self.REPOSITORIES.issuperset(scope.get("repositories", [])):
            message = "There is at least one repository that does not exist or is not accessible"
            return json_response("422 Unprocessable Entity", message=message)
        if not self.PERMISSIONS.issuperset(scope.get("permissions", {}).items()):
            message = "The permissions requested are not granted to this installation."
            return json_response("422 Unprocessable Entity", message=message)
        token = self.new_secret()
        self.issued.append(token)
        self.scopes[token] = scope
        return json_response("201 Created", token=token, expires_at=iso_time(self.lifetime))


class StsIssuer(Issuer):
    """AssumeRole and AssumeRoleWithWebIdentity of the Query API, version 2011-06-15. `issued` holds Sessions."""

    ROLE = "arn:aws:iam::123456789012:role/agent"
    NAMESPACE = 'xmlns="https://sts.amazonaws.com/doc/2011-06-15/"'

    def __init__(self, lab, host="sts.test", region="us-east-1"):
        super().__init__(lab, host)
        self.region = region
        self.keys = AwsKeys.new()
        self.secrets.append(self.keys.secret_key)
        self.web_identity_token = self.new_secret()

    def source(self, web_identity=False, **keys):
        identity = {"web_identity_token": secret_file(self.lab, self.web_identity_token)}
        proof = identity if web_identity else key_references(self.lab, self.keys)
        return {"aws": proof | {"role_arn": self.ROLE, "sts_url": self.site.url("/")} | keys}

    def answer(self, request):
        form = form_of(request)
        action = form["Action"]
        if form["Version"] != "2011-06-15" or action not in ("AssumeRole", "AssumeRoleWithWebIdentity"):
            return self._error("InvalidAction", f"Could not find operation {action}")
        if action == "AssumeRole" and not is_signed_by(request, self.keys, self.region, "sts"):
            return self._error("SignatureDoesNotMatch", "The request signature does not match", "403 Forbidden")
        if action != "AssumeRole" and form["WebIdentityToken"] != self.web_identity_token:
            return self._error("InvalidIdentityToken", "The web identity token could not be validated")
        seconds = int(form.get("DurationSeconds", 3600))
        if not re.fullmatch(r"[\w+=,.@-]{2,64}", form["RoleSessionName"], re.ASCII):
            return self._error("ValidationError", "Value at roleSessionName failed to satisfy constraint")
        if not 900 <= seconds <= 3600:
            return self._error("ValidationError", "The requested DurationSeconds exceeds the MaxSessionDuration")
        if "Policy" in form and "Statement" not in json.loads(form["Policy"]):
            return self._error("MalformedPolicyDocument", "Syntax errors in policy.")
        if form["RoleArn"] != self.ROLE:
            return self._error("AccessDenied", f"Not authorized to perform sts:{action}", "403 Forbidden")

        keys = AwsKeys.new(temporary=True)
        self.secrets += [keys.secret_key, keys.token]
        self.issued.append(Session(keys, form))
        body = f"""<{action}Response {self.NAMESPACE}><{action}Result><Credentials>
            <SessionToken>{keys.token}</SessionToken>
            <SecretAccessKey>{keys.secret_key}</SecretAccessKey>
            <Expiration>{iso_time(seconds)}</Expiration>
            <AccessKeyId>{keys.access_key}</AccessKeyId>
        </Credentials></{action}Result></{action}Response>"""
        return response(body.encode(), headers={"Content-Type": "text/xml"})

    def _error(self, code, message, status="400 Bad Request"):
        error = f"<Error><Type>Sender</Type><Code>{code}</Code><Message>{message}</Message></Error>"
        return response(f"<ErrorResponse {self.NAMESPACE}>{error}</ErrorResponse>".encode(), status)


def key_references(lab, keys):
    """The keys of an `aws` source."""
    names = ("access_key_id", "secret_access_key", "session_token")
    return {name: secret_file(lab, value) for name, value in zip(names, keys) if value}
