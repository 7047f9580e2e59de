"""The packaged agent with the least privileges: as the DaemonSet runs it, and as the unit does."""

import json
import os
import shutil

import pytest

from harness import BACKDRAFT, MAIN, Stacks, compile_workload, require, scratch_dir
from harness.container import Node, labels_within, make_image, tenant
from harness.guest import quote
from harness.shipping import CAPABILITIES, daemon_set, holding, packages, run

TOKEN = "0123456789abcdef"
PRELUDE = f"""
    trap "sysctl -qw kernel.perf_event_paranoid=$(sysctl -n kernel.perf_event_paranoid)" EXIT
    sysctl -qw kernel.perf_event_paranoid=2
    get() {{ /early/wget -qO- --header 'Authorization: Bearer {TOKEN}' "127.0.0.1:7071/$1"; }}
    await_agent() {{ until get healthz >/dev/null 2>&1; do kill -0 $1; sleep 1; done; }}
"""


def unpacked():
    top = scratch_dir()
    run("dpkg-deb", "-x", packages()["backdraft"], top)
    return top


def mount(destination, kind, source, *options):
    return {"destination": destination, "type": kind, "source": str(source), "options": options}


def bundle_of(pod):
    """What a runtime makes of the pod, but for its network and its security policies."""
    (container,) = pod["containers"]
    context, bundle, secret = container["securityContext"], scratch_dir(), scratch_dir()
    image = make_image(unpacked() / "usr/bin/backdraft", "/usr/bin/backdraft")
    (secret / "token").write_text(TOKEN)
    mounts = [
        mount("/proc", "proc", "proc"),
        mount("/dev", "tmpfs", "tmpfs"),
        mount("/sys", "sysfs", "sysfs", "ro"),
        mount("/sys/fs/cgroup", "cgroup2", "cgroup2", "ro"),
    ]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for wanted in container["volumeMounts"]:
        volume, path = volumes[wanted["name"]], wanted["mountPath"]
        (image / path[1:]).mkdir(parents=True)
        access = "ro" if wanted.get("readOnly") else "rw"
        if volume.get("hostPath", {}).get("type") == "DirectoryOrCreate":
            mounts.append(mount(path, "tmpfs", "tmpfs", access))
        else:
            source = volume["hostPath"]["path"] if "hostPath" in volume else secret
            mounts.append(mount(path, "bind", source, "rbind", access))
    held = [f"CAP_{name}" for name in context["capabilities"]["add"]]
    namespaces = ["mount", "cgroup", "ipc", "uts"] + ["pid"] * (not pod["hostPID"])
    config = {
        "ociVersion": "1.0.0",
        "root": {"path": str(image), "readonly": context["readOnlyRootFilesystem"]},
        "process": {
            "args": ["/usr/bin/backdraft", *container["args"]],
            "cwd": "/",
            "user": {"uid": context["runAsUser"], "gid": 0},
            "capabilities": dict.fromkeys(["bounding", "permitted", "effective"], held),
            "noNewPrivileges": not context["allowPrivilegeEscalation"],
        },
        "mounts": mounts,
        "linux": {
            "namespaces": [{"type": kind} for kind in namespaces],
            "maskedPaths": ["/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"],
            "readonlyPaths": ["/proc/sys"],
        },
    }
    (bundle / "config.json").write_text(json.dumps(config))
    return bundle


def capabilities_in(status, kind):
    return int(status.split(f"{kind}:")[1].split()[0], 16).bit_count()


@pytest.fixture
def extra(kernel):
    """The capabilities that docs/fleet.md adds for this kernel."""
    return ["SYS_RESOURCE"] * kernel.startswith("5.10")


@pytest.mark.statistical
def test_the_agent_in_a_container_profiles_and_labels_its_siblings(guest, extra):
    pytest.importorskip("yaml")
    pod = daemon_set()["spec"]["template"]["spec"]
    pod["containers"][0]["securityContext"]["capabilities"]["add"] += extra
    bundle, out = bundle_of(pod), scratch_dir()
    with Node(guest=guest) as node:
        before = node.container("cart", hot="add_up", engine="containerd", pod="shop/cart-1")
        after = node.container("db", hot="look_up", engine="containerd", pod="shop/db-0")
        start = f"""
            mount --mkdir --bind {node.root}/run/containerd /run/containerd
            mkdir /sys/fs/cgroup{node.cgroup}/agent
            echo $$ > /sys/fs/cgroup{node.cgroup}/agent/cgroup.procs
            exec crun --root /run/agent --cgroup-manager disabled run --no-pivot \\
                --no-new-keyring --pid-file /run/agent.pid --bundle {bundle} agent
        """
        result = guest.shell(
            f"""{PRELUDE}
            coproc {quote(*before.command())}
            read -r _ <&${{COPROC[0]}}
            unshare -m sh -ec {quote(start)} & agent=$!
            await_agent $agent
            cat /proc/$(cat /run/agent.pid)/status
            nsenter -t $(cat /run/agent.pid) --all --root \\
                /usr/bin/backdraft list containers --json --host-root /host > {out}/listed
            echo 1000 >&${{COPROC[1]}}; read -r _ <&${{COPROC[0]}}
            {quote(*after.command(1000))}
            get 'snapshot?format=bdr' > {out}/all.bdr
            get 'snapshot?pod=shop/*' > {out}/shop.folded
            get 'debug/pprof/profile?seconds=1' > {out}/scraped.pb.gz
            kill $(cat /run/agent.pid); wait $agent
            """
        )
    assert capabilities_in(result.stdout, "CapBnd") == len(CAPABILITIES + extra)
    assert "perf backend" not in result.stderr and "namespace" not in result.stderr, result.stderr
    assert node.ours((out / "listed").read_text())["cart"]["pod"] == "cart-1"
    stacks = Stacks.parse((out / "shop.folded").read_text())
    for sibling, function in (before, "add_up"), (after, "look_up"):
        stacks.within(function).assert_true_stack(*MAIN, function)
        assert set(labels_within(out / "all.bdr", function)) == {sibling.labels}
    assert "do_syscall_64_[k]" in stacks.names()
    assert (out / "scraped.pb.gz").read_bytes().startswith(b"\x1f\x8b")


