"""Each stated limit, at its value and one past it, under a memory cap. Time limits are in timing_test.cpp."""

import gzip
import json
import resource

import pytest
from harness.admin import SOCKET, Admin
from harness.faults import cap_memory, conclude, final_outcome, is_sanitized
from harness.operations import reload
from harness.protocols.tunnels import RawServer
from harness.protocols.versions import H1, H2, VERSIONS, StreamClient, StreamUpstream, answer
from harness.protocols.wire import CHUNKED, chunk, head, last_chunk, response
from harness.support import KIB, MIB, PENSTOCK, wait_for

SECOND_SANDBOX = "127.0.0.2"
AT_AND_PAST = pytest.mark.parametrize("excess", [0, 1], ids=["at", "past"])


@pytest.fixture
def healthy(lab):
    return lab.upstream("healthy.test", tls=False)


def filling(size):
    return [("x", "v" * size)]


def numbered(count):
    return [(f"x{number}", "v") for number in range(count)]


def size_in_http2(fields):
    return sum(len(name) + len(value) for name, value in fields)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_request_head(lab, healthy, version):
    upstream = StreamUpstream(lab, H1)
    proxy = cap_memory(lab.proxy(upstream.rule(), healthy.rule()))
    if version == H1:
        room = 64 * KIB - len(head("GET / HTTP/1.1", [("Host", upstream.authority), *filling(0)]))
    else:
        pseudo = {":method": "GET", ":scheme": "https", ":authority": upstream.authority, ":path": "/"}
        room = 64 * KIB - size_in_http2([*pseudo.items(), *filling(0)])
    count = 255 if version == H1 else 256  # Host is a field, and :authority is not.
    cases = [filling(room), filling(room + 1), numbered(count), numbered(count + 1)]
    outcomes = [StreamClient(lab, proxy, upstream, version).request(fields=fields).outcome for fields in cases]
    assert outcomes == [200, "too_large"] * 2
    assert [set(fields) <= set(request.fields) for fields, request in zip(cases[::2], upstream.requests)] == [True] * 2
    assert len(upstream.requests) == 2
    conclude(proxy, healthy, len(cases))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_response_head(lab, healthy, version):
    upstream = StreamUpstream(lab, version)
    proxy = cap_memory(lab.proxy(upstream.rule(), healthy.rule()))
    empty = filling(0)
    room = 64 * KIB - (len(head("HTTP/1.1 204 Status", empty)) if version == H1 else size_in_http2(empty) + 10)
    outcomes = []
    for fields in [filling(room), filling(room + 1), numbered(256), numbered(257)]:
        upstream.reply(None, 204, fields)
        reply = proxy.fetch(upstream)
        outcomes.append((reply.outcome, set(fields) <= set(reply.fields)))
    assert outcomes == [(204, True), ("upstream_failed", False)] * 2
    conclude(proxy, healthy, len(outcomes))


def hello_of(size, host):
    """TLS records that hold a ClientHello whose body has this many bytes."""

    def vector(data, width=2):
        return len(data).to_bytes(width, "big") + data

    start = b"\3\3" + bytes(32) + vector(b"", 1) + vector(b"\x13\1") + vector(b"\0", 1)
    name = b"\0\0" + vector(vector(b"\0" + vector(host.encode())))
    padding = b"\0\x15" + vector(bytes(size - len(start) - len(name) - 6))
    message = b"\1" + vector(start + vector(padding + name), 3)
    return b"".join(b"\x16\3\1" + vector(message[at:][: 16 * KIB]) for at in range(0, len(message), 16 * KIB))


def test_a_client_hello(lab, healthy):
    server = RawServer(lab)
    proxy = cap_memory(lab.proxy(server.rule(mode="passthrough"), healthy.rule()))
    past = proxy.connect(server.authority)[0]
    past.send(hello_of(64 * KIB + 1, server.host)[: 17 * KIB])
    assert past.drain() == b"" and not server.was_dialled()
    proxy.audit.one(reason="too_large")

    hello = hello_of(64 * KIB, server.host)
    proxy.connect(server.authority)[0].send(hello)
    assert server.accept().read(len(hello)) == hello
    conclude(proxy, healthy, 2)


def allowing(rules):
    return "version: 1\ntools:\n  default:\n    allow:\n" + "".join(f"    - {rule}\n" for rule in rules)


