"""What an embedding program changes while its collector runs: targets, labels and the rate."""

import contextlib
import re
import sys
from collections import Counter

import pytest

from harness import BUILD, MAIN, Background, Cgroup, Stack, compile_workload, scratch_dir, wait_for
from harness.container import Node, tenant
from harness.readers import pprof

RATE = 997
SPIN_MS = 150


class Embedder(Background):
    """tests/tools/embedder.c, which starts with no target."""

    def __init__(self, *args):
        super().__init__(BUILD / "tests/tools/embedder", RATE, *args)
        self.expect("ok")

    def __exit__(self, failure, *_):
        if not failure:
            self.process.stdin.close()
            assert self.wait() == 0
        self.kill()

    def ask(self, *words):
        self.send("\t".join(map(str, words)))
        return self.readline()

    def do(self, *words):
        assert self.ask(*words) == "ok"

    def save(self, format_name):
        path = scratch_dir() / "saved"
        self.do("save", format_name, path)
        return path

    def seen(self):
        """(labels, container, function) of the tenants' samples since the last time."""
        counts = Counter()
        for line in self.save("folded").read_text().splitlines():
            labels, rest = line.split(";", 1)
            stack = Stack.parse(rest)
            if stack.user and stack.user[-1].startswith("hot_"):
                assert stack.matches(*MAIN, stack.user[-1])
                counts[labels, rest.split(";")[0], stack.user[-1]] += int(line.split()[-1])
        assert all(count > SPIN_MS / 2 for count in counts.values()), counts
        return set(counts)

    def sampled(self, *tenants):
        """Has each spin, and gives the names of those that were sampled."""
        for each in tenants:
            each.spin()
        return {function.removeprefix("hot_") for _, _, function in self.seen()}


class Tenant(Background):
    def __init__(self, name, wrap=lambda *argv: argv):
        super().__init__(*wrap(tenant(f"hot_{name}")))
        self.expect("ready")

    def spin(self, milliseconds=SPIN_MS):
        self.send(str(milliseconds))
        self.expect("done")


def as_child(program):
    return ["sh", "-c", '"$0"; :', program]


def only_child(parent):
    with open(f"/proc/{parent.pid}/task/{parent.pid}/children") as children:
        return int(children.read())


def test_processes_are_added_and_removed_with_their_descendants():
    with Embedder() as embedder, Tenant("a") as a, Tenant("b", as_child) as b:
        assert embedder.sampled(a, b) == set()
        embedder.do("add", "process", a.pid)
        embedder.do("add", "alone", b.pid)
        assert embedder.sampled(a, b) == {"a"}
        embedder.do("add", "process", b.pid)
        embedder.do("remove", "process", a.pid)
        assert embedder.sampled(a, b) == {"b"}
        # A process stays a target for as long as any of the reasons holds.
        embedder.do("add", "process", only_child(b))
        embedder.do("remove", "process", only_child(b))
        assert embedder.sampled(a, b) == {"b"}
        embedder.do("add", "process", only_child(b))
        embedder.do("remove", "process", b.pid)
        embedder.do("add", "process", a.pid)
        assert embedder.sampled(a, b) == {"a", "b"}
        embedder.do("remove", "process", only_child(b))
        assert embedder.sampled(a, b) == {"a"}
        a.kill()
        embedder.do("remove", "process", a.pid)
        assert embedder.ask("remove", "process", a.pid).startswith("ENOENT ")
        assert embedder.ask("add", "process", a.pid).startswith("ESRCH ")


def test_containers_and_cgroups_are_added_and_removed():
    with Node() as node, Embedder(node.root) as embedder, contextlib.ExitStack() as stack:
        web = node.container(node.unique("web"), hot="hot_web")
        db = node.container(node.unique("db"), hot="hot_db")

        def sampled():
            for each in running:
                each.spin(SPIN_MS)
            return {container for _, container, _ in embedder.seen()}

        embedder.do("add", "container", web.name)
        running = [stack.enter_context(each.start()) for each in (web, db)]
        assert sampled() == {web.name}
        embedder.do("add", "container", db.name)
        embedder.do("add", "cgroup", web.cgroup)
        embedder.do("remove", "container", web.name)
        assert sampled() == {web.name, db.name}
        embedder.do("add", "cgroup", db.cgroup)
        embedder.do("remove", "cgroup", db.cgroup)
        embedder.do("remove", "cgroup", web.cgroup)
        assert sampled() == {db.name}
        embedder.do("remove", "container", db.name)
        assert sampled() == set()


