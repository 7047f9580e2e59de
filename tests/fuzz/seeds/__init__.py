"""Makes each target's seeds. A function of the target's name yields them, as bytes."""

from . import binaries, dotnet, go, java, jit, labels, memory, profiles, records, ruby, text

# In the order in which `make fuzz` runs them, each with the size of its largest input.
TARGETS = {
    "elf": (binaries.elf, 16384),
    "recording": (profiles.recording, 4096),
    "eh_frame": (binaries.eh_frame, 8192),
    "go_table": (go.go_table, 4096),
    "perf_records": (records.perf_records, 2048),
    "proc_text": (text.proc_text, 2048),
    "settings": (text.settings, 1024),
    "cgroup_path": (text.cgroup_path, 1024),
    "folded": (profiles.folded, 1024),
    "pprof": (profiles.pprof, 4096),
    "perf_script": (profiles.perf_script, 2048),
    "python_table": (memory.python_table, 772),
    "spe": (records.spe, 4096),
    "machine_code": (binaries.machine_code, 1024),
    "demangle": (binaries.demangle, 512),
    "expression": (binaries.expression, 256),
    "perf_map": (jit.perf_map, 8192),
    "walks": (memory.walks, 32768),
    "labels": (labels.labels, 8192),
    "jitdump": (jit.jitdump, 8192),
    "dotnet_assembly": (dotnet.assembly, 73728),
    "dotnet_memory": (dotnet.memory, 32768),
    "ruby_anchors": (ruby.ruby_anchors, 2048),
    "hotspot": (java.hotspot, 32768),
}


def write_seeds(target, directory):
    """Returns the paths of the files."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(TARGETS[target][0]()):
        paths.append(directory / f"seed-{number}")
        paths[-1].write_bytes(seed)
    return paths
