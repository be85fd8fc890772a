"""The manual's list of policy keys is the schema's."""

import re

from harness.support import POLICY_SCHEMA, ROOT

TOP = "The top level"
# The manual lists these definitions once, under a name, however many places they stand in.
SHARED = {"allow_rule": "ALLOW", "deny_rule": "DENY", "limit": "LIMIT", "secret": "SECRET"}


def keys_in_schema(node, place, within=()):
    if not isinstance(node, dict):
        return
    name = node.get("$ref", "").removeprefix("#/definitions/")
    if name and name not in within:  # A list of rules may hold lists of rules.
        yield from keys_in_schema(POLICY_SCHEMA["definitions"][name], SHARED.get(name, place), (*within, name))
    for key, value in node.get("properties", {}).items():
        yield place, key
        yield from keys_in_schema(value, key if place == TOP else f"{place}.{key}", within)
    yield from keys_in_schema(node.get("additionalProperties"), f"{place}.NAME", within)
    for form in [node.get("items"), *node.get("anyOf", []), *node.get("allOf", []), *node.get("oneOf", [])]:
        yield from keys_in_schema(form, place, within)


def keys_in_manual():
    section = (ROOT / "docs/reference/policy.md").read_text().split("\n## Every key\n")[1].split("\n## ")[0]
    for places, keys in re.findall(r"^\| (.+?) \| (`.+?`) \|", section.replace("`, `", ","), re.M):
        yield from ((place, key) for place in places.strip("`").split(",") for key in keys.strip("`").split(","))


def test_the_manual_lists_every_key_and_no_other():
    assert set(keys_in_manual()) == set(keys_in_schema(POLICY_SCHEMA, TOP))
