"""A model sees a stand-in for what a detector finds, and the sandbox gets its value back."""

import json
import queue
import re
import secrets
from urllib.parse import unquote

import pytest
from harness.protocols.models import (
    APIS, CHAT, EVENTS, GEMINI, JSON, MESSAGES, RESPONSES, event_stream, events_in, post
)
from harness.protocols.websocket import EchoServer
from harness.protocols.wire import CHUNKED, chunk, head, response
from harness.support import masked

STAND_IN = re.compile("MASKED_[0-9A-F]{12}")
each_api = pytest.mark.parametrize("api", APIS, ids=lambda api: type(api).__name__)


@pytest.fixture
def proxy(lab, upstream):
    return lab.injecting_proxy(upstream, upstream.rule(model={}))


@pytest.fixture
def token():
    return "ghp_" + secrets.token_hex(18)


def stand_in_of(proxy, upstream, text, api=MESSAGES):
    assert post(proxy, upstream, api, api.call(text)).status == 200
    return STAND_IN.search(upstream.requests[-1].body.decode())[0]


@each_api
def test_a_value_comes_back_however_the_stream_splits_it(proxy, upstream, token, api):
    name = stand_in_of(proxy, upstream, f"key = {token}", api)
    text = f'{{"old":"{name}","new":"M {name}\\nMASKED_0"}} MAS'
    for pieces in [list(text), *([text[:cut], text[cut:]] for cut in range(0, len(text), 3))]:
        upstream.reply(api.streamed(pieces))
        answer = post(proxy, upstream, api, api.call(f"key = {token}"))
        assert "".join(map(api.text_of, events_in(answer.body))) == text.replace(name, token)
        assert name.encode() not in answer.body
    upstream.reply(api.at_once(text))
    assert post(proxy, upstream, api, api.call("")).json() == api.whole(text.replace(name, token))
    assert len({request.body for request in upstream.requests[:-1]}) == 1
    assert not any(token.encode() in request.body for request in upstream.requests)


def test_geminis_array_of_replies(proxy, upstream, token):
    name = stand_in_of(proxy, upstream, token)
    upstream.reply(response(json.dumps(GEMINI.events([name[:5], name[5:] + " M"]), indent=1).encode(), headers=JSON))
    assert "".join(map(GEMINI.text_of, post(proxy, upstream, GEMINI, GEMINI.call("")).json())) == f"{token} M"


def test_no_event_waits_for_the_next(proxy, upstream, token):
    name = stand_in_of(proxy, upstream, token)
    events = queue.SimpleQueue()

    def script(wire, request):  # It sends the events too, since two threads may not use one TLS socket.
        wire.read_body(request)
        wire.send(head("HTTP/1.1 200 OK", EVENTS | CHUNKED))
        for _ in range(2):
            wire.send(chunk(events.get()))

    upstream.script = script
    client = proxy.open(upstream)
    client.begin("POST", MESSAGES.path, JSON, json.dumps(MESSAGES.call("")).encode())
    client.read_head()
    for sent, shown in (("a " + name[:9], "a "), (name[9:], token)):
        events.put(event_stream(MESSAGES.events([sent])[1:2]).encode())
        assert [MESSAGES.text_of(event) for event in events_in(client.read_chunk())] == [shown]


def test_only_the_client_that_sent_a_value_gets_it_and_nobody_gets_a_known_secret(lab, proxy, upstream, token):
    name = stand_in_of(proxy, upstream, f"{token} {lab.secret}")
    assert upstream.requests[-1].json() == MESSAGES.call(f"{name} {masked(lab.secret)}")
    upstream.reply(MESSAGES.at_once(f"{name} {lab.secret}"))
    answer = post(proxy, upstream, MESSAGES, MESSAGES.call(""), source="127.0.0.2")
    assert answer.json() == MESSAGES.whole(f"{name} {masked(lab.secret)}")


def test_a_stand_in_outlasts_a_restart(lab, proxy, upstream, token):
    name = stand_in_of(proxy, upstream, token)
    proxy.stop()
    assert stand_in_of(lab.proxy(upstream.rule(model={})), upstream, token) == name


