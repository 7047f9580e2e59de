"""A Debian kernel under QEMU, for what must not be done to the machine that runs the tests.

    def test_something(guest):            # tests/vm/conftest.py boots one for each kernel
        guest.shell("sysctl -w kernel.kptr_restrict=2")
        run = guest.record("-a", "--", compile_workload("split.c"), 500)

The guest sees the host's /usr, /etc, checkout and build read-only, and every scratch_dir()
read-write, all at their own paths. It caches what it reads, so give it a new file and not a
changed one. Its /tmp is its own, and it has no network. Its modules are under /kernel.
"""

import json
import lzma
import os
import platform
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from .build import (
    BACKDRAFT,
    BUILD,
    HOST_PORT,
    ROOT,
    compile_workload,
    lacks,
    require,
    run_dir,
    scratch_dir,
)
from .command import Recording
from .faults import require_invariant
from .process import Background

BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p")


def quote(*argv):
    return shlex.join(map(str, argv))


def fetch(script, *args):
    """Runs a script that unpacks a package of Debian's. If there is none, only CI fails."""
    command = [ROOT / "scripts/as-owner", ROOT / "scripts" / script, *args]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 3:
        lacks(f"a package from Debian's archive ({result.stderr.splitlines()[-1]})")
    assert result.returncode == 0, result.stderr


def fetch_kernel(name):
    """The directory of a kernel such as "6.1" or "6.12-rt", downloaded on first use."""
    directory = ROOT / "build" / "kernels" / name
    fetch("fetch-kernel", name, directory)
    return directory


def _boot_modules(kernel):
    """Each module that mounting the shares takes, after those that it depends on."""
    (release,) = (kernel / "lib/modules").iterdir()
    command = ["modprobe", "-d", kernel, "-S", release.name, "--show-depends", "-a", *BOOT_MODULES]
    lines = subprocess.check_output(command, text=True).splitlines()
    return dict.fromkeys(Path(line[7:].strip()) for line in lines if line.startswith("insmod "))


def _make_initramfs(kernel, busybox, shares):
    tree = scratch_dir()
    tree.chmod(0o755)
    shutil.copy(busybox, tree)
    shutil.copy(Path(__file__).with_name("guest-init.sh"), tree / "init")
    (tree / "shares").write_text("".join(f"{t} {access} {at}\n" for t, access, _, at in shares))
    (tree / "modules").mkdir()
    for order, module in enumerate(_boot_modules(kernel)):
        with (lzma.open if module.suffix == ".xz" else open)(module, "rb") as content:
            (tree / "modules" / f"{order:02}.ko").write_bytes(content.read())
    archive = scratch_dir() / "initramfs"
    subprocess.run(f"find . | cpio -o --quiet -H newc >{archive}", shell=True, cwd=tree, check=True)
    return archive


def _shares(kernel, system):
    """(tag, access, host directory, guest directory), with parents before what lies in them."""
    read_only = {ROOT} | ({BUILD} if BUILD.is_dir() else set())
    shares = [("ro", directory, at) for at, directory in system.items()]
    shares += [("ro", path, path) for path in sorted(read_only)]
    shares += [("ro", kernel, "/kernel"), ("rw", run_dir(), run_dir())]
    return [(f"share{index}", *share) for index, share in enumerate(shares)]


def _compile_for_guest(request):
    """Answers compile_workload() in a guest. After an empty answer, it tries for itself."""
    try:
        return str(compile_workload(*request.pop("sources"), **request))
    except AssertionError:
        return ""


