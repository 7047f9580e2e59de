"""Keeps small objects in one function and drops them in another. Prints the bytes that it kept."""

import sys

kept = [None] * 200_000


def churn():
    return len([str(number) * 9 for number in range(20_000)])


def keep(start):
    for index in range(start, start + 20_000):
        kept[index] = b"x" * (100 + index % 200)


for start in range(0, len(kept), 20_000):
    churn()
    keep(start)
print(sum(map(sys.getsizeof, kept)))
