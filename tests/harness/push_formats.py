"""What Pyroscope, Parca and an OTLP receiver would make of a profile, or why they would refuse it.

Field numbers are those of push.proto, pprof's profile.proto and OTLP 1.11's profiles.proto. An OTLP
request must suit both Pyroscope and Elastic. Each reader returns a list of Row.
"""

import gzip
import itertools
import re
import time
import uuid
from collections import namedtuple

from .protobuf import decode

# `types` is {(type, unit): value}; `frames` are names, outermost first, and `frame_types` has one
# for each location. `series` numbers the profiles of a request, which Pyroscope judges one by one.
Row = namedtuple(
    "Row",
    "labels types period frames time series timestamps frame_types link",
    defaults=(0, (), (), ()),
)

PYROSCOPE = {
    "Request": "series=1:*Series",
    "Series": "labels=1:*Pair samples=2:*Raw",
    "Pair": "name=1:text value=2:text",
    "Raw": "profile=1:bytes id=2:text",
    "Profile": """types=1:*Type samples=2:*Sample mappings=3:*Mapping locations=4:*Location
        functions=5:*Function strings=6:*text time=9:int duration=10:int period_type=11:Type
        period=12:int comments=13:*int default_type=14:int""",
    "Type": "name=1:int unit=2:int",
    "Sample": "locations=1:*int values=2:*int labels=3:*Label",
    "Label": "key=1:int text=2:int number=3:int",
    "Mapping": """id=1:int start=2:int limit=3:int offset=4:int path=5:int build_id=6:int
        has_functions=7:int has_files=8:int has_lines=9:int has_inlines=10:int""",
    "Location": "id=1:int mapping=2:int address=3:int lines=4:*Line",
    "Line": "function=1:int line=2:int",
    "Function": "id=1:int name=2:int system_name=3:int file=4:int",
}

OTLP = {
    "Request": "resources=1:*ResourceProfiles dictionary=2:Dictionary",
    "Dictionary": """mappings=1:*Mapping locations=2:*Location functions=3:*Function links=4:*Link
        strings=5:*text attributes=6:*Attribute stacks=7:*Stack""",
    "ResourceProfiles": "resource=1:Resource scopes=2:*ScopeProfiles",
    "Resource": "attributes=1:*KeyValue",
    "KeyValue": "key=1:text value=2:Value",
    "Value": "text=1:text number=3:int",
    "ScopeProfiles": "scope=1:Scope profiles=2:*Profile",
    "Scope": "name=1:text version=2:text",
    "Profile": """type=1:Type samples=2:*Sample time=3:fixed64 duration=4:int period_type=5:Type
        period=6:int""",
    "Type": "name=1:int unit=2:int",
    "Sample": "stack=1:int attributes=2:*int link=3:int values=4:*int timestamps=5:*fixed64",
    "Mapping": "start=1:int limit=2:int offset=3:int path=4:int attributes=5:*int",
    "Stack": "locations=1:*int",
    "Location": "mapping=1:int address=2:int lines=3:*Line attributes=4:*int",
    "Line": "function=1:int line=2:int",
    "Function": "name=1:int system_name=2:int file=3:int",
    "Link": "trace=1:bytes span=2:bytes",
    "Attribute": "key=1:int value=2:Value",
}

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
ADDED_TO_OTLP = "__name__", "__delta__", "__otel__", "service_name"
# The well-known values of profile.frame.type.
FRAME_TYPES = set("beam cpython dotnet go jvm kernel luajit native perl php ruby rust v8js".split())


def _unique(pairs):
    pairs = list(pairs)
    assert len(dict(pairs)) == len(pairs), f"a key is repeated in {pairs}"
    return dict(pairs)


def _check_span(profile):
    assert -3600 < profile.time / 1e9 - time.time() < 600, "outside the ingestion window"
    assert profile.duration > 0


def _check_ids(profile):
    """Parca finds an entry by its place in its table."""
    for name in "mappings", "locations", "functions":
        ids = [entry.id for entry in getattr(profile, name)]
        assert ids == list(range(1, len(ids) + 1)), f"the ids of {name} are not sequential: {ids}"
    for place in profile.locations:
        if place.mapping:
            mapping = profile.mappings[place.mapping - 1]
            assert mapping.start <= place.address < mapping.limit


def _check_series(labels, depth, added=()):
    """`added` names the labels that Pyroscope gives the series by itself."""
    assert len(labels) + len(added) <= 30 and depth <= 1000
    names = [name.replace(".", "_") for name in labels]
    assert len(set(names)) == len(names), "Pyroscope may turn dots into underscores"
    assert all(0 < len(name) <= 1024 for name in names)
    assert all(len(str(value).encode()) <= 2048 for value in labels.values())