class Guest:
    """A context manager. It boots at the first job, and again after one that hung or crashed.

    `kernel` is a series such as "6.1", with "-rt" for its real-time build or "-full" for
    preempt=full.
    """

    BACKDRAFT = BACKDRAFT

    def __init__(self, kernel="6.1", arguments=""):
        self._kernel = self._prepare(kernel.removesuffix("-full"))
        self._arguments = arguments + (" preempt=full" if kernel.endswith("-full") else "")
        self._console = scratch_dir() / "console"
        self._qemu = None

    def _prepare(self, kernel):
        """The kernel's directory. Another architecture overrides this and the next two."""
        if platform.machine() != "x86_64":
            pytest.skip("the guest runs the host's programs, and is an x86-64 machine")
        require("apt-get", "qemu-system-x86_64", "busybox", "cpio", "modprobe")
        return fetch_kernel(kernel)

    def _system(self):
        """A static busybox, and the host's directory for each of the guest's."""
        return shutil.which("busybox"), {"/etc": "/etc", "/usr": "/usr"}

    def _machine(self):
        """The emulator, with two serial ports: for the console, and for jobs."""
        return ["qemu-system-x86_64", "-serial", f"file:{self._console}", "-serial", "stdio"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.power_off()

    def power_off(self):
        if self._qemu:
            self._qemu.kill()
        self._qemu = None

    def console(self):
        """The kernel's messages so far."""
        return self._console.read_text(errors="replace") if self._console.exists() else ""

    def last_words(self):
        return self.console()[-6000:]

    def assert_no_warning_since(self, console):
        messages = self.console().removeprefix(console)
        assert not re.search(r"\] (BUG|WARNING|Oops):", messages), messages

    def _boot(self):
        busybox, system = self._system()
        shares = _shares(self._kernel, system)
        argv = [*self._machine(), "-accel", "tcg", "-smp", 2, "-m", 2048, "-no-reboot"]
        argv += ["-nodefaults", "-display", "none", "-kernel", self._kernel / "vmlinuz"]
        argv += ["-initrd", _make_initramfs(self._kernel, busybox, shares)]
        # On a busy host, the boot's checks of the timers can fail for no fault of theirs.
        options = "console=ttyS0 loglevel=5 panic=-1 no_timer_check tsc=reliable cryptomgr.notests"
        argv += ["-append", f"{options} {self._arguments}"]
        for tag, access, directory, _ in shares:
            share = f"local,path={str(directory).replace(',', ',,')},mount_tag={tag}"
            share += ",security_model=none,multidevs=remap"
            argv += ["-virtfs", share + (",readonly=on" if access == "ro" else "")]
        self._qemu = Background("setpriv", "--pdeathsig", "KILL", *argv, *self._last_options())
        assert self._reply(timeout=300) == "ready"

    def _last_options(self):
        """For the emulator. They override the others."""
        return []

    def _reply(self, timeout):
        line = ""
        try:
            if select.select([self._qemu.process.stdout], [], [], timeout)[0]:
                line = self._qemu.readline().strip()
        finally:
            if not line:
                self.power_off()
        require_invariant(
            line, f"the guest died or was silent for {timeout} s\n{self.last_words()}"
        )
        return line

    def shell(self, script, check=True, timeout=600, cwd=None):
        """Runs a bash script under `set -e`, as root; a subprocess.CompletedProcess.

        What the script leaves running is killed. It starts in a scratch directory of its own.
        """
        if not self._qemu:
            self._boot()
        job = scratch_dir()
        opening = f"set -e\nexport {HOST_PORT}=/dev/ttyS1\n{quote('cd', cwd or job)}"
        (job / "script").write_text(f"{opening}\n{script}\n")
        self._qemu.send(str(job))
        while (reply := self._reply(timeout)).startswith("{"):
            self._qemu.send(_compile_for_guest(json.loads(reply)))
        status = int(reply)
        out, err = ((job / name).read_text(errors="replace") for name in ("stdout", "stderr"))
        assert status == 0 or not check, f"exit status {status} of\n{script}\n{out}{err}"
        return subprocess.CompletedProcess(script, status, out, err)

    def run(self, *argv, env=None, **options):
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        return self.shell(quote("env", *variables, *argv), **options)

    def record(self, *args, before="", prefix=(), check=True, **options):
        """As harness.record(). `before` is a script that runs first, in the same shell."""
        directory = scratch_dir()
        paths = directory / "out.folded", directory / "stats.json"
        command = quote(
            *prefix, self.BACKDRAFT, "record", "-o", paths[0], "--stats", paths[1], *args
        )
        result = self.shell(f"{before}\n{command}", check=False, **options)
        files = (path.read_bytes() if path.exists() else None for path in paths)
        recording = Recording.parse(result.returncode, result.stdout, result.stderr, *files)
        return recording.check() if check else recording


class SteadyGuest(Guest):
    """One CPU, whose clock goes by the instructions that it runs: 2 ns for each.

    So a workload gets as many samples as its CPU time says, however slow or busy the host is.
    """

    def _last_options(self):
        return ["-smp", 1, "-icount", "shift=1"]


def kernels():
    """Those to test on: $BACKDRAFT_KERNELS, which `make test-vm` sets from KERNELS."""
    return os.environ.get("BACKDRAFT_KERNELS", "6.1").split()
