"""The oauth2, github_app, aws and jwt sources, against mocks of their issuers and an independent JWT library."""

import base64
import hashlib
import json
import stat

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from harness.admin import SOCKET, Admin, login
from harness.protocols.wire import response
from harness.services.aws import AwsKeys, is_signed_by
from harness.services.issuers import GitHubIssuer, OAuth2Issuer, StsIssuer, json_response, new_key, pem_of, secret_file
from harness.support import PENSTOCK, masked, wait_for

SIGV4 = {"inject": {"sigv4": {"region": "eu-west-2", "service": "sqs"}}}
CLAIMS = {"issuer": "https://proxy.test", "audience": "https://api.test"}


def start(lab, upstream, source):
    credential = {"source": source} | (SIGV4 if "aws" in source else {})
    return lab.injecting_proxy(upstream, credential=credential, server={"admin": SOCKET})


def bearer(proxy, upstream, grant=None):
    assert proxy.open(upstream, headers=grant and login(grant)).request().outcome == 200, proxy.stderr
    return upstream.requests[-1].header("Authorization").removeprefix("Bearer ")


def two_grants(proxy):
    return [Admin(proxy).create("default") for _ in range(2)]


def assert_unavailable(proxy, upstream, issuer, words):
    """The operator is told `words`, and the client is not."""
    answer = proxy.fetch(upstream)
    assert answer.outcome == "credential_unavailable"
    wait_for(lambda: words in proxy.stderr, f"{words!r} on stderr")
    assert words.encode() not in answer.body
    assert not [secret for secret in issuer.secrets if secret in proxy.stderr]
    assert upstream.requests == []


def start_up_error(lab, upstream, source):
    proxy = lab.launch(upstream.rule(credential="key"), credentials={"key": {"source": source}})
    assert proxy.await_exit() == 2
    return proxy.stderr


def kept_tokens(lab):
    return [path for path in (lab.directory / "state/penstock/refresh-tokens").iterdir() if path.suffix != ".lock"]


@pytest.fixture
def oauth2(lab):
    return OAuth2Issuer(lab)


@pytest.mark.parametrize("flow", ["client_credentials", "refresh_token", "subject_token", "service_account"])
def test_each_oauth2_flow(lab, upstream, oauth2, flow):
    proxy = start(lab, upstream, oauth2.source(flow, scopes=["read", "a:b"], resource="https://api.test/"))
    assert oauth2.forms == []
    assert [bearer(proxy, upstream), bearer(proxy, upstream)] == 2 * oauth2.issued
    assert (oauth2.forms[0]["scope"], oauth2.forms[0]["resource"]) == ("read a:b", "https://api.test/")


def test_an_issuer_that_wants_the_secret_in_the_form(lab, upstream, oauth2):
    oauth2.takes_basic = False
    assert [bearer(start(lab, upstream, oauth2.source()), upstream)] == oauth2.issued


@pytest.mark.parametrize(
    "token, keys, kind",
    [
        ("an-opaque-subject", {}, "access_token"),
        ("eyJmade.up.subject", {}, "jwt"),
        ("eyJmade.up.subject", {"subject_token_type": "urn:ietf:params:oauth:token-type:id_token"}, "id_token"),
    ],
)
def test_an_exchange_names_the_type_and_audience(lab, upstream, oauth2, token, keys, kind):
    oauth2.subject_token = token
    bearer(start(lab, upstream, oauth2.source("subject_token", audience="billing", **keys)), upstream)
    assert oauth2.forms[0]["subject_token_type"] == f"urn:ietf:params:oauth:token-type:{kind}"
    assert oauth2.forms[0]["audience"] == "billing"


def test_a_service_account_may_be_a_bare_key(lab, upstream, oauth2):
    oauth2.key = new_key("ES256")
    keys = {"service_account": secret_file(lab, pem_of(oauth2.key)), "token_url": oauth2.url}
    assert "add 'client_id'" in start_up_error(lab, upstream, {"oauth2": keys})
    assert [bearer(start(lab, upstream, {"oauth2": keys | {"client_id": oauth2.ACCOUNT}}), upstream)] == oauth2.issued


def test_a_rotated_token_is_on_disk_first_and_outlasts_a_crash(lab, upstream, oauth2):
    on_disk = []
    upstream.reply(lambda _request: on_disk.append([path.read_text() for path in kept_tokens(lab)]) or response())
    source = oauth2.source("refresh_token")
    for _ in range(2):
        proxy = start(lab, upstream, source)
        assert bearer(proxy, upstream) == oauth2.issued[-1]
        assert on_disk[-1] == [oauth2.refresh_token]
        proxy.process.kill()
        proxy.ports = []  # No clean exit is expected of it.
        proxy.stop()
    assert len(oauth2.issued) == 2
    assert [stat.S_IMODE(path.stat().st_mode) for path in kept_tokens(lab)] == [0o600]

    upstream.reply(response(oauth2.refresh_token.encode()))
    rotated = oauth2.refresh_token
    assert start(lab, upstream, source).fetch(upstream).body.decode() == masked(rotated)


