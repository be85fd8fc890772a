"""Reading an audit log while it is being written."""

import hashlib
import json

from .support import wait_for


class AuditLog:
    def __init__(self, path):
        self.path = path

    def lines(self):
        return self.path.read_bytes().split(b"\n")[:-1] if self.path.is_file() else []

    def records(self):
        return [json.loads(line) for line in self.lines()]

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

    def check_chain(self):
        lines = self.lines()
        for before, line in zip(lines, lines[1:]):
            record = json.loads(line)
            assert record["prev"] == hashlib.sha256(before).hexdigest(), line
            assert record["seq"] == json.loads(before)["seq"] + 1, line