def policy_of_bytes(excess):
    return (allowing(["a.test"]) + ("#" * 1023 + "\n") * 16 * KIB)[: 16 * MIB + excess]


def policy_of_rules(excess):
    return allowing(f"h{number}.test" for number in range(100_000 + excess))


def policy_of_nodes(excess):
    """The frame has 9 nodes, and a rule has 5 besides its ports."""

    def ports(count):
        return str(list(range(1, count + 1)))

    lists = [f"&all {ports(995)}", *["*all"] * 1998, ports(1000 - 9 - 5 + excess)]
    return allowing(f"{{host: h{number}.test, ports: {each}}}" for number, each in enumerate(lists))


@AT_AND_PAST
@pytest.mark.parametrize(
    "make, words",
    [(policy_of_bytes, "larger than"), (policy_of_rules, "100,000 rules"), (policy_of_nodes, "2,000,000 nodes")],
    ids=["bytes", "rules", "nodes"],
)
def test_a_policy(lab, make, words, excess):
    (lab.directory / "large.yaml").write_text(make(excess))
    cap = [] if is_sanitized() else ["prlimit", f"--data={256 * MIB}"]
    done = lab.run(*cap, PENSTOCK, "check", "--policy", "large.yaml", check=False)
    assert (done.returncode, words in done.stderr) == ((2, True) if excess else (0, False)), done.stderr[:500]


@pytest.mark.usefixtures("many_descriptors")
def test_the_connections_of_one_client(lab, healthy):
    proxy = cap_memory(lab.proxy(healthy.rule(), server={"max_connections": 9000}), 128 * MIB)
    *_, last, past = [proxy.absolute(healthy, source=SECOND_SANDBOX) for _ in range(8192 + 1)]
    refusal = past.request()
    assert refusal.outcome == "overloaded" and b"max_connections_per_client" in refusal.body
    assert last.request().status == 200
    conclude(proxy, healthy, 2)


def test_all_connections_are_as_many_as_the_descriptors_allow(lab, healthy):
    proxy = cap_memory(lab.proxy(healthy.rule(), server={"admin": SOCKET, "max_memory": "64MiB"}))
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (400, 400))
    assert reload(proxy, healthy.rule()).status == 200
    # Half of so few descriptors are kept back, and each client may need one for its upstream.
    *seated, past = [proxy.absolute(healthy, source=f"127.0.1.{number + 1}") for number in range(100 + 1)]
    release = healthy.hold()
    for client in seated:
        client.begin()
    wait_for(lambda: len(healthy.requests) == len(seated), "every client to have an upstream")
    assert past.request().outcome == "overloaded"
    release.set()
    assert {client.read_response().status for client in seated} == {200}
    seated[0].close()
    wait_for(lambda: proxy.fetch(healthy).status == 200, "the seat to be free")


def test_one_client_never_has_all_the_connections_that_the_descriptors_allow(lab, healthy):
    proxy = lab.proxy(healthy.rule(), server={"admin": SOCKET})
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (400, 400))
    assert reload(proxy, healthy.rule()).status == 200
    greedy = [proxy.absolute(healthy, source=SECOND_SANDBOX) for _ in range(100)]
    assert greedy[88].request().outcome == "overloaded"
    assert greedy[87].request().status == 200
    conclude(proxy, healthy, 2)


def test_the_streams_of_one_client_count_with_its_connections(lab):
    def script(stream, request):
        if request.target == "/held":
            stream.await_abort()
        answer(stream)

    upstream = StreamUpstream(lab, H2)
    upstream.script = script
    proxy = cap_memory(lab.proxy(upstream.rule(), server={"workers": 1, "max_connections_per_client": 4}), 128 * MIB)
    first, second = StreamClient(lab, proxy, upstream), StreamClient(lab, proxy, upstream)
    held = [client.send("GET", "/held") for client in [first] * 256 + [second] * 4]
    wait_for(lambda: len(upstream.requests) == len(held), "every stream to be passed on")
    assert final_outcome(second.send("GET", "/past")) == "overloaded"
    proxy.audit.one(path="/past", reason="overloaded")
    assert proxy.open(upstream, source=SECOND_SANDBOX).request().status == 200
    held[-1].abort()
    wait_for(lambda: final_outcome(second.send()) == 200, "the stream's place to be free")


