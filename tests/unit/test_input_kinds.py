"""Input is read rightly, or refused by its name."""

import codecs
import gzip
import random

import pytest
from harness import backdraft
from harness.bdr import Burst, write_recording

STACKS = "job;main;caf\u00e9;\u65e5\U0001f525 12\njob;main;other 3\n"
MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
}
DTRACE_STACK = (
    "\n              libc.so.1`read+0x15\n              shop`main+0x2c\n               7\n"
)
BCC_STACK = "\n    weigh\n    main\n    -                shop (41)\n        7\n"
FOREIGN = {
    "callgrind": ("callgrind", "events: Ir\n\nfl=shop.c\nfn=weigh\n11 70\n12 30\n13 5\n"),
    "cachegrind": ("callgrind", "desc: I1\ncmd: shop\nevents: Ir Dr\nfn=f<[u8; 4]>\n1 2 3\n"),
    "dtrace": ("DTrace", "CPU  ID  FUNCTION:NAME\n  1  77  :tick-5s\n" + DTRACE_STACK * 9),
    "quiet dtrace": ("DTrace", DTRACE_STACK),
    "bcc": ("BCC", "Sampling at 99 Hertz of PID 41... Hit Ctrl-C to end.\n" + BCC_STACK),
    "bcc, no title": ("BCC", BCC_STACK * 3),
    "bpftrace": ("bpftrace", "Attaching 1 probe...\n\n@[\n    weigh+4\n    main+9\n]: 7\n"),
    "bpftrace by name": ("bpftrace", "@[shop]: 7\n@[sh]: 2\n"),
    "perf script without times": (
        "perf script",
        "shop 1000 cpu-clock: \n\t 40 weigh+0x4 (/shop)\n\n",
    ),
    "perf report": ("perf report", "# Overhead  Command  Symbol\n  70.00%  shop  [.] weigh\n"),
    "gprof": ("gprof", "Flat profile:\n\n 70.00  0.07  0.07  weigh\nIndex 1\n"),
    "jstack": (
        "thread dump",
        '"main" #1\n   java.lang.Thread.State: RUNNABLE\n\tat A.b(A.java:3)\n',
    ),
    "jfr": ("JFR", "FLR\0\0\2\0\1"),
    "jfr print": ("jfr print", "jdk.ExecutionSample {\n  stackTrace = [\n    A.b() line: 3\n"),
    "gdb": ("backtrace", "Thread 1 (LWP 41):\n#0  weigh () at shop.c:3\n"),
    "goroutines": ("pprof", "goroutine profile: total 4\n1 @ 0x40 0x41\n"),
    "metrics": ("Prometheus", "# HELP up Whether.\nup 1\nrequests_total 70\n"),
    "cpuprofile": (".cpuprofile", '{"nodes":[{"id":1,"callFrame":{"functionName":"f"}}]}'),
    "json": ("JSON", '{\n  "name": "root",\n  "value": 7\n}\n'),
    "json list": ("JSON", '[\n  {\n    "value": 7\n  }\n]\n'),
    "long json": ("JSON", '{"values":[' + "1," * 2_000_000 + "1]}"),
    "xml": ("XML", '<?xml version="1.0"?>\n<result>a; b 1\n</result>\n'),
    "bare xml": ("XML", "<result>\n<row/>\n</result>\n"),
    "svg": ("SVG", '<?xml version="1.0"?>\n<!DOCTYPE svg>\n<svg>\n</svg>\n'),
    "table": ("line 1 is not like", "Function Samples\nweigh 70\nmain 30\n"),
    "log": ("line 2 is not like", "listening on port 80\nready\nexited with status 1\n"),
}


def report(content, name="-", **options):
    result = backdraft("report", name, "-o", "-", input=content, text=False, **options)
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def assert_refused(result, words):
    status, output, message = result
    assert (status, output, message.count("\n")) == (1, "", 1), result
    assert words in message and ".bdr" not in message


@pytest.mark.parametrize("kind", FOREIGN)
def test_another_tools_file_is_refused_by_name(kind):
    words, text = FOREIGN[kind]
    assert_refused(report(text.encode()), words)
    assert_refused(report(gzip.compress(text.encode("utf-16"), 1)), words)


@pytest.mark.parametrize("text", ["Function,Self\nweigh,70\n", "a b,c\nweigh, 70\nmain, 30\n"])
def test_csv_is_refused_by_name(tmp_path, text):
    (tmp_path / "hot.csv").write_text(text)
    assert_refused(report(b"", tmp_path / "hot.csv"), "CSV")


@pytest.mark.parametrize(
    "name, words",
    [("html", "a page"), ("svg", "SVG"), ("speedscope", "speedscope"), ("trace", "Perfetto")],
)
def test_our_own_other_formats_are_refused_by_name(tmp_path, name, words):
    run = write_recording(tmp_path / "run.bdr", Burst("main;work", 5))
    assert_refused(report(backdraft("report", run, "--format", name, text=False).stdout), words)


@pytest.mark.parametrize(
    "text",
    [
        "<module>;a</b> 1\n",
        '[pool];f<"x":1> 2\n',
        "java;java.lang.Thread.State.valueOf 3\n",
        "alone 4\n",
    ],
)
def test_a_signature_within_a_name_does_no_harm(text):
    assert report(text.encode()) == (0, text, "")


@pytest.mark.parametrize("encoding", MARKS)
def test_a_byte_order_mark_names_the_encoding(encoding):
    """Enough text for characters to straddle the ends of many reads."""
    dice = random.Random(encoding)
    names = ("".join(dice.choices("a\u00e9\u65e5\U0001f525", k=40)) for _ in range(5000))
    text = "".join(f"job;{name} 1\n" for name in names)
    expected = report(text.encode())
    assert expected[0] == 0 and sorted(expected[1].splitlines()) == sorted(text.splitlines())
    saved = MARKS[encoding] + text.replace("\n", "\r\n").encode(encoding)
    assert report(saved) == expected
    assert report(gzip.compress(saved, 1)) == expected


@pytest.mark.parametrize("ending", [b"x", b"\x00\xd8", b"\x00\xdcx\x00"])
def test_damaged_utf16_is_refused_with_its_line(ending):
    assert_refused(report(STACKS.encode("utf-16") + ending), "line 3: cannot be read as UTF-16")


def test_a_spreadsheets_quotes_are_no_part_of_a_name():
    saved = '"job;main;operator""""_km"\t12\r\nalone\t3\r\n'
    assert report(saved.encode()) == report(b'job;main;operator""_km 12\nalone 3\n')
    assert report(b'"job";"main" 1\n') == (0, '"job";"main" 1\n', "")


@pytest.mark.parametrize("count", ["1,234", "1'234", "1.234.567", "1\u00a0234", "1\u202f234", "-3"])
def test_a_count_with_separators_is_refused_and_not_skipped(count):
    assert_refused(report(f"{STACKS}job;main;large\t{count}\n".encode()), "line 3: cannot take")


def test_utf16_is_not_guessed():
    assert_refused(report(STACKS.encode("utf-16-le")), "no byte order mark")
