"""node.py [SECONDS]: what a sample of a warm Node costs, beside one of a C program with as many
frames. The figures are for docs/languages/node.md. Run as root.
"""

import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path[0] = str(HERE.parent)
from bench.java import cost_of  # noqa: E402
from harness import compile_workload  # noqa: E402
from harness.nodejs import nodejs  # noqa: E402

# Without inlining, each call has a frame of its own, as in the C program.
BUILDS = {"optimized": "24 --no-turbo-inlining --no-maglev", "interpreted": "24 --jitless"}


# Node's own frames around the script's, with its builtins, beyond those that the C program has.
OWN_FRAMES = 32


def main(seconds):
    commands = {"C": [compile_workload(HERE / "deep.c")]}
    commands |= {name: [*nodejs(build), HERE / "deep.js"] for name, build in BUILDS.items()}
    for depth in 50, 130:
        for name, command in commands.items():
            calls = depth if name == "C" else depth - OWN_FRAMES
            own, gap = cost_of([*command, calls], 4999, seconds, warming=10)
            print(f"{depth:3} frames, {name:11}: agent {own:.1f} µs, gap {gap:.1f} µs")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
