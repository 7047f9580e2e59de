"""Mapped files that are very many, or very slow."""

import re
import shutil
import subprocess

import pytest

from harness import record, scratch_dir
from harness.puppet import SPIN, assert_none_misnamed, assert_true, plugin, puppet
from harness.slow_files import stalled_recording


@pytest.mark.unsanitized
@pytest.mark.timeout(300)
def test_ten_thousand_binaries_exhaust_neither_descriptors_nor_memory(figure):
    notes = subprocess.check_output(["readelf", "-n", plugin("alpha")], text=True)
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])
    original, directory = plugin("alpha").read_bytes(), scratch_dir()
    names = [f"f{number:04}".encode() for number in range(10000)]
    for name in names:
        variant = original.replace(b"alpha", name).replace(build_id, name + build_id[len(name) :])
        (directory / name.decode()).write_bytes(variant)

    script = " ".join(f"load ./{name.decode()} spin 0.6" for name in names)
    limit = ["prlimit", "--nofile=512:512"]
    run = record("-F", 2000, "--", *puppet(script), prefix=limit, cwd=directory)
    shutil.rmtree(directory)

    def is_plugin(name):
        return re.fullmatch(r"f\d{4}", name)

    spinning = run.stacks.where(lambda stack: is_plugin(stack.thread))
    true = spinning.where(lambda s: s.whole and s.matches(*SPIN, "spin", s.thread, ...))
    in_libc = spinning.where(lambda s: s.whole and s.matches(*SPIN, "spin", ...)).total - true.total
    wrong = run.stacks.where(lambda s: any(is_plugin(f) and f != s.thread for f in s.frames))
    peak = run.stats["collector"]["peak_rss_bytes"]
    figure(f"{len({stack.thread for stack in true})} libraries named, {peak >> 20} MiB at the peak")
    assert not wrong.total, wrong
    assert true.total >= 0.99 * (spinning.total - in_libc) >= 9000, spinning
    assert peak < 256 << 20


def assert_kept_draining(run):
    ledger = run.stats["samples"]
    assert ledger["taken"] == ledger["delivered"] == run.stacks.total
    assert run.stacks.thread("gamma").total >= 200
    assert_none_misnamed(run.stacks)


@pytest.mark.unsanitized
@pytest.mark.parametrize("files", [1, 30])
def test_slow_files_never_stall_the_drain(files):
    with stalled_recording(files) as (server, recorder):
        server.send()
        run = recorder.finish()
    assert_kept_draining(run)
    if files == 1:
        assert_true(run.stacks, "omega", *SPIN)
