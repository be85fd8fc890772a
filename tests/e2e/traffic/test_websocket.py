"""WebSockets between a real client and a real server."""

import os

import pytest
import websockets
from harness.protocols.websocket import EchoServer
from harness.protocols.wire import head
from harness.support import MIB, masked, text_of

H2C = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}


@pytest.mark.parametrize("absolute", [False, True], ids=["connect", "absolute"])
@pytest.mark.parametrize("tls", [False, True], ids=["ws", "wss"])
def test_messages_of_every_shape_go_both_ways(lab, tls, absolute):
    server = EchoServer(lab, tls=tls)
    proxy = lab.injecting_proxy(server) if tls else lab.proxy(server.rule())

    async def talk(client):
        assert (client.subprotocol, client.extensions) == ("chat", [])
        for message in ("", "héllo", b"\0\xff", text_of(MIB).decode(), os.urandom(3 * MIB)):
            await client.send(message)
            assert await client.recv() == message
        fragments = ["one", "", "two ", "x" * 300_000, "end"]
        await client.send(fragments)
        assert await client.recv() == "".join(fragments)
        await (await client.ping(b"unbroken-word"))
        await client.close(4000, "done")
        assert (client.close_code, client.close_reason) == (4000, "done")

    server.converse(proxy, talk, absolute=absolute)
    assert server.headers.get("Authorization") == (f"Bearer {lab.secret}" if tls else None)
    assert "Sec-WebSocket-Extensions" not in server.headers
    record = proxy.audit.one()
    assert (record["method"], record["status"], record.get("reason")) == ("WEBSOCKET", 101, None)
    assert min(record["bytes_up"], record["bytes_down"]) > 4 * MIB


def test_secrets_are_masked_both_ways(lab):
    server = EchoServer(lab)
    server.greeting = ["your key is " + lab.secret[:10], lab.secret[10:]]
    proxy = lab.injecting_proxy(server)

    async def talk(client):
        assert await client.recv() == f"your key is {masked(lab.secret)}"
        await client.send(list(lab.secret))
        await client.recv()

    server.converse(proxy, talk)
    assert server.messages == [masked(lab.secret)]
    findings = {(finding["where"], finding["action"]) for finding in proxy.audit.one()["findings"]}
    assert findings == {("request_body", "mask"), ("response_body", "mask")}


def test_a_blocked_secret_closes_with_1008(lab):
    server = EchoServer(lab)
    proxy = lab.injecting_proxy(server, redaction={"requests": "block"})

    async def talk(client):
        await client.send(f"key={lab.secret}")
        await client.wait_closed()
        assert (client.close_code, client.close_reason) == (1008, "secret_in_request")

    server.converse(proxy, talk)
    assert server.messages == []
    assert proxy.audit.one(status=101)["reason"] == "secret_in_request"


def test_a_rule_for_get_allows_no_websocket(lab):
    server = EchoServer(lab)
    proxy = lab.proxy(server.rule(methods=["GET"]))
    with pytest.raises(websockets.InvalidStatusCode, match="403"):
        server.converse(proxy, None)
    assert proxy.audit.one(method="WEBSOCKET")["reason"] == "method_not_allowed"


def test_a_rule_for_websocket_allows_no_get(lab):
    server = EchoServer(lab)
    proxy = lab.proxy(server.rule(methods=["WEBSOCKET"]))
    assert proxy.fetch(server).outcome == "method_not_allowed"
    server.converse(proxy, lambda client: client.send("hello"))
    assert server.messages == ["hello"]


def test_no_other_upgrade_makes_a_connection_opaque(client, upstream):
    assert client.request("GET", "/", H2C).status == 200
    assert upstream.only_request.header("Upgrade") is None
    upstream.reply(head("HTTP/1.1 101 Switching Protocols", {"Connection": "Upgrade", "Upgrade": "h2c"}))
    assert client.request("GET", "/", H2C).outcome == "upstream_failed"
