"""Reading an audit log while it is being written."""

import functools
import hashlib
import hmac
import json
import re

import jsonschema

from harness.support import ROOT, wait_for


@functools.cache
def schema():
    document = json.loads((ROOT / "configs" / "audit-record.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(document)
    return jsonschema.Draft202012Validator(document)


def is_whole(line):
    return re.fullmatch(rb',"prev":"[0-9a-f]{64}"}', line[-75:]) is not None


class AuditLog:
    def __init__(self, path, key=None):
        self.path = path
        self.key = key

    def rotated(self):
        return sorted(self.path.parent.glob(self.path.name + "." + "[0-9]" * 15))

    def lines(self):
        files = [file for file in (*self.rotated(), self.path) if file.is_file()]
        return [line for file in files for line in file.read_bytes().split(b"\n")[:-1]]

    def records(self):
        return [json.loads(line) for line in self.lines() if is_whole(line)]

    def find(self, **fields):
        """The records so far that have these fields. With no `event`, those of requests and tunnels."""
        events = [fields["event"]] if "event" in fields else ["request", "tunnel"]
        return [record for record in self.records() if record["event"] in events and fields.items() <= record.items()]

    def wait(self, count, **fields):
        """Waits until find() gives exactly this many records."""
        try:
            wait_for(lambda: len(self.find(**fields)) >= count, f"{count} records with {fields}")
        except AssertionError:
            print(*self.records()[-20:], sep="\n")
            raise
        found = self.find(**fields)
        assert len(found) == count, found
        return found

    def one(self, **fields):
        return self.wait(1, **fields)[0]

    def link_to(self, line):
        return (hmac.new(self.key.encode(), line, "sha256") if self.key else hashlib.sha256(line)).hexdigest()

    def check_chain(self):
        lines = self.lines()
        # The oldest files may have been deleted.
        first = json.loads(lines[0]) if lines and is_whole(lines[0]) else {"seq": 1, "prev": "0" * 64}
        prev = torn = first["prev"]
        torn_lines = 0
        for number, line in enumerate(lines, first["seq"]):
            if is_whole(line):
                record = json.loads(line)
                assert (record["seq"], record["prev"]) == (number, prev), line
                assert (record.get("torn_lines", 0), record.get("torn", prev)) == (torn_lines, torn), line
                torn, torn_lines = self.link_to(line), 0
            else:
                torn, torn_lines = self.link_to(torn.encode() + line), torn_lines + 1
            prev = self.link_to(line)
        assert torn_lines == 0, lines[-1]

    def check_schema(self):
        """Validation is slow, so one record stands for all of its kind."""
        kinds = {(r["event"], r.get("reason"), r.get("protocol"), r.get("action"), *r): r for r in self.records()}
        for record in kinds.values():
            schema().validate(record)
