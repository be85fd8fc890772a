"""An upstream server whose every byte a test can script."""

import contextlib
import socket
import threading

from harness.network import LOOPBACK, bound_socket
from harness.protocols.wire import Wire, response


class Site:
    """Where a server is, in the forms that policies and clients need."""

    def __init__(self, host, port, tls):
        self.host, self.port, self.tls = host, port, tls
        self.authority = host if port == (443 if tls else 80) else f"{host}:{port}"

    def url(self, path="/"):
        return f"{'https' if self.tls else 'http'}://{self.authority}{path}"

    def rule(self, **keys):
        return {"host": self.host, "ports": [self.port], "addresses": LOOPBACK, **keys}


class Upstream(Site):
    """Calls script(wire, request) on the connection's thread after each request head. A script that fails an
    assertion fails the test; one that closes the wire ends the connection."""

    def __init__(self, host, context=None, address="127.0.0.1", port=0):
        self._listener = bound_socket(address, port)
        self._listener.listen(256)
        super().__init__(host, self._listener.getsockname()[1], tls=context is not None)
        self.requests = []
        self.connections = []
        self.server_names = []
        self.reply(response())
        self._context = context
        if context:
            context.sni_callback = lambda _socket, name, _context: self.server_names.append(name)
        self._errors = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def reply(self, answer):
        """Reads each request whole, then sends `answer`: bytes, or a function of the request."""

        def script(wire, request):
            wire.read_body(request)
            wire.send(answer(request) if callable(answer) else answer)

        self.script = script

    def reply_and_close(self, answer):
        """Sends `answer` and closes, with TLS's close_notify."""

        def script(wire, request):
            wire.read_body(request)
            wire.send(answer)
            if self.tls:
                wire.socket.setblocking(False)  # unwrap() would wait for the peer's close_notify.
                with contextlib.suppress(OSError):
                    wire.socket.unwrap()
            wire.close()

        self.script = script

    def hold(self):
        """Answers nothing until the returned event is set."""
        release = threading.Event()
        self.reply(lambda _request: release.wait() and response())
        return release

    @property
    def only_request(self):
        assert len(self.requests) == 1, self.requests
        return self.requests[0]

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for wire in self.connections:
            wire.shut_down()
        if self._errors:
            raise self._errors[0]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                wire = Wire(self._listener.accept()[0])
                wire.socket.settimeout(None)
                self.connections.append(wire)
                threading.Thread(target=self._serve, args=(wire,), daemon=True).start()

    def _serve(self, wire):
        try:
            if self._context:
                wire.start_tls(self._context, server_side=True)
            while True:
                request = wire.read_head()
                self.requests.append(request)
                self.script(wire, request)
        except OSError:
            pass  # The proxy or the script ended the connection.
        except Exception as error:
            self._errors.append(error)
        finally:
            wire.close()
