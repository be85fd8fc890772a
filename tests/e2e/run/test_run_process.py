"""A command under `penstock run` starts, stops and ends as it would without it."""

import os
import signal
import sys

import pytest
from harness.runner import finish

# Answers each signal with a request, which shows that the proxy lives.
COUNTER = """
import signal, sys, urllib.request
watched = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", flush=True)
while (number := signal.sigwait(watched)) != signal.SIGUSR1:
    print(number.name, urllib.request.urlopen(sys.argv[1]).read().decode(), flush=True)
"""


@pytest.fixture
def counter(runner, upstream):
    runner.allow(upstream.rule())
    return [sys.executable, str(runner.write("counter.py", COUNTER)), upstream.url()]


@pytest.mark.parametrize(
    "arguments, code, message",
    [
        (["--", "sh", "-c", "exit 42"], 42, ""),
        (["sh", "-c", 'test "$*" = "[a,b] -- --help"', "sh", "[a,b]", "--", "--help"], 0, ""),
        (["--", "sh", "-c", "kill -TERM $$"], -signal.SIGTERM, ""),
        (["--", "sh", "-c", "kill -PIPE $$"], -signal.SIGPIPE, ""),
        (["--", "no-such-program"], 127, "cannot run no-such-program"),
        (["--", "./ca.pem"], 126, "Permission denied"),
        ([], 125, "a command"),
        (["--learn", "ca.pem", "--", "true"], 125, "exists"),
        (["--preset", "pypy", "--", "true"], 125, "pypi"),
        (["--allow", "GET", "--", "true"], 125, "--allow[0]"),
        (["--limit", "tokens:2M/day", "--", "true"], 125, "--limit[0]: this is not a limit"),
        (["--limit", "tokens: lots", "--", "true"], 125, "--limit[0]: this is not a budget of tokens"),
        (["--limit", "tokens: 2M/day", "--", "true"], 125, "--limit[0]: this would count nothing"),
        (["--hide", "absent", "--", "true"], 125, "cannot find absent"),
        (["--forward", "0", "--", "true"], 125, "--forward"),
    ],
)
def test_exit_codes(runner, arguments, code, message):
    done = finish(runner.start(runner.binary, "run", *arguments), check=False)
    assert done.returncode == code, done.stderr
    assert message in done.stderr if message else done.stderr == ""


def test_without_user_namespaces_it_says_how_to_enable_them(runner):
    # The limit belongs to the namespace that unshare makes.
    script = f"echo 0 > /proc/sys/user/max_user_namespaces; {runner.binary} run -- touch ran"
    done = finish(runner.start("unshare", "-Ur", "sh", "-ec", script), check=False)
    assert done.returncode == 125 and "sysctl -w user.max_user_namespaces=" in done.stderr
    assert not (runner.project / "ran").exists()


def test_it_inherits_signal_settings_and_limits(runner):
    show = "grep -E '^Sig(Blk|Ign)|open files' /proc/self/status /proc/self/limits"
    script = f"trap '' HUP; ulimit -Sn 500; {show}; {runner.binary} run -- {show}"
    lines = finish(runner.start("sh", "-ec", script)).stdout.splitlines()
    assert len(lines) == 6 and lines[:3] == lines[3:]


@pytest.mark.parametrize("killed", [False, True])
def test_nothing_is_left_running(runner, killed):
    process = runner.launch("sh", "-c", "setsid sleep 600 & echo; read line")
    process.stdout.readline()
    if killed:
        process.kill()
    finish(process, check=False)  # Waits for the end of the output, which sleep holds open.
    assert process.returncode == (-9 if killed else 1)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(runner, counter, send):
    process = runner.launch(*counter, start_new_session=True)
    assert process.stdout.readline() == "ready\n"
    for _ in range(3):
        send(process.pid, signal.SIGTERM)
        assert process.stdout.readline() == "SIGTERM ok\n"
    process.send_signal(signal.SIGUSR1)
    assert finish(process).stdout == ""


@pytest.mark.parametrize("rest", ["", " | (trap '' INT; cat)"], ids=["alone", "pipeline"])
def test_ctrl_c_ctrl_z_and_fg(terminal, counter, rest):
    terminal.type(f"./penstock run -- {' '.join(counter)}{rest}\n", then="ready")
    for _ in range(2):
        terminal.type("\x03", then="SIGINT ok")
        assert "SIGINT" not in terminal.type("\x1a", then="Stopped")
        terminal.expect("outer> ")
        terminal.type("fg\n", then="fg")
        terminal.await_foreground()
    terminal.type("\x1c", then="outer> ")
    terminal.type("echo code ${PIPESTATUS[0]}\n", then="code 131")


def test_ctrl_c_ends_a_command_that_does_not_catch_it(terminal):
    terminal.type("./penstock run -- sh -c 'echo $((6*7)); exec cat'\n", then="42")
    terminal.type("\x03", then="outer> ")
    terminal.type("echo code $?\n", then="code 130")


@pytest.mark.parametrize("shell", ["bash --norc", "dash"])
def test_an_interactive_shell_has_job_control(terminal, shell):
    terminal.type(f"PS1=in'ner> ' ./penstock run -- {shell}\n", then="inner> ")
    terminal.type("sh -c 'echo $((6*7)); exec cat'\n", then="42")
    terminal.type("\x1a", then="Stopped")
    terminal.type("kill -KILL %1; fg; echo $((6*8))\n", then="48")
    assert "process group" not in terminal.type("exit 3\n", then="outer> ")
    terminal.type("echo code $?\n", then="code 3")


def test_the_command_cannot_type_into_the_terminal(runner, terminal):
    runner.write("type.py", "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b' ')")
    terminal.type(f"./penstock run -- {sys.executable} type.py\n", then="PermissionError")
