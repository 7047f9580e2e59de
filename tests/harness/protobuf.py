"""A strict decoder of Protocol Buffers: an unknown field or a wrong wire type is an error.

A schema is {"Message": "name=number:type ..."}, where a type is int, fixed64, text, bytes or a
message's name, and begins with * if the field is repeated.
"""

import functools
import struct
from types import SimpleNamespace

DEFAULTS = {"int": 0, "fixed64": 0, "text": "", "bytes": b""}


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    value |= data[at] << shift
    assert value < 2**64
    return value, at + 1


def packed(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


@functools.cache
def _fields(text):
    fields = {}
    for field in text.split():
        name, number, kind = field.replace("=", ":").split(":")
        fields[int(number)] = name, kind.lstrip("*"), kind.startswith("*")
    return fields


def decode(schema, message, data):
    fields, found, at = _fields(schema[message]), {}, 0
    while at < len(data):
        key, at = varint(data, at)
        assert key >> 3 in fields, f"{message} has no field {key >> 3}"
        name, kind, repeated = fields[key >> 3]
        if (kind, key & 7) == ("int", 0):
            value, at = varint(data, at)
            values = [value]
        elif (kind, key & 7) == ("fixed64", 1):
            values, at = [int.from_bytes(data[at : at + 8], "little")], at + 8
        else:
            is_sized = kind not in ("int", "fixed64") or repeated
            assert key & 7 == 2 and is_sized, f"{message}.{name} has wire type {key & 7}"
            size, at = varint(data, at)
            body, at = data[at : at + size], at + size
            if kind == "int":
                values = packed(body)
            elif kind == "fixed64":
                values = [value for (value,) in struct.iter_unpack("<Q", body)]
            elif kind in DEFAULTS:
                values = [body.decode() if kind == "text" else body]
            else:
                values = [decode(schema, kind, body)]
        if repeated:
            found.setdefault(name, []).extend(values)
        else:
            assert name not in found, f"{message}.{name} is given twice"
            found[name] = values[0]
    assert at == len(data), f"{message} is cut short"
    for name, kind, repeated in fields.values():
        found.setdefault(name, [] if repeated else DEFAULTS.get(kind))
    return SimpleNamespace(**found)
