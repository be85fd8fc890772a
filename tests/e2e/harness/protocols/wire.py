"""HTTP/1 on a bare socket, for either side. It hides nothing and repairs nothing, unlike a real client."""

import contextlib
import fcntl
import json
import socket
import ssl
import struct
import termios
from dataclasses import dataclass, field

from harness.support import KIB, PATIENCE, wait_for

CHUNKED = {"Transfer-Encoding": "chunked"}


class Cut(ConnectionError):
    """The peer went away in the middle of a message."""


@dataclass
class Message:
    line: str
    fields: list  # (name, value), in order.
    body: bytes = b""
    trailers: list = field(default_factory=list)

    def values(self, name):
        return [value for key, value in self.fields if key.lower() == name.lower()]

    def header(self, name):
        values = self.values(name)
        assert len(values) <= 1, f"{name} is repeated: {values}"
        return values[0] if values else None

    def json(self):
        return json.loads(self.body)

    @property
    def method(self):
        return self.line.split(" ")[0]

    @property
    def target(self):
        return self.line.split(" ")[1]

    @property
    def status(self):
        assert self.line.startswith("HTTP/1."), f"not a status line: {self.line!r}"
        return int(self.line.split(" ")[1])

    @property
    def outcome(self):
        """The reason code of a refusal, else the status."""
        return self.header("Penstock-Reason") or self.status


def head(line, headers=()):
    pairs = headers.items() if isinstance(headers, dict) else headers
    return "".join([f"{line}\r\n", *(f"{name}: {value}\r\n" for name, value in pairs), "\r\n"]).encode("latin-1")


def response(body=b"ok", status="200 OK", headers=None):
    return head(f"HTTP/1.1 {status}", {"Content-Length": len(body), **(headers or {})}) + body


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def last_chunk(trailers=()):
    return head("0", trailers)


class Wire:
    def __init__(self, sock):
        self.socket = sock
        self._buffer = bytearray()
        sock.settimeout(PATIENCE)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def start_tls(self, context, **options):
        assert not self._buffer, f"unexpected bytes before TLS: {self._buffer!r}"
        self.socket = context.wrap_socket(self.socket, suppress_ragged_eofs=False, **options)

    def send(self, data):
        self.socket.sendall(data)

    def read(self, size):
        while len(self._buffer) < size:
            self._need_more()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def read_line(self):
        while (end := self._buffer.find(b"\r\n")) < 0:
            self._need_more()
        return self.read(end + 2)[:-2].decode("latin-1")

    def read_head(self):
        return Message(self.read_line(), self._read_fields())

    def read_chunk(self):
        """The next chunk's data; empty for the last chunk, whose trailers are left unread."""
        size = int(self.read_line().partition(";")[0], 16)
        data = self.read(size)
        assert size == 0 or self.read(2) == b"\r\n"
        return data

    def read_chunked(self, size):
        """At least this many bytes of a chunked body, however they were cut."""
        data = b""
        while len(data) < size:
            piece = self.read_chunk()
            assert piece, f"the body ended after {data!r}"
            data += piece
        return data

    def read_body(self, message):
        if message.header("Transfer-Encoding"):
            assert message.header("Content-Length") is None
            message.body = b"".join(iter(self.read_chunk, b""))
            message.trailers = self._read_fields()
        elif length := message.header("Content-Length"):
            message.body = self.read(int(length))
        elif message.line.startswith("HTTP/"):
            while self._receive():
                pass
            message.body = self.read(len(self._buffer))
        return message

    def read_response(self, method="GET"):
        """The next response, interim or final."""
        message = self.read_head()
        bodiless = method == "HEAD" or message.status in (204, 304) or message.status < 200
        return message if bodiless or (method, message.status) == ("CONNECT", 200) else self.read_body(message)

    def drain(self):
        """Waits for the peer to go away, cleanly or not, and returns all unread bytes."""
        with contextlib.suppress(Cut):
            while self._receive():
                pass
        return self.read(len(self._buffer))

    def shut_down(self, how=socket.SHUT_RDWR):
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.socket, how)  # SSLSocket.shutdown would stop decrypting.

    def await_acknowledgement(self):
        wait_for(lambda: fcntl.ioctl(self.socket, termios.TIOCOUTQ, bytes(4)) == bytes(4), "the peer to have it all")

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self.socket.close()

    def _read_fields(self):
        return [(name, value.strip()) for name, _, value in (line.partition(":") for line in iter(self.read_line, ""))]

    def _receive(self):
        try:
            data = self.socket.recv(256 * KIB)
        except (ConnectionError, ssl.SSLError) as error:
            raise Cut(error) from error
        self._buffer += data
        return bool(data)

    def _need_more(self):
        if not self._receive():
            raise Cut(f"closed with {bytes(self._buffer[:200])!r} unread")


class Client(Wire):
    """A connection that knows whom its requests are for."""

    def __init__(self, sock, authority, prefix=""):
        super().__init__(sock)
        self.authority = authority
        self.prefix = prefix  # Scheme and authority, for absolute-form targets.

    def compose(self, method="GET", path="/", headers=None, body=None, version="1.1"):
        length = {} if body is None else {"Content-Length": len(body)}
        line = f"{method} {self.prefix}{path} HTTP/{version}"
        return head(line, {"Host": self.authority, **length, **(headers or {})}) + (body or b"")

    def begin(self, *request, **options):
        self.send(self.compose(*request, **options))

    def request(self, method="GET", *request, **options):
        self.begin(method, *request, **options)
        return self.read_response(method)
