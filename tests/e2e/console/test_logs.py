"""`penstock console LOG`, without a browser."""

import os

import pytest
from harness.support import PENSTOCK

from .support import log_lines


def numbers(page):
    return [record["seq"] for record in page["records"]]


@pytest.mark.parametrize(
    "name, complaint", [("missing", "No such file"), (".", "not a regular file"), ("pipe", "not a regular file")]
)
def test_what_is_not_a_file_is_refused(lab, name, complaint):
    os.mkfifo(lab.directory / "pipe")
    done = lab.run(PENSTOCK, "console", name, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert name in done.stderr and complaint in done.stderr


def test_torn_lines_are_skipped_and_a_line_is_shown_once_it_is_whole(lab, console):
    log, last = lab.directory / "log", log_lines([4]).encode()
    torn = log_lines([2]).encode()[:50] + b"\n\n[1]\n\xff\0\n"
    log.write_bytes(log_lines([1]).encode() + torn + log_lines([3]).encode() + last[:50])
    watching = console(log)
    watching.await_requests(2)
    first = watching.call("records", source="file-1")
    assert numbers(first) == [3, 1]

    with log.open("ab") as file:
        file.write(last[50:])
    watching.await_requests(3)
    assert numbers(watching.call("records", source="file-1", after=first["newest"])) == [4]


def test_a_log_is_followed_when_it_is_rotated(lab, console):
    log = lab.directory / "log"
    log.write_text(log_lines(range(1, 6)))
    watching = console(log)
    watching.await_requests(5)
    newest = watching.call("records", source="file-1")["newest"]

    with log.open("a") as file:
        file.write(log_lines([6]))
    log.rename(lab.directory / "log.6")
    log.write_text(log_lines([7, 8]))
    watching.await_requests(8)
    assert numbers(watching.call("records", source="file-1", after=newest))[:2] == [8, 7]


def test_pages_of_a_long_log_miss_and_repeat_nothing(lab, console):
    (lab.directory / "log").write_text(log_lines(range(1, 5001)))
    watching = console("log")
    page = watching.call("records", source="file-1", limit=700)
    seen = numbers(page)
    while page["more"]:
        page = watching.call("records", source="file-1", limit=700, before=page["oldest"])
        seen += numbers(page)
    assert seen == list(range(5000, 0, -1))
