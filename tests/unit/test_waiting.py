"""How `report` and the viewer rank waits and their causes, on a profile that is written by hand."""

import re

import pytest
from harness import Stacks, backdraft, scratch_dir
from harness.browser import Browser
from harness.profiles import EVENTS, JIT, KERNEL, USER, Frame, Line, Profile, Sample, Stack, Task
from harness.viewer import open_viewer, rows
from harness.wakers import ranking

SECOND = 10**6
MODULES = {"c": (USER, "/lib/libc.so.6"), "k": (KERNEL, "[kernel]"), "j": (JIT, "[java]")}
LOCK = "c:pthread_mutex_lock;k:futex_wait;k:[sleep]"
UNLOCK = "c:pthread_mutex_unlock;k:futex_wake"
READER = f"look_up;{LOCK};[woken by reader];look_up;{UNLOCK}"
WAITS = [  # thread, seconds, stack
    ("reader", 5, f"{READER};[handed on];[woken by keeper];rebuild;{UNLOCK}"),
    ("reader", 1, READER),
    ("reader", 4, "pause;c:usleep;k:[sleep];[woken by a timer];k:hrtimer_wakeup"),
    ("keeper", 8, "rebuild;c:usleep;k:[sleep];[woken by a timer];k:hrtimer_wakeup"),
    ("keeper", 2, "save;c:fsync;k:[I/O];[woken by kworker/0:1];k:end_io"),
    ("stuck", 10, f"take_both;{LOCK}"),
    ("pool", 10, "j:app.Pool.next;j:java.lang.Object.wait;c:pthread_cond_wait;k:[sleep]"),
    ("pool2", 10, "serve;c:epoll_wait;k:[sleep];[woken to exit];k:zap_other_threads"),
]


def frame(word):
    kind, module = MODULES.get(word[0] if word[1] == ":" else "", (USER, "/bin/app"))
    return Frame(kind, module, (Line(word[2:] if word[1] == ":" else word),))


@pytest.fixture(name="recording", scope="module")
def written_recording():
    tids, ends, samples = {}, {}, []
    for thread, seconds, text in WAITS:
        task = Task(tid=tids.setdefault(thread, 100 + len(tids)), comm=thread)
        ends[thread] = ends.get(thread, 0) + seconds * SECOND
        stack = Stack(tuple(map(frame, text.split(";"))))
        samples.append(Sample(ends[thread] * 1000, seconds * SECOND, stack, task))
    return Profile([EVENTS["off-cpu"]], samples, 11 * 10**9).write(scratch_dir() / "waits.bdr")


def test_the_last_waker_is_blamed_and_timers_are_not_ranked(recording):
    assert ranking(recording) == ["rebuild", "[woken by kworker/0:1]", "look_up"]
    text = backdraft("report", recording, "--wakers").stdout
    assert re.search(
        r"62.5% +5.00 s  rebuild  \[woken by keeper\]\n +5.00 s +waited in look_up", text
    )
    assert re.search(r"- +12.0 s  \[woken by a timer\]", text)


def test_a_wait_counts_for_the_programs_own_innermost_function(recording):
    table = backdraft("report", recording).stdout.split("Function\n")[1].split("\n\n")[0]
    own = {row.split()[-1] for row in table.split("\n") if row.split()[0] != "0%"}
    assert own - {"(--limit)"} == {
        *("look_up", "pause", "rebuild", "save", "take_both", "app.Pool.next_[j]", "serve")
    }


@pytest.mark.parametrize(
    "kind, threads", [("idle", {"pool", "pool2"}), ("active", {"reader", "keeper", "stuck"})]
)
def test_idle_threads_are_set_aside_and_a_deadlocked_one_is_not(recording, kind, threads):
    folded = backdraft("report", recording, "--threads", kind, "--format", "folded").stdout
    assert {stack.thread for stack in Stacks.parse(folded)} == threads
    assert "40.0% is in threads that only waited" in backdraft("report", recording).stdout


def test_another_kind_of_thread_is_refused(recording):
    result = backdraft("report", recording, "--threads", "busy")
    assert result.returncode == 2 and "choose active or idle" in result.stderr


def test_the_viewer_ranks_alike_and_hides_idle_threads_with_one_key(recording):
    path = recording.with_suffix(".html")
    assert backdraft("report", recording, "-o", path).returncode == 0
    with Browser() as browser, open_viewer(browser, path) as page:
        ranked = page.each("#function-rows .function", "e.textContent")
        assert ranked[:3] == ranking(recording)
        assert page.each("#function-rows .caused b", "e.textContent")[0] == "62.5%"
        assert "look_up" in page.text(".waiters")
        assert "pool" in rows(page)[1]
        page.press("w")
        assert sorted(rows(page)[1]) == ["keeper", "reader", "stuck"]
