"""Text of the kinds that the kernel, container runtimes and people write."""

import json
import struct

ID = "0123456789abcdef" * 4
POD = "11111111-2222-3333-4444-555555555555"

MAPS = """\
55d000000000-55d000001000 r-xp 00001000 fd:01 1234       /usr/bin/my app (deleted)
7f0000000000-7f0000001000 rw-p 00000000 00:00 0
7ffc00000000-7ffc00002000 r-xp 00000000 00:00 0          [vdso]
"""
KALLSYMS = """\
ffffffff81000000 T _stext
ffffffff81000400 t helper
ffffffff81001000 T _etext
ffffffff81002000 t fill_super\t[ext4]
ffffffff81003000 t bpf_prog_1234_run\t[bpf]
ffffffff81003800 t ftrace_trampoline\t[__builtin__ftrace]
"""
FORMAT = """\
ID: 77
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:char comm[4];\toffset:0;\tsize:4;\tsigned:0;
\tfield:int dfd;\toffset:0;\tsize:8;\tsigned:1;
\tfield:const void * buf[2];\toffset:0;\tsize:16;\tsigned:0;
\tfield:__data_loc char[] path;\toffset:4;\tsize:4;\tsigned:0;
\tfield:__rel_loc s16[] steps;\toffset:8;\tsize:4;\tsigned:1;
"""
MOUNTS = """\
31 25 0:30 / /sys/fs/cgroup/uni\\040fied rw - cgroup2 cgroup2 rw
32 25 0:30 /a /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct
33 25 0:30 /../.. /host/cpu rw - cgroup cgroup rw,cpu,cpuacct
"""
STATUS = "Name:\tapp\nUid:\t0\t7\t0\nGid:\t0\t7\t0\nNStgid:\t9\t1\nVmSize:\t12 kB\nSigCgt:\t04\n"


def _files(*contents):
    return b"\n--\n".join(each.encode() if isinstance(each, str) else each for each in contents)


def proc_text():
    notes = struct.pack("<III4s8s", 4, 8, 3, b"GNU", b"build id")
    yield b"m" + _files(MAPS)
    yield b"k" + _files(KALLSYMS, "ext4 4096 1 - Live 0xffffffff81002000 (E)\n", notes)
    yield b"t" + _files(FORMAT, struct.pack("<4s4H8s", b"app", 12, 4, 4, 4, b"/a\x1b\0\xff\xff\1"))
    yield b"i" + _files("4:cpu,cpuacct:/a\n1:name=systemd:/\n0::/a\n", MOUNTS)
    process = ("7 (a) (b) S 1 7 7", STATUS, STATUS, "A=b\0", "java\0-Xmx1g\0", "monotonic 100 5\n")
    yield b"p" + _files(*process)
    yield b"p" + _files(*process[:-1], f"monotonic {2**63 - 1} {2**63 - 1}\n")
    yield b"u" + _files(
        "50000 100000\nusage_usec 9\nnr_periods 3\nnr_throttled 1\nthrottled_usec 5\ntotal=4\n"
    )


def cgroup_path():
    pod = {"io.kubernetes.pod.name": "cart", "io.kubernetes.cri.container-type": "sandbox"}
    bundle = json.dumps({"annotations": pod})
    slices = f"/kubepods.slice/kubepods-burstable-pod{POD.replace('-', '_')}.slice"
    yield _files(f"{slices}/cri-containerd-{ID}.scope")
    yield _files(f"/kubepods/pod{ID[:32]}/a.slice:crio:{ID}", "", bundle)
    yield _files(f"/docker/{ID}", json.dumps({"Name": "/web", "Config": {"Labels": {}}}))
    yield _files(f"/docker/{ID}", *[""] * 4, '{"data-root": "/data"}', '{"Name": "/web"}')
    yield _files(f"/user@7.service/libpod-{ID}.scope", "u:x:7:7::/home/u:/bin/sh\n", "{}")
    yield _files("/default/web", bundle)
    yield _files("/machine.slice/machine-my\\x2dbox.scope/payload")
    yield _files("/lxc.payload.box/buildkit/" + "a1" * 12 + "z")


def settings():
    yield _files(
        "\ufeff# comment\nwindow = 10m\nwindow-size = 1.5G # more\nno-dwarf = true\nlast='30s'\n"
        "trigger = cpu>80.5%\ntrigger = oom\ntrigger = page-faults\nafter = 500ms\n"
        "snapshot-ending = .pb.gz\ndebug-dir = /debug\n"
    )
    yield _files(
        "pid = 1,2 3\ncgroup = /a\npod = shop/*\nevent = wall,cpu/event=1,umask=2/u\n"
        "frequency = 499\ncpu-idle = all\nbackend = perf\nstack-limit = 64K\n"
    )
    # With no rate given, the first file to be read would be the kernel's limit on it.
    rate = "frequency = 97\n"
    yield _files(rate + "listen = [::]:7071\ntoken-file = t\nallow-host = a", "0123456789abcdef\n")
    push = rate + "push = otlp+http://[::1]:4318/\npush = http://localhost:4040\n"
    yield _files(
        push + "push-tenant = t\npush-basic-auth-file = a\npush-headers-file = h\n",
        "user:password\n",
        "# comment\nX-Key: value\n",
    )
    yield _files(push + "push-token-file = t\npush-interval = 1m\npush-label = a.b=c", "token\n")
