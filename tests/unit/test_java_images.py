"""Java's frames in generated memory images, and in a real JVM that is stepped through."""

import random
import subprocess

import pytest

from harness import scratch_dir
from harness.build import BUILD
from harness.java import RELEASES, SERVER, assert_tour, jdk, replay, tour_command
from harness.jvm_image import CODE, DATA, STACK, Arm64, Jvm, X86_64, words
from harness.languages import versions

OUTER = ["call_stub :0", "shop.Main.main shop/Main.java:31"]
INLINED = ["shop.Cart.total shop/Cart.java:21", "shop.Item.price shop/Item.java:7"]
STUB, UNNAMED = "vtable chunks :0", "[java] :0"
WHOLE = ["whole", "", *OUTER, *INLINED, STUB]
TOOLS = {X86_64: "tools/replay_java", Arm64: "tools/replay_java.arm64"}

every_layout = pytest.mark.parametrize("release", [8, 17, 25])
every_machine = pytest.mark.parametrize("machine", TOOLS, ids=lambda it: it.__name__)


def walk(*jvms):
    """The last of the samples that are taken as the JVM goes through these states."""
    return replay(*(jvm.image() for jvm in jvms), tool=TOOLS[jvms[0].machine])[0][-1]


@every_layout
@every_machine
def test_every_instruction_of_a_compiled_method_leads_to_its_callers(release, machine):
    for offset, size, has_record in machine.steps:
        ending, _, *frames = walk(Jvm(release, machine).stop_at(offset, size, has_record))
        own = INLINED if offset == machine.body else ["shop.Cart.total shop/Cart.java:0"]
        assert (ending, frames) == ("whole", OUTER + own), offset


@every_layout
@every_machine
def test_a_deoptimized_frame_keeps_its_place(release, machine):
    assert walk(Jvm(release, machine).stop_in_callee()) == WHOLE
    jvm = Jvm(release, machine).stop_in_callee(machine.handler)
    jvm.write(jvm.caller_sp - 24, words(jvm.code + machine.returns))
    assert walk(jvm) == WHOLE


@every_machine
def test_the_jump_over_the_entry_of_a_retired_method_is_seen_through(machine):
    jvm = Jvm(17, machine)
    if machine is X86_64:
        # A jump over `sub $24,%rsp`, and then `mov %rbp,16(%rsp)`.
        jvm.write(jvm.code, bytes.fromhex("e900f0ffff 0000 48896c2410 90 9090 c3"))
        jvm.stop_at(7, 32, False)
    else:
        jvm.write(jvm.code, bytes.fromhex("00100014"))
        jvm.stop_at(8, 32, False)
    assert walk(jvm)[:4] == ["whole", "", *OUTER]


def elsewhere(release):
    """A sample that does not touch the compiled method."""
    jvm = Jvm(release).stop_at(0, 0, False)
    jvm.registers[jvm.machine.pc] = jvm.interpreter
    return jvm


@every_layout
def test_code_that_may_have_replaced_the_sampled_code_is_unnamed(release):
    def successor():
        return Jvm(release, compiled="other", compile_id=6).stop_in_callee()

    for before in Jvm(release), elsewhere(release):
        assert walk(before, successor().collect())[:5] == ["whole", "", *OUTER, UNNAMED]
    assert "shop.Cart.other shop/Cart.java:21" in walk(elsewhere(release), successor())
    later = [successor().collect()] * 2
    assert "shop.Cart.other shop/Cart.java:21" in walk(Jvm(release), *later)


@every_layout
def test_a_method_that_was_read_after_its_unloading_lends_its_name_to_no_other(release):
    dead = Jvm(release).stop_in_callee().collect()
    later = [Jvm(release, compiled="other", compile_id=6).stop_in_callee().collect()] * 2
    assert "shop.Cart.other shop/Cart.java:21" in walk(dead, *later)


@every_layout
def test_code_that_was_seen_before_and_after_is_named_whatever_was_freed(release):
    assert walk(Jvm(release).stop_in_callee(), Jvm(release).stop_in_callee().collect()) == WHOLE


def test_a_method_that_may_have_replaced_the_sampled_one_is_unnamed():
    jvm = elsewhere(17).collect()
    jvm.memory[DATA] = jvm.memory[DATA].replace(b"shop/Main", b"shop/Twin")
    assert walk(elsewhere(17), jvm) == ["whole", "", OUTER[0], UNNAMED]


