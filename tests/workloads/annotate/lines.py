"""Spends 87% of work()'s time on one line."""

from time import thread_time as now


def work():
    start = now()
    any(now() > start + 0.052 for _ in iter(int, 1))  # cool line
    any(now() > start + 0.4 for _ in iter(int, 1))  # hot line


work()
