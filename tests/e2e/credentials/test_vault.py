"""The vault source, against a real Vault."""

from harness.services.issuers import json_response
from harness.services.vault import Vault
from harness.support import new_secret, wait_for


def test_both_versions_of_kv_and_their_errors(lab, upstream):
    vault = Vault(lab)
    one, two = new_secret(), new_secret()
    vault.write("sys/mounts/old", type="kv", options={"version": "1"})
    vault.write("old/app", key=one)
    vault.write("secret/data/app", data={"key": two})
    sources = {
        "one": vault.source("old/app"),
        "two": vault.source("secret/data/app"),
        "path": vault.source("secret/app"),
        "field": vault.source("secret/data/app", field="kye"),
        "token": {"vault": vault.source("old/app")["vault"] | {"token": {"env": "API_KEY"}}},
    }
    proxy = lab.proxy(
        *(upstream.rule(paths=[f"/{name}"], credential=name) for name in sources),
        credentials={name: {"source": source} for name, source in sources.items()},
    )

    for name in ("one", "two", "two"):
        assert proxy.fetch(upstream, "GET", f"/{name}").status == 200
    for name, cause in [("path", "MOUNT/data/NAME"), ("field", "its fields are: key"), ("token", "permission denied")]:
        assert proxy.fetch(upstream, "GET", f"/{name}").outcome == "credential_unavailable"
        assert cause in proxy.audit.one(event="mint", credential=name)["message"]
    sent = [request.header("Authorization") for request in upstream.requests]
    assert sent == [f"Bearer {secret}" for secret in (one, two, two)]
    proxy.audit.one(event="mint", credential="two")
    assert not any(secret in proxy.stderr + proxy.audit.path.read_text() for secret in (one, two, vault.token))


def test_each_tool_has_a_lease_that_is_honoured_and_revoked(lab, upstream):
    vault = Vault(lab, leased=True)
    vault.write("secret/long", key=new_secret(), ttl="1h")
    vault.write("secret/short", key=new_secret(), ttl="1s")
    rules = [upstream.rule(paths=[f"/{name}"], credential=name) for name in ("long", "short")]
    proxy = lab.proxy(
        tools={"default": {"allow": rules}, "other": {"match": {"source": "127.0.0.2"}, "allow": rules}},
        credentials={name: {"source": vault.source(f"secret/{name}")} for name in ("long", "short")},
    )

    for source in ("127.0.0.1", "127.0.0.2") * 2:
        assert proxy.open(upstream, source=source).request("GET", "/long").status == 200
    assert len(vault.leases("secret/long")) == 2

    client = proxy.open(upstream)
    client.request("GET", "/short")
    vault.write("secret/short", key=(changed := new_secret()), ttl="1s")
    wait_for(
        lambda: client.request("GET", "/short") and upstream.requests[-1].header("Authorization").endswith(changed),
        "a new lease",
    )

    proxy.stop()
    wait_for(lambda: not vault.leases("secret/long"), "the leases to end")
    revoked = proxy.audit.wait(2, event="mint", action="revoke", credential="long")
    assert {(record["tool"], record.get("reason")) for record in revoked} == {("default", None), ("other", None)}


def test_a_lease_is_revoked_in_its_namespace(lab, upstream):
    """Against a mock, since only Vault Enterprise has namespaces."""
    vault = lab.upstream("vault.test")
    lease = {"lease_id": "db/creds/app/a1.b2", "lease_duration": 3600, "data": {"key": new_secret()}}
    vault.reply(json_response("200 OK", **lease))
    source = {"address": vault.url(""), "token": {"env": "API_KEY"}, "path": "team/a/db/creds/app", "field": "key"}
    proxy = lab.injecting_proxy(upstream, credential={"source": {"vault": source}})
    assert proxy.fetch(upstream).status == 200
    proxy.stop()
    assert vault.requests[-1].target == "/v1/team/a/sys/leases/revoke"
