"""usage: grpc_client.py URL SECONDS. Makes one call, set up by the environment alone, with the JSON list of messages
on stdin, and prints the outcome as JSON. It sends each message only after the reply to the one before."""

import json
import sys
import threading
from urllib.parse import urlsplit

import grpc

url, seconds = urlsplit(sys.argv[1]), float(sys.argv[2])
messages = json.load(sys.stdin)
turn = threading.Semaphore()


def in_turn():
    for message in messages:
        turn.acquire()
        yield message.encode()


if url.scheme == "https":
    channel = grpc.secure_channel(url.netloc, grpc.ssl_channel_credentials())
else:
    channel = grpc.insecure_channel(url.netloc)
with channel:
    call = channel.stream_stream(url.path)(in_turn(), seconds, [("authorization", "Bearer theirs")])
    replies = []
    try:
        for reply in call:
            replies.append(reply.decode())
            turn.release()
    except grpc.RpcError:
        pass  # The call has the status.
    outcome = {"replies": replies, "code": call.code().name, "details": call.details()}
    json.dump(outcome | {"head": dict(call.initial_metadata()), "trailers": dict(call.trailing_metadata())}, sys.stdout)
