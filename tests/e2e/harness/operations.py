"""Reloading and scraping a proxy under test."""

import json
import re
import socket

from harness.admin import Admin
from harness.protocols.wire import Client
from harness.proxy import ANY_PORT
from harness.support import PATIENCE

METRICS = {"metrics": ANY_PORT}


def policy_text(proxy, *rules, **sections):
    """The proxy's first policy, with other rules for the default tool or other sections."""
    return json.dumps(proxy.policy | {"tools": {"default": {"allow": list(rules)}}} | sections)


def replace_policy(proxy, text):
    draft = proxy.directory / "draft"
    draft.write_text(text)
    draft.replace(proxy.policy_file)


def reload(proxy, *rules, **sections):
    """Through the admin API, so the policy is in force when this returns."""
    replace_policy(proxy, policy_text(proxy, *rules, **sections))
    return Admin(proxy).call("POST", "/v1/reload")


def metrics_port(proxy):
    return int(re.search(r"^penstock: metrics on \S+:(\d+)$", proxy.stderr, re.M)[1])


def monitor(proxy, path):
    with socket.create_connection(("127.0.0.1", metrics_port(proxy)), PATIENCE) as sock:
        return Client(sock, "localhost").request("GET", path)


def samples(proxy):
    lines = monitor(proxy, "/metrics").body.decode().splitlines()
    pairs = (line.removeprefix("penstock_").rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in pairs}
