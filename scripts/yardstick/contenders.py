"""How each contender is configured and started. All are given the same Job."""

import enum
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lab import (
    CIPHER,
    CONNECT_PORT,
    DISTANT_ADDRESS,
    DISTANT_HOST,
    KEY_EXCHANGE,
    ORIGIN_HOST,
    PROXY_ADDRESS,
    PROXY_PORT,
    REAL_AUTHORIZATION,
    WILDCARD_DOMAIN,
    Identity,
    nginx_command,
)
from processes import Command, run

ALLOWED_METHODS = ("GET", "POST")
DIRECT = "direct"


class Variant(enum.Enum):
    """How a workload changes the job."""

    STANDARD = enum.auto()
    LARGE = enum.auto()  # The standard job, tuned for large responses. Every contender can do it.
    CONNECT = enum.auto()  # Also intercept what arrives by CONNECT.
    WILDCARD = enum.auto()  # Also allow every name in WILDCARD_DOMAIN.
    TUNNEL = enum.auto()  # Check the server name, and relay TLS unopened.
    TWO_WORKERS = enum.auto()
    RUN = enum.auto()  # Start the client, whose command is appended, and let it reach the distant origin.


@dataclass(frozen=True)
class Job:
    """The files a contender works with. The directory is empty and writable by any user."""

    directory: Path
    interception_ca: Identity
    fixed_leaf: Identity
    trusted_origin_ca: Path
    variant: Variant

    @property
    def access_log(self) -> Path:
        return self.directory / "access.log"


@dataclass(frozen=True)
class Contender:
    name: str
    configure: Callable[[Job], Command] | None  # None: clients reach the origin unproxied.
    version_command: Command = ()
    speaks_http2: bool = True
    variants: tuple[Variant, ...] = ()  # Those it can do besides the standard job.


def product(binary: Path, job: Job) -> Command:
    """Writes the product's policy and returns a command that enforces it in the foreground."""
    token = job.directory / "token"
    token.write_text(REAL_AUTHORIZATION.removeprefix("Bearer "))
    loopback = ["127.0.0.0/8"]
    rules: list[dict[str, object]]
    rules = [{"host": ORIGIN_HOST, "methods": ALLOWED_METHODS, "addresses": loopback, "credential": "origin"}]
    credential: dict[str, object] = {"source": {"file": str(token)}}
    listeners = [{"address": f"{PROXY_ADDRESS}:{PROXY_PORT}", "mode": "transparent"}]
    if job.variant is Variant.CONNECT:
        listeners.append({"address": f"{PROXY_ADDRESS}:{CONNECT_PORT}"})
    elif job.variant is Variant.WILDCARD:
        rules.append({**rules[0], "host": f"*.{WILDCARD_DOMAIN}"})
        credential["hosts"] = [rule["host"] for rule in rules]
    elif job.variant is Variant.TUNNEL:
        rules = [{"host": ORIGIN_HOST, "mode": "passthrough", "addresses": loopback}]
    elif job.variant is Variant.RUN:
        rules = [{**rules[0], "host": DISTANT_HOST, "addresses": [DISTANT_ADDRESS]}]
        rules.insert(0, {**rules[0], "paths": "/v1/**", "model": {}})
    policy = {  # Redaction stays at its default, so both directions are scanned.
        "version": 1,
        "tools": {"default": {"allow": rules, "limits": {"requests": "1000000/s"}}},
        "credentials": {"origin": credential},
        "audit": {"path": str(job.access_log)},
        "server": {
            "listen": listeners,
            "workers": 2 if job.variant is Variant.TWO_WORKERS else 1,
            "ca": {"cert": str(job.interception_ca.certificate), "key": str(job.interception_ca.key)},
        },
        "upstream": {"ca_file": str(job.trusted_origin_ca)},
    }
    policy_file = job.directory / "policy.json"
    if job.variant is Variant.RUN:
        del policy["server"]
    policy_file.write_text(json.dumps(policy, indent=2))
    if job.variant is Variant.RUN:
        return [binary, "run", "--policy", policy_file, "--"]
    return [binary, "serve", "--policy", policy_file]


