"""What perf itself records comes back with the counts that `perf report` gives."""

import json
import re
import subprocess
from collections import Counter

import pytest
from harness import backdraft, compile_workload, readers, require


@pytest.mark.parametrize(
    "recording, fields",
    [
        (["-g"], []),
        ([], []),
        (["--call-graph", "dwarf,2048", "--sample-cpu"], ["-F", "+pid,+srcline", "--header"]),
    ],
    ids=["frame pointers", "no stacks", "lines"],
)
def test_each_function_has_the_samples_that_perf_counts(tmp_path, recording, fields):
    require("perf")
    data, program = tmp_path / "perf.data", compile_workload("split.c", flags=("-g",))
    quietly = ["-q", "--no-buildid", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "499"]
    subprocess.run(["perf", "record", *quietly, *recording, "-o", data, program, "100"], check=True)
    text = readers.perf("script", data, *fields)
    result = backdraft("report", "-", "--json", "--no-inline", "-n", 1000, input=text)
    assert (result.returncode, result.stderr) == (0, "")

    (event,) = json.loads(result.stdout)["events"]
    table = readers.perf(
        "report", data, "--stdio", "--no-children", "-g", "none", "-F", "sample,dso,sym"
    )
    rows = re.findall(r"(?m)^ +(\d+) +(\S+) +\[.\] (\S+)", table)
    assert event["weight"] == sum(int(count) for count, _, _ in rows) > 20
    assert event["amount"] == event["weight"] * (10**9 // 499)
    theirs = Counter(
        {name: int(n) for n, file, name in rows if file == program.name and "0x" not in name}
    )
    ours = {row["name"]: row["self"] for row in event["functions"]}
    assert "sixty" in theirs and {name: ours[name] for name in theirs} == theirs
    if fields:
        assert event["paths"][0]["steps"][0]["line"] > 0
