"""crowd.py THREADS: so many threads block, half of them in each of two functions."""

import _thread
import os
import sys
import time


def even():
    arrived.release()
    time.sleep(3600)


def odd():
    arrived.release()
    time.sleep(3600)


# The threads start one by one, and on a busy machine each would queue for a CPU several times.
os.nice(-15)
arrived = _thread.allocate_lock()
arrived.acquire()
_thread.stack_size(1 << 17)
for number in range(int(sys.argv[1])):
    _thread.start_new_thread(odd if number % 2 else even, ())
    arrived.acquire()
print("ready", flush=True)
sys.stdin.read()
