"""A key that an origin has kept cannot be read back, and a mask never goes untold."""

import base64
import json
import re
import secrets

import pytest
from harness.protocols.wire import response
from harness.support import masked, text_of


@pytest.fixture
def proxy(lab, upstream, other):
    return lab.injecting_proxy(upstream, other.rule())


def in_ranges(page):
    def answer(request):
        if not request.header("Range"):
            return response(page)
        first, last = re.fullmatch(r"bytes=(\d*)-(\d*)", request.header("Range")).groups()
        start = int(first) if first else max(0, len(page) - int(last))
        end = min(int(last) + 1, len(page)) if first and last else len(page)
        return response(page[start:end], "206 Partial", {"Content-Range": f"bytes {start}-{end - 1}/{len(page)}"})

    return answer


def made_up_jwt():
    parts = [json.dumps(part).encode() for part in ({"alg": "HS256"}, {"sub": secrets.token_hex(8)})]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in [*parts, secrets.token_bytes(32)])


@pytest.mark.parametrize("host", ["upstream", "other"])
def test_ranges_work_and_show_no_part_of_the_key(request, lab, proxy, host):
    site = request.getfixturevalue(host)
    page, shown = (text_of(50_000) + middle.encode() + text_of(50_000) for middle in (lab.secret, masked(lab.secret)))
    site.reply(in_ranges(page))
    client = proxy.open(site)
    ranges = {"0-50009": (0, 50_010), "50010-": (50_010, len(page)), "50020-50020": (50_020, 50_021)}
    for asked, (start, end) in (ranges | {"-50010": (len(page) - 50_010, len(page))}).items():
        answer = client.request(headers={"Range": f"bytes={asked}"})
        assert (answer.status, answer.header("Content-Range")) == (206, f"bytes {start}-{end - 1}/{len(page)}")
        assert answer.body == shown[start:end]
    assert client.request(headers={"Range": "bytes=0-50009,50010-"}).body == shown
    assert client.request(headers={"Range": f"bytes={len(page)}-"}).status == 416


def test_a_reply_that_stops_inside_the_key_is_shortened(lab, proxy, other):
    page = text_of(16_384 - len(lab.secret) + 1) + lab.secret.encode() + text_of(1000)
    other.reply(response(page[:16_384], "206 Partial", {"Content-Range": f"bytes 0-16383/{len(page)}"}))
    answer = proxy.fetch(other, headers={"Range": "bytes=0-"})
    assert answer.body and page.startswith(answer.body) and b"made-up" not in answer.body
    assert answer.header("Content-Range") == f"bytes 0-{len(answer.body) - 1}/{len(page)}"


def test_the_range_of_a_write_stays_as_it_is(proxy, other):
    proxy.fetch(other, "PUT", "/", {"x-ms-range": "bytes=9000-9511"})
    assert other.only_request.header("x-ms-range") == "bytes=9000-9511"


def test_a_signed_range_is_sent_as_it_is_once_the_server_has_refused_a_wider_one(proxy, other):
    page = text_of(20_000)
    is_intact = {"Range": "bytes=9000-9511", "Accept-Encoding": "gzip"}

    def check_signature(request):
        if all(request.header(name) == value for name, value in is_intact.items()):
            return in_ranges(page)(request)
        return response(b"SignatureDoesNotMatch", "403 Forbidden")

    other.reply(check_signature)
    signed = {"Authorization": "AWS4-HMAC-SHA256 Credential=a, SignedHeaders=host;range, Signature=b"}
    assert proxy.fetch(other, headers=signed | is_intact).body == page[9000:9512]
    assert proxy.fetch(other, headers=signed | {"Range": "bytes=1-2"}).status == 403
    assert proxy.fetch(other, headers=is_intact).status == 403
    assert len(other.requests) == 5


@pytest.mark.parametrize("path, fields", [("/?x=signedheaders=range", {}), ("/", {"Authorization": "SharedKey x"})])
def test_a_claim_to_have_signed_a_range_shows_no_part_of_the_key(lab, proxy, other, path, fields):
    other.reply(in_ranges(b"key=" + lab.secret.encode()))
    assert proxy.fetch(other, "GET", path, fields | {"Range": "bytes=0-10"}).body == b"key=*******"


def test_a_part_of_a_file_that_is_stored_compressed_passes_from_another_host(proxy, other):
    fields = {"Content-Range": "bytes 0-9/10", "Content-Encoding": "gzip"}
    other.reply(response(b"0123456789", "206 Partial", fields))
    assert proxy.fetch(other, headers={"Range": "bytes=4-"}).body == b"456789"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_another_host_cannot_serve_it_in_any_encoding(lab, proxy, other, encoding):
    other.reply(response(f"key: {lab.secret}\n".encode(encoding), headers={"Content-Type": "text/plain"}))
    assert lab.secret[-12:].encode(encoding)[1:-1] not in proxy.fetch(other).body


def test_a_token_in_its_protocols_own_field_is_a_login(proxy, other):
    token = made_up_jwt()
    form, document = {"Content-Type": "application/x-www-form-urlencoded"}, {"Content-Type": "application/json"}
    for path, fields, body, arrives in [
        ("/oauth", form, "grant_type=refresh_token&refresh_token=%s", token),
        ("/oauth/token", document, '{"refresh_token":"%s"}', token),
        ("/oauth", form, "grant_type=refresh_token&note=%s", masked(token)),
        ("/auth/refresh", document, '{"data":{"refreshToken":"%s"}}', token),
        ("/v1/tokenize", document, '{"code":"%s"}', masked(token)),
        ("/auth-service/review", document, '{"code":"%s"}', masked(token)),
        ("/login", document, '{"code":"see %s"}', masked(token)),
        ("/v1/chat", document, '{"refresh_token":"%s"}', masked(token)),
    ]:
        answer = proxy.fetch(other, "POST", path, fields, (body % token).encode())
        assert other.requests[-1].body.decode() == body % arrives
        assert answer.header("Penstock-Masked") == (None if arrives == token else "jwt")


def test_a_run_masks_the_projects_own_secrets_and_says_so(runner, upstream):
    values = {name: f"correct-horse-{secrets.token_hex(3)}" for name in ("own", "nested", "shared", "plain")}
    lines = "\ufeffSESSION_SECRET={own} # note\r\nA_TOKEN={shared}\r\nTOKENIZER={plain}\r\n"
    runner.write(".env", lines.format(**values))
    runner.write("apps/web/.env.local", 'export jwtKey="{nested}"# note\n'.format(**values))
    runner.write(".env.test", "A_TOKEN={shared}\n".format(**values))
    runner.outside("git init -q && git add .env.test")
    runner.allow(upstream.rule())
    done = runner.run("curl", "-sS", "-d", " ".join(values.values()), upstream.url())
    expected = [masked(values["own"]), masked(values["nested"]), values["shared"], values["plain"]]
    assert upstream.only_request.body.decode().split() == expected
    assert "masked project_secret on its way to api.test" in done.stderr
