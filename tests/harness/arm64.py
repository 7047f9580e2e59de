"""Programs for arm64, and a Debian arm64 guest to run them in after `make arm64`."""

import functools
import os
from pathlib import Path

from .build import BUILD, compile_workload, lacks, require, scratch_dir
from .guest import Guest, fetch_kernel, quote
from .oracles import judge

GCC = "aarch64-linux-gnu-gcc"
LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
SYSROOT = BUILD / "arm64-sysroot"
# The emulator's own algorithm for pointer authentication costs a fraction of the standard one.
CPU = "max,pauth-impdef=on"


@functools.cache
def _musl_specs():
    specs = (SYSROOT / "usr/lib/aarch64-linux-musl/musl-gcc.specs").read_text()
    path = scratch_dir() / "musl.specs"
    path.write_text(specs.replace("/usr/", f"{SYSROOT}/usr/"))
    return path


def cross_compile(*sources, command="gcc", **options):
    """As compile_workload(). `command` is gcc, musl-gcc or clang, and then any flags."""
    compiler, *flags = command.split()
    require(GCC)
    if compiler == "musl-gcc":
        flags = [f"-specs={_musl_specs()}", *flags]
    if compiler == "clang":
        require("ld.lld")
        flags = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", *flags]
    cc = "clang" if compiler == "clang" else GCC
    return compile_workload(*sources, flags=flags, cc=cc, **options)


def assert_every_step_is_true(command):
    """Steps through a program that `command` compiles, with no guest. Returns how many steps."""
    require("qemu-aarch64")
    # The emulator's own signal trampoline lies in no file, unlike the kernel's: raise nothing.
    program = cross_compile("unwind/tour.c", command=f"{command} -Draise=abs")
    emulator = ["qemu-aarch64", "-cpu", CPU, "-L", LIBRARIES.parent]
    counts, differences = judge("arm64/check_steps", *emulator, program)
    assert counts["status"] == 0 and counts["steps"] > 10000
    assert counts["wrong"] == counts["cut"] == 0, differences
    return counts["steps"]


class Arm64Guest(Guest):
    """Its /usr is the sysroot, which has bash, coreutils and the libraries."""

    BACKDRAFT = BUILD / "arm64" / "backdraft"

    def _prepare(self, kernel):
        require("apt-get", "qemu-system-aarch64", "cpio", "modprobe")
        if not os.access(self.BACKDRAFT, os.X_OK):
            lacks("the cross-build, from `make arm64`")
        series, _, pages = kernel.partition("-")
        return fetch_kernel(f"{series}-arm64{pages and '-'}{pages}")

    def _system(self):
        return SYSROOT / "usr/bin/busybox", {"/usr": SYSROOT.resolve() / "usr"}

    def _machine(self):
        argv = ["qemu-system-aarch64", "-machine", "virt", "-cpu", CPU]
        argv += ["-chardev", f"file,id=console,path={self._console}", "-chardev", "stdio,id=jobs"]
        return argv + ["-device", "pci-serial-2x,chardev1=console,chardev2=jobs"]

    def _last_options(self):
        # As in SteadyGuest, at 8 ns. An interrupt can then fall on any instruction, too.
        return ["-smp", 1, "-icount", "shift=3"]


def run_each(guest, commands, *options, **settings):
    """Records the values of a dict in turn, in one run. The samples by key, and the run."""
    directory = scratch_dir()
    names = {key: f"case{index}" for index, key in enumerate(commands)}
    lines = []
    for key, (program, *arguments) in commands.items():
        (directory / names[key]).symlink_to(program)
        lines.append(quote(directory / names[key], *arguments))
    run = guest.record(*options, "--", "bash", "-ec", "\n".join(lines), **settings)
    return {key: run.stacks.thread(name) for key, name in names.items()}, run