def _pprof_rows(plain, series_labels):
    profile = decode(PYROSCOPE, "Profile", plain)
    text = profile.strings
    assert text[0] == "" and len(plain) <= 4 << 20 and len(profile.samples) <= 16000
    _check_span(profile)
    _check_ids(profile)
    types = [(text[kind.name], text[kind.unit]) for kind in profile.types]
    assert types and all(NAME.fullmatch(name) for name, _ in types)
    assert profile.period_type.name, "Parca reads the period's type without looking for it"
    period = text[profile.period_type.name], text[profile.period_type.unit], profile.period
    functions = _unique((function.id, text[function.name]) for function in profile.functions)
    locations = _unique(
        (place.id, [functions[line.function] for line in place.lines])
        for place in profile.locations
    )
    assert 0 not in functions and 0 not in locations
    for sample in profile.samples:
        assert all(label.key for label in sample.labels), "Parca refuses a label without a key"
        own = [(text[label.key], text[label.text]) for label in sample.labels if label.text]
        labels = _unique([*series_labels, *own])
        _check_series(labels, len(sample.locations))
        assert all(NAME.fullmatch(name) for name in (*labels, labels["__name__"]))
        assert labels["service_name"]
        frames = [name for place in sample.locations for name in locations[place]]
        values = dict(zip(types, sample.values, strict=True))
        yield Row(labels, values, period, (*frames[::-1],), profile.time)


def read_pyroscope(headers, body):
    assert headers["Content-Type"] == "application/proto" and "Content-Encoding" not in headers
    rows, size = [], 0
    for number, series in enumerate(decode(PYROSCOPE, "Request", body).series):
        for raw in series.samples:
            assert uuid.UUID(raw.id).version == 4
            plain = gzip.decompress(raw.profile)
            size += len(plain)
            labels = [(pair.name, pair.value) for pair in series.labels]
            rows += (row._replace(series=number) for row in _pprof_rows(plain, labels))
    assert rows and size <= 2_000_000, "empty, or above the rate limit's burst"
    return rows


def read_parca(body, target_labels):
    """A scrape. Parca drops the samples' own labels, and keeps the target's."""
    rows = _pprof_rows(gzip.decompress(body), [("__name__", "process_cpu"), ("service_name", "-")])
    return [row._replace(labels=target_labels) for row in rows]


def _check_dictionary(tables):
    for name, table in vars(tables).items():
        empty = [table[0]] if name == "strings" else vars(table[0]).values()
        assert not any(any(v) if isinstance(v, bytes) else v for v in empty), f"{name}[0] is set"
        assert len(set(map(repr, table))) == len(table), f"{name} has an entry twice"
    for place in tables.locations:
        mapping = tables.mappings[place.mapping]
        assert not place.mapping or mapping.start <= place.address < mapping.limit


def read_otlp(headers, body):
    def plain(value):
        return value.text or value.number

    def otlp_rows(profile, common, series):
        _check_span(profile)
        assert len(profile.samples) <= 16000
        kind = text[profile.type.name], text[profile.type.unit]
        period = text[profile.period_type.name], text[profile.period_type.unit], profile.period
        is_cpu = (*kind, *period[:2]) == ("samples", "count", "cpu", "nanoseconds")
        for sample in profile.samples:
            labels = _unique([*common, *(attributes[index] for index in sample.attributes)])
            places, times = tables.stacks[sample.stack].locations[::-1], (*sample.timestamps,)
            _check_series(labels, len(places), ADDED_TO_OTLP)
            assert not labels.keys() & {"thread.id", "process.pid"}, "a Pyroscope series for each"
            assert len(sample.values) <= 1, "Pyroscope takes one value, or counts the timestamps"
            assert times or not is_cpu, "Elastic stores nothing without timestamps"
            assert not times or not sample.values or len(times) == len(sample.values)
            assert all(0 <= time - profile.time < profile.duration for time in times)
            values = {kind: sample.values[0] if sample.values else len(times)}
            assert values[kind]
            frames = (*(name for at in places for name in names[at][::-1]),)
            types = (*(frame_types[at] for at in places),)
            ids = vars(tables.links[sample.link]).values() if sample.link else ()
            link = (*(part.hex() for part in ids),)
            yield Row(labels, values, period, frames, profile.time, series, times, types, link)

    assert headers["Content-Type"] == "application/x-protobuf"
    assert headers["Content-Encoding"] == "gzip"
    body = gzip.decompress(body)
    assert len(body) <= 2_000_000, "above the burst of Pyroscope's rate limit"
    request = decode(OTLP, "Request", body)
    tables, text, rows = request.dictionary, request.dictionary.strings, []
    _check_dictionary(tables)
    attributes = [None, *((text[a.key], plain(a.value)) for a in tables.attributes[1:])]
    names = [
        [text[tables.functions[line.function].name] for line in place.lines]
        for place in tables.locations
    ]
    frame_types = [
        dict(attributes[index] for index in place.attributes).get("profile.frame.type")
        for place in tables.locations
    ]
    assert set(frame_types[1:]) <= FRAME_TYPES, "Elastic needs a type for every location"
    numbers = itertools.count()
    for group in request.resources:
        common = [(pair.key, plain(pair.value)) for pair in group.resource.attributes]
        (scope,) = group.scopes
        assert scope.scope.name == "backdraft" and dict(common)["service.name"]
        for profile in scope.profiles:
            rows += otlp_rows(profile, common, next(numbers))
    assert len({(*row.types,) for row in rows}) == 1, "Elastic fails a request with another event"
    assert rows
    return rows
