"""What a command sent just before it exited still arrives, as it would without `penstock run`."""

import base64
import hashlib
import select
import signal
import socket
import sys

import pytest
from harness.authority import server_context
from harness.protocols.tunnels import RawServer, spare_port
from harness.protocols.wire import head, response
from harness.runner import finish
from harness.support import KIB, PATIENCE

SIZE = 512 * KIB
WAITING = "still delivering what the command sent last; Ctrl-C cuts it"
KEY = base64.b64encode(bytes(16)).decode()
UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade"}


@pytest.fixture
def site(lab):
    """Takes next to nothing until the test reads."""
    return RawServer(lab, receive_buffer=4096)


def script_for(runner, site, way, size=SIZE):
    """Writes zeros to the site, and waits for no answer."""
    runner.allow(site.rule(mode="tcp") if way == "tunnel" else site.rule(methods=["POST", "WEBSOCKET"]))
    script = f"exec 3<>/dev/tcp/{'127.0.0.1' if way == 'forward' else site.host}/{site.port}; "
    if way == "request":
        script += f"printf '{head('POST / HTTP/1.1', {'Host': site.authority, 'Content-Length': size}).decode()}' >&3; "
    if way == "websocket":
        fields = UPGRADE | {"Host": site.authority, "Sec-WebSocket-Key": KEY, "Sec-WebSocket-Version": 13}
        script += f"printf '{head('GET / HTTP/1.1', fields).decode()}' >&3; "
        script += "while read -r -u 3 line && ((${#line} > 1)); do :; done; "
        frame = b"\x82\xff" + size.to_bytes(8, "big") + bytes(4)
        script += "printf '" + "".join(f"\\x{byte:02x}" for byte in frame) + "' >&3; "
    return f"{script}head -c {size} /dev/zero >&3"


def await_the_wait(process):
    assert select.select([process.stderr], [], [], PATIENCE)[0] and WAITING in process.stderr.readline()


def upload(runner, site, way, size=SIZE, **options):
    script = script_for(runner, site, way, size)
    process = runner.launch("bash", "-c", script, flags=["--forward", site.port], **options)
    server = site.accept()
    if way in ("request", "websocket"):
        request = server.read_head()
    if way == "websocket":
        proof = hashlib.sha1(f"{request.header('Sec-WebSocket-Key')}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode())
        accept = {"Sec-WebSocket-Accept": base64.b64encode(proof.digest()).decode()}
        server.send(head("HTTP/1.1 101 Switching Protocols", UPGRADE | accept))
    await_the_wait(process)
    return process, server


@pytest.mark.parametrize("way", ["tunnel", "forward", "request", "websocket"])
@pytest.mark.parametrize("size", [SIZE, 64 * KIB], ids=["in-penstock", "in-its-socket"])
def test_an_upload_that_is_slow_to_be_taken_arrives_whole(runner, site, way, size):
    process, server = upload(runner, site, way, size)
    assert len(server.read(size)) == size
    if way == "request":
        server.send(response())
    else:
        server.drain()
    server.close()
    assert "cut what" not in finish(process).stderr
    assert [each["bytes_up"] >= size for each in runner.audit.find()] == ([] if way == "forward" else [True])


def test_a_request_whose_upstream_is_slow_to_connect_arrives(lab, runner, site):
    script = """if True:
        import http.client, sys
        http.client.HTTPSConnection(sys.argv[1]).request("POST", "/", b"last words")
    """
    runner.allow(site.rule(methods="POST"))
    process = runner.launch(sys.executable, "-c", script, site.authority)
    server = site.accept()
    await_the_wait(process)
    server.start_tls(server_context(lab.ca.issue(site.host)), server_side=True)
    assert server.read_body(server.read_head()).body == b"last words"
    server.close()
    finish(process)


def test_an_upload_in_tls_that_is_passed_through_arrives_whole(lab, runner, site):
    script = f"""if True:
        import socket, ssl
        plain = socket.create_connection(("{site.host}", {site.port}))
        ssl._create_unverified_context().wrap_socket(plain, server_hostname="{site.host}").sendall(bytes({SIZE}))
    """
    runner.allow(site.rule(mode="passthrough"))
    process = runner.launch(sys.executable, "-c", script)
    server = site.accept()
    context = server_context(lab.ca.issue(site.host))
    context.num_tickets = 0  # A client that closes with tickets unread resets its own upload.
    server.start_tls(context, server_side=True)
    await_the_wait(process)
    assert len(server.read(SIZE)) == SIZE
    server.close()
    assert "cut what" not in finish(process).stderr


def test_the_last_answer_on_a_published_port_arrives_whole(runner):
    port = spare_port()
    script = f"""if True:
        import socket
        listener = socket.create_server(("127.0.0.1", {port}))
        print(flush=True)
        listener.accept()[0].sendall(bytes({SIZE}))
    """
    process = runner.launch(sys.executable, "-c", script, flags=["--publish", port])
    assert process.stdout.readline() == "\n"
    with socket.socket() as visitor:
        visitor.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        visitor.settimeout(PATIENCE)
        visitor.connect(("127.0.0.1", port))
        await_the_wait(process)
        assert len(visitor.makefile("rb").read()) == SIZE
    assert "cut what" not in finish(process).stderr


@pytest.mark.parametrize("way", ["tunnel", "forward"])
def test_a_signal_cuts_it_with_a_reset(runner, site, way):
    process, server = upload(runner, site, way)
    process.terminate()
    ended = finish(process, check=False)
    assert ended.returncode == -signal.SIGTERM and "cut what the command sent last" in ended.stderr
    with pytest.raises(ConnectionResetError):
        server.socket.makefile("rb").read()


def test_a_signal_that_is_ignored_does_not(runner, site):
    process, server = upload(runner, site, "forward", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.send_signal(signal.SIGHUP)
    assert len(server.drain()) == SIZE
    finish(process)


def test_ctrl_c_cuts_it(runner, site, terminal):
    script = runner.write("upload.sh", script_for(runner, site, "forward"))
    terminal.type(f"./penstock run --forward {site.port} -- bash {script}\n", then=WAITING)
    terminal.type("\x03", then="outer> ")
    terminal.type("echo code $?\n", then="code 130")


@pytest.mark.parametrize("way", ["tunnel", "forward"])
def test_a_connection_with_nothing_left_to_send_is_cut_and_reported(runner, site, way):
    script = script_for(runner, site, way, size=1)
    said = runner.run("bash", "-c", script, flags=["--forward", site.port]).stderr
    assert "cut the connections that were still open" in said
    assert site.accept().read(1) == b"\0"


def test_the_connections_of_a_killed_command_are_not_waited_for(runner, site):
    script = f"exec 3<>/dev/tcp/127.0.0.1/{site.port}; read -r _; kill -KILL $$"
    process = runner.launch("bash", "-c", script, flags=["--forward", site.port])
    site.accept()
    ended = finish(process, check=False)
    assert (ended.returncode, ended.stderr) == (-signal.SIGKILL, "")
