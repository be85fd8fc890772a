"""usage: agent.py HOST CALL_FILE TURNS

Sends a model call again and again on one HTTP/2 connection, and prints the milliseconds to each one's first event.
"""

import os
import socket
import ssl
import sys
import time
from pathlib import Path

from h2 import events
from h2.connection import H2Connection


class Agent:
    def __init__(self, host: str) -> None:
        tls = ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"])
        tls.set_alpn_protocols(["h2"])
        plain = socket.create_connection((host, 443), 20)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._host, self._socket, self._h2 = host, tls.wrap_socket(plain, server_hostname=host), H2Connection()
        self._h2.initiate_connection()

    def turn(self, call: bytes) -> float:
        started, stream = time.perf_counter(), self._send(call)
        reply, elapsed, has_ended = b"", 0.0, False
        while not has_ended:
            for event in self._exchange_frames():
                has_ended |= isinstance(event, events.StreamEnded)
                if isinstance(event, events.DataReceived):
                    reply += event.data
                    self._h2.acknowledge_received_data(event.flow_controlled_length, stream)
            if not elapsed and b"\n\n" in reply:
                elapsed = time.perf_counter() - started
        if f'"input_tokens": {len(call)}}}'.encode() not in reply:
            sys.exit(f"the reply was {reply[:300]!r}")
        return elapsed * 1000

    def _send(self, call: bytes) -> int:
        stream: int = self._h2.get_next_available_stream_id()
        head = {":method": "POST", ":scheme": "https", ":authority": self._host, ":path": "/v1/messages"}
        head |= {"content-type": "application/json", "content-length": str(len(call))}
        self._h2.send_headers(stream, [*head.items(), ("authorization", os.environ["AUTHORIZATION"])])
        rest = memoryview(call)
        while rest:
            if room := min(self._h2.local_flow_control_window(stream), self._h2.max_outbound_frame_size):
                self._h2.send_data(stream, bytes(rest[:room]), end_stream=len(rest) <= room)
                self._socket.sendall(self._h2.data_to_send())
                rest = rest[room:]
            else:
                self._exchange_frames()
        return stream

    def _exchange_frames(self) -> list[events.Event]:
        self._socket.sendall(self._h2.data_to_send())
        if not (data := self._socket.recv(1 << 16)):
            sys.exit("the connection was closed")
        return list(self._h2.receive_data(data))


def main(host: str, call_file: str, turns: str) -> None:
    agent, call = Agent(host), Path(call_file).read_bytes()
    print(*(agent.turn(call) for _ in range(int(turns))))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
