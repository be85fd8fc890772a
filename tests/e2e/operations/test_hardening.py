"""What `serve` gives up, and how the binary is built."""

import os
import re
import signal
import socket
import sys

import pytest
from harness.admin import SOCKET
from harness.faults import is_sanitized, status_of
from harness.operations import reload
from harness.protocols.wire import Client
from harness.runner import UNUSED_ID
from harness.support import PENSTOCK

FILE_ACCESS = 0b1110  # CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH and CAP_FOWNER.


def assert_confined(pid, most):
    threads = os.listdir(f"/proc/{pid}/task")
    assert len(threads) >= 4  # The main one, the log's and two workers.
    inherited = int(status_of("self")["Seccomp_filters"])
    for thread in threads:
        status = status_of(f"{pid}/task/{thread}")
        assert (status["NoNewPrivs"], int(status["Seccomp_filters"])) == ("1", inherited + 1), status
        assert [int(status[f"Cap{kind}"], 16) & ~most for kind in ("Inh", "Prm", "Eff", "Amb")] == [0] * 4, status


def test_serve_needs_no_root(lab, runner):
    upstream = lab.upstream(tls=False)
    runner.allow(upstream.rule(), server={"listen": "127.0.0.1:0", "workers": 2})
    process = runner.start(runner.binary, "serve")
    port = int(re.search(r"listening on \S+:(\d+)", process.stderr.readline())[1])
    assert process.stderr.readline() == "penstock: ready\n"
    assert_confined(process.pid, 0)
    with socket.create_connection(("127.0.0.1", port)) as sock:
        assert Client(sock, upstream.authority, upstream.url("")).request().status == 200
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0


@pytest.mark.private_network
def test_root_binds_a_low_port_and_then_keeps_only_its_access_to_files(lab, upstream):
    logs = lab.directory / "logs"
    logs.mkdir(0o700)
    os.chown(logs, UNUSED_ID, UNUSED_ID)
    server = {"listen": [{"address": "127.0.0.1:81"}], "admin": SOCKET}
    proxy = lab.proxy(server=server, audit={"path": "logs/audit.jsonl", "max_size": "1KiB", "keep": 2})
    key = logs / "key"
    key.write_text(lab.secret)
    key.chmod(0o600)
    os.chown(key, UNUSED_ID, UNUSED_ID)
    credentials = {"key": {"source": {"file": str(key)}}}
    assert reload(proxy, upstream.rule(credential="key"), credentials=credentials).status == 200
    assert_confined(proxy.process.pid, FILE_ACCESS)

    assert [proxy.fetch(upstream).status for _ in range(12)] == [200] * 12
    assert upstream.requests[-1].header("Authorization") == f"Bearer {lab.secret}"
    proxy.stop()
    assert len(proxy.audit.rotated()) == 2 and proxy.audit.records()[0]["seq"] > 1


def test_a_command_source_works_and_regains_nothing(lab, upstream):
    script = """
        cat /proc/self/status > status
        unshare --user true 2> refusal
        "$0" -c 'import threading; threading.Thread(target=print, args=["a-made-up-token"]).start()'
    """
    source = {"command": {"argv": ["sh", "-c", script, sys.executable]}}
    proxy = lab.proxy(upstream.rule(credential="key"), credentials={"key": {"source": source}})
    assert proxy.fetch(upstream).status == 200
    assert upstream.only_request.header("Authorization") == "Bearer a-made-up-token"
    assert int(re.search(r"CapPrm:\s*(\w+)", (lab.directory / "status").read_text())[1], 16) & ~FILE_ACCESS == 0
    assert "Operation not permitted" in (lab.directory / "refusal").read_text()


def test_the_binary_is_hardened(lab):
    elf = lab.run("readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms", PENSTOCK).stdout
    assert "__glibcxx_assert_fail" in elf
    assert re.search(r"GNU_STACK .* RW ", elf)
    if is_sanitized():
        return  # The rest would get in a sanitizer's way.
    assert re.search(r"FLAGS_1.*\bNOW\b.*\bPIE\b", elf) and "GNU_RELRO" in elf and "TEXTREL" not in elf
    assert "__stack_chk_fail" in elf
    assert re.search(r"__(memcpy|memset|read|recv|v?[fs]n?printf)_chk", elf)