def squid(job: Job) -> Command:
    # Bumping at the first step, without peeking, is what lets squid pool origin connections.
    configuration = job.directory / "squid.conf"
    ca = job.interception_ca
    bump = f"ssl-bump generate-host-certificates=on tls-cert={ca.certificate} tls-key={ca.key}"
    configuration.write_text(f"""
        http_port {PROXY_ADDRESS}:{CONNECT_PORT} {bump if job.variant is Variant.CONNECT else ""}
        https_port {PROXY_ADDRESS}:{PROXY_PORT} intercept {bump}
        sslcrtd_program /usr/lib/squid/security_file_certgen
        sslcrtd_children 1 startup=1
        ssl_bump bump all
        tls_outgoing_options cafile={job.trusted_origin_ca} default-ca=off
        acl allowed_host dstdomain -n {ORIGIN_HOST} {f".{WILDCARD_DOMAIN}" if job.variant is Variant.WILDCARD else ""}
        acl allowed_method method {" ".join(ALLOWED_METHODS)}
        http_access allow CONNECT
        http_access allow allowed_host allowed_method
        http_access deny all
        request_header_access Authorization deny all
        request_header_add Authorization "{REAL_AUTHORIZATION}" allowed_host
        access_log stdio:{job.access_log} !CONNECT
        cache deny all
        cache_mem 0
        cache_effective_user nobody
        cache_log {job.directory}/cache.log
        client_idle_pconn_timeout 600 seconds
        server_idle_pconn_timeout 600 seconds
        server_pconn_for_nonretriable allow all
        read_ahead_gap 64 KB
        max_filedescriptors 16384
        netdb_filename none
        pid_filename none
        pinger_enable off
        visible_hostname proxy.test
    """)
    return ["squid", "-N", "-f", configuration]


def mitmproxy(executable: str, job: Job) -> Command:
    job.interception_ca.write_bundle(job.directory / "mitmproxy-ca.pem")
    addon = job.directory / "policy.py"
    addon.write_text(f"""
from mitmproxy import http

access_log = open({str(job.access_log)!r}, "a", buffering=1)

def requestheaders(flow):
    if flow.request.pretty_host == {ORIGIN_HOST!r} and flow.request.method in {ALLOWED_METHODS!r}:
        flow.request.headers["Authorization"] = {REAL_AUTHORIZATION!r}
    else:
        flow.response = http.Response.make(403)

def response(flow):
    request = flow.request
    print(request.timestamp_start, request.method, request.pretty_url, flow.response.status_code, file=access_log)
""")
    options = {
        "confdir": job.directory,
        "listen_host": PROXY_ADDRESS,
        "listen_port": PROXY_PORT,
        "connection_strategy": "lazy",
        "ssl_verify_upstream_trusted_ca": job.trusted_origin_ca,
        "stream_large_bodies": "1m",
    }
    settings = [word for name, value in options.items() for word in ("--set", f"{name}={value}")]
    return [executable, "--quiet", "--mode", "transparent", "--scripts", addon, *settings]


def haproxy(job: Job, origin_protocol: str = "http/1.1") -> Command:
    job.access_log.symlink_to("output.log")  # It can log to standard output, but not to a named file.
    if job.variant is Variant.TUNNEL:
        return haproxy_tunnel(job)
    bundle = job.fixed_leaf.write_bundle(job.directory / "leaf.pem")
    # HTTP/2 has no reason phrase, and h2load counts no HTTP/1.1 status without one.
    phrase = "http-response set-status 200 reason OK if { status 200 }" if origin_protocol == "h2" else ""
    # These take a sixth off a download, but add to an upload and to memory.
    tuning = "tune.bufsize 65536\ntune.h2.initial-window-size 1048576" if job.variant is Variant.LARGE else ""
    configuration = job.directory / "haproxy.cfg"
    configuration.write_text(
        f"""
        global
            nbthread 1
            maxconn 6000
            {tuning}
            log stdout format raw local0
            ssl-default-bind-ciphersuites {CIPHER}
            ssl-default-bind-curves {KEY_EXCHANGE}
        defaults
            mode http
            log global
            option httplog
            timeout connect 10s
            timeout client 600s
            timeout server 600s
        listen proxy
            bind {PROXY_ADDRESS}:{PROXY_PORT} ssl crt {bundle} alpn h2,http/1.1
            http-request deny unless {{ hdr(host) -i {ORIGIN_HOST} }} {{ method {" ".join(ALLOWED_METHODS)} }}
            http-request set-header Authorization "{REAL_AUTHORIZATION}"
            {phrase}
            http-reuse always
            retries 0
            server origin {ORIGIN_HOST}:443 ssl verify required verifyhost {ORIGIN_HOST} \
                ca-file {job.trusted_origin_ca} alpn {origin_protocol}
    """.rstrip(" ")
    )
    return ["haproxy", "-db", "-f", configuration]


