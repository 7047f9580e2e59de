"""scenes.py SCENE [ARGUMENT...]: programs whose true stacks are known, for CPython 3.8 and later.

It imports little, so that it starts quickly and needs few files in a container.
"""

import os
import sys
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(1000):
            pass


def library(path, keep_gil=True):
    import ctypes

    loaded = (ctypes.PyDLL if keep_gil else ctypes.CDLL)(path)
    loaded.native_caller.argtypes = [ctypes.py_object]
    loaded.native_spoiler.argtypes = [ctypes.c_uint64, ctypes.c_uint64, ctypes.c_int]
    return loaded


def in_threads(*functions):
    import threading

    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def sixty():
    spin(0.06)


def thirty():
    spin(0.03)


def ten():
    spin(0.01)


def split():
    for _ in range(8):
        sixty()
        thirty()
        ten()


def brief():
    spin(0.035)


def lines():
    spin(0.15)  # three quarters
    spin(0.05)  # one quarter


def innermost(native):
    native.native_spin(100)


def called_back(native):
    spin(0.1)
    native.native_caller(lambda: innermost(native))


def through_c(path):
    native = library(path)
    native.native_caller(lambda: called_back(native))


def echo():
    for _ in range(300):
        pass


def hot(path):
    """Calls C, and is called back, so often that the JIT compiles both sides."""
    call, end = library(path).native_caller, time.thread_time() + 0.3
    while time.thread_time() < end:
        for _ in range(100):
            call(echo)


def foreign(path):
    """Goes through generated code that is not CPython's, though it looks like a trampoline."""
    import ctypes
    import mmap

    code = mmap.mmap(-1, 1 << 16, mmap.MAP_PRIVATE, mmap.PROT_WRITE | mmap.PROT_EXEC)
    code.write(bytes.fromhex("55 4889e5 ffd1 5d c3"))
    kind = ctypes.PYFUNCTYPE(None, *[ctypes.c_int] * 3, ctypes.c_void_p)
    kind(ctypes.addressof(ctypes.c_char.from_buffer(code)))(60, 0, 0, library(path).native_spin)


def generator():
    for _ in range(10):
        yield spin(0.01)


def delegate():
    yield from generator()


async def inner_task():
    import asyncio

    for _ in range(10):
        spin(0.01)
        await asyncio.sleep(0)


async def outer_task():
    await inner_task()


class Built:
    def __init__(self):
        spin(0.1)


def größe_函数():
    spin(0.1)


def kinds():
    import asyncio

    list(delegate())
    asyncio.run(outer_task())
    Built()
    größe_函数()


def with_gil():
    spin(0.2)


def rival():
    spin(0.2)


def threads(path):
    native = library(path, keep_gil=False)

    def without_gil():
        native.native_spin(200)

    in_threads(with_gil, without_gil)


def named():
    """Each thread has its name before it starts, and keeps its attributes in another way."""
    import threading

    class Crowded(threading.Thread):
        def __init__(self, **arguments):
            for number in range(40):
                setattr(self, f"attribute{number}", number)
            super().__init__(**arguments)

    class Slotted(threading.Thread):
        __slots__ = ("slot",)

    def renamed():
        threading.current_thread().name = "second name"
        worker()

    def misnamed():
        threading.current_thread()._name = b"no string, but as long as one" * 4
        ten()

    threads = [
        threading.Thread(target=with_gil, name="a name of more than fifteen bytes"),
        threading.Thread(target=renamed, name="first name"),
        Crowded(target=brief, name="größe 函数"),
        Slotted(target=thirty, name="slotted"),
        threading.Thread(target=sixty, name="with a dictionary"),
        threading.Thread(target=misnamed),
    ]
    vars(threads[-2])
    for thread in threads:
        thread.start()
        thread.join()
    spin(0.01)


def contend():
    in_threads(with_gil, rival, nap)


def nap():
    time.sleep(0.3)


def worker():
    spin(0.1)


def forks():
    for _ in range(2):
        if not os.fork():
            worker()
            os._exit(0)
    os.wait()
    os.wait()


def short_nap():
    time.sleep(0.00001)


def long_nap():
    time.sleep(0.001)


def naps():
    for _ in range(500):
        short_nap()
        long_nap()


def blocked():
    print("ready", flush=True)
    sys.stdin.readline()


def serve():
    in_threads(blocked)
    worker()


def descend(depth):
    return descend(depth - 1) if depth > 1 else spin(0.1)


def deep(depth):
    sys.setrecursionlimit(10000)
    descend(int(depth))


def reuse():
    """Each function takes the memory of the one before, and calls a witness to its own name."""
    for turn in range(200):
        scope = {"witness": (even_witness, odd_witness)[turn % 2]}
        name = ("even", "odd_")[turn % 2]
        exec(f"def {name}{turn:03}(): witness()", scope)
        scope[f"{name}{turn:03}"]()
        scope.clear()


def even_witness():
    spin(0.002)


def odd_witness():
    spin(0.002)


def victim(native, damage, offset):
    import ctypes

    def word(address):
        return ctypes.c_uint64.from_address(address).value

    code, frame = id(victim.__code__), id(sys._getframe())
    if sys.version_info >= (3, 11):
        frame = word(frame + object.__basicsize__ + 8)
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    address, value = {
        "no_thread": lambda: (ctypes.pythonapi.PyThreadState_Get() + offset, 8),
        "cycle": lambda: (frame + offset, frame),
        "wild_caller": lambda: (frame + offset, 8),
        "no_code": lambda: (frame + offset, id(damage)),
        "wild_name": lambda: (code + offset, 8),
        "huge_table": lambda: (word(code + offset) + object.__basicsize__, 2**62),
    }[damage]()
    native.native_spoiler(address, value, 150)


def spoil(path, damage, offset):
    victim(library(path), damage, int(offset))


globals()[sys.argv[1]](*sys.argv[2:])