def test_labels_hold_from_their_instant_and_the_nearest_wins():
    with Cgroup() as outer, Cgroup(parent=outer) as inner, Embedder() as embedder:
        embedder.do("add", "cgroup", outer.path)
        embedder.do("label", "machine", "", "zone=z,team=none")
        embedder.do("label", "cgroup", f"{outer.path}/", "team=outer")
        with Tenant("a", outer.wrap) as a, Tenant("b", inner.wrap) as b:
            b.spin()
            embedder.do("label", "cgroup", inner.path, "team=inner")
            embedder.do("label", "process", a.pid, "phase=1")
            a.spin()
            embedder.do("label", "process", a.pid, "phase=2")
            b.spin()
            embedder.do("label", "cgroup", inner.path, "")
            assert {(labels, function) for labels, _, function in embedder.seen()} == {
                ("team=outer,zone=z", "hot_b"),
                ("team=inner,zone=z", "hot_b"),
                ("phase=1,team=outer,zone=z", "hot_a"),
            }
            a.spin()
        traces = pprof(embedder.save("pprof"), "-traces", "-focus=hot_a")
        assert set(re.findall(r"(?m)^ *(phase|team|zone):  (.*)$", traces)) == {
            ("phase", "2"),
            ("team", "outer"),
            ("zone", "z"),
        }


def test_labels_for_a_thread_go_on_its_process_and_need_one_that_is_there():
    program = """if True:
        import threading, time
        thread = threading.Thread(target=threading.Event().wait, daemon=True)
        thread.start()
        print(thread.native_id, flush=True)
        input()
        end = time.process_time() + 0.1
        while time.process_time() < end:
            pass
    """
    with Embedder() as embedder, Background(sys.executable, "-c", program) as target:
        thread = int(target.readline())
        embedder.do("add", "process", target.pid)
        embedder.do("label", "process", thread, "team=db")
        embedder.save("folded")
        target.send("")
        target.wait()
        lines = embedder.save("folded").read_text().splitlines()
        assert {line.split(";")[0] for line in lines} == {"team=db"}
        target.kill()
        assert embedder.ask("label", "process", target.pid, "team=web").startswith("ESRCH ")
        embedder.do("label", "process", target.pid, "")


@pytest.mark.statistical
def test_a_changed_rate_does_not_keep_step_with_a_loop():
    loop = "taskset", "-c", 0, compile_workload("lockstep.c"), "time", 1_000_000, 800
    with Embedder() as embedder, Background("sh", "-c", 'read _; exec "$@"', "-", *loop) as target:
        embedder.do("add", "process", target.pid)
        embedder.do("rate", 1000)
        embedder.save("folded")
        target.send("")
        minor, major = map(int, target.readline().split())
        counts = Counter()
        for line in embedder.save("folded").read_text().splitlines():
            for name in {"minor", "major"} & set(line.rsplit(" ", 1)[0].split(";")):
                counts[name] += int(line.split()[-1])
    expected = counts.total() * minor / (minor + major)
    assert counts["minor"] == pytest.approx(expected, abs=4 * expected**0.5)


def test_a_resolver_names_a_container_which_makes_it_a_target():
    with Cgroup() as parent, Embedder() as embedder:
        name = parent.path.name
        (parent.path / f"named-{name}").mkdir()
        with Tenant("a") as a:
            (parent.path / f"named-{name}" / "cgroup.procs").write_text(str(a.pid))
            embedder.do("add", "container", name)

            def named():
                a.spin(5)
                return f";{name};" in embedder.save("folded").read_text()

            wait_for(named, "the resolver's second answer")
            a.spin()
            assert embedder.seen() == {("[unlabelled]", name, "hot_a")}


def cpu_milliseconds(path, function):
    top = pprof(path, "-top", "-sample_index=cpu", "-unit=ms")
    return float(re.search(rf"(?m)([\d.]+)ms +\S+ +{function}$", top)[1])


@pytest.mark.statistical
def test_time_is_weighed_rightly_across_a_change_of_rate():
    with Embedder() as embedder, Tenant("a") as a, Tenant("b") as b:
        embedder.do("add", "process", a.pid)
        embedder.do("add", "process", b.pid)
        a.spin(400)
        embedder.do("rate", 2503)
        b.spin(400)
        mixed = embedder.save("pprof")
        assert cpu_milliseconds(mixed, "hot_a") == pytest.approx(400, rel=0.25)
        assert cpu_milliseconds(mixed, "hot_b") == pytest.approx(400, rel=0.25)
        embedder.do("rate", 499)
        embedder.save("folded")
        a.spin(400)
        slow = embedder.save("pprof")
        assert cpu_milliseconds(slow, "hot_a") == pytest.approx(400, rel=0.25)
        assert f"Period: {10**9 // 499}\n" in pprof(slow, "-raw")
        assert embedder.ask("rate", 0).startswith("ERANGE ")
        assert embedder.ask("rate", 10**6).startswith("ERANGE ")