def haproxy_tunnel(job: Job) -> Command:
    configuration = job.directory / "haproxy.cfg"
    configuration.write_text(
        f"""
        global
            nbthread 1
            maxconn 1000
            tune.pipesize 524288
            log stdout format raw local0
        listen tunnel
            mode tcp
            log global
            option tcplog
            option splice-response
            timeout connect 10s
            timeout client 600s
            timeout server 600s
            bind {PROXY_ADDRESS}:{PROXY_PORT}
            tcp-request inspect-delay 10s
            tcp-request content reject unless {{ req.ssl_sni -i {ORIGIN_HOST} }}
            server origin {ORIGIN_HOST}:443
    """.rstrip(" ")
    )
    return ["haproxy", "-db", "-f", configuration]


def nginx(job: Job) -> Command:
    if job.variant is Variant.TUNNEL:
        return nginx_tunnel(job)
    http_block = f"""
        access_log {job.access_log};
        upstream origin {{
            server {ORIGIN_HOST}:443;
            keepalive 256;
            keepalive_requests 1000000000;
        }}
        server {{
            listen {PROXY_ADDRESS}:{PROXY_PORT} ssl http2 backlog=4096;
            if ($host != {ORIGIN_HOST}) {{ return 403; }}
            if ($request_method !~ "^({"|".join(ALLOWED_METHODS)})$") {{ return 403; }}
            location / {{
                proxy_pass https://origin;
                proxy_http_version 1.1;
                proxy_set_header Connection "";
                proxy_set_header Host $host;
                proxy_set_header Authorization "{REAL_AUTHORIZATION}";
                proxy_buffering off;
                proxy_buffer_size 64k;
                proxy_buffers 4 64k;
                proxy_ssl_protocols TLSv1.3;
                proxy_ssl_name {ORIGIN_HOST};
                proxy_ssl_server_name on;
                proxy_ssl_verify on;
                proxy_ssl_trusted_certificate {job.trusted_origin_ca};
            }}
        }}
    """
    return nginx_command(job.directory, job.fixed_leaf, http_block)


def nginx_tunnel(job: Job) -> Command:
    configuration = job.directory / "nginx.conf"
    configuration.write_text(f"""
        load_module /usr/lib/nginx/modules/ngx_stream_module.so;
        daemon off;
        worker_processes 1;
        pid nginx.pid;
        events {{ }}
        stream {{
            log_format tunnel "$remote_addr [$time_local] $ssl_preread_server_name $status $bytes_sent";
            access_log {job.access_log} tunnel;
            upstream origin {{ server {ORIGIN_HOST}:443; }}
            map $ssl_preread_server_name $allowed {{ {ORIGIN_HOST} origin; }}
            server {{
                listen {PROXY_ADDRESS}:{PROXY_PORT};
                ssl_preread on;
                proxy_pass $allowed;
                proxy_buffer_size 64k;
            }}
        }}
    """)
    return ["nginx", "-e", "stderr", "-p", job.directory, "-c", configuration]


def all_contenders(builds: dict[str, Path]) -> dict[str, Contender]:
    contenders = [
        Contender("squid", squid, ["squid", "-v"], speaks_http2=False, variants=(Variant.CONNECT, Variant.WILDCARD)),
        Contender("haproxy", haproxy, ["haproxy", "-v"], variants=(Variant.TUNNEL,)),
        Contender("haproxy-h2", partial(haproxy, origin_protocol="h2"), ["haproxy", "-v"]),
        Contender("nginx", nginx, ["sh", "-c", "nginx -v 2>&1"], variants=(Variant.TUNNEL,)),
        Contender(DIRECT, None, variants=(Variant.RUN,)),
    ]
    if found := shutil.which(os.environ.get("MITMDUMP", "mitmdump")):
        mitmdump = os.path.abspath(found)
        contenders.insert(1, Contender("mitmproxy", partial(mitmproxy, mitmdump), [mitmdump, "--version"]))
    for name, path in reversed(builds.items()):
        binary = path.resolve()
        contenders.insert(0, Contender(name, partial(product, binary), [binary, "--version"], variants=tuple(Variant)))
    return {contender.name: contender for contender in contenders}


def version_of(contender: Contender) -> str:
    return run(*contender.version_command).partition("\n")[0]
