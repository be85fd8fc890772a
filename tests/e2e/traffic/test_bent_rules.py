"""What curl and Node accept from an honest peer works through the proxy, and nothing hangs."""

import subprocess

import pytest
from harness.faults import PREFACE, headers_frame, read_frame
from harness.protocols.versions import H2, negotiate
from harness.protocols.wire import response
from harness.support import ROOT, program
from harness.upstream import Site
from hyperframe import frame


def test_a_responses_bent_fields_are_mended_unless_they_frame_it(proxy, upstream):
    upstream.reply(b"HTTP/1.1 200 OK\r\nX-Hint : a\r\nX-Long: b\r\n\tc\r\nContent-Length: 2\r\n\r\nok")
    answer = proxy.fetch(upstream)
    assert (answer.header("X-Hint"), answer.header("X-Long"), answer.body) == ("a", "b c", b"ok")
    upstream.reply(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2  \r\nok\r\n0\r\n\r\n")
    assert proxy.fetch(upstream).body == b"ok"
    upstream.reply(b"HTTP/1.1 200 OK\r\nContent-Length : 2\r\n\r\nok")
    assert proxy.fetch(upstream).outcome == "upstream_failed"


def test_a_server_may_renegotiate_after_the_request(lab):
    lab.dns.add("iis.test", "127.0.0.1")
    command = [program("node"), ROOT / "tests/e2e/peers/renegotiating_server.mjs", *lab.ca.issue("iis.test")]
    server = lab.enter_context(subprocess.Popen(command, env=lab.env, stdout=subprocess.PIPE, text=True))
    lab.callback(server.kill)
    site = Site("iis.test", int(server.stdout.readline()), tls=True)
    assert lab.proxy(site.rule()).fetch(site).body == b"the page"


def test_a_single_dot_goes_on_as_written(lab, upstream):
    assert lab.proxy(upstream.rule(paths="/debs/**")).fetch(upstream, "GET", "/debs/./Packages").status == 200
    assert upstream.only_request.target == "/debs/./Packages"


def test_only_a_named_host_of_one_label_uses_the_search_list(lab):
    real = lab.upstream("wiki.corp.test", tls=False)
    for name in ("a.b.corp.test", "other.corp.test"):
        lab.dns.add(name, "127.0.0.1")
    short, dotted, unnamed = (Site(name, real.port, tls=False) for name in ("wiki", "a.b", "other"))
    proxy = lab.proxy(short.rule(), dotted.rule(), real.rule(host="*"), env={"LOCALDOMAIN": "corp.test"})
    assert [proxy.fetch(site).outcome for site in (short, dotted, unnamed)] == [200, "dns_failed", "dns_failed"]


@pytest.mark.parametrize("streams, code", [((9, 7), 1), ((1, 1), 5)])
def test_a_stream_that_was_skipped_or_has_ended_is_an_error(proxy, upstream, streams, code):
    upstream.hold()
    wire = negotiate(proxy, upstream, H2)
    fields = {":method": "GET", ":scheme": "https", ":authority": upstream.authority, ":path": "/"}
    wire.send(PREFACE + frame.SettingsFrame().serialize())
    for stream in streams:
        wire.send(headers_frame(fields, "END_HEADERS", "END_STREAM", stream=stream))
    while not isinstance(found := read_frame(wire), (frame.GoAwayFrame, frame.RstStreamFrame)):
        pass
    assert found.error_code == code


def test_the_record_says_when_tls_did_not_confirm_the_end_of_a_body(proxy, upstream):
    def close_abruptly(wire, _request):
        wire.send(b"HTTP/1.1 200 OK\r\n\r\npart")
        wire.shut_down()

    upstream.script = close_abruptly
    assert proxy.fetch(upstream, "GET", "/abrupt").body == b"part"
    for path, answer in (("/notified", b"HTTP/1.1 200 OK\r\n\r\nall"), ("/counted", response())):
        upstream.reply_and_close(answer)
        proxy.fetch(upstream, "GET", path)
    assert [record["path"] for record in proxy.audit.wait(3) if record.get("unconfirmed_end")] == ["/abrupt"]
