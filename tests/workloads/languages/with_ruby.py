"""Runs Ruby inside Python: with a Python caller, and then in a thread that has none."""

import ctypes
import sys
import time

SECONDS = 0.15
SPINNER = f"""
def ruby_spin
  clock = Process::CLOCK_THREAD_CPUTIME_ID
  deadline = Process.clock_gettime(clock) + {SECONDS}
  i = 0
  (i += 1; i += 1 while i % 5000 > 0) while Process.clock_gettime(clock) < deadline
end
"""


def python_spin():
    deadline = time.thread_time() + SECONDS
    while time.thread_time() < deadline:
        sum(range(5000))


def call_ruby(ruby, code):
    ruby.rb_eval_string(code.encode())


def main(library):
    ruby = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    ruby.ruby_init()
    call_ruby(ruby, SPINNER)
    python_spin()
    call_ruby(ruby, "ruby_spin")
    call_ruby(ruby, "Thread.new { Thread.current.name = 'only Ruby'; ruby_spin }.join")


main(sys.argv[1])