def test_a_new_refresh_token_starts_a_new_chain(lab, upstream, oauth2):
    for _ in range(2):
        oauth2.refresh_token = oauth2.new_secret()
        proxy = start(lab, upstream, oauth2.source("refresh_token"))
        assert bearer(proxy, upstream) == oauth2.issued[-1]
        proxy.stop()


def test_two_credentials_never_spend_one_refresh_token_twice(lab, upstream, oauth2):
    credentials = dict.fromkeys("ab", {"source": oauth2.source("refresh_token")})
    proxy = lab.proxy(*(upstream.rule(paths=[f"/{name}"], credential=name) for name in "ab"), credentials=credentials)
    clients = [proxy.open(upstream) for _ in "ab"]
    for client, name in zip(clients, "ab"):
        client.begin("GET", f"/{name}")
    assert [client.read_response().outcome for client in clients] == [200, 200]
    assert len({form["refresh_token"] for form in oauth2.forms}) == 2


def test_no_token_is_used_until_the_rotation_is_saved(lab, upstream, oauth2):
    proxy = start(lab, upstream, oauth2.source("refresh_token"))
    directory = lab.directory / "state/penstock/refresh-tokens"

    def answer_with_the_file_blocked(request):
        next(directory.glob("*.lock")).with_suffix("").mkdir()
        return oauth2.answer(request)

    oauth2.site.reply(answer_with_the_file_blocked)
    assert_unavailable(proxy, upstream, oauth2, "cannot write")
    oauth2.site.reply(oauth2.answer)
    kept_tokens(lab)[0].rmdir()
    wait_for(lambda: proxy.fetch(upstream).outcome == 200, "the back-off to end")
    assert [path.read_text() for path in kept_tokens(lab)] == [oauth2.refresh_token]


def test_a_refused_refresh_token_is_not_shown(lab, upstream, oauth2):
    source = oauth2.source("refresh_token")
    oauth2.refresh_token = None
    assert_unavailable(start(lab, upstream, source), upstream, oauth2, "400: invalid_grant: Unknown or reused")


@pytest.mark.parametrize(
    "kind, failure, words",
    [
        (OAuth2Issuer, json_response("401 Unauthorized", error="invalid_client"), "401: invalid_client"),
        (OAuth2Issuer, json_response("200 OK", error="bad_verification_code"), "200: bad_verification_code"),
        (OAuth2Issuer, response(b"<html>Sign in</html>"), "not JSON with an access_token"),
        (OAuth2Issuer, response(b"busy", "503 Service Unavailable"), "answered 503"),
        (GitHubIssuer, json_response("201 Created", token=7), "lacks `token`"),
        (StsIssuer, response(b"<AccessKeyId>cut"), "no whole set of keys"),
    ],
    ids=["oauth2-client", "oauth2-error-in-200", "oauth2-html", "oauth2-down", "github-no-token", "sts-cut"],
)
def test_an_issuers_failure_reaches_only_the_operator(lab, upstream, kind, failure, words):
    issuer = kind(lab)
    issuer.failure = failure
    assert_unavailable(start(lab, upstream, issuer.source()), upstream, issuer, words)


@pytest.mark.parametrize(
    "kind, keys, words",
    [
        (GitHubIssuer, {"app_id": 1}, "401: A JSON web token could not be decoded"),
        (GitHubIssuer, {"installation_id": 1}, "404: Not Found"),
        (GitHubIssuer, {"repositories": ["other"]}, "422: There is at least one repository"),
        (GitHubIssuer, {"permissions": {"issues": "write"}}, "422: The permissions requested"),
        (StsIssuer, {"role_arn": "arn:aws:iam::123456789012:role/other"}, "403: AccessDenied"),
        (StsIssuer, {"ttl": "2h"}, "400: ValidationError"),
        (StsIssuer, {"session_policy": {"Version": "2012-10-17"}}, "400: MalformedPolicyDocument"),
    ],
)
def test_settings_that_the_issuer_refuses(lab, upstream, kind, keys, words):
    issuer = kind(lab)
    assert_unavailable(start(lab, upstream, issuer.source(**keys)), upstream, issuer, words)


