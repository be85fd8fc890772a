"""Clients and upstreams that are scripted alike, stream by stream, whichever HTTP version they speak."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

from harness.authority import client_context, server_context
from harness.protocols.http2 import Http2Connection, pairs
from harness.protocols.wire import CHUNKED, chunk, head, last_chunk
from harness.upstream import Upstream

H1, H2 = VERSIONS = ["http/1.1", "h2"]  # As ALPN and the audit log spell them.


class Http1Stream:
    """One exchange on a Wire, with the methods of an Http2Stream."""

    def __init__(self, wire, method=None):
        self.connection = wire
        self._method = method
        self._sends_chunks = self._reads_chunks = False

    def start(self, line, fields, end):
        self._sends_chunks = not end and "content-length" not in [name.lower() for name, _ in fields]
        self.connection.send(head(line, fields + pairs(CHUNKED if self._sends_chunks else ())))

    def respond(self, status=200, fields=(), *, end=False):
        self.start(f"HTTP/1.1 {status} Status", pairs(fields), end or status < 200)

    def send(self, data):
        if data:
            self.connection.send(chunk(data) if self._sends_chunks else data)

    def end(self, trailers=()):
        if self._sends_chunks:
            self.connection.send(last_chunk(trailers))

    def abort(self):
        self.connection.reset()

    def read_head(self):
        message = self.connection.read_head()
        self._reads_chunks = bool(message.header("Transfer-Encoding"))
        return message

    def read(self, size):
        return self.connection.read_chunked(size) if self._reads_chunks else self.connection.read(size)

    def read_body(self, message):
        return self.connection.read_body(message)

    def read_response(self):
        return self.connection.read_response(self._method)

    def await_abort(self):
        self.connection.drain()


def _length_of(body):
    return [] if body is None else [("content-length", len(body))]


def answer(stream, body=b"ok", status=200, fields=()):
    """Sends a whole response."""
    stream.respond(status, _length_of(body) + pairs(fields), end=not body)
    if body:
        stream.send(body)
        stream.end()


class StreamUpstream(Upstream):
    """Speaks one version. Calls script(stream, request) after each request head; in HTTP/2, on a thread for each."""

    def __init__(self, lab, version, host="api.test", *, tls=True, **http2_options):
        self.version = version
        self._http2_options = http2_options
        context = server_context(lab.ca.issue(host)) if tls else None
        if context:
            context.set_alpn_protocols([version])
        super().__init__(host, context)
        self.reply(b"ok")
        lab.dns.add(host, "127.0.0.1")
        lab.callback(self.close)

    def reply(self, body, status=200, fields=()):
        """Reads each request whole, then answers with `body`: bytes, None, or a function of the request."""

        def script(stream, request):
            stream.read_body(request)
            answer(stream, body(request) if callable(body) else body, status, fields)

        self.script = script

    def hold(self):
        release = threading.Event()
        self.reply(lambda _request: release.wait() and b"ok")
        return release

    def _serve(self, wire):
        with contextlib.closing(wire), self._noting_errors():
            if self._context:
                wire.start_tls(self._context, server_side=True)
                assert self.version == H1 or wire.socket.selected_alpn_protocol() == H2, "h2 was not offered"
            if self.version == H2:
                Http2Connection(wire, on_stream=self._spawn, **self._http2_options).run()
            while self.version == H1:
                self._exchange(Http1Stream(wire))

    def _spawn(self, stream):
        threading.Thread(target=self._noting_errors()(self._exchange), args=(stream,), daemon=True).start()

    def _exchange(self, stream):
        request = stream.read_head()
        script = self.script  # Before the test can see the request, and go on to change it.
        self.requests.append(request)
        script(stream, request)

    @contextlib.contextmanager
    def _noting_errors(self):
        try:
            yield
        except OSError:
            pass  # The proxy or the script ended the exchange.
        except Exception as error:
            self._errors.append(error)


def negotiate(proxy, site, version):
    """A Wire inside a tunnel to the site, on which the proxy has agreed to this version."""
    wire, accepted = proxy.connect(f"{site.host}:{site.port}")
    assert accepted.status == 200, accepted
    if site.tls:
        context = client_context(proxy.ca_file)
        context.set_alpn_protocols([version])
        wire.start_tls(context, server_hostname=site.host)
        assert wire.socket.selected_alpn_protocol() == version
    return wire


class StreamClient:
    """One connection to the site through the proxy. In HTTP/2 without TLS, it assumes prior knowledge."""

    def __init__(self, lab, proxy, site, version=H2, **http2_options):
        self.version = version
        self._site = site
        self.connection = negotiate(proxy, site, version)
        if version == H2:
            self.connection = Http2Connection(self.connection, **http2_options)
            lab.callback(lab.enter_context(ThreadPoolExecutor(1)).submit(self.connection.run).result)
            lab.callback(self.connection.close)
            self.connection.wait(lambda: self.connection.settled, "the proxy's settings")

    def begin(self, method="GET", path="/", fields=(), *, end=False, authority=None):
        """Sends a request's head, and returns its stream."""
        authority = authority or self._site.authority
        if self.version == H1:
            stream = Http1Stream(self.connection, method)
            stream.start(f"{method} {path} HTTP/1.1", [("Host", authority), *pairs(fields)], end)
            return stream
        scheme = "https" if self._site.tls else "http"
        pseudo = {":method": method, ":scheme": scheme, ":authority": authority, ":path": path}
        return self.connection.open(pairs(pseudo) + pairs(fields), end)

    def send(self, method="GET", path="/", fields=(), body=None, **options):
        """Sends a whole request, and returns its stream."""
        stream = self.begin(method, path, _length_of(body) + pairs(fields), end=not body, **options)
        if body:
            with contextlib.suppress(ConnectionError):  # An early answer may stop the upload.
                stream.send(body)
                stream.end()
        return stream

    def request(self, *request, **options):
        return self.send(*request, **options).read_response()
