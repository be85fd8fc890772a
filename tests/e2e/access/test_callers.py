"""Tools that are known by uid, and what a stranger can cost."""

import pytest

from harness.network import redirect
from harness.proxy import ANY_PORT


@pytest.mark.private_network
def test_the_owner_of_the_socket_names_the_tool(lab):
    site = lab.upstream(tls=False)
    matches = {"one": {"uid": 1001}, "two": {"uid": [1002, 0]}, "near": {"source": ["127.0.0.0/8", "::1"]}}
    tools = {name: {"match": match, "allow": [site.rule()]} for name, match in matches.items()}
    listen = [{"address": ANY_PORT}, {"address": "[::1]:0"}, {"address": ANY_PORT, "mode": "transparent"}]
    proxy = lab.proxy(tools=tools, server={"listen": listen})
    redirect("127.0.0.7", proxy.ports[2])
    ways = [
        ["--proxy", proxy.url()],
        ["--proxy", f"http://[::ffff:127.0.0.1]:{proxy.ports[0]}"],
        ["--proxy", f"socks5h://[::1]:{proxy.ports[1]}"],
        ["--interface", "127.0.0.7", "--connect-to", "::127.0.0.8:"],
    ]
    for number, way in enumerate(ways):
        for uid, tool in (1001, "one"), (0, "two"), (1003, "near"):
            path = f"/{number}/{uid}"
            lab.run("setpriv", f"--reuid={uid}", "curl", "-q", "-fsS", *way, site.url(path))
            assert proxy.audit.one(path=path)["tool"] == tool, way


def test_strangers_take_no_seats(lab):
    site = lab.upstream(tls=False)
    server = {"listen": [{"address": ANY_PORT, "from": ["127.0.0.1"]}], "max_connections": 2}
    proxy = lab.proxy(site.rule(), server=server)
    strangers = [proxy.open(site, source="127.0.0.2") for _ in range(4)]
    assert strangers[-1].request().status == 403
    assert proxy.fetch(site).status == 200
    assert proxy.audit.one(reason="unknown_tool")["host"] == site.host


def test_a_long_path_is_masked_and_then_cut(lab):
    site = lab.upstream(tls=False)
    proxy = lab.proxy(redaction={"values": [{"env": "API_KEY"}]})
    path = "/" + "a" * 2027 + lab.secret + "b" * 50_000
    assert proxy.fetch(site, "M" * 3000, path).status == 403
    record = proxy.audit.one()
    assert record["path"] == path[:2028] + "*" * 20 + f"...[cut from {len(path)} bytes]"
    assert len(record["method"]) < 2100 and len(record["message"]) < 2100
