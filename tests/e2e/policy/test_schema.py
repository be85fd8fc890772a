"""The JSON Schema says what the loader does. test_examples.py holds every example to both."""

import copy
import json
import re

import pytest
import yaml
from harness.support import PENSTOCK, POLICY_SCHEMA, ROOT
from jsonschema import Draft7Validator

UNKNOWN = "qqqqqqqq"
SECRET = {"env": "SECRET"}
URL = "https://issuer.test"
SOURCES = {
    "command": {"argv": ["token"]},
    "oauth2": {"token_url": URL, "client_id": "a", "client_secret": SECRET},
    "github_app": {"app_id": 1, "installation_id": 2, "private_key": SECRET, "permissions": {"contents": "read"}},
    "aws": {"access_key_id": SECRET, "secret_access_key": SECRET},
    "vault": {"address": URL, "token": SECRET, "path": "a", "field": "a"},
    "certificate": {"cert": SECRET, "key": SECRET},
    "jwt": {"key": SECRET, "issuer": URL, "audience": URL},
}
# Has a mapping or word at each place where the schema lists keys or words. Copied, so that no two places share one.
EVERYWHERE = json.loads(json.dumps({
    "version": 1,
    "tools": {
        "default": {
            "match": {"uid": 1},
            "allow": [
                {"preset": "pypi", "mode": "inspect", "redaction": {"requests": "log"}, "audit": {"detail": "headers"}},
                {"host": "a.test", "git": {"repos": "a/b"}},
                {"host": "b.test", "mcp": {"tools": "a"}},
                {"host": "m.test", "model": {"names": "a"}},
                {"host": "c.test", "graphql": {"mutations": "a"}},
                {"host": "p.test", "postgres": {"user": "a", "databases": "a"}},
            ],
            "deny": {"host": "d.test", "audit": {"detail": "bodies"}, "when": {"days": "mon"}},
            "freeze_after": {"refusals": "5/min"},
            "limits": {"requests": "1/s", "per": "client"},
            "files": {"hide": ".env"},
        }
    },
    "credentials": {name: {"source": {name: keys}} for name, keys in SOURCES.items()}
    | {
        "plain": {"source": SECRET, "inject": "bearer"},
        "signed": {"source": {"aws": SOURCES["aws"]}, "inject": {"sigv4": {"region": "a"}}},
    },
    "ceiling": {"limits": []},
    "include": {"path": "team.yaml", "tools": "a-*"},
    "telemetry": {"otlp": URL},
    "prices": {"a": {"input": 1, "output": 2}},
    "redaction": {"detectors": ["pii"]},
    "audit": {"detail": "metadata"},
    "server": {
        "listen": {"address": "127.0.0.1:1", "mode": "proxy"},
        "ca": {"cert": "a", "key": "b"},
        "admin": {"socket": "a"},
        "replicas": {"a": {"audit": "a"}},
        "webhook": {"url": URL, "events": ["deny"]},
        "store": {"url": "redis://a.test"},
    },
    "upstream": {"proxy": {"url": "http://a.test", "resolve": "local"}, "timeouts": {"idle": "1s"}},
    "tests": {"request": "GET https://e.test/", "expect": "deny"},
}))
VALIDATOR = Draft7Validator(POLICY_SCHEMA)


def is_listing(schema):
    return isinstance(schema, dict) and ("enum" in schema or schema.get("additionalProperties") is False)


def places(schema, value, path=()):
    """Each listing that applies to a part of the value, with that part's path."""
    if "$ref" in schema:
        schema = POLICY_SCHEMA["definitions"][schema["$ref"].rpartition("/")[2]]
    for branch in schema.get("allOf", []) + schema.get("anyOf", []):
        yield from places(branch, value, path)
    if is_listing(schema) and isinstance(value, str if "enum" in schema else dict):
        yield path, schema
    if isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from places(schema["items"], item, (*path, index))
    for key, item in value.items() if isinstance(value, dict) else ():
        if inner := schema.get("properties", {}).get(key, schema.get("additionalProperties")):
            yield from places(inner, item, (*path, key))


def listings(schema):
    if is_listing(schema):
        yield schema
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from listings(inner)


PLACES = {id(schema): (path, schema) for path, schema in places(POLICY_SCHEMA, EVERYWHERE)}


def changed(path, change):
    holder = top = [copy.deepcopy(EVERYWHERE)]
    *steps, last = (0, *path)
    for step in steps:
        holder = holder[step]
    holder[last] = change(holder[last])
    return top[0]


def complaint(lab, policy):
    (lab.directory / "team.yaml").write_text("tools: {}")
    (lab.directory / "p.json").write_text(json.dumps(policy))
    return json.loads(lab.run(PENSTOCK, "check", "--json", "--policy", "p.json", check=False).stdout).get("error", "")


def test_the_sample_reaches_all_of_the_schema(lab):
    Draft7Validator.check_schema(POLICY_SCHEMA)
    VALIDATOR.validate(EVERYWHERE)
    assert complaint(lab, EVERYWHERE) == ""
    reached = [schema for _, schema in PLACES.values()]
    assert [schema for schema in listings(POLICY_SCHEMA) if schema not in reached] == []


@pytest.mark.parametrize("path, schema", PLACES.values(), ids=[".".join(map(str, path)) for path, _ in PLACES.values()])
def test_both_know_the_same_keys_and_words(lab, path, schema):
    """The loader answers an unknown one with all that it knows."""
    policy = changed(path, lambda value: UNKNOWN if "enum" in schema else {UNKNOWN: "a"})
    assert not VALIDATOR.is_valid(policy)
    said = complaint(lab, policy)
    if "enum" in schema and path[-1] == "inject":
        known = re.findall(r"(?:write|,| or) (\w+)", said)
    else:
        known = said.partition("use one of: ")[2].split(", ")
    if path[-1:] == ("deny",):
        known = [key for key in known if "no meaning" not in complaint(lab, changed(path, lambda v: v | {key: "a"}))]
    assert sorted(known) == sorted(schema.get("enum") or schema["properties"]), said

    for key in schema.get("required", []):
        assert complaint(lab, changed(path, lambda value: {k: v for k, v in value.items() if k != key})), key


def test_the_first_versions_policy_fits():
    VALIDATOR.validate(yaml.safe_load((ROOT / "tests/policy/load/version-1.yaml").read_text()))


def test_init_points_editors_at_a_schema_beside_the_policy(lab):
    lab.run(PENSTOCK, "init", "new/p.yaml")
    text = (lab.directory / "new/p.yaml").read_text()
    named = re.match(r"# yaml-language-server: \$schema=(\S+)\n", text)[1]
    assert json.loads((lab.directory / "new" / named).read_text()) == POLICY_SCHEMA
    VALIDATOR.validate(yaml.safe_load(text))
