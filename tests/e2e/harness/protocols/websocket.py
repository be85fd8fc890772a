"""A real WebSocket server and client, from the websockets package."""

import asyncio
import contextlib

import websockets

from harness.authority import server_context
from harness.network import bound_socket
from harness.support import PATIENCE
from harness.upstream import Site


class EchoServer(Site):
    """Runs while `converse` does. Sends `greeting`, if set, and then echoes, unless `answers` is changed."""

    def __init__(self, lab, host="ws.test", *, tls=True):
        lab.dns.add(host, "127.0.0.1")
        self._socket = lab.enter_context(bound_socket())
        super().__init__(host, self._socket.getsockname()[1], tls)
        self._context = server_context(lab.ca.issue(host)) if tls else None
        self.path = "/chat"
        self.answers = lambda message: [message]
        self.greeting = None
        self.headers = None
        self.messages = []

    def converse(self, proxy, talk, *, absolute=False):
        """Runs `await talk(client)` through the proxy: inside a CONNECT, or with an absolute-form handshake."""
        asyncio.run(asyncio.wait_for(self._converse(proxy, talk, absolute), PATIENCE))

    async def _converse(self, proxy, talk, absolute):
        shared = {"max_size": None, "subprotocols": ["chat"]}
        if absolute:
            options = {"sock": proxy.dial().socket, "create_protocol": self._absolute_protocol()}
        else:
            options = {"sock": proxy.connect(self.authority)[0].socket}
        if self.tls and not absolute:
            options |= {"ssl": proxy.trust, "server_hostname": self.host}
        url = f"{'wss' if 'ssl' in options else 'ws'}://{self.authority}{self.path}"
        async with websockets.serve(self._echo, sock=self._socket, ssl=self._context, **shared):
            async with websockets.connect(url, **shared, **options) as client:
                await talk(client)

    def _absolute_protocol(self):
        site = self

        class Protocol(websockets.WebSocketClientProtocol):
            def write_http_request(self, path, headers):
                super().write_http_request(site.url(path), headers)

        return Protocol

    async def _echo(self, peer):
        self.headers = peer.request_headers
        with contextlib.suppress(websockets.ConnectionClosed):
            if self.greeting:
                await peer.send(self.greeting)
            async for message in peer:
                self.messages.append(message)
                for answer in self.answers(message):
                    await peer.send(answer)