@pytest.mark.skipif("BACKDRAFT_SYSTEMD" not in os.environ, reason="slow: run `make test-systemd`")
@pytest.mark.parametrize("paranoid", [3, 2], ids=["as_packaged", "least"])
def test_the_unit_under_systemd(guest, paranoid):
    """systemd is the first process of a pid namespace, so the agent sees only that."""
    require("systemctl")
    top, units, out = unpacked(), scratch_dir(), scratch_dir()
    unit = (top / "lib/systemd/system/backdraft.service").read_text()
    unit = unit.replace("/usr/bin/", "/opt/usr/bin/").replace("/etc/", "/opt/etc/")
    (units / "backdraft.service").write_text(unit)
    (units / "sysinit.target").write_text("[Unit]\n")
    (units / "default.target").write_text("[Unit]\nWants=backdraft.service\n")
    shutil.copytree(top / "lib/systemd/system/backdraft.service.d", units / "backdraft.service.d")
    if paranoid == 2:
        (units / "backdraft.service.d/sys-admin.conf").unlink()
    (units / "backdraft.service.d/log.conf").write_text(
        "[Service]\nStandardOutput=append:/run/log\nRestart=no\nTimeoutStopSec=5m\n"
    )
    shutil.rmtree(top / "usr/share")
    boot = f"""
        mount --mkdir -t tmpfs tmpfs /opt; cp -r {top}/. /opt
        mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /tmp; mount -t tmpfs tmpfs /var/tmp
        mount --mkdir -t tmpfs -o mode=755 tmpfs /var/lib
        umount /sys/fs/cgroup; mount -t cgroup2 cgroup2 /sys/fs/cgroup
        export container=test SYSTEMD_UNIT_PATH=/opt/units SYSTEMD_GENERATOR_PATH=/opt/none
        exec /lib/systemd/systemd --log-target=kmsg --show-status=no
    """
    shutil.copytree(units, top / "units")
    shutil.copy(tenant("serve"), top / "tenant")
    result = guest.shell(
        f"""{PRELUDE}
        sysctl -qw kernel.perf_event_paranoid={paranoid}
        mkdir /sys/fs/cgroup/systemd-test
        (echo $BASHPID > /sys/fs/cgroup/systemd-test/cgroup.procs
            exec unshare --pid --cgroup --mount-proc --kill-child sh -ec {quote(boot)}) & outer=$!
        inside() {{ nsenter -t $(</proc/$outer/task/$outer/children) --all "$@"; }}
        until get healthz >/dev/null 2>&1; do
            sleep 2; kill -0 $outer
            if inside systemctl -q is-failed backdraft 2>/dev/null; then
                inside cat /run/log; exit 1
            fi
        done
        inside systemctl reload backdraft
        agent=$(inside systemctl show -P MainPID backdraft)
        inside sh -ec "cat /proc/$agent/status; mkdir -m 700 /tmp/closed; cp /opt/tenant /tmp/closed
            /tmp/closed/tenant 1000; kill -USR2 $agent
            until grep -q saved /run/log; do sleep 0.5; done
            cat /var/lib/backdraft/*.bdr >&3
            systemctl stop backdraft; systemctl show -p Result backdraft
            cat /run/log" 3>{out}/x.bdr
        echo 1 > /sys/fs/cgroup/systemd-test/cgroup.kill; wait
        until find /sys/fs/cgroup/systemd-test -depth -type d -delete; do sleep 0.5; done
        """,
        timeout=800,
    )
    assert "Uid:\t0" not in result.stdout and "Seccomp:\t2" in result.stdout
    assert capabilities_in(result.stdout, "CapBnd") == len(CAPABILITIES) + (paranoid > 2)
    assert "reloaded the settings" in result.stdout and "Result=success" in result.stdout
    assert "perf backend" not in result.stdout
    stacks = Stacks.parse(run(BACKDRAFT, "report", out / "x.bdr", "-o", "-"))
    stacks.within("serve").assert_true_stack(*MAIN, "serve")
    assert "do_syscall_64_[k]" in stacks.names()


def test_debians_default_asks_for_sys_admin(guest, extra):
    held = CAPABILITIES + extra
    before = "[ $(sysctl -n kernel.perf_event_paranoid) = 3 ]"
    args = "--backend", "bpf", "--", compile_workload("split.c"), 100
    refused = guest.record(*args, before=before, prefix=holding(held), check=False)
    assert refused.status == 125 and "CAP_SYS_ADMIN" in refused.stderr
    guest.record(*args, prefix=holding([*held, "SYS_ADMIN"]))
