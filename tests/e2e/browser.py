"""Headless Chromium, driven over its DevTools pipe, so that it listens on no port."""

import base64
import json
import os
import shutil
import subprocess

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # which root, and many containers, can't have
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
CTRL = 2


class Browser:
    """One tab. `problems` has the page's errors, and its requests for anything but itself."""

    def __init__(self, profile):
        # Chromium reads commands from descriptor 3, and answers on 4.
        launcher = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh"]
        self._process = subprocess.Popen(
            [*launcher, shutil.which("chromium"), *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "XDG_CONFIG_HOME": str(profile)},
        )
        self._unread = b""
        self._calls = 0
        self._session = {}
        self._url = "about:blank"
        self._is_loaded = False
        self.problems = []
        target = self.call("Target.createTarget", url=self._url)
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self._process.stdin.close()  # on which it quits
        try:
            self._process.wait(20)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process.stdout.close()

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1(1 << 20)
            assert more, "Chromium has quit"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        if event == "Page.loadEventFired":
            self._is_loaded = True
        elif event == "Network.requestWillBeSent":
            if details["request"]["url"] not in (self._url, "data:,"):
                self.problems.append(details["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.problems.append(details)
        return message

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path, width=1280, dark=False, scale=1):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=900,
            deviceScaleFactor=scale,
            mobile=width < 600,
        )
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self._url, self._is_loaded = path.as_uri(), False
        self.call("Page.navigate", url=self._url)
        while not self._is_loaded:
            self._receive()

    def evaluate(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, script="node.textContent"):
        nodes = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{nodes}].map((node) => {script})")

    def text(self, selector):
        return "\n".join(self.each(selector))

    def point_at(self, selector, across=0.5, down=0.5):
        """Scrolls to the first such element, and moves the mouse over it."""
        box = self.evaluate(
            f"{{ const node = document.querySelector({json.dumps(selector)});"
            "node.scrollIntoView({block: 'center'}); node.getBoundingClientRect().toJSON(); }"
        )
        # Scrolling takes effect with the next frame.
        frame = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        self.call("Runtime.evaluate", expression=frame, awaitPromise=True)
        point = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        self.mouse("mouseMoved", point)
        return point

    def mouse(self, kind, point, **details):
        self.call("Input.dispatchMouseEvent", type=kind, **point, **details)

    def click(self, selector):
        self.drag(selector, 0)

    def drag(self, selector, pixels):
        point = self.point_at(selector)
        self.mouse("mousePressed", point, button="left", clickCount=1)
        point["x"] += pixels
        self.mouse("mouseMoved", point, button="left", buttons=1)
        self.mouse("mouseReleased", point, button="left", clickCount=1)

    def type(self, selector, text):
        """In place of what the box holds."""
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def screenshot(self, path, height=None):
        """Of the whole page, or of its top."""
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        clip = {**size, "height": height or size["height"], "scale": 1}
        image = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(image["data"]))