def test_one_sandbox_at_its_limits_leaves_anothers_requests_working(lab):
    def script(stream, request):
        if request.target == "/held":
            stream.await_abort()
        answer(stream)

    upstream, healthy = StreamUpstream(lab, H2), lab.upstream("healthy.test", tls=False)
    upstream.script = script
    rules = [upstream.rule(), healthy.rule()]
    limits = [{"concurrent": 256}, {"requests": "257/h"}]
    other = {"match": {"source": SECOND_SANDBOX}, "allow": rules}
    tools = {"default": {"allow": rules, "limits": limits}, "other": other}
    proxy = cap_memory(lab.proxy(tools=tools, server={"workers": 1, "max_connections_per_client": 8}), 128 * MIB)

    full = StreamClient(lab, proxy, upstream)
    streams = [full.send("GET", "/held") for _ in range(256)]
    wait_for(lambda: len(upstream.requests) == 256, "the most streams that a connection may have")
    queued = StreamClient(lab, proxy, upstream).send()
    for _ in range(6):
        proxy.dial().send(b"GET / HTTP/1.1\r\nX: " + b"v" * 63 * KIB)
    assert proxy.absolute(healthy).request().outcome == "overloaded"
    for _ in range(100):
        proxy.dial()  # More than are even told why.

    for site in (upstream, healthy):
        assert proxy.open(site, source=SECOND_SANDBOX).request().status == 200
    streams[0].abort()
    assert final_outcome(queued) == 200
    assert final_outcome(full.send()) == "rate_limited"
    assert proxy.open(upstream, source=SECOND_SANDBOX).request().status == 200


def mcp_call(depth):
    arguments = {}
    for _ in range(depth - 3):
        arguments = {"a": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get", "arguments": arguments}}


def graphql_query(depth):
    return {"query": "{a" * depth + "}" * depth}


JSON = {"Content-Type": "application/json"}
OPERATIONS = {"mcp": ({"tools": "get"}, mcp_call), "graphql": ({}, graphql_query)}


@pytest.mark.parametrize("key", OPERATIONS)
def test_the_nesting_of_a_held_body(lab, upstream, healthy, key):
    rule, message = OPERATIONS[key]
    upstream.reply(response(b"{}", headers=JSON))
    proxy = cap_memory(lab.proxy(upstream.rule(**{key: rule}), healthy.rule()))
    for depth in (128, 129):
        proxy.fetch(upstream, "POST", f"/{depth}", JSON, json.dumps(message(depth)).encode())
    assert upstream.only_request.target == "/128"
    reasons = {record["path"]: record.get("reason") for record in conclude(proxy, healthy, 2)}
    assert reasons == {"/128": None, "/129": "operation_not_allowed"}


@pytest.mark.parametrize("framing", ["length", "chunks", "gzip"])
@pytest.mark.parametrize("key", [*OPERATIONS, "approval"])
def test_the_size_of_a_held_body(lab, upstream, healthy, key, framing):
    def send(size):
        body = json.dumps(message(3)).encode().ljust(size)
        client = proxy.open(upstream)
        if framing == "chunks":
            client.send(client.compose("POST", "/", JSON | CHUNKED) + chunk(body) + last_chunk())
        elif framing == "gzip":
            client.begin("POST", "/", JSON | {"Content-Encoding": "gzip"}, gzip.compress(body, 1))
        else:
            client.begin("POST", "/", JSON, body)
        return client

    rule, message = OPERATIONS.get(key, (True, mcp_call))
    upstream.reply(response(b"{}", headers=JSON))
    proxy = cap_memory(lab.proxy(upstream.rule(**{key: rule}), healthy.rule(), server={"admin": SOCKET}), 96 * MIB)
    assert send(8 * MIB + 1).read_response().status == 413
    client = send(8 * MIB)
    if key == "approval":
        admin = Admin(proxy)
        [waiting] = wait_for(lambda: admin.call("GET", "/v1/approvals").json()["approvals"], "the request to wait")
        admin.call("POST", f"/v1/approvals/{waiting['id']}", {"decision": "approve"})
    assert client.read_response().status == 200
    body = upstream.only_request.body
    assert len(gzip.decompress(body) if framing == "gzip" else body) == 8 * MIB
    assert {record.get("reason") for record in conclude(proxy, healthy, 2)} == {"too_large", None}
