"""Many server-sent event streams at once, as from a model's API."""

import contextlib
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse

from lab import EVENT_SOURCE_PORT, ORIGIN_ADDRESS, tcp_connections_opened
from processes import Failure
from trial import Metrics, Trial, ready

STREAMS = 1000
OPENING = b": open\n\n"  # Over HTTP/2, the origin sends no head until some body follows.

Stream = tuple[socket.socket, HTTPResponse]  # The end behind the origin, and the client's.


def event(stream: int, turn: int) -> bytes:
    delta = {"type": "content_block_delta", "index": stream, "delta": {"type": "text_delta", "text": f"word {turn}"}}
    return f"event: content_block_delta\ndata: {json.dumps(delta)}\n\n".encode()


def begin_response(listener: socket.socket) -> socket.socket:
    source, _ = listener.accept()
    source.settimeout(20)
    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with source.makefile("rb") as request:
        while request.readline().strip():
            pass
    source.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + OPENING)
    return source


def expect(response: HTTPResponse, sent: bytes) -> None:
    if (received := response.read(len(sent))) != sent:
        raise Failure(f"received {received!r} instead of {sent!r}")


def take_turn(streams: list[Stream], turn: int) -> None:
    """Sends an event on each stream and waits for them all, so that a contender cannot save by holding any back."""
    events = [event(number, turn) for number in range(len(streams))]
    for (source, _), sent in zip(streams, events):
        source.sendall(sent)
    for (_, response), sent in zip(streams, events):
        expect(response, sent)


def event_streams(trial: Trial) -> Metrics:
    with ready(trial) as proxy, contextlib.ExitStack() as cleanup:
        listener = cleanup.enter_context(socket.create_server((ORIGIN_ADDRESS, EVENT_SOURCE_PORT)))
        listener.settimeout(20)
        acceptor = cleanup.enter_context(ThreadPoolExecutor(1))

        def open_stream() -> Stream:
            source = acceptor.submit(begin_response, listener)
            response = proxy.client.get(cleanup.enter_context(contextlib.closing(proxy.client.connection())), "/events")
            expect(response, OPENING)
            return cleanup.enter_context(source.result()), response

        at_rest, connections = proxy.server.pss_kib(), tcp_connections_opened()
        streams = [open_stream() for _ in range(STREAMS)]
        # Each stream also has a connection from its client, and one from the origin to its source.
        origin_connections = tcp_connections_opened() - connections - 2 * STREAMS
        take_turn(streams, 0)

        turns, cpu, started = 0, proxy.server.cpu_seconds(), time.monotonic()
        while (elapsed := time.monotonic() - started) < trial.seconds:
            turns += 1
            take_turn(streams, turns)
        cpu, loaded = proxy.server.cpu_seconds() - cpu, proxy.server.pss_kib()

        for source, _ in streams:
            source.close()
        for _, response in streams:
            proxy.client.finish(response, 0)
    return {
        "CPU us/event": cpu * 1e6 / (turns * STREAMS),
        "KiB/stream": (loaded - at_rest) / STREAMS,
        "events/s": turns * STREAMS / elapsed,
        "origin connections opened": origin_connections,
    }
