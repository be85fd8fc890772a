"""HTTP/2 for either side, on python3-h2, which also checks all that the peer sends."""

import collections
import contextlib
import os
import select
import ssl
import threading

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.settings import SettingCodes, Settings

from harness.protocols.wire import Cut, Message
from harness.support import KIB, PATIENCE

LARGEST_WINDOW = (1 << 31) - 1
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_HEADS = (events.RequestReceived, events.ResponseReceived, events.InformationalResponseReceived)


class Http2Message(Message):
    """`fields` begins with the pseudo-headers."""

    method = property(lambda self: self.header(":method"))
    target = property(lambda self: self.header(":path"))
    status = property(lambda self: int(self.header(":status")))


def pairs(fields):
    return list(fields.items() if isinstance(fields, dict) else fields)


def _lowered(fields):
    return [(name.lower(), str(value)) for name, value in pairs(fields)]


class Http2Stream:
    """One exchange. Its window opens only as its body is read, so a stream that is left alone stalls."""

    def __init__(self, connection, number):
        self.connection = connection
        self.number = number
        self.reset_code = None
        self._events = collections.deque()

    def respond(self, status=200, fields=(), *, end=False):
        with self._sending() as h2:
            h2.send_headers(self.number, _lowered([(":status", status), *pairs(fields)]), end)

    def send(self, data):
        h2, rest = self.connection.h2, memoryview(data)
        while rest:
            with self.connection.changing():
                self.connection.wait(lambda: self._gone() or h2.local_flow_control_window(self.number) > 0, "a window")
                with self._sending():
                    size = min(h2.local_flow_control_window(self.number), h2.max_outbound_frame_size)
                    h2.send_data(self.number, bytes(rest[:size]))
            rest = rest[size:]

    def end(self, trailers=()):
        with self._sending() as h2:
            if trailers:
                h2.send_headers(self.number, _lowered(trailers), end_stream=True)
            else:
                h2.end_stream(self.number)

    def abort(self, code=ErrorCodes.CANCEL):
        with self._sending() as h2:
            h2.reset_stream(self.number, code)
            self.reset_code = code

    def read_head(self):
        event = self._next()
        assert isinstance(event, _HEADS), event
        return Http2Message("HTTP/2", list(event.headers))

    def read(self, size):
        """At least this many bytes of the body, however they were cut."""
        data = b""
        while len(data) < size:
            event = self._next()
            assert isinstance(event, events.DataReceived), f"the body ended after {data!r}"
            data += event.data
        return data

    def read_body(self, message):
        pieces = []
        while not isinstance(event := self._next(), events.StreamEnded):
            if isinstance(event, events.TrailersReceived):
                message.trailers = list(event.headers)
            else:
                pieces.append(event.data)
        message.body = b"".join(pieces)
        return message

    def read_response(self):
        """The next response, interim or final."""
        message = self.read_head()
        return message if message.status < 200 else self.read_body(message)

    def await_abort(self):
        self.connection.wait(self._gone, "the stream to be reset")

    def deliver(self, event):
        if isinstance(event, events.StreamReset):
            self.reset_code = event.error_code
        elif not isinstance(event, events.WindowUpdated):
            self._events.append(event)

    def _gone(self):
        return self.reset_code is not None or self.connection.closed

    def _cut(self):
        return Cut(f"stream {self.number}: reset {self.reset_code!r}, GOAWAY {self.connection.goaway_code!r}")

    @contextlib.contextmanager
    def _sending(self):
        with self.connection.changing() as h2:
            if self._gone():
                raise self._cut()
            yield h2

    def _next(self):
        with self.connection.changing() as h2:
            self.connection.wait(lambda: self._events or self._gone(), f"a frame on stream {self.number}")
            if not self._events:
                raise self._cut()
            event = self._events.popleft()
            if isinstance(event, events.DataReceived) and not self._gone():
                h2.acknowledge_received_data(event.flow_controlled_length, self.number)
            return event


