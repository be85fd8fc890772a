"""An HTTP/2 client that opens a stream's window only when told to."""

import collections
import ssl

from h2 import events
from h2.connection import H2Connection
from lab import ORIGIN_HOST
from processes import Failure

INITIAL_WINDOW = 65535


class Http2Connection:
    def __init__(self, sock: ssl.SSLSocket, authorization: str) -> None:
        if sock.selected_alpn_protocol() != "h2":
            raise Failure("HTTP/2 was not agreed")
        self._socket = sock
        self._authorization = authorization
        self._received: collections.Counter[int] = collections.Counter()
        self._ended: set[int] = set()
        self._h2 = H2Connection()
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(1 << 30)

    def get(self, path: str) -> int:
        """Returns the new stream's number."""
        stream: int = self._h2.get_next_available_stream_id()
        target = [(":method", "GET"), (":scheme", "https"), (":authority", ORIGIN_HOST), (":path", path)]
        self._h2.send_headers(stream, [*target, ("authorization", self._authorization)], end_stream=True)
        return stream

    def stall(self, stream: int) -> None:
        """Returns once the stream's window is used up."""
        while self._received[stream] < INITIAL_WINDOW:
            self._exchange_frames()

    def finish(self, stream: int, body_bytes: int) -> None:
        self._h2.increment_flow_control_window(body_bytes, stream)
        while stream not in self._ended:
            self._exchange_frames()
        if self._received[stream] != body_bytes:
            raise Failure(f"received {self._received[stream]} body bytes instead of {body_bytes}")

    def close(self) -> None:
        self._socket.close()

    def _exchange_frames(self) -> None:
        self._socket.sendall(self._h2.data_to_send())
        if not (data := self._socket.recv(1 << 16)):
            raise Failure("the connection was closed")
        for event in self._h2.receive_data(data):
            if isinstance(event, events.DataReceived):
                self._received[event.stream_id] += len(event.data)
            elif isinstance(event, events.StreamEnded):
                self._ended.add(event.stream_id)
            elif isinstance(event, events.ResponseReceived) and (b":status", b"200") not in event.headers:
                raise Failure(f"the response was {event.headers}")
            elif isinstance(event, (events.StreamReset, events.ConnectionTerminated)):
                raise Failure(f"received {event}")