def test_a_jvm_that_has_ended_keeps_the_names_that_were_read():
    jvm = Jvm().stop_in_callee()
    assert replay(jvm.image(), jvm.image(has_ended=True))[0] == [WHOLE, WHOLE]
    unread = replay(elsewhere(17).image(), Jvm().image(has_ended=True))[0][1]
    assert unread == ["unreadable_stack", "", UNNAMED]


def test_an_unknown_release_gives_one_notice():
    jvm = Jvm(25)
    jvm.set(0, "Abstract_VM_Version", _vm_major_version=31)
    lines, notices = replay(jvm.image(), jvm.image())
    assert notices.count("the frames of Java 31 cannot be read") == 1
    assert [line[2:] for line in lines] == [[], []]


def blob(**values):
    return lambda jvm: jvm.set(jvm.nmethod, "CodeBlob", **values)


DAMAGE = {
    "scope that calls itself": lambda jvm: jvm.write(jvm.scopes + 4, jvm.unsigned5(4)),
    "scope of another method": lambda jvm: jvm.write(jvm.scopes + 2, jvm.unsigned5(2)),
    "descriptors not copied yet": lambda jvm: jvm.write(jvm.descs, bytes(72)),
    "descriptors out of order": lambda jvm: jvm.write(jvm.descs + 48, words(1)),
    "huge debug information": blob(_dependencies_offset=2**30, _immutable_data_size=2**30),
    "huge code": blob(_size=2**30, _data_offset=2**30, _code_end=CODE + 2**30),
    "negative size": blob(_size=-1),
    "unloaded": blob(_method=0),
    "freed": lambda jvm: jvm.set(jvm.nmethod - 16, "HeapBlock::Header", _used=0),
    "segments with no start": lambda jvm: jvm.write(
        jvm.segmap_at + (jvm.nmethod - CODE) // 64, b"\xfe" * 4
    ),
    "name past the pool": lambda jvm: jvm.set(jvm.item_parts[2], "ConstMethod", _name_index=3),
}


@every_layout
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_nmethod_cuts_the_stack(release, damage):
    jvm = Jvm(release).stop_in_callee()
    DAMAGE[damage](jvm)
    assert walk(jvm) == ["unreadable_stack", "", STUB]


def test_a_return_to_the_middle_of_a_method_cuts_the_stack():
    assert walk(Jvm().stop_in_callee(14)) == ["interpreter", "", STUB]


def test_a_frame_that_is_not_its_methods_is_unnamed():
    jvm = Jvm().stop_in_callee()
    jvm.write(jvm.frame - 24, words(jvm.price))
    assert walk(jvm) == [UNNAMED if frame == OUTER[1] else frame for frame in WHOLE]


def test_a_cycle_of_interpreted_frames_is_cut():
    jvm = elsewhere(17)
    jvm.write(jvm.frame - 8, words(jvm.caller_sp, jvm.frame, jvm.interpreter))
    ending, _, *frames = walk(jvm)
    assert ending != "whole" and len(frames) <= 40


@every_machine
def test_random_damage_ends_every_walk(machine):
    chance = random.Random(18)
    for _ in range(30):
        images = []
        for _ in range(8):
            jvm = Jvm(chance.choice([8, 17, 25]), machine).stop_in_callee()
            for area in chance.choices([DATA, CODE, CODE, STACK], k=chance.randint(1, 20)):
                value = chance.choice([0, 1, 255, chance.randrange(256)])
                jvm.memory[area][chance.randrange(len(jvm.memory[area]))] = value
            images.append(jvm.image())
        assert len(replay(*images, tool=TOOLS[machine])[0]) == len(images)


TOURS = [(release, flag) for release in RELEASES for flag in ("-Xint", "-Xmixed")]
TOURS += [(17, "-XX:TieredStopAtLevel=3"), (21, "-XX:+UseShenandoahGC"), (25, "-XX:+UseZGC")]
USUAL = [(17, "-Xint"), (8, "-Xmixed")]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("tour", versions(USUAL, [it for it in TOURS if it not in USUAL]), ids=str)
def test_no_instruction_of_a_real_jvm_gets_a_wrong_stack(tour):
    release, flag = tour
    image = scratch_dir() / "image"
    command = tour_command(jdk(release), (*SERVER, flag))
    output = subprocess.check_output([BUILD / "tests/tools/step_java", image, *command], text=True)
    assert_tour(output, flag)
    (replayed,), _ = replay(image.read_bytes())
    assert replayed[:2] == ["whole", "main"] and "\t".join(replayed) in output
