"""The closed world measurements run in: namespaces, names, certificates and the origin."""

import contextlib
import json
import os
import random
import resource
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from processes import LOAD_CORE, Failure, run, serving

ORIGIN_HOST = "origin.test"
DENIED_HOST = "denied.test"
ORIGIN_ADDRESS = "127.0.0.2"
WILDCARD_DOMAIN = "many.test"
WILDCARD_ADDRESS = "127.0.0.4"  # Of every name in that domain.
DISTANT_HOST = "distant.test"
DISTANT_ADDRESS = "10.99.0.2"
EVENT_SOURCE_PORT = 8080
DNS_ADDRESS = "127.0.0.1"
PROXY_ADDRESS = "127.0.0.1"
PROXY_PORT = 8443
CONNECT_PORT = 3128
CLIENT_ADDRESS = "127.0.0.3"
CLIENT_UID = 61234

CIPHER = "TLS_AES_128_GCM_SHA256"
KEY_EXCHANGE = "X25519"
REAL_AUTHORIZATION = f"Bearer {secrets.token_hex(24)}"
PLACEHOLDER_AUTHORIZATION = "Bearer placeholder"

SMALL_BYTES = 1 << 10
PROMPT_BYTES = 64 << 10
LARGE_BYTES = 64 << 20
BULK_BYTES = 1 << 30

_WORKDIR_VARIABLE = "YARDSTICK_WORKDIR"


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path

    def write_bundle(self, path: Path) -> Path:
        path.write_text(self.key.read_text() + self.certificate.read_text())
        return path


@dataclass(frozen=True)
class Lab:
    directory: Path
    origin_ca: Identity
    interception_ca: Identity
    fixed_leaf: Identity  # For contenders that cannot mint certificates.
    prompt: Path


def isolate() -> Path:
    """Re-executes the program in fresh namespaces. Returns, only there, a scratch directory.

    The program becomes PID 1, so nothing it starts can outlive it.
    """
    if os.getpid() == 1 and _WORKDIR_VARIABLE in os.environ:
        return Path(os.environ[_WORKDIR_VARIABLE])
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="yardstick-") as directory:
        status = subprocess.call(
            ["setpriv", "--pdeathsig=KILL"]
            + ["unshare", "--net", "--mount", "--ipc", "--pid", "--mount-proc", "--kill-child"]
            + [sys.executable, *sys.argv],
            env=environment | {_WORKDIR_VARIABLE: directory},
        )
    sys.exit(status)


@contextlib.contextmanager
def open_lab(directory: Path) -> Iterator[Lab]:
    os.umask(0o022)
    directory.chmod(0o755)  # Some servers drop privileges. Every key in here is a throwaway.
    os.sched_setaffinity(0, {LOAD_CORE})
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 20_000), most_files))
    _configure_namespace(directory)
    _redirect_clients()

    origin_ca = issue(directory, "origin-ca")
    interception_ca = issue(directory, "interception-ca")
    fixed_leaf = issue(directory, "fixed-leaf", interception_ca)
    prompt = directory / "prompt.json"
    prompt.write_text(_json_document(PROMPT_BYTES))

    wildcard_leaf = issue(directory, "wildcard-leaf", origin_ca, (f"*.{WILDCARD_DOMAIN}",))
    origin = _configure_origin(directory / "origin", issue(directory, "origin-leaf", origin_ca), wildcard_leaf)
    dns = ["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--local=/#/", "--local-ttl=3600"]
    dns += ["--bind-interfaces", f"--listen-address={DNS_ADDRESS}", f"--address=/{WILDCARD_DOMAIN}/{WILDCARD_ADDRESS}"]
    with serving(dns, LOAD_CORE, directory), serving(origin, LOAD_CORE, directory / "origin"):
        await_listener(DNS_ADDRESS, 53)
        await_listener(ORIGIN_ADDRESS, 443)
        yield Lab(directory, origin_ca, interception_ca, fixed_leaf, prompt)


def tcp_connections_opened() -> int:
    """How many connections anything in the namespace has opened so far."""
    return _network_counter("Tcp:", "ActiveOpens")


def datagrams_received() -> int:
    """How many DNS questions and answers have arrived so far. Nothing else in the namespace uses UDP."""
    return _network_counter("Udp:", "InDatagrams")


def _network_counter(protocol: str, name: str) -> int:
    lines = Path("/proc/net/snmp").read_text().splitlines()
    names, values = (line.split() for line in lines if line.startswith(protocol))
    return int(values[names.index(name)])


