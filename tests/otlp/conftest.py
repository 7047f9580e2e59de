"""A real OpenTelemetry Collector, which passes on as JSON whatever it made of a request."""

import json
import os
import re

import pytest
from harness.build import BUILD, scratch_dir
from harness.process import Background, wait_for
from harness.push_formats import Row
from harness.receiver import Receiver


def _rows(request):
    """Names and numbers are the Collector's own; its JSON leaves out what is zero."""
    tables = request["dictionary"]
    text = tables["stringTable"]

    def string(item, field):
        return text[item.get(field + "Strindex", 0)]

    def pair(item):
        value = item.get("value", {})
        if "intValue" in value:
            return item.get("key") or string(item, "key"), int(value["intValue"])
        plain = value.get("stringValue") or string(value, "stringValue")
        return item.get("key") or string(item, "key"), plain

    def kind(item):
        return string(item, "type"), string(item, "unit")

    def names(location):
        functions = (line.get("functionIndex", 0) for line in location.get("lines", []))
        return [string(tables["functionTable"][function], "name") for function in functions]

    def row(sample, profile, common):
        own = [pair(tables["attributeTable"][at]) for at in sample.get("attributeIndices", [])]
        stack = tables["stackTable"][sample.get("stackIndex", 0)].get("locationIndices", [])
        frames = [name for at in stack for name in names(tables["locationTable"][at])]
        times = (*map(int, sample.get("timestampsUnixNano", [])),)
        values = {
            kind(profile["sampleType"]): sum(map(int, sample.get("values", []))) or len(times)
        }
        period = (*kind(profile.get("periodType", {})), int(profile.get("period", 0)))
        start = int(profile["timeUnixNano"])
        return Row(dict(common + own), values, period, (*frames[::-1],), start, timestamps=times)

    for group in request["resourceProfiles"]:
        common = [pair(item) for item in group["resource"]["attributes"]]
        for scope in group["scopeProfiles"]:
            for profile in scope["profiles"]:
                yield from (row(sample, profile, common) for sample in profile["samples"])


class Collector(Background):
    """A context manager, with the interface of a Receiver.

    `http` adds to the settings of its OTLP receiver. With `batch`, it joins requests into one,
    which makes it rewrite every index into their dictionaries.
    """

    kind, counts = "otlp", Receiver.counts

    def __init__(self, sink, batch=None, **http):
        self._sink, self._log = sink, scratch_dir() / "log"
        exporter = {"endpoint": sink.base, "encoding": "json", "compression": "none"}
        exporter["retry_on_failure"] = {"enabled": False}
        exporter["sending_queue"] = {"batch": batch} if batch else {"enabled": False}
        settings = {
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": "127.0.0.1:0", **http}}}},
            "exporters": {"otlp_http": exporter, "debug": {"verbosity": "detailed"}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {
                    "profiles": {"receivers": ["otlp"], "exporters": ["otlp_http", "debug"]}
                },
            },
        }
        file = self._log.with_name("settings.yaml")
        file.write_text(json.dumps(settings))
        with open(self._log, "w") as log:
            super().__init__(
                *(BUILD / "otlp/collector", "--config", file),
                "--feature-gates=service.profilesSupport",
                stderr=log,
                env={"PATH": os.defpath},
            )
        wait_for(lambda: "Everything is ready" in self.log() or not self.running(), "the Collector")
        assert self.running(), self.log()
        address = re.search(r"Starting HTTP server.*(127\.0\.0\.1:\d+)", self.log())[1]
        base = f"http{'s' if 'tls' in http else ''}://{address}"
        self.url, self.endpoint = f"otlp+{base}", f"{base}/v1development/profiles"

    def log(self):
        return self._log.read_text(errors="replace")

    def rows(self):
        accepted = [request for request in self._sink.requests if request.status == 200]
        return [row for request in accepted for row in _rows(json.loads(request.body))]


@pytest.fixture
def sink():
    """Where the Collector sends."""
    with Receiver("otlp") as made:
        yield made


@pytest.fixture
def start_collector(sink):
    return lambda **settings: Collector(sink, **settings)


@pytest.fixture
def collector(start_collector):
    with start_collector() as started:
        yield started