def test_a_github_token_is_narrowed_and_revoked_with_its_grant(lab, upstream):
    github = GitHubIssuer(lab)
    scope = {"repositories": ["app"], "permissions": {"contents": "write"}}
    proxy = start(lab, upstream, github.source(**scope))
    grants = two_grants(proxy)
    first, second = (bearer(proxy, upstream, grant) for grant in grants)
    assert (list(github.scopes.items()), github.revoked) == ([(first, scope), (second, scope)], [])
    Admin(proxy).revoke(grants[0])
    assert wait_for(lambda: github.revoked, "the revocation") == [first]
    proxy.stop()
    assert github.revoked == [first, second]


@pytest.mark.parametrize("web_identity", [False, True])
def test_a_role_is_assumed(lab, upstream, web_identity):
    sts = StsIssuer(lab)
    limit = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sqs:*", "Resource": "*"}]}
    proxy = start(lab, upstream, sts.source(web_identity, session_policy=limit, ttl="30m"))
    grant = Admin(proxy).create("default")
    assert proxy.open(upstream, headers=login(grant)).request().outcome == 200
    [(keys, form)] = sts.issued
    assert is_signed_by(upstream.only_request, keys, "eu-west-2", "sqs")
    assert (json.loads(form["Policy"]), form["DurationSeconds"]) == (limit, "1800")
    assert form["RoleSessionName"] == f"penstock-default@{grant['id']}"


def test_a_regional_sts_gets_its_regions_signature(lab, upstream):
    sts = StsIssuer(lab, "sts.eu-west-1.amazonaws.com", "eu-west-1")  # The lab's resolver gives it a local address.
    sts.keys = AwsKeys.new(temporary=True)
    assert start(lab, upstream, sts.source(external_id="customer-7")).fetch(upstream).outcome == 200
    assert sts.issued[0][1]["ExternalId"] == "customer-7"


def test_sts_refuses_a_wrong_key(lab, upstream):
    sts = StsIssuer(lab)
    source = sts.source()
    sts.keys = sts.keys._replace(secret_key="another")
    assert_unavailable(start(lab, upstream, source), upstream, sts, "SignatureDoesNotMatch")


@pytest.mark.parametrize("algorithm", ["ES256", "RS256"])
def test_a_jwt_verifies_with_the_printed_keys(lab, upstream, algorithm):
    proxy = start(lab, upstream, {"jwt": {"key": secret_file(lab, pem_of(new_key(algorithm))), "ttl": "2m"} | CLAIMS})
    token = bearer(proxy, upstream)
    [jwk] = json.loads(lab.run(PENSTOCK, "jwks", "--policy", proxy.policy_file).stdout)["keys"]
    claims = jwt.decode(token, jwt.PyJWK(jwk).key, [algorithm], **CLAIMS)
    assert (claims["sub"], claims["tool"], claims["exp"] - claims["iat"]) == ("default", "default", 120)
    assert "grant" not in claims
    for grant in two_grants(proxy):
        granted = jwt.decode(bearer(proxy, upstream, grant), jwt.PyJWK(jwk).key, [algorithm], **CLAIMS)
        assert granted["grant"] == grant["id"]
    with pytest.raises(jwt.InvalidSignatureError):
        jwt.decode(token, new_key(algorithm).public_key(), [algorithm], **CLAIMS)

    public = {name: value for name, value in sorted(jwk.items()) if name not in ("kid", "use", "alg")}
    assert set(public) in ({"crv", "kty", "x", "y"}, {"e", "kty", "n"})
    thumbprint = base64.urlsafe_b64encode(hashlib.sha256(json.dumps(public, separators=",:").encode()).digest())
    assert jwt.get_unverified_header(token)["kid"] == jwk["kid"] == thumbprint.decode().rstrip("=")


def test_an_unusable_key_stops_the_start(lab, upstream):
    for content, words in (
        ("this is not a key at all", "does not hold a PEM private key"),
        (pem_of(rsa.generate_private_key(65537, 1024)), "at least 2048 bits"),
        (pem_of(ec.generate_private_key(ec.SECP384R1())), "must hold a P-256 key"),
    ):
        assert words in start_up_error(lab, upstream, {"jwt": {"key": secret_file(lab, content)} | CLAIMS})
    app = GitHubIssuer(lab).source(private_key=secret_file(lab, pem_of(new_key("ES256"))))
    assert "must hold the RSA key" in start_up_error(lab, upstream, app)


def test_jwks_needs_a_jwt_source(lab, proxy):
    printed = lab.run(PENSTOCK, "jwks", "--policy", proxy.policy_file, check=False)
    assert (printed.returncode, printed.stdout) == (2, "")
    assert "jwt source" in printed.stderr
