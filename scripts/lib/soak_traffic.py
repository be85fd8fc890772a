"""The soak's servers, proxy and kinds of traffic. Each kind checks its replies and notes the records it is owed."""

import base64
import contextlib
import hashlib
import itertools
import random
from collections.abc import Callable
from typing import Any

from harness.admin import SOCKET, Admin, login
from harness.authority import client_context
from harness.faults import FAULTS, STAGES, FaultyUpstream, final_outcome
from harness.operations import policy_text, replace_policy
from harness.protocols.tunnels import socks, socks_request
from harness.protocols.versions import VERSIONS, StreamClient, StreamUpstream
from harness.protocols.wire import CHUNKED, chunk, head
from harness.support import KIB, masked, text_of
from harness.upstream import Site

BODIES = [text_of(size) for size in (1, KIB, 20 * KIB, 200 * KIB)]
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
REQUESTS_ON_A_CONNECTION = 6


def name_of(record: dict[str, Any]) -> str:
    """Every request has a path of its own. A tunnel has only its client's port, which may come again."""
    return str(record["client"] if record["event"] == "tunnel" else record.get("path"))


def echo_frames(wire: Any, request: Any) -> None:
    accept = base64.b64encode(hashlib.sha1((request.header("Sec-WebSocket-Key") + WEBSOCKET_GUID).encode()).digest())
    fields = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": accept.decode()}
    wire.send(head("HTTP/1.1 101 Switching Protocols", fields))
    while True:
        kind, size = wire.read(2)
        mask, payload = wire.read(4), wire.read(size & 0x7F)
        wire.send(bytes([kind, len(payload), *(byte ^ key for byte, key in zip(payload, itertools.cycle(mask)))]))


