"""Small profiles in other tools' formats, for the cases that the real tools seldom write."""

from .bdr import _encode

PERF_SCRIPT = """\
# captured on: some day
web 2 41/42 [001]   100.000000:    1000000 cpu-clock:pppH: \n\
\tffffffff81000010 do_read+0x10 ([kernel.kallsyms])
\t            115a step+0x11
  shop.c:3 (inlined)
\t            115a weigh(int, char const*)+0x11 (/srv/my shop (deleted))
  shop.c:4
\t    7f0000001000 Cart::total+0x8 (/tmp/perf-41.map)
\t            1a40 [unknown] (/lib/libz.so)
  libz.so[1a40]
\t               0 [unknown] ([unknown])

web 2 41/42 [000]   100.500000: sched:sched_switch: prev_comm=web 2 prev_pid=42 ==> next_pid=0
\t            119c main+0x8 (/srv/shop)

"""


def _number(field, value):
    return _encode([field << 3, value % 2**64])


def _message(field, *parts):
    return _encode([field << 3 | 2, sum(map(len, parts))]) + b"".join(parts)


def pprof(types, samples):
    """`samples` maps "outer;inner" to values. Numbers are not packed, and ids are far apart."""
    strings, functions = {"": 0}, {}

    def text(field, string):
        return _number(field, strings.setdefault(string, len(strings)))

    out = [_message(1, text(1, name), text(2, unit)) for name, unit in types]
    for stack, values in samples.items():
        names = [name for name in reversed(stack.split(";")) if name]
        ids = [functions.setdefault(name, 2**40 - len(functions)) for name in names]
        out.append(_message(2, *(_number(1, id) for id in ids), *(_number(2, v) for v in values)))
    for name, id in functions.items():
        out.append(_message(4, _number(1, id), _message(4, _number(1, id), _number(2, 7))))
        out.append(_message(5, _number(1, id), text(2, name), text(4, "shop.x")))
    return b"".join(out + [_message(6, string.encode()) for string in strings])