def moved_by_the_model(proxy, upstream, password):
    """The stand-in of a password that the model has repeated outside its URL."""
    name = stand_in_of(proxy, upstream, f"postgres://app:{password}@db/shop")
    upstream.reply(MESSAGES.at_once(f"use {name}"))
    assert post(proxy, upstream, MESSAGES, MESSAGES.call("")).json() == MESSAGES.whole(f"use {password}")
    return name


@pytest.mark.parametrize("before", ["use ", "HOST\\", "\\u ", "\u00e9", '"', "\n"])
@pytest.mark.parametrize("start", ["pw", "1"])
def test_a_value_stays_masked_where_the_model_has_moved_it(proxy, upstream, start, before):
    password = f"{start}{10**7 + secrets.randbelow(10**7)}"
    name = moved_by_the_model(proxy, upstream, password)
    post(proxy, upstream, MESSAGES, MESSAGES.call(before + password))
    assert upstream.requests[-1].json() == MESSAGES.call(before + name)


@pytest.mark.parametrize(
    "password, end", [("null,7,true", "[null,7,true]}"), ("48151623", "48151623}"), ("n7x4k2", '"\\n7x4k2"}')]
)
def test_but_not_where_it_is_part_of_the_json_itself(proxy, upstream, password, end):
    moved_by_the_model(proxy, upstream, password)
    body = f'{json.dumps(MESSAGES.call(""))[:-1]},"extra":{end}'.encode()
    assert proxy.fetch(upstream, "POST", MESSAGES.path, JSON, body).status == 200
    assert upstream.requests[-1].body == body


@pytest.mark.parametrize("escaped", ["\\u0026", "\\\\u0026", "%26", "&amp;", "&"])
def test_however_the_client_escapes_it(proxy, upstream, escaped):
    password = f"pw7&{secrets.token_hex(4)}"
    name = moved_by_the_model(proxy, upstream, password)
    body = json.dumps(MESSAGES.call(f"use {password}")).replace("&", escaped)
    proxy.fetch(upstream, "POST", MESSAGES.path, JSON, body.encode())
    sent = upstream.requests[-1].json()["messages"][0]["content"]
    assert STAND_IN.sub("X", sent) == ("use X\\u0026X" if escaped == "\\\\u0026" else "use X")
    assert (name in sent) == (escaped in ("\\u0026", "&"))
    upstream.reply(MESSAGES.at_once(sent))
    restored = post(proxy, upstream, MESSAGES, MESSAGES.call("")).json()
    assert restored == MESSAGES.whole(json.loads(body)["messages"][0]["content"])


def test_a_value_with_a_slash_that_the_client_escapes(proxy, upstream):
    password = f"pw7%2F{secrets.token_hex(4)}"
    body = json.dumps(MESSAGES.call(f"postgres://app:{password}@db {unquote(password)}")).replace("/", "\\/")
    proxy.fetch(upstream, "POST", MESSAGES.path, JSON, body.encode())
    assert STAND_IN.sub("X", upstream.requests[-1].json()["messages"][0]["content"]) == "postgres://app:X@db X"


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("is_escaped", [False, True])
@pytest.mark.parametrize("letters", ["grüße", "ключ", "\U0001f511"])
def test_a_password_in_any_alphabet(proxy, upstream, letters, is_escaped, is_nested):
    password = letters + secrets.token_hex(4)

    def call(secret):
        text = f"postgres://app:{secret}@db {secret}"
        return MESSAGES.call(json.dumps([text], ensure_ascii=is_escaped) if is_nested else text)

    proxy.fetch(upstream, "POST", MESSAGES.path, JSON, json.dumps(call(password), ensure_ascii=is_escaped).encode())
    sent = upstream.requests[-1].json()
    assert sent == call(moved_by_the_model(proxy, upstream, password))


def test_a_mask_splits_no_character(proxy, upstream):
    call = MESSAGES.call("postgres://app:pw7abc%C3@db pw7abcä")
    proxy.fetch(upstream, "POST", MESSAGES.path, JSON, json.dumps(call, ensure_ascii=False).encode())
    assert upstream.requests[-1].json()["messages"][0]["content"].endswith("@db pw7abcä")


