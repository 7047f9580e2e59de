"""Drives headless Chromium through its DevTools protocol, over a pipe: no port and no driver.

    with Browser() as browser, browser.open(path) as page:
        page.click("#inverted")
        assert page.text("#amount") == "3 samples"

Input is real input, hit-tested by the browser. Leaving a page's `with` block fails the test if the
page threw, broke its security policy or asked for anything but itself and what `may_ask` lists.
"""

import base64
import json
import os
from pathlib import Path

from .build import require, scratch_dir
from .process import Background

FLAGS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-extensions"),
    *("--no-proxy-server", "--remote-debugging-pipe"),
]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
CONTROL, SHIFT = 2, 8
# What a page asks for under these is made of its own text.
LOCAL_SCHEMES = ("data:", "blob:")

# Input is handled by the next frame, and a page marks with aria-busy whatever takes longer.
SETTLE = """(async () => {
  do await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  while (document.readyState !== "complete" || document.querySelector("[aria-busy=true]"));
})()"""


class Browser:
    def __init__(self, loopback=False, webgl=False):
        """It reaches no host; with `loopback`, just 127.0.0.1, for a server of the test's own."""
        require("chromium")
        rules = "MAP * ~NOTFOUND" + (", EXCLUDE 127.0.0.1" if loopback else "")
        home = scratch_dir()
        # Chromium reads commands from descriptor 3, and answers on 4.
        self._chromium = Background(
            *("sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >"$HOME/log" 2>&1', "sh"),
            *(*FLAGS, f"--host-resolver-rules={rules}", f"--user-data-dir={home}"),
            *["--enable-unsafe-swiftshader"] * webgl,
            env={**os.environ, "HOME": str(home), "TMPDIR": str(home)},
            text=False,
        )
        self._log = home / "log"
        self._unread = b""
        self._last_id = 0
        self.events = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._chromium.kill()

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._chromium.process.stdout.read1(1 << 20)
            assert chunk, f"Chromium ended:\n{self._log.read_text(errors='replace')}"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, session=None, **params):
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params}
        command |= {"sessionId": session} if session else {}
        self._chromium.process.stdin.write(json.dumps(command).encode() + b"\0")
        self._chromium.process.stdin.flush()
        while (message := self._receive()).get("id") != self._last_id:
            self.events.append(message)
        assert "error" not in message, f"{method}: {message['error']}"
        return message["result"]

    def wait_for_event(self, method, session, since):
        """Waits until one is among `events`, from the index `since` on."""
        wanted = (method, session)
        while all((e.get("method"), e.get("sessionId")) != wanted for e in self.events[since:]):
            self.events.append(self._receive())

    def open(self, path, fragment="", prelude="", **window):
        """`prelude` is a script that runs before the page's own. Other keywords are Page's."""
        assert Path(path).is_file()
        page = Page(self, **window)
        page.call("Page.addScriptToEvaluateOnNewDocument", source=prelude)
        page.load(lambda: page.call("Page.navigate", url=f"{Path(path).as_uri()}#{fragment}"))
        return page


class Page:
    def __init__(self, browser, size=(1280, 800), dark=False, motion=False, may_ask=()):
        self._browser = browser
        self._allowed = (*LOCAL_SCHEMES, *may_ask)
        self._target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        attached = browser.call("Target.attachToTarget", targetId=self._target, flatten=True)
        self._session = attached["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        media = {
            "prefers-color-scheme": "dark" if dark else "light",
            "prefers-reduced-motion": "no-preference" if motion else "reduce",
        }
        features = [{"name": name, "value": value} for name, value in media.items()]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.resize(*size)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._browser.call("Target.closeTarget", targetId=self._target)
        assert failure or not self.complaints(), self.complaints()

    def call(self, method, **params):
        return self._browser.call(method, self._session, **params)

    def complaints(self):
        found = []
        for event in self._browser.events:
            if event.get("sessionId") != self._session:
                continue
            method, params = event["method"], event["params"]
            if method == "Runtime.exceptionThrown":
                found.append(params["exceptionDetails"])
            elif method == "Log.entryAdded" and params["entry"]["level"] == "error":
                found.append(params["entry"]["text"])
            elif method == "Network.requestWillBeSent" and params["type"] != "Document":
                if not params["request"]["url"].startswith(self._allowed):
                    found.append(f"requested {params['request']['url']}")
        return found

    def evaluate(self, script):
        """The value of an expression. A promise is awaited."""
        reply = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return reply["result"].get("value")

    def settle(self):
        self.evaluate(SETTLE)

    def wait_for(self, selector):
        """For a page that does not mark itself busy. The test's time limit ends the wait."""
        while not self.each(selector, "true"):
            self.settle()
        self.settle()

    def load(self, action):
        """Runs `action`, which loads a document, and waits for that."""
        since = len(self._browser.events)
        action()
        self._browser.wait_for_event("Page.loadEventFired", self._session, since)
        self.settle()

    def back(self):
        """To an earlier address of the same document."""
        self.evaluate("new Promise((done) => { onpopstate = () => done(); history.back(); })")
        self.settle()

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)

    def each(self, selector, expression):
        """`expression`, of `e`, for each element that `selector` finds."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.map((e) => {expression})")

    def texts(self, selector):
        """What shows of each element, with runs of white space made one space."""
        shown = self.each(selector, "e.checkVisibility() ? e.innerText : ''")
        return [" ".join(text.split()) for text in shown]

    def text(self, selector):
        return self.texts(selector)[0]

    def box(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[0]

    def mouse(self, kind, point, **params):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=point[0], y=point[1], **params)

    def pinch(self, point, amount):
        """Ctrl and the wheel. A negative `amount` zooms in."""
        self.mouse("Wheel", point, deltaX=0, deltaY=amount, modifiers=CONTROL)

    def hover(self, point):
        self.mouse("Moved", point)
        self.settle()

    def drag(self, start, end, settle=True, modifiers=0):
        self.mouse("Moved", start)
        self.mouse("Pressed", start, button="left", clickCount=1)
        if end != start:
            self.mouse("Moved", end, button="left")
        self.mouse("Released", end, button="left", clickCount=1, modifiers=modifiers)
        if settle:
            self.settle()

    def click(self, where, settle=True):
        """`where` is a point or a selector."""
        if isinstance(where, str):
            box = self.box(where)
            where = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.drag(where, where, settle)

    def press(self, *keys, modifiers=0):
        for key in keys:
            event = {"key": key, "modifiers": modifiers}
            event |= {"windowsVirtualKeyCode": KEY_CODES[key]} if len(key) > 1 else {"text": key}
            self.call("Input.dispatchKeyEvent", type="keyDown", **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
            self.settle()

    def type(self, text):
        self.call("Input.insertText", text=text)
        self.settle()

    def choose(self, selector, value):
        """Picks from a menu, which must offer `value`."""
        assert value in self.each(f"{selector} option", "e.value")
        change = "e.dispatchEvent(new Event('change'))"
        self.each(selector, f"(e.value = {json.dumps(value)}, {change})")
        self.settle()

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