class Http2Connection:
    """One thread calls run(), which does all the I/O; any thread may use the streams. With `on_stream` it is a server,
    which calls that for each new stream."""

    def __init__(self, wire, *, on_stream=None, max_streams=1000, window=256 * KIB):
        client = on_stream is None
        verbatim = dict.fromkeys(
            ["validate_outbound_headers", "normalize_outbound_headers", "normalize_inbound_headers"], False
        )
        self.h2 = H2Connection(H2Configuration(client, "latin-1", **verbatim))
        settings = {SettingCodes.MAX_CONCURRENT_STREAMS: max_streams, SettingCodes.INITIAL_WINDOW_SIZE: window}
        self.h2.local_settings = Settings(client, settings)
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(LARGEST_WINDOW - self.h2.inbound_flow_control_window)
        self.wire = wire
        self.closed = False
        self.settled = False  # The peer's settings have come.
        self.goaway_code = None
        self._on_stream = on_stream
        self._streams = {}
        self._output = bytearray()
        self._pongs = 0
        self._changed = threading.Condition()
        self._wake = os.eventfd(1)

    @contextlib.contextmanager
    def changing(self):
        """Locks the h2 state, and sends what the caller makes of it."""
        with self._changed:
            yield self.h2
            if not self.closed:
                self._output += self.h2.data_to_send()
                if self._output:
                    os.eventfd_write(self._wake, 1)

    def wait(self, condition, what):
        with self._changed:
            if not self._changed.wait_for(condition, PATIENCE):
                raise TimeoutError(f"gave up waiting for {what}")

    def open(self, fields, end):
        with self.changing() as h2:
            if self.closed:
                raise Cut(f"closed, with GOAWAY {self.goaway_code!r}")
            number = h2.get_next_available_stream_id()
            self._streams[number] = Http2Stream(self, number)
            h2.send_headers(number, _lowered(fields), end)
            return self._streams[number]

    def send_frame(self, frame):
        """Sends a frame without h2's knowledge: it would treat a GOAWAY, for one, as the end of every stream."""
        with self.changing():
            self._output += frame.serialize()

    def synchronise(self):
        """Returns once the peer has read all that was sent so far, or has gone."""
        with self.changing() as h2:
            before = self._pongs
            if not self.closed:
                h2.ping(bytes(8))
        self.wait(lambda: self._pongs > before or self.closed, "an answer to a ping")

    def close(self):
        self.wire.shut_down()

    def run(self):
        sock = self.wire.socket
        sock.setblocking(False)
        poller = select.poll()
        poller.register(self._wake, select.POLLIN)
        try:
            while self.goaway_code is None:
                poller.register(sock, select.POLLIN | (select.POLLOUT if self._output else 0))
                if (self._wake, select.POLLIN) in poller.poll():
                    os.eventfd_read(self._wake)
                with self._changed:
                    self._receive(sock)
                    self._output += self.h2.data_to_send()
                    with contextlib.suppress(*_WOULD_BLOCK):
                        while self._output:
                            del self._output[: sock.send(self._output[: 16 * KIB])]
                    self._changed.notify_all()
        except OSError:
            pass  # One side or the other ended the connection.
        finally:
            with self._changed:
                self.closed = True
                os.close(self._wake)
                self._changed.notify_all()

    def _receive(self, sock):
        with contextlib.suppress(*_WOULD_BLOCK):
            while self.goaway_code is None:
                if not (data := sock.recv(256 * KIB)):
                    raise Cut("closed")
                for event in self.h2.receive_data(data):
                    self._handle(event)

    def _handle(self, event):
        if isinstance(event, events.RequestReceived):
            self._streams[event.stream_id] = Http2Stream(self, event.stream_id)
            self._on_stream(self._streams[event.stream_id])
        if stream := self._streams.get(getattr(event, "stream_id", 0)):
            stream.deliver(event)
        elif isinstance(event, events.RemoteSettingsChanged):
            self.settled = True
        elif isinstance(event, events.PingAckReceived):
            self._pongs += 1
        elif isinstance(event, events.ConnectionTerminated):
            self.goaway_code = event.error_code
