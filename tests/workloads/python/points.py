"""points.py LIBRARY: at each of some points, prints its own traceback and calls native_mark."""

import asyncio
import ctypes
import json
import sys
import threading
import traceback

native = ctypes.PyDLL(sys.argv[1])
native.native_caller.argtypes = [ctypes.py_object]


def show():
    frames = list(traceback.walk_stack(sys._getframe(1)))[::-1]
    codes = [(frame.f_code, line) for frame, line in frames]
    print(json.dumps([[getattr(c, "co_qualname", c.co_name), c.co_filename, n] for c, n in codes]))


def point():
    show() or native.native_mark()


def nothing():
    pass


class Shape:
    def __init__(self):
        point()

    @property
    def area(self):
        return point()

    def __getitem__(self, index):
        return [point() for _ in range(1)]


def generator():
    yield point()


def delegate():
    yield from generator()


async def task():
    await asyncio.sleep(0)
    point()


def handler():
    try:
        raise KeyError
    except KeyError:
        point()


def recurse(depth):
    return recurse(depth - 1) if depth else point()


def hot():
    """The last call is made by compiled code, if there is a JIT."""
    for call in [nothing] * 20_000 + [point]:
        native.native_caller(call)


def everywhere():
    shape = Shape()
    shape.area
    shape[0]
    list(delegate())
    asyncio.run(task())
    handler()
    recurse(40)
    sorted([0], key=lambda _: point())
    hot()


everywhere()
thread = threading.Thread(target=everywhere)
thread.start()
thread.join()
