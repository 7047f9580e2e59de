"""What an embedding program does to a whole machine, and so only in a guest."""

from harness import BUILD, scratch_dir
from harness.container import tenant


def test_the_machine_and_a_process_come_and_go_as_targets(guest):
    saved = scratch_dir()
    guest.shell(
        f"""
        coproc {BUILD}/tests/tools/embedder 499
        order() {{ local IFS=$'\\t'; echo "$*" >&3; read -r answer <&4; test "$answer" = ok; }}
        exec 3>&${{COPROC[1]}} 4<&${{COPROC[0]}}
        read -r answer <&4
        order label machine "" zone=z
        {tenant("before")} 200
        order add machine
        {tenant("during")} 200
        order remove machine
        {tenant("between")} 200
        order add process $$
        order rate 997
        {tenant("child")} 200
        order remove process $$
        {tenant("after")} 200
        order save folded {saved}/out
        """
    )
    lines = (saved / "out").read_text().splitlines()
    phases = "before", "during", "between", "child", "after"
    seen = [name for name in phases if any(f";main;{name}" in line for line in lines)]
    assert seen == ["during", "child"]
    assert all(line.startswith("zone=z;") for line in lines)
