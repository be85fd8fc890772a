"""An origin that is a round trip of 20 ms away."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from distant import content
from lab import DISTANT_ADDRESS, DISTANT_HOST, REAL_AUTHORIZATION, Lab, await_listener, issue, nginx_command
from processes import LOAD_CORE, run, serving

ROUND_TRIP_MS = 20
DEVICE = "distant"
NEAR_ADDRESS = "10.99.0.1"  # What is sent to DISTANT_ADDRESS comes back for this one.
BACKEND_PORT = 8081
REGISTRY_URL = f"https://{DISTANT_HOST}/npm/"
REPOSITORY_URL = f"https://{DISTANT_HOST}/repository.git"


def _prepare(directory: Path) -> None:
    content.write_registry(directory / "npm", REGISTRY_URL)
    content.write_repository(directory / "repository.git")
    run("ip", "tuntap", "add", DEVICE, "mode", "tun", "vnet_hdr")
    run("ip", "address", "add", NEAR_ADDRESS, "peer", DISTANT_ADDRESS, "dev", DEVICE)
    run("ip", "link", "set", DEVICE, "up", "txqueuelen", "10000")
    run("ip", "route", "replace", DISTANT_ADDRESS, "dev", DEVICE, "congctl", "cubic")  # Linux's usual default.
    run("sysctl", "-w", "net.ipv4.tcp_no_metrics_save=1")  # Or one trial would learn from the last.


@contextlib.contextmanager
def distant_origin(lab: Lab) -> Iterator[None]:
    directory = lab.directory / "distant"
    if not directory.exists():
        _prepare(directory)
    http_block = f"""
        access_log off;
        types {{ application/octet-stream tgz; }}
        default_type application/json;
        server {{
            listen {NEAR_ADDRESS}:443 ssl http2;
            if ($http_authorization != "{REAL_AUTHORIZATION}") {{ return 401; }}
            location /npm/ {{ root {directory}; }}
            location / {{
                client_body_buffer_size 1m;
                proxy_pass http://127.0.0.1:{BACKEND_PORT};
                proxy_buffering off;
                proxy_buffer_size 64k;
                proxy_buffers 4 64k;
            }}
        }}
    """
    here = Path(__file__).resolve().parent
    commands: list[list[str | Path]] = [
        [sys.executable, here / "delay_line.py", DEVICE, str(ROUND_TRIP_MS / 2)],
        [sys.executable, here / "backend.py", str(BACKEND_PORT), directory / "repository.git"],
        nginx_command(directory, issue(directory, "leaf", lab.origin_ca, (DISTANT_HOST,)), http_block),
    ]
    with contextlib.ExitStack() as servers:
        for command in commands:
            servers.enter_context(serving(command, LOAD_CORE, directory))
        await_listener("127.0.0.1", BACKEND_PORT)
        await_listener(DISTANT_ADDRESS, 443)
        yield
