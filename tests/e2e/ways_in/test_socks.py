"""SOCKS5 meets the same policy as CONNECT."""

import pytest
from harness.network import bound_socket
from harness.protocols.tunnels import counted, socks, socks_request
from harness.upstream import Site

JAVA_CLIENT = """
import java.net.*;

public class Get {
  public static void main(String[] arguments) throws Exception {
    Authenticator.setDefault(new Authenticator() {
      protected PasswordAuthentication getPasswordAuthentication() {
        return new PasswordAuthentication("coder", arguments[2].toCharArray());
      }
    });
    var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[1]));
    for (var type : new Proxy.Type[] {Proxy.Type.HTTP, Proxy.Type.SOCKS}) {
      var connection = URI.create(arguments[0]).toURL().openConnection(new Proxy(type, address));
      System.out.print(new String(connection.getInputStream().readAllBytes()));
    }
  }
}
"""


def guarded(lab, site):
    return lab.proxy(tools={"coder": {"match": {"token": {"env": "API_KEY"}}, "allow": [site.rule(paths="/")]}})


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_curl_logs_in_and_is_inspected(lab, tls):
    site = lab.upstream(tls=tls)
    proxy = guarded(lab, site)
    options = ["--socks5-hostname", f"127.0.0.1:{proxy.ports[0]}", "-U", f"coder:{lab.secret}"]
    options += ["--cacert", proxy.ca_file]
    denied = Site("denied.test", 443 if tls else 80, tls)
    assert lab.run("curl", "-sS", *options, site.url()).stdout == "ok"
    assert "path_not_allowed" in lab.run("curl", "-sS", *options, site.url("/x")).stdout
    assert "host_not_allowed" in lab.run("curl", "-sS", *options, denied.url()).stdout
    proxy.audit.wait(3, event="request", tool="coder")
    assert proxy.audit.find(event="tunnel") == []


def test_ipv6_on_both_sides(lab):
    named = lab.upstream(address="::1")
    literal = lab.upstream("[::1]", address="::1", tls=False)
    proxy = lab.proxy(named.rule(), literal.rule(), server={"listen": [{"address": "[::1]:0"}]})
    for scheme in ("http", "socks5h"):
        options = ["--proxy", f"{scheme}://[::1]:{proxy.ports[0]}", "--cacert", proxy.ca_file]
        assert lab.run("curl", "-gsS", *options, named.url(), literal.url()).stdout == "okok"
    assert all(record["client"].startswith("[::1]:") for record in proxy.audit.wait(4, address="::1", status=200))


def test_a_password_is_chosen_when_offered_and_a_wrong_one_never_falls_through(proxy):
    client = proxy.dial()
    client.send(b"\5\2\0\2\1" + counted(b"default") + counted(b"wrong"))
    assert client.drain() == b"\5\2\1\1"
    proxy.audit.one(protocol="socks5", reason="unknown_tool")


@pytest.mark.parametrize("methods", [b"\0", b"\1", b""])
def test_no_method_is_acceptable_where_a_token_is_needed(lab, upstream, methods):
    client = guarded(lab, upstream).dial()
    client.send(b"\5" + counted(methods))
    assert client.drain() == b"\5\xff"


def test_reply_codes(lab):
    port = lab.enter_context(bound_socket()).getsockname()[1]
    lab.dns.add("a.ok.test", "127.0.0.1")
    proxy = lab.proxy(Site("*.ok.test", port, False).rule(mode="tcp"))
    cases = [
        (socks_request("a.ok.test", port), 5),
        (socks_request("missing.ok.test", port), 4),
        (socks_request("a.ok.test", 9), 2),
        (socks_request("notok.test", port), 2),
        (socks_request("127.0.0.1", port), 2),
        (socks_request("a.ok.test", port, command=2), 7),
        (socks_request("a.ok.test", port, command=3), 7),
        (b"\5\1\0\x09abc", 8),
        (b"\4\1\0\1", 1),
        (socks_request("a.ok.test", 0), 1),
        *[(socks_request(name, port), 1) for name in ("", "a\0.ok.test", "a\r.ok.test", "a .ok.test", "%61.ok.test")],
    ]
    for request, code in cases:
        client, reply = socks(proxy, request)
        assert (reply, client.drain()) == (code, b""), request
    proxy.audit.wait(len(cases), event="tunnel", protocol="socks5")
    assert {name for name, _ in lab.dns.queries} == {"a.ok.test", "missing.ok.test"}


def test_a_jvm_by_connect_and_by_socks(lab):
    site = lab.upstream()
    proxy = guarded(lab, site)
    (lab.directory / "Get.java").write_text(JAVA_CLIENT)
    (lab.directory / "hosts").write_text("")
    store = ["-keystore", "trust.p12", "-storepass", "changeit"]
    lab.run("keytool", "-importcert", "-noprompt", "-file", proxy.ca_file, *store)
    properties = ["javax.net.ssl.trustStore=trust.p12", "javax.net.ssl.trustStorePassword=changeit"]
    properties += ["jdk.net.hosts.file=hosts", "jdk.http.auth.tunneling.disabledSchemes="]
    done = lab.run("java", *(f"-D{each}" for each in properties), "Get.java", site.url(), proxy.ports[0], lab.secret)
    assert done.stdout == "okok"
    proxy.audit.wait(2, tool="coder", status=200)
