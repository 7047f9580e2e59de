"""Readers queue for the GIL. `gil.py c` holds it in a call to C, and `gil.py python` in a loop.

With `python` the loop's function releases it at its end. With `late` the next function does.
"""

import ctypes
import sys
import threading
import time

with_gil = ctypes.PyDLL(None)
done = False


def look_up():
    time.sleep(0.002)


def reader():
    while not done:
        look_up()


def rebuild_index():
    if sys.argv[1] == "c":
        with_gil.usleep(40_000)
        return
    end = time.monotonic() + 0.04
    while time.monotonic() < end:
        pass
    if sys.argv[1] == "python":
        time.sleep(0)


def write_log():
    time.sleep(0.04)


readers = [threading.Thread(target=reader, name="reader") for _ in range(4)]
for thread in readers:
    thread.start()
for _ in range(20):
    rebuild_index()
    write_log()
done = True
for thread in readers:
    thread.join()
