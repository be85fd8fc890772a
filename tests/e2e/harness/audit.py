"""Reading an audit log while it is being written."""

import hashlib
import json

from .support import wait_for


class AuditLog:
    def __init__(self, path):
        self.path = path

    def lines(self):
        return self.path.read_bytes().split(b"\n")[:-1] if self.path.is_file() else []

    def records(self, **fields):
        """The records so far that have these fields."""
        return [record for record in map(json.loads, self.lines()) if fields.items() <= record.items()]

    def wait(self, count, **fields):
        """Waits for exactly this many records with these fields; by default, records of requests."""
        fields = {"event": "request", **fields}
        try:
            wait_for(lambda: len(self.records(**fields)) >= count, f"{count} records with {fields}")
        except AssertionError as error:
            raise AssertionError(f"{error} in {self.records()[-5:]}") from None
        found = self.records(**fields)
        assert len(found) == count, found
        return found

    def one(self, **fields):
        return self.wait(1, **fields)[0]

    def check_chain(self):
        lines = self.lines()
        for before, line in zip(lines, lines[1:]):
            record = json.loads(line)
            assert record["prev"] == hashlib.sha256(before).hexdigest(), line
            assert record["seq"] == json.loads(before)["seq"] + 1, line