def nginx_command(directory: Path, leaf: Identity, http_block: str) -> list[str | Path]:
    """Writes the configuration of a one-worker TLS nginx and returns its command line."""
    temp_paths = " ".join(f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    configuration = directory / "nginx.conf"
    configuration.write_text(f"""
        daemon off;
        worker_processes 1;
        pid nginx.pid;
        events {{ worker_connections 12000; }}
        http {{
            {temp_paths}
            client_body_buffer_size 128k;
            client_max_body_size 0;
            keepalive_requests 1000000000;
            keepalive_timeout 600s;
            ssl_certificate {leaf.certificate};
            ssl_certificate_key {leaf.key};
            ssl_protocols TLSv1.3;
            ssl_conf_command Ciphersuites {CIPHER};
            ssl_ecdh_curve {KEY_EXCHANGE};
            {http_block}
        }}
    """)
    return ["nginx", "-e", "stderr", "-p", directory, "-c", configuration]


def _configure_namespace(directory: Path) -> None:
    run("ip", "link", "set", "lo", "up")
    run("sysctl", "-w", "net.ipv4.ip_local_port_range=10000 65000", "net.ipv4.tcp_tw_reuse=1")
    run("mount", "-t", "tmpfs", "tmpfs", "/dev/shm")
    replacements = {
        "hosts": f"127.0.0.1 localhost {socket.gethostname()}\n{ORIGIN_ADDRESS} {ORIGIN_HOST} {DENIED_HOST}\n"
        f"{DISTANT_ADDRESS} {DISTANT_HOST}\n",
        "resolv.conf": f"nameserver {DNS_ADDRESS}\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }
    for name, text in replacements.items():
        (directory / name).write_text(text)
        run("mount", "--bind", directory / name, f"/etc/{name}")


def _redirect_clients() -> None:
    """Sends the clients' port 443 connections, and nobody else's, to the proxy port.

    The clients' uid selects a source address and the address selects the redirection. Were the
    address shared with the proxy, a reused port could inherit the other side's conntrack entry.
    """
    commands = [
        "ip rule add priority 2 lookup local",
        "ip rule del priority 0",
        f"ip rule add priority 1 uidrange {CLIENT_UID}-{CLIENT_UID} lookup 100",
        f"ip route add local {ORIGIN_ADDRESS} dev lo src {CLIENT_ADDRESS} table 100",
        f"iptables -t nat -A OUTPUT -s {CLIENT_ADDRESS} -p tcp --dport 443 -j REDIRECT --to-ports {PROXY_PORT}",
    ]
    for command in commands:
        run(*command.split())


def _configure_origin(directory: Path, leaf: Identity, wildcard_leaf: Identity) -> list[str | Path]:
    content = directory / "content"
    content.mkdir(parents=True)
    (content / "small.json").write_text(_json_document(SMALL_BYTES))
    (content / "large.txt").write_text(source_text(1 << 20) * (LARGE_BYTES >> 20))
    # "mirror" makes nginx read the whole body first, so $request_length then includes it.
    http_block = f"""
        access_log off;
        types {{ application/json json; text/plain txt; }}
        open_file_cache max=16;
        server {{
            listen {ORIGIN_ADDRESS}:443 ssl http2 backlog=4096;
            root {content};
            if ($http_authorization != "{REAL_AUTHORIZATION}") {{ return 401; }}
            location = /any-method {{ return 200; }}
            location = /sink {{ mirror /discard; log_not_found off; error_page 404 = @received; }}
            location = /events {{ proxy_pass http://{ORIGIN_ADDRESS}:{EVENT_SOURCE_PORT}; proxy_buffering off; }}
            location = /discard {{ internal; return 204; }}
            location = /store {{
                client_body_in_file_only on;
                client_body_temp_path {directory}/stored;
                mirror /discard;
                log_not_found off;
                error_page 404 = @stored;
            }}
            location @stored {{ return 200 $request_body_file; }}
            location /stored/ {{ root {directory}; default_type text/plain; open_file_cache off; }}
            location @received {{
                if ($request_length !~ "^6[5-9][0-9]{{3}}$") {{ return 400; }}
                default_type application/json;
                return 200 '{json.dumps({"text": "x" * (SMALL_BYTES - 12)})}';
            }}
        }}
        server {{
            listen {WILDCARD_ADDRESS}:443 ssl http2 backlog=4096;
            ssl_certificate {wildcard_leaf.certificate};
            ssl_certificate_key {wildcard_leaf.key};
            root {content};
            if ($http_authorization != "{REAL_AUTHORIZATION}") {{ return 401; }}
        }}
    """
    return nginx_command(directory, leaf, http_block)


def issue(
    directory: Path, name: str, issuer: Identity | None = None, hosts: tuple[str, ...] = (ORIGIN_HOST, DENIED_HOST)
) -> Identity:
    """Makes an ECDSA P-256 identity: a CA, or with an issuer a leaf for the hosts."""
    identity = Identity(directory / f"{name}.crt", directory / f"{name}.key")
    options: list[str | Path] = ["-subj", f"/CN={name}", "-out", identity.certificate, "-keyout", identity.key]
    if issuer:
        options += ["-CA", issuer.certificate, "-CAkey", issuer.key]
        extensions = ["subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts), "extendedKeyUsage=serverAuth"]
    else:
        extensions = ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign,cRLSign"]
    options += [word for extension in extensions for word in ("-addext", extension)]
    request = "req -config /dev/null -x509 -days 30 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    run("openssl", *request.split(), *options)
    identity.key.chmod(0o644)
    return identity


def source_text(size: int) -> str:
    """Reproducible ASCII text with the texture of source code."""
    generator = random.Random(size)
    words = "request buffer index token value count result stream header parse read write key node".split()
    lines = (
        '{}auto {}_{} = {}({}, "{}", {});\n'.format(
            "    " * generator.randrange(4), *generator.choices(words, k=5), generator.randrange(4096)
        )
        for _ in range(size // 20)
    )
    return "".join(lines)[:size]


def _json_document(size: int) -> str:
    """A JSON document of exactly this many bytes."""
    text = source_text(size)
    while (excess := len(json.dumps({"text": text})) - size) > 0:
        text = text[: -max(1, excess // 2)]
    return json.dumps({"text": text}).ljust(size)


def await_listener(address: str, port: int) -> None:
    for _ in range(500):
        with contextlib.suppress(ConnectionRefusedError, TimeoutError), socket.create_connection((address, port), 0.1):
            return
        time.sleep(0.01)
    raise Failure(f"nothing listens on {address}:{port}")
