"""`upload` and `download`, counted in memory and in a store."""

import contextlib

import pytest
from harness.protocols.tunnels import RawServer
from harness.protocols.versions import VERSIONS, StreamClient, StreamUpstream
from harness.protocols.websocket import EchoServer
from harness.protocols.wire import CHUNKED, chunk, head, last_chunk
from harness.services.store import Redis
from websockets.exceptions import ConnectionClosedError

SPENT = "budget_exhausted"


@pytest.fixture(params=["memory", "store"])
def limited(request, lab):
    def start(rule, **limits):
        tools = {"default": {"allow": [rule], "limits": limits}}
        return lab.proxy(tools=tools) if request.param == "memory" else Redis(lab).start().replica(tools)

    return start


@pytest.fixture(params=VERSIONS)
def site(request, lab):
    return StreamUpstream(lab, request.param)


def test_an_upload_that_cannot_fit_is_refused_and_one_that_runs_out_is_cut(lab, limited, site):
    proxy = limited(site.rule(), upload="10 kB per hour")

    def client():
        return StreamClient(lab, proxy, site, site.version)

    assert client().request("POST", body=b"x" * 6000).status == 200
    refused = client().request("POST", body=b"x" * 4000)
    assert (refused.status, refused.outcome) == (429, SPENT)
    assert 3500 < int(refused.header("retry-after")) <= 3601
    assert client().request("GET", "/", {"x-long": "x" * 4000}).outcome == SPENT
    assert len(site.requests) == 1

    stream = client().begin("POST")
    stream.send(b"x " * 2500)
    assert stream.read_response().outcome == SPENT
    heads = len(f"POST / HTTP/1.1\r\nHost: {site.authority}\r\n\r\n") * 2
    assert proxy.audit.one(reason=SPENT, address="127.0.0.1")["bytes_up"] == 4000 - heads
    assert client().request().outcome == SPENT


def test_a_request_whose_head_left_stays_counted_though_no_byte_of_its_body_fitted(lab, limited):
    site = lab.upstream(tls=False)
    fits_exactly = len(f"POST / HTTP/1.1\r\nHost: {site.authority}\r\n\r\n")
    proxy = limited(site.rule(), upload=f"{fits_exactly}B/h", requests="1/day")
    request = head(f"POST {site.url()} HTTP/1.1", {"Host": site.authority, **CHUNKED}) + chunk(b"x\n") + last_chunk()
    for outcome in [SPENT, "rate_limited"]:
        client = proxy.absolute(site)
        client.send(request)
        assert client.read_response().outcome == outcome


def test_a_download_that_cannot_fit_is_refused_and_one_that_runs_out_is_cut(lab, limited, site):
    def unsized(stream, _request):
        stream.respond()
        stream.send(b"x" * 5000)
        stream.end()

    proxy = limited(site.rule(), download="10KB/h")
    site.reply(b"x" * 6000)
    assert [StreamClient(lab, proxy, site, site.version).request().outcome for _ in range(2)] == [200, SPENT]
    site.script = unsized
    with pytest.raises(ConnectionError):
        StreamClient(lab, proxy, site, site.version).request()
    assert proxy.audit.one(reason=SPENT, status=200)["bytes_down"] == 4000
    assert StreamClient(lab, proxy, site, site.version).request().outcome == SPENT
    assert len(site.requests) == 3


@pytest.mark.parametrize("kind, counted", [("upload", "bytes_up"), ("download", "bytes_down")])
def test_a_tunnel_is_cut_at_the_last_byte(lab, limited, kind, counted):
    raw = RawServer(lab)
    proxy = limited(raw.rule(mode="tcp"), **{kind: "64KiB/day"})
    ends = [proxy.tunnel(raw), raw.accept()]
    sender, receiver = ends if kind == "upload" else reversed(ends)
    for _ in range(64):
        sender.send(b"x" * 1024)
        assert receiver.read(1024) == b"x" * 1024
    with contextlib.suppress(ConnectionError):
        sender.send(b"x")
    with pytest.raises(ConnectionError):
        receiver.read(1)
    assert proxy.audit.one(reason=SPENT)[counted] == 65536
    assert proxy.connect(raw.authority)[1].outcome == SPENT


def test_a_websocket_is_cut(lab, limited):
    async def talk(peer):
        await peer.send("x " * 3000)
        assert await peer.recv() == "x " * 3000
        await peer.send("x " * 3000)
        with pytest.raises(ConnectionClosedError):
            await peer.recv()

    echo = EchoServer(lab)
    proxy = limited(echo.rule(), upload="10KB/h")
    echo.converse(proxy, talk)
    assert 9000 < proxy.audit.one(reason=SPENT)["bytes_up"] < 10000
