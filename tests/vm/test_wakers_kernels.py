"""The wakers' hook loads on each kernel, tells timers from threads, and reaches the walks."""

from harness import WORKLOADS, compile_workload
from harness.pythons import python
from harness.wakers import TIMER, links_of, share_caused, sleeps


def test_a_lock_leads_to_its_holder_and_a_nap_to_a_timer(guest):
    causes = compile_workload("wakers/causes.c")
    run = guest.record("-e", "off-cpu", "--wakers", "--", causes, "lock", 5)
    assert share_caused(sleeps(run.stacks, "look_up"), "rebuild_index") > 0.5, run.stacks
    naps = sleeps(run.stacks, "write_log")
    assert {link.mark for stack in naps for link in links_of(stack)} == {TIMER}
    assert sleeps(run.stacks, "pool_worker").within("[woken to exit]").total


def test_wakers_have_python_frames(guest):
    program = (python("system"), WORKLOADS / "wakers/gil.py", "c")
    run = guest.record("-e", "off-cpu", "--wakers", "--", *program)
    assert share_caused(sleeps(run.stacks, "look_up"), "rebuild_index (gil.py)_[j]") > 0
