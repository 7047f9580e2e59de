"""`make static`, in a guest's root directory that holds no library and no loader."""

import shutil

from harness import BUILD, MAIN, Stacks, compile_workload, scratch_dir
from harness.shipping import make


def test_the_static_command_needs_nothing_beside_it(guest):
    make("static")
    top = scratch_dir()
    shutil.copy(BUILD / "static/backdraft", top)
    shutil.copy(compile_workload("split.c", flags=["-static", "-g"]), top)
    (top / "etc").mkdir()
    (top / "etc/passwd").write_text("someone:x:1234:1234::/:/busybox\n")
    (top / "etc/nsswitch.conf").write_text("passwd: systemd files\ngroup: sss files\n")
    script = """
        ! /busybox find / -xdev -name '*.so*' | /busybox grep . || exit 1
        /backdraft record --backend bpf --user someone -o x.bdr -o x.html -- /split 1000
        /backdraft report x.bdr -o x.folded
        /backdraft report wide.folded -o - | /busybox grep -x 'main;work 3'
        /backdraft agent --listen localhost:7071 & agent=$!
        until /busybox wget -qO metrics 127.0.0.1:7071/metrics; do
            kill -0 $agent; /busybox sleep 0.5
        done 2>/dev/null
        kill $agent; wait $agent
        ! /backdraft agent --push otlp+http://127.0.0.1:4318 --check 2>refusal
    """
    (top / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (top / "wide.folded").write_text("main;work 3\n", encoding="utf-16")
    (top / "script").write_text(script)
    guest.shell(
        f"""
        mkdir /tmp/bare; cp -r {top}/. /busybox /tmp/bare; cd /tmp/bare
        unshare -m sh -ec 'for d in proc sys dev; do mount --mkdir --rbind /$d $d; done
            exec chroot . /busybox sh -e /script'
        cp x.folded x.html metrics refusal {top}; rm -r /tmp/bare
        """
    )
    stacks = Stacks.parse((top / "x.folded").read_text())
    stacks.within("sixty").assert_true_stack(*MAIN, "sixty")
    assert (top / "x.html").stat().st_size > 10_000
    assert "backdraft_samples_taken_total" in (top / "metrics").read_text()
    assert "static build" in (top / "refusal").read_text()
