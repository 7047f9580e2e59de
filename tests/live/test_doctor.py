"""`backdraft doctor`, on this machine and with one thing at a time taken away from it."""

import os
import re
import subprocess
from collections import namedtuple

from harness import BACKDRAFT, record, require
from harness.unprivileged import no_perf, require_unprivileged_perf

Finding = namedtuple("Finding", "verdict detail cure")


def doctor(*prefix):
    """The exit status, and the findings by topic."""
    require(*prefix[:1])
    with open(BACKDRAFT) as program:
        argv = [*prefix, f"/proc/self/fd/{program.fileno()}", "doctor"]
        result = subprocess.run(argv, pass_fds=[program.fileno()], capture_output=True, text=True)
    assert result.stderr == ""
    rows = re.findall(r"^(\w+)  +(\S.*?)  +(.*)\n(?: +-> (.*))?", result.stdout, re.M)
    findings = {topic: Finding(verdict, *rest) for verdict, topic, *rest in rows}
    for topic, finding in findings.items():
        assert finding.cure or finding.verdict in ("ok", "unknown") or topic == "self-test", topic
    return result.returncode, findings


def hiding(path, by="-t tmpfs none"):
    return "unshare", "-m", "sh", "-c", f'mount {by} {path} && exec "$@"', "-"


def test_a_working_machine_passes_its_self_test():
    status, found = doctor()
    assert status == 0
    for topic in ("privileges", "BTF", "BPF", "perf events", "self-test"):
        assert found[topic].verdict == "ok", found[topic]
    assert os.uname().release in found["kernel"].detail
    assert int(found["self-test"].detail.split()[0]) > 100
    assert record("true").stats["collector"]["mapping_source"] in found["self-test"].detail


def test_without_root_the_perf_backend_passes_the_self_test():
    require_unprivileged_perf()
    status, found = doctor("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
    assert status == 0 and "sudo" in found["privileges"].cure
    assert found["privileges"].verdict == found["perf events"].verdict == "limited"
    assert found["BTF"].verdict == "ok" and "perf backend" in found["self-test"].detail


def test_where_perf_is_refused_too_it_tells_what_it_can_and_blames_one_thing():
    status, found = doctor("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", no_perf())
    assert status == 1 and "sudo" in found["privileges"].cure
    assert [topic for topic in found if found[topic].verdict == "MISSING"] == ["privileges"]
    assert found["BTF"].verdict == "ok" and found["self-test"].verdict == "unknown"


def test_root_without_capabilities():
    _, found = doctor("setpriv", "--bounding-set=-all", "--inh-caps=-all")
    assert "--privileged" in found["privileges"].cure


def test_a_capability_that_only_some_files_need_is_named():
    _, found = doctor("setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-all")
    assert found["capabilities"].verdict == "limited"
    assert found["capabilities"].cure.endswith("add CAP_SYS_PTRACE")


def test_no_btf():
    status, found = doctor(*hiding("/sys/kernel/btf"))
    assert status == 0 and "CONFIG_DEBUG_INFO_BTF" in found["BTF"].cure
    assert found["BTF"].verdict == "limited" and "perf backend" in found["self-test"].detail


def test_hidden_kernel_symbols_only_limit():
    status, found = doctor(*hiding("/proc/kallsyms", by="--bind /dev/null"))
    assert status == 0 and found["kernel symbols"].verdict == "limited"


def test_a_pid_namespace_only_limits():
    status, found = doctor("unshare", "--pid", "--fork", "--mount-proc")
    assert status == 0 and "--pid=host" in found["pid namespace"].cure


def test_a_low_descriptor_limit():
    assert "ulimit" in doctor("prlimit", "--nofile=200")[1]["limits"].cure


def test_debuginfod_servers_are_counted_and_not_shown():
    _, found = doctor("env", "DEBUGINFOD_URLS=file:///secret-one  file:///secret-two ")
    assert "2 servers" in found["debuginfod"].detail and "secret" not in str(found)
