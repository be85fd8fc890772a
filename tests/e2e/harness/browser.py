"""Headless Chromium, driven through the DevTools protocol on a pipe."""

import contextlib
import itertools
import json
import os
import select
import signal
import subprocess
import time

from harness.support import PATIENCE, program

BROWSER_PATIENCE = 3 * PATIENCE  # Chromium is slow to start on a busy machine.
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    # Whatever the flags above miss finds no host.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
FIND = """(selector, text) => [...document.querySelectorAll(selector)]
  .filter((each) => each.checkVisibility() && each.textContent.includes(text))"""
CENTRE = """(element) => {
  if (!element || element.closest("[aria-disabled], [inert]")) return null;
  element.scrollIntoView({block: "nearest"});
  const box = element.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
  return element.contains(document.elementFromPoint(x, y)) ? {x, y} : null;
}"""


class Browser:
    def __init__(self, directory, env):
        self.events = []
        self._ids = itertools.count(1)
        self._unread = b""
        self._log = directory / "chromium.log"
        # Chromium reads descriptor 3 and writes 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program("chromium"), *FLAGS]
        with open(self._log, "wb") as log:
            self._process = subprocess.Popen(
                [*command, f"--user-data-dir={directory / 'chromium'}", "about:blank"],
                env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, start_new_session=True,
            )

    def call(self, method, session=None, **parameters):
        request = {"id": next(self._ids), "method": method, "params": parameters}
        self._process.stdin.write(json.dumps(request | ({"sessionId": session} if session else {})).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, (method, message)
        return message["result"]

    def open(self, url, **options):
        page = Page(self, **options)
        page.go(url)
        return page

    def close(self):
        with self._process:
            try:
                # Its helpers would go on writing to the profile if it were only killed.
                with contextlib.suppress(AssertionError, OSError):
                    self.call("Browser.close")
                self._process.wait(BROWSER_PATIENCE)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)

    def _receive(self):
        while b"\0" not in self._unread:
            ready = select.select([self._process.stdout], [], [], BROWSER_PATIENCE)[0]
            data = ready and os.read(self._process.stdout.fileno(), 1 << 20)
            assert data, f"Chromium does not answer:\n{self._log.read_text(errors='replace')[-2000:]}"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


class Page:
    """A tab. Its clicks and keys are real input events, and its selectors find only what is visible."""

    def __init__(self, browser, width=1280, height=900):
        self._browser = browser
        target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = browser.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def call(self, method, **parameters):
        return self._browser.call(method, self._session, **parameters)

    def events(self, method):
        self.call("Runtime.getIsolateId")  # Events are read only on the way to an answer.
        mine = (event for event in self._browser.events if event.get("sessionId") == self._session)
        return [event["params"] for event in mine if event.get("method") == method]

    def go(self, url):
        self._load("Page.navigate", url=url)

    def reload(self):
        self._load("Page.reload")

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector, text=""):
        return self.evaluate(f"{self._find(selector, text)}.map((each) => each.textContent)")

    def until(self, condition, what):
        """Returns the first true value of condition(). A failure shows what the page says."""
        deadline = time.monotonic() + BROWSER_PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, f"no {what} in:\n{self.evaluate('document.body.innerText')}"
            time.sleep(0.03)
        return value

    def see(self, selector, text=""):
        """Waits for such an element, and returns all of its text."""
        return self.until(lambda: self.texts(selector, text), f"{selector} with {text!r}")[0]

    def see_none(self, selector, text=""):
        self.until(lambda: not self.texts(selector, text), f"end to {selector} with {text!r}")

    def centre(self, selector, text=""):
        """Waits until such an element could be clicked."""
        where = f"({CENTRE})({self._find(selector, text)}[0])"
        return self.until(lambda: self.evaluate(where), f"{selector} with {text!r} to click")

    def point_at(self, point):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **point)

    def click(self, selector, text=""):
        """Points first and looks again, as a person would."""
        pointed = None
        while (point := self.centre(selector, text)) != pointed:
            self.point_at(pointed := point)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def press(self, *keys):
        for key in keys:
            text = {"text": key} if len(key) == 1 else {"text": "\r"} if key == "Enter" else {}
            code = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", **code, **text)
            self.call("Input.dispatchKeyEvent", type="keyUp", **code)

    def faults(self):
        """Exceptions that nothing caught, and breaches of the content security policy."""
        logged = [event["entry"] for event in self.events("Log.entryAdded")]
        return self.events("Runtime.exceptionThrown") + [entry for entry in logged if entry["source"] == "security"]

    def _load(self, method, **parameters):
        before = len(self.events("Page.loadEventFired"))
        self.call(method, **parameters)
        self.until(lambda: len(self.events("Page.loadEventFired")) > before, "end to loading")

    @staticmethod
    def _find(selector, text):
        return f"({FIND})({json.dumps(selector)}, {json.dumps(text)})"
