"""Real containers, run by crun, with the cgroups and files that an engine would give them.

    with Node() as node:                  # Node(guest=guest) puts it in a guest
        web = node.container("web", hot="serve", engine="containerd", pod="shop/cart")
        run = record(*node.target, "--", *web.command(300))      # spins for 300 ms in serve()
        with web.start() as running:
            running.spin(300)

A node has a parent cgroup and a host root of its own, so a test sees and selects only what it
started. Container ids are random, and names should come from node.unique().
"""

import json
import re
import secrets
import shlex
import shutil
import subprocess
import uuid
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from .build import BUILD, compile_workload, require, scratch_dir
from .command import backdraft, record
from .process import Background

SCRIPT = ("bash", Path(__file__).with_name("container.sh"))
SECRET = "hunter2"
PROGRAM = "/app/tenant"

Labels = namedtuple("Labels", "cgroup id name pod namespace")


def labels_within(recording, function):
    """Counts the labels of the samples taken in `function`, in a .bdr file."""
    with open(recording) as file:
        output = subprocess.check_output([BUILD / "tests/tools/task_labels", function], stdin=file)
    return Counter(Labels(*line.split("\t")) for line in output.decode().splitlines())


def tenant(hot, **options):
    """workloads/container/tenant.c, with its hot function named `hot`."""
    flags = (f"-DHOT={hot}", *options.pop("flags", ()))
    return compile_workload("container/tenant.c", flags=flags, **options)


def inside(directory, path):
    """Where an absolute path lies under `directory`. Its parents are made."""
    place = directory / Path(path).relative_to("/")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def make_image(program, path=PROGRAM):
    """A root file system that holds `program` at `path`, with its libraries."""
    image = scratch_dir()
    image.chmod(0o755)
    for directory in ("proc", "dev", "sys"):
        (image / directory).mkdir()
    shutil.copy(program, inside(image, path))
    needed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", needed):
        shutil.copy(library, inside(image, library))
    return image


def mounted_versions():
    """Of "v1" and "v2", those that this machine can tell containers apart on."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    found = {"v2" for mount in mounts if mount[2] == "cgroup2"}
    return found | {"v1" for m in mounts if m[2] == "cgroup" and "pids" in m[3].split(",")}


def _docker(it):
    config = {"Name": f"/{it.name}", "Config": {"Env": [f"TOKEN={SECRET}"], "Labels": {}}}
    files = {f"var/lib/docker/containers/{it.id}/config.v2.json": config}
    return f"system.slice/docker-{it.id}.scope", files


def _podman(it):
    path = "var/lib/containers/storage/overlay-containers/containers.json"
    return f"machine.slice/libpod-{it.id}.scope", {path: [{"id": it.id, "names": [it.name]}]}


def _containerd(it):
    names = {"container-name": it.name, "sandbox-name": it.pod, "sandbox-namespace": it.namespace}
    config = {"annotations": {f"io.kubernetes.cri.{key}": name for key, name in names.items()}}
    path = f"run/containerd/io.containerd.runtime.v2.task/k8s.io/{it.id}/config.json"
    pod = f"kubepods.slice/kubepods-pod{it.pod_uid.replace('-', '_')}.slice"
    return f"{pod}/cri-containerd-{it.id}.scope", {path: config}


def _kubelet(it):
    link = f"var/log/containers/{it.pod}_{it.namespace}_{it.name}-{it.id}.log"
    return f"kubepods/burstable/pod{it.pod_uid}/{it.id}", {link: ""}


def _crun(it):
    return f"jobs/{secrets.token_hex(4)}", {}


# Each gives a container's cgroup, and its files under the host root.
ENGINES = {
    engine.__name__[1:]: engine for engine in (_docker, _podman, _containerd, _kubelet, _crun)
}


class Running(Background):
    """A started tenant. Leaving the `with` block ends the container as its engine would."""

    def __exit__(self, failure, *_):
        if not failure:
            self.stop()
        self.kill()

    def spin(self, milliseconds):
        self.send(str(milliseconds))
        self.expect("done")

    def stop(self):
        self.process.stdin.close()
        assert self.wait() == 0


class Container:
    """Made by Node.container(). It has pid and mount namespaces, and those in `namespaces`.

    `image` holds a program at `path`; by default, a tenant that spins in `hot`. `root` is
    "overlay", "overlay-mixed" (its upper layer is on tmpfs), "overlay-in-memory" (both are, and
    are new at each start) or "directory". With the engine "crun", crun makes the cgroup, and its
    own state is all that names the container. `cpus` is a limit. `pod` is NAMESPACE/NAME.
    `delay` is the seconds that crun waits between making the cgroup and starting the program.
    `binds` are the host's directories that it may read, and `environment` holds NAME=VALUE texts.
    """

    def __init__(
        self,
        node,
        name,
        *,
        hot="work",
        image=None,
        path=PROGRAM,
        engine="docker",
        pod="/",
        root=None,
        namespaces=(),
        cpus=None,
        delay=0,
        binds=(),
        environment=(),
    ):
        self.node, self.name, self.path, self.namespaces = node, name, str(path), namespaces
        self._delay, self._binds, self._environment = delay, binds, [*environment]
        self.id = name if engine == "crun" else secrets.token_hex(32)
        self.namespace, self.pod = pod.split("/")
        self.pod_uid = str(uuid.uuid5(uuid.NAMESPACE_URL, pod)) if self.pod else ""
        self.image = image or make_image(tenant(hot), path)
        below, self._files = ENGINES[engine](self)
        self.cgroup = f"{node.cgroup}/{below}"
        self.labels = Labels(self.cgroup, self.id, name, self.pod, self.namespace)
        self._settings = {
            "id": self.id,
            "cgroup": self.cgroup,
            "versions": node.versions,
            "managed": "yes" if engine == "crun" else "",
            "quota_us": round(cpus * 100_000) if cpus else "",
            # A guest's scratch directories cannot hold an upper layer.
            "root": root or ("overlay-in-memory" if node.guest else "overlay"),
            "image": self.image,
            "host_root": node.root,
        }

    def engine_files(self):
        """What its engine's files say, while it runs."""
        return "".join((self.node.root / path).read_text() for path in self._files)

    def _config(self, args):
        kinds = ("pid", "mount", *self.namespaces)
        linux = {"cgroupsPath": self.cgroup, "namespaces": [{"type": kind} for kind in kinds]}
        if "user" in kinds:
            ids = [{"containerID": 0, "hostID": 200_000, "size": 1000}]
            linux |= {"uidMappings": ids, "gidMappings": ids}
        sleep = {"path": "/bin/sleep", "args": ["sleep", str(self._delay)]}
        return {
            "ociVersion": "1.0.0",
            "hooks": {"createRuntime": [sleep] if self._delay else []},
            "root": {"path": "rootfs"},
            "process": {"args": [self.path, *map(str, args)], "cwd": "/", "env": self._environment},
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                *(
                    {
                        "destination": str(path),
                        "source": str(path),
                        "type": "bind",
                        "options": ["rbind", "ro"],
                    }
                    for path in self._binds
                ),
            ],
            "linux": linux,
        }

    def command(self, *args):
        """A command line that makes the container, runs it to its end and removes it."""
        bundle = scratch_dir()
        for directory in ("rootfs", "layers", "files", "view"):
            (bundle / directory).mkdir()
        (bundle / "config.json").write_text(json.dumps(self._config(args)))
        for path, content in self._files.items():
            inside(bundle / "files", f"/{path}").write_text(json.dumps(content))
        lines = [f"{key}={shlex.quote(str(value))}" for key, value in self._settings.items()]
        (bundle / "settings").write_text("\n".join([*lines, f"files=({shlex.join(self._files)})"]))
        return [*SCRIPT, "run", bundle]

    def start(self):
        """A tenant that waits for orders. Not in a guest."""
        running = Running(*self.command())
        running.expect("ready")
        return running


