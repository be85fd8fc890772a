"""usage: grpc_server.py [CERT KEY]. Prints its port, and serves until stdin closes. Messages are bare bytes."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


def unary(message, context):
    context.send_initial_metadata([("first", "head")])
    context.set_trailing_metadata([("last", "tail")])
    return message


def whoami(_message, context):
    authorization = dict(context.invocation_metadata())["authorization"]
    print(authorization, flush=True)
    context.set_trailing_metadata([("last", authorization)])
    return authorization.encode()


def count(message, _context):
    return (b"%d" % number for number in range(int(message)))


def chat(messages, _context):
    return (message.upper() for message in messages)


def fail(_message, context):
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing: 100% ✓")


def hang(_message, _context):
    sys.stdin.read()
    return b""


methods = {method.__name__: grpc.unary_unary_rpc_method_handler(method) for method in (unary, whoami, fail, hang)}
methods |= {"count": grpc.unary_stream_rpc_method_handler(count), "chat": grpc.stream_stream_rpc_method_handler(chat)}
server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("test.Peer", methods)])
if sys.argv[1:]:
    cert, key = (Path(name).read_bytes() for name in sys.argv[1:])
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, cert)]))
else:
    port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
sys.stdin.read()
server.stop(0).wait()
