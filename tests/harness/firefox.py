"""Drives headless Firefox through WebDriver BiDi, on loopback. It is used as `browser.Browser` is.

Firefox has no settings for one page alone, so every page prefers light and reduced motion.
"""

import base64
import json
import os
from pathlib import Path

import pytest

from .browser import CONTROL, LOCAL_SCHEMES, SHIFT, Page
from .build import lacks, require, scratch_dir
from .process import Background, wait_for

PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "media.peerconnection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtabpage.enabled": False,
    "ui.prefersReducedMotion": 1,
    "ui.systemUsesDarkTheme": 0,
}
# WebDriver spells the keys that are not characters with code points for private use.
KEYS = {"Backspace": 0xE003, "Tab": 0xE004, "Enter": 0xE006, "Escape": 0xE00C}
KEYS |= {"ArrowLeft": 0xE012, "ArrowUp": 0xE013, "ArrowRight": 0xE014, "ArrowDown": 0xE015}
MODIFIERS = {SHIFT: chr(0xE008), CONTROL: chr(0xE009)}
# BiDi has no event for a broken security policy.
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
  console.error(`${event.violatedDirective} forbids ${event.blockedURI}`));"""


class Firefox:
    def __init__(self):
        require("firefox-esr")
        try:
            import websocket
        except ImportError:
            lacks("python3-websocket")
        home = scratch_dir()
        (home / "user.js").write_text(
            "".join(f'user_pref("{key}", {json.dumps(it)});\n' for key, it in PREFERENCES.items())
        )
        self._firefox = Background(
            *("sh", "-c", 'exec firefox-esr "$@" </dev/null >"$HOME/log" 2>&1', "sh"),
            *("--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0"),
            env={**os.environ, "HOME": str(home), "TMPDIR": str(home)},
        )
        server = home / "WebDriverBiDiServer.json"
        try:
            wait_for(lambda: server.exists() and "}" in server.read_text(), "Firefox", 90)
            port = json.loads(server.read_text())["ws_port"]
            self._socket = websocket.create_connection(
                f"ws://127.0.0.1:{port}/session", suppress_origin=True, http_no_proxy=["127.0.0.1"]
            )
            self._last_id = 0
            self.events = []
            self.call("session.new", capabilities={})
            self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"])
        except BaseException:
            self._firefox.kill()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.shutdown()
        self._firefox.kill()

    def call(self, method, **params):
        self._last_id += 1
        self._socket.send(json.dumps({"id": self._last_id, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv())).get("id") != self._last_id:
            self.events.append(message)
        assert message["type"] == "success", f"{method}: {message}"
        return message["result"]

    def open(self, path, fragment="", prelude="", **window):
        assert Path(path).is_file()
        return FirefoxPage(self, f"{Path(path).as_uri()}#{fragment}", prelude, **window)


class FirefoxPage(Page):
    def __init__(self, browser, address, prelude, size=(1280, 800), dark=False, motion=False):
        if dark:
            pytest.skip("Firefox cannot make one page prefer dark")
        self._browser = browser
        self._context = browser.call("browsingContext.create", type="tab")["context"]
        script = f"() => {{ {REPORT_VIOLATIONS} {prelude} }}"
        browser.call(
            "script.addPreloadScript", functionDeclaration=script, contexts=[self._context]
        )
        self.resize(*size)
        self.call("browsingContext.navigate", url=address, wait="complete")
        self.settle()

    def __exit__(self, failure, *_):
        self.call("browsingContext.close")
        assert failure or not self.complaints(), self.complaints()

    def call(self, method, **params):
        return self._browser.call(method, context=self._context, **params)

    def complaints(self):
        found = []
        for params in (event["params"] for event in self._browser.events):
            if params.get("source", params).get("context") != self._context:
                continue
            # Firefox logs a stream's failure even though the page handles it.
            if params.get("level") == "error" and "the ReadableStream" not in params["text"]:
                found.append(params["text"])
            elif "request" in params and not params["navigation"]:
                if not params["request"]["url"].startswith(LOCAL_SCHEMES):
                    found.append(f"requested {params['request']['url']}")
        return found

    def evaluate(self, script):
        reply = self._browser.call(
            "script.evaluate",
            expression=f"Promise.resolve({script}).then((it) => JSON.stringify(it ?? null))",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert reply["type"] == "success", reply["exceptionDetails"]
        return json.loads(reply["result"]["value"])

    def resize(self, width, height):
        self.call("browsingContext.setViewport", viewport={"width": width, "height": height})

    def _act(self, device, *actions, modifiers=0):
        held = [key for bit, key in MODIFIERS.items() if modifiers & bit]
        for kind, steps in [
            ("key", [{"type": "keyDown", "value": key} for key in held]),
            (device, actions),
            ("key", [{"type": "keyUp", "value": key} for key in held]),
        ]:
            if steps:
                source = {"type": kind, "id": kind, "actions": steps}
                self.call("input.performActions", actions=[source])

    def mouse(self, kind, point, modifiers=0, **params):
        place = {"x": round(point[0]), "y": round(point[1])}
        device, action = {
            "Moved": ("pointer", {"type": "pointerMove", **place}),
            "Pressed": ("pointer", {"type": "pointerDown", "button": 0}),
            "Released": ("pointer", {"type": "pointerUp", "button": 0}),
            "Wheel": ("wheel", {"type": "scroll", **place, **params}),
        }[kind]
        self._act(device, action, modifiers=modifiers)

    def _strike(self, keys, modifiers=0):
        values = [chr(KEYS[key]) if key in KEYS else key for key in keys]
        strokes = [{"type": kind, "value": it} for it in values for kind in ("keyDown", "keyUp")]
        self._act("key", *strokes, modifiers=modifiers)
        self.settle()

    def press(self, *keys, modifiers=0):
        for key in keys:
            self._strike([key], modifiers)

    def type(self, text):
        self._strike(text)

    def screenshot(self, path):
        image = self.call("browsingContext.captureScreenshot")["data"]
        Path(path).write_bytes(base64.b64decode(image))