def test_a_value_after_a_backslash_that_would_make_an_escape_of_it(proxy, upstream):
    password = f"n7{secrets.token_hex(4)}"
    name = moved_by_the_model(proxy, upstream, password)
    post(proxy, upstream, MESSAGES, MESSAGES.call(f"HOST\\{password}"))
    assert upstream.requests[-1].json() == MESSAGES.call(f"HOST\\{name}")


def test_the_words_of_the_api_are_left(proxy, upstream):
    def call(secret):
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD+base64+"}}
        used = {"type": "tool_use", "id": "1", "name": "base64", "input": {"type": secret, secret: 1}}
        return MESSAGES.call([image, used, {"type": "text", "text": f"postgres://app:{secret}@db"}])

    post(proxy, upstream, MESSAGES, call("base64"))
    sent = upstream.requests[-1].json()
    assert sent == call(moved_by_the_model(proxy, upstream, "base64"))


def test_a_name_that_the_client_chooses_is_no_word_of_the_api(proxy, upstream):
    password = f"pw7{secrets.token_hex(4)}"
    name = moved_by_the_model(proxy, upstream, password)

    def call(secret):
        return {"model": "m-1", "messages": [{"name": secret}], "prompt": {"variables": {"type": secret}}}

    post(proxy, upstream, CHAT, call(password))
    assert upstream.requests[-1].json() == call(name)


def test_a_plain_word_of_any_alphabet_is_left(proxy, upstream):
    name = stand_in_of(proxy, upstream, "postgres://app:grüße@db viele grüße")
    assert upstream.requests[-1].json() == MESSAGES.call(f"postgres://app:{name}@db viele grüße")


@pytest.mark.parametrize("order", [list, reversed])
def test_a_text_document_is_no_base64_file(proxy, upstream, order):
    password = f"pw7{secrets.token_hex(4)}"
    name = moved_by_the_model(proxy, upstream, password)

    def call(secret):
        return MESSAGES.call([{"type": "document", "source": dict(order([("type", "text"), ("data", secret)]))}])

    post(proxy, upstream, MESSAGES, call(password))
    assert upstream.requests[-1].json() == call(name)


@pytest.mark.parametrize("quote", ['\\"', "\\u0022"])
def test_a_number_in_a_tool_calls_arguments_becomes_a_string(proxy, upstream, quote):
    name = moved_by_the_model(proxy, upstream, "48151623")

    def arguments(secret):
        return {"file": f'"pin": {secret}\\', "pins": [secret, 48151623.5]}

    call = {"model": "m-1", "input": [{"type": "function_call", "arguments": json.dumps(arguments(48151623))}]}
    proxy.fetch(upstream, "POST", RESPONSES.path, JSON, json.dumps(call).replace('\\"', quote).encode())
    assert json.loads(upstream.requests[-1].json()["input"][0]["arguments"]) == arguments(name)


@pytest.mark.parametrize(
    "password, number", [("481516234200", "-0.4815162342001"), ("3.14159", "3.14159"), ("4815e12", "4815e12")]
)
def test_whatever_its_form(proxy, upstream, password, number):
    moved_by_the_model(proxy, upstream, password)
    post(proxy, upstream, RESPONSES, {"model": "m-1", "input": [{"arguments": f"[{number},{number}]"}]})
    first, second = json.loads(upstream.requests[-1].json()["input"][0]["arguments"])
    assert STAND_IN.fullmatch(first) and first == second


def test_so_does_one_in_a_tools_result(proxy, upstream):
    name = moved_by_the_model(proxy, upstream, "48151623")

    def call(secret):
        return {"contents": [{"parts": [{"functionResponse": {"name": "read", "response": {"pin": secret}}}]}]}

    post(proxy, upstream, GEMINI, call(48151623))
    assert upstream.requests[-1].json() == call(name)


def test_a_copy_that_has_a_finding_inside_it(proxy, upstream, token):
    stand_in_of(proxy, upstream, f"postgres://app:pw7.{token}.kq8@db pw7.{token}.kq8")
    assert STAND_IN.sub("X", upstream.requests[-1].json()["messages"][0]["content"]) == "postgres://app:X@db XXX"


def test_the_first_256_values_of_a_call_are_looked_for(proxy, upstream):
    passwords = [f"pw7{secrets.token_hex(6)}" for _ in range(257)]
    stand_in_of(proxy, upstream, " ".join(f"postgres://app:{each}@db {each}" for each in passwords))
    assert not any(each.encode() in upstream.requests[-1].body for each in passwords[:256])