class Traffic:
    def __init__(self, lab: Any) -> None:
        self.owed: list[str] = []
        self.reloads = self.revocations = 0
        self._numbers = itertools.count()
        self._secret: str = lab.secret
        self._echoes = [StreamUpstream(lab, version, f"echo{n}.test") for n, version in enumerate(VERSIONS)]
        for site in self._echoes:
            site.reply(lambda request: request.body + request.header("Authorization").encode())
        self._plain = lab.upstream("plain.test", tls=False)
        self._whole = lab.upstream("whole.test")
        self._raw = lab.upstream("raw.test", tls=False)
        self._sockets = lab.upstream("ws.test")
        self._sockets.script = echo_frames
        self._endless = lab.upstream("endless.test")
        self._endless.reply(head("HTTP/1.1 200 OK", CHUNKED) + chunk(b"part\n"))
        faults = [fault for name, fault in FAULTS.items() if name != "stall"]
        self._faulty = [FaultyUpstream(lab, *case) for case in itertools.product(VERSIONS, STAGES, faults)]
        self._trust = client_context(lab.ca.cert)

        inspected = [self._plain, self._sockets, self._endless, *self._faulty]
        self._rules = [site.rule(credential="key", limits={"concurrent": 64}) for site in self._echoes]
        self._rules += [self._whole.rule(mode="passthrough"), self._raw.rule(mode="tcp")]
        self._rules += [site.rule() for site in inspected] + ["missing.test"]
        self._task = {"grant_only": True, "allow": [self._endless.rule(), self._raw.rule(mode="tcp")]}
        self.proxy = lab.proxy(
            tools=self._tools(),
            credentials={"key": {"source": {"env": "API_KEY"}}},
            server={"workers": 2, "admin": SOCKET},
            audit={"path": "audit.jsonl", "max_size": "4MiB"},
        )
        self._admin = Admin(self.proxy)

    def kinds(self) -> list[Callable[[contextlib.ExitStack], None]]:
        return [
            *[self._exchanges, self._faults] * 2,
            *[self._plain_http, self._websocket, self._tunnels, self._socks, self._refusals],
            *[self._hang_up, self._reload, self._revocation],
        ]

    def _tools(self, *more: str) -> dict[str, Any]:
        return {"default": {"allow": [*more, *self._rules]}, "task": self._task}

    def _path(self) -> str:
        path = f"/{next(self._numbers)}"
        self.owed.append(path)
        return path

    def _tunnel(self, stack: contextlib.ExitStack, site: Any, fields: dict[str, str] | None = None) -> Any:
        client, answer = self.proxy.connect(site.authority, fields)
        stack.callback(client.close)
        assert answer.status == 200, answer
        self.owed.append("%s:%d" % client.socket.getsockname())
        return client

    def _client(self, stack: contextlib.ExitStack, site: Any) -> Any:
        last = stack.enter_context(contextlib.ExitStack())  # After HTTP/2's thread has let go of the socket.
        client = StreamClient(stack, self.proxy, site, random.choice(VERSIONS))
        last.callback(getattr(client.connection, "wire", client.connection).close)
        return client

    def _exchanges(self, stack: contextlib.ExitStack) -> None:
        client = self._client(stack, random.choice(self._echoes))
        for body in random.choices(BODIES, [8, 8, 3, 1], k=REQUESTS_ON_A_CONNECTION):
            answer = client.request("POST", self._path(), body=body)
            assert answer.body == body + f"Bearer {masked(self._secret)}".encode(), answer.fields

    def _plain_http(self, stack: contextlib.ExitStack) -> None:
        client = stack.enter_context(contextlib.closing(self.proxy.absolute(self._plain)))
        for _ in range(REQUESTS_ON_A_CONNECTION):
            assert client.request("GET", self._path()).status == 200

    def _websocket(self, stack: contextlib.ExitStack) -> None:
        client = stack.enter_context(contextlib.closing(self.proxy.open(self._sockets)))
        key = base64.b64encode(random.randbytes(16)).decode()
        fields = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": 13}
        assert client.request("GET", self._path(), fields | {"Sec-WebSocket-Key": key}).status == 101
        for kind, payload in [(b"\x81", b"hello")] * 3 + [(b"\x88", b"\x03\xe8")]:
            client.send(kind + bytes([0x80 | len(payload)]) + bytes(4) + payload)
            assert client.read(2 + len(payload)) == kind + bytes([len(payload)]) + payload

    def _tunnels(self, stack: contextlib.ExitStack) -> None:
        site = random.choice([self._raw, self._whole])
        client = self._tunnel(stack, site)
        if site.tls:
            client.start_tls(self._trust, server_hostname=site.host)
        assert client.request("PUT", body=random.choice(BODIES)).status == 200

    def _socks(self, stack: contextlib.ExitStack) -> None:
        client, code = socks(self.proxy, socks_request(self._plain.host, self._plain.port))
        stack.callback(client.close)
        client.authority = self._plain.authority
        assert (code, client.request("GET", self._path()).status) == (0, 200)

    def _refusals(self, _stack: contextlib.ExitStack) -> None:
        denied = Site(f"n{random.randrange(32)}.denied.test", 443, tls=True)
        for site, reason in [(denied, "host_not_allowed"), (Site("missing.test", 80, tls=False), "dns_failed")]:
            assert self.proxy.fetch(site, "GET", self._path()).outcome == reason

    def _faults(self, stack: contextlib.ExitStack) -> None:
        stream = self._client(stack, random.choice(self._faulty)).send("POST", self._path(), body=b"once")
        assert final_outcome(stream) in ("connect_failed", "upstream_tls_failed", "upstream_failed", "cut")

    def _hang_up(self, stack: contextlib.ExitStack) -> None:
        stream = self._client(stack, self._endless).send("GET", self._path())
        assert stream.read_head().status == 200
        stream.abort()

    def _reload(self, _stack: contextlib.ExitStack) -> None:
        self.reloads += 1
        is_sound = self.reloads % 5 != 0
        tools = self._tools(f"extra{self.reloads}.test" if is_sound else "bad..name")
        replace_policy(self.proxy, policy_text(self.proxy, tools=tools))
        answer = self._admin.call("POST", "/v1/reload")
        assert (answer.status == 200) == is_sound, answer

    def _revocation(self, stack: contextlib.ExitStack) -> None:
        grant = self._admin.create()
        tunnel = self._tunnel(stack, self._raw, login(grant))
        client = stack.enter_context(contextlib.closing(self.proxy.tunnel(self._endless, login(grant))))
        client.begin("GET", self._path())
        assert client.read_head().status == 200
        self._admin.revoke(grant)
        self.revocations += 1
        assert not client.drain().endswith(b"0\r\n\r\n") and tunnel.drain() == b""
