"""Real Chromium, driven through the DevTools protocol over a pipe. It can reach no host."""

import contextlib
import itertools
import json
import subprocess

_FLAGS = (
    "--headless",
    "--no-sandbox",  # Containers run as root.
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1280,1400",
    "--remote-debugging-pipe",
)


class Page:
    def __init__(self, process):
        self._process, self._received, self._numbers = process, b"", itertools.count()
        self._address = {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._address = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        request = {"id": next(self._numbers), "method": method, "params": params, **self._address}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        reply = self._wait(lambda message: message.get("id") == request["id"])
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        self.evaluate("document.readyState == 'complete' || new Promise(done => onload = done)")

    def evaluate(self, code):
        reply = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, code):
        """`code` for each element `e` that the selector finds."""
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => {code})")

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def mouse(self, selector, *actions):
        self.each(selector, "e.scrollIntoView()")
        (box,) = self.boxes(selector)
        middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for action in ("mouseMoved", *actions):
            button = {} if action == "mouseMoved" else {"button": "left", "clickCount": 1}
            self.call("Input.dispatchMouseEvent", type=action, **middle, **button)

    def click(self, selector):
        self.mouse(selector, "mousePressed", "mouseReleased")

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def _wait(self, is_awaited):
        while True:
            while b"\0" not in self._received:
                chunk = self._process.stdout.read(2**16)
                assert chunk, "Chromium has ended"
                self._received += chunk
            text, _, self._received = self._received.partition(b"\0")
            if is_awaited(message := json.loads(text)):
                return message
            assert message.get("method") != "Page.javascriptDialogOpening", message
            self.events.append(message)


@contextlib.contextmanager
def chromium(profile, prefix=()):
    # Chromium reads its commands from descriptor 3, and answers on 4.
    shell = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null', "sh"]
    command = [*prefix, *shell, f"--user-data-dir={profile}", *_FLAGS]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        try:
            yield Page(process)
        finally:
            process.kill()