def test_a_value_that_starts_with_another_is_masked_whole(proxy, upstream):
    short = f"pw7{secrets.token_hex(4)}"
    names = [moved_by_the_model(proxy, upstream, password) for password in (short, f"{short}!kq8Zr")]
    post(proxy, upstream, MESSAGES, MESSAGES.call(f"{short} {short}!kq8Zr"))
    assert upstream.requests[-1].json() == MESSAGES.call(" ".join(names))


def test_a_number_is_left_in_names_and_longer_numbers(proxy, upstream):
    moved_by_the_model(proxy, upstream, "20250124")
    call = MESSAGES.call("bash_20250124 m-20250124 0.20250124 20250124.5 920250124 202501249")
    post(proxy, upstream, MESSAGES, call)
    assert upstream.requests[-1].json() == call


@pytest.mark.parametrize("copies", [1, 66_000])
def test_a_resumed_conversation_has_every_copy_masked(proxy, upstream, copies):
    password = f"pw7{secrets.token_hex(4)}"
    name = stand_in_of(proxy, upstream, f"postgres://app:{password}@db/shop" + f" {password}" * copies)
    words = upstream.requests[-1].json()["messages"][0]["content"].split()
    assert words[:2] == [f"postgres://app:{name}@db/shop", name]
    assert len(words) == 1 + copies and set(words[1:]) <= {name, "*" * len(password)}


def test_a_key_that_was_read_with_line_numbers_can_be_written_back(lab, proxy, upstream):
    key = lab.ca.key.read_text()
    stand_in_of(proxy, upstream, lab.run("cat", "-n", lab.ca.key).stdout)
    seen = upstream.requests[-1].json()["messages"][0]["content"]
    assert not any(line in seen for line in key.splitlines()[1:-1])
    arguments = json.dumps({"content": re.sub(r"(?m)^ *\d+\t", "", seen)})
    upstream.reply(RESPONSES.at_once(arguments))
    written = post(proxy, upstream, RESPONSES, RESPONSES.call("")).json()["output"][0]["arguments"]
    assert json.loads(written)["content"] == key
    post(proxy, upstream, RESPONSES, RESPONSES.call(written))
    assert upstream.requests[-1].json() == RESPONSES.call(arguments)


def test_signed_thinking_goes_both_ways_as_the_model_wrote_it(proxy, upstream, token):
    name = stand_in_of(proxy, upstream, token)
    thought = {"type": "thinking", "thinking": f"{name} postgres://app:devpw1@db", "signature": "c2lnbmVk"}
    upstream.reply(response(json.dumps({"content": [thought]}).encode(), headers=JSON))
    assert post(proxy, upstream, MESSAGES, MESSAGES.call([thought])).json() == {"content": [thought]}
    assert upstream.requests[-1].json() == MESSAGES.call([thought])
    post(proxy, upstream, MESSAGES, MESSAGES.call([thought | {"signature": ""}]))
    assert b"devpw1" not in upstream.requests[-1].body


@pytest.mark.parametrize("action, outcome", [("block", "secret_in_request"), ("log", 200)])
def test_the_other_actions_hold(lab, upstream, token, action, outcome):
    proxy = lab.proxy(upstream.rule(model={}), redaction={"requests": action})
    assert post(proxy, upstream, MESSAGES, MESSAGES.call(token)).outcome == outcome
    assert [request.json() for request in upstream.requests] == [MESSAGES.call(token)] * (outcome == 200)


def test_a_websocket(lab, token):
    server = EchoServer(lab)
    server.path = RESPONSES.path
    server.answers = lambda message: map(json.dumps, RESPONSES.events(list(STAND_IN.search(message)[0])))

    async def talk(client):
        call = json.dumps(RESPONSES.call(f"{'a ' * 100_000}{token}", type="response.create"))
        await client.send([call[:-30], call[-30:]])
        events = [json.loads(await client.recv()) for _ in range(22)]
        assert "".join(map(RESPONSES.text_of, events)) == events[-2]["arguments"] == token

    server.converse(lab.proxy(server.rule(model={})), talk)
    assert token not in server.messages[0]