def script(*commands):
    """One command line that runs several in turn."""
    path = scratch_dir() / "script"
    path.write_text("".join(shlex.join(map(str, command)) + "\n" for command in commands))
    return ["bash", "-e", path]


class Node:
    """A context manager. Leaving it kills its containers and removes their cgroups.

    `versions` is where containers get cgroups: "v1", "v2" or "v1 v2"; by default, on all that are
    mounted. `options` tells backdraft the host root, and `target` also selects every container.
    """

    def __init__(self, versions=None, guest=None):
        require("crun", "unshare")
        if versions and not guest and not set(versions.split()) <= mounted_versions():
            pytest.skip(f"needs cgroup {versions}")
        self.versions, self.guest = versions or "v1 v2", guest
        self._token = secrets.token_hex(4)
        self.cgroup = f"/backdraft-test-{self._token}"
        self.root = scratch_dir()
        self.options = ("--host-root", self.root)
        self.target = ("--cgroup", self.cgroup, *self.options)

    def __enter__(self):
        self._run(*SCRIPT, "make", self.versions, self.cgroup)
        return self

    def __exit__(self, *_):
        self._run(*SCRIPT, "remove", self.cgroup)

    def _run(self, *argv):
        if self.guest:
            self.guest.run(*argv)
        else:
            subprocess.run(argv, check=True, timeout=60)

    def unique(self, name):
        """A name that nothing else on the machine has or begins with."""
        return f"{name}-{self._token}"

    def container(self, name="tenant", **options):
        return Container(self, name, **options)

    def record(self, *args, **options):
        """As harness.record(), wherever the node is."""
        return (self.guest.record if self.guest else record)(*args, **options)

    def ours(self, listing):
        """From the output of `list containers --json`, this node's containers by name."""
        rows = json.loads(listing)
        return {row["name"]: row for row in rows if row["cgroup"].startswith(self.cgroup + "/")}

    def list(self, *args):
        result = backdraft("list", "containers", "--json", *self.options, *args)
        assert result.returncode == 0, result.stderr
        return self.ours(result.stdout)
