"""The library's installed files: what they export and need, their ABI, header and manual."""

import re
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness import BUILD, ROOT, backdraft, require, scratch_dir
from harness.library import build, environment, flags, make_library, needed_by, output_of, prefix

pytestmark = pytest.mark.unsanitized

HEADER = (ROOT / "user/include/backdraft.h").read_text()
FUNCTIONS = set(re.findall(r"(?m)^BD_API [^(]*\b(bd_\w+)\(", HEADER))
ABI = BUILD / "lib/libbackdraft.abi"
RELEASED_ABI = ROOT / "tests/data/libbackdraft.abi"


def written(name, text):
    path = scratch_dir() / name
    path.write_text(text)
    return path


@pytest.mark.parametrize("file", ["libbackdraft.so", "libbackdraft.a", "libbackdraft-bundled.a"])
def test_only_the_header_s_functions_are_exported(file):
    kind = "--dynamic" if file.endswith(".so") else "--extern-only"
    listing = output_of("nm", kind, "--defined-only", prefix() / "lib" / file)
    assert set(re.findall(r"(?m)^\w+ [^A] ([^@\s]+)", listing)) == FUNCTIONS


def test_the_shared_library_has_a_soname_and_none_of_the_command_s_dependencies():
    library = prefix() / "lib/libbackdraft.so"
    assert "soname: [libbackdraft.so.1]" in output_of("readelf", "--dynamic", library)
    assert not re.search("curl|event|curses|tinfo|ssl|gnutls", output_of("ldd", library))
    calls = set(re.findall(r" U (\w+)", output_of("nm", "--dynamic", library)))
    forbidden = "exit _exit abort __assert_fail signal sigaction setenv unsetenv putenv setlocale"
    forbidden += " printf puts perror fprintf __fprintf_chk __printf_chk stdout stderr fork system"
    assert "pthread_create" in calls and not calls & set(forbidden.split())


@pytest.mark.parametrize(
    "cc, name, standard",
    [
        ("gcc", "a.c", "c99"),
        ("clang", "a.c", "c99"),
        ("g++", "a.cc", "c++11"),
        ("clang++", "a.cc", "c++20"),
    ],
)
def test_the_header_is_strict_c99_and_cxx(cc, name, standard):
    source = written(name, "#include <backdraft.h>\nint main(void) { return !*bd_version(); }\n")
    program = build(source, f"-std={standard}", "-pedantic", *flags("backdraft"), cc=cc)
    output_of(program, env=environment())


CLASHING = """
#include <backdraft.h>
#include <stdlib.h>
/* The library has functions of these names, and so has libbpf. */
void merge_add(void) { abort(); }
void mailbox_init(void) { abort(); }
#ifdef BUNDLED
void libbpf_set_print(void) { abort(); }
#endif
int main(void)
{
    struct bd_collector *collector;
    return bd_collector_create(NULL, &collector, NULL);
}
"""


def test_the_archives_clash_with_no_name_of_the_host():
    source = written("clash.c", CLASHING)
    output_of(build(source, "-static", *flags("--static", "backdraft")))
    bundled = build(source, "-DBUNDLED", *flags("backdraft-bundled"))
    output_of(bundled)
    assert {name for name in needed_by(bundled) if name.startswith("lib")} <= {"libc", "libm"}


def struct_named(tree, name):
    return tree.find(f".//class-decl[@name='{name}']")


def without_growth(released, current):
    """`current`, less the members that lie past the released size of a struct that may grow.

    abidiff has a suppression for this, which in version 2.2 hides real breakage too.
    """
    tree, path = ElementTree.parse(current), scratch_dir() / "current.abi"
    for old in ElementTree.parse(released).iterfind(".//class-decl[data-member]"):
        size = old.get("size-in-bits")
        if old[0][0].get("name") != "size":
            continue
        for struct in tree.iterfind(f".//class-decl[@name='{old.get('name')}']"):
            struct[:] = [it for it in struct if int(it.get("layout-offset-in-bits")) < int(size)]
            struct.set("size-in-bits", size)
    tree.write(path)
    return path


def incompatibility(released, current):
    """Empty if a program built for `released` works with `current`."""
    require("abidiff")
    command = ["abidiff", "--no-added-syms", released, without_growth(released, current)]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.stdout + result.stderr if result.returncode else ""


def test_the_abi_is_compatible_with_the_released_one():
    assert not incompatibility(RELEASED_ABI, ABI)


def without_last_member(name):
    def change(tree):
        struct = struct_named(tree, name)
        struct.set("size-in-bits", struct[-1].get("layout-offset-in-bits"))
        struct.remove(struct[-1])

    return change


def with_a_member_in_the_padding(tree):
    struct = struct_named(tree, "bd_target")
    struct.remove(struct[-1])


def with_a_member_moved(tree):
    without_last_member("bd_filter")(tree)
    struct_named(tree, "bd_filter")[1].set("layout-offset-in-bits", "96")


def with_a_parameter_less(tree):
    function = tree.find(".//function-decl[@name='bd_collector_stop']")
    function.remove(function[0])


def with_another_value(tree):
    tree.find(".//enumerator[@name='BD_TARGET_POD']").set("value", "9")


@pytest.mark.parametrize(
    "change, compatible",
    [
        (without_last_member("bd_filter"), True),
        (without_last_member("bd_frame"), False),
        (with_a_member_in_the_padding, False),
        (with_a_member_moved, False),
        (with_a_parameter_less, False),
        (with_another_value, False),
    ],
)
def test_the_abi_check_tells_growth_from_breakage(change, compatible):
    tree, earlier = ElementTree.parse(ABI), scratch_dir() / "earlier.abi"
    change(tree)
    tree.write(earlier)
    assert bool(incompatibility(earlier, ABI)) != compatible


def test_each_function_has_a_clean_manual_page_with_its_true_prototype():
    pages = prefix() / "share/man/man3"
    output_of("mandoc", "-T", "lint", "-W", "warning", *ROOT.glob("docs/man/*.3"))
    assert {page.stem for page in pages.iterdir()} == FUNCTIONS | {"backdraft"}
    declarations = ""
    for function in FUNCTIONS:
        text = (pages / f"{function}.3").read_text()
        assert re.search(rf"(?m)^\.Nm {function}\b", text)
        result, parameters = re.search(
            rf"\.Ft (.*)\n\.Fo {function}\n(?s:(.*?))\.Fc", text
        ).groups()
        parameters = ", ".join(re.findall(r'"(.*?)"', parameters))
        declarations += f"{result} {function}({parameters or 'void'});\n"
    build(written("pages.c", f"#include <backdraft.h>\n{declarations}"), "-c", *flags("backdraft"))


def test_uninstalling_leaves_no_file():
    stage = scratch_dir()
    settings = f"DESTDIR={stage}", "PREFIX=/usr", "LIBDIR=/usr/lib64"
    make_library("install-library", *settings)
    description = (stage / "usr/lib64/pkgconfig/backdraft.pc").read_text()
    assert "prefix=/usr\nlibdir=${prefix}/lib64\n" in description
    make_library("uninstall-library", *settings)
    assert [path for path in stage.rglob("*") if not path.is_dir()] == []


COMMAS = """
#include <backdraft.h>
#include <locale.h>
int main(int argc, char **argv)
{
    struct bd_write_options options = {.size = sizeof(options), .format = argv[1]};
    struct bd_profile *profile;
    if (argc > 2 && (!setlocale(LC_NUMERIC, argv[2]) || *localeconv()->decimal_point != ','))
        return 2;
    return bd_profile_read(0, NULL, &profile, NULL) || bd_profile_write(profile, 1, &options, NULL);
}
"""


def test_the_host_s_locale_changes_no_output():
    require("localedef")
    locales = scratch_dir()
    numbers = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    command = ["localedef", "-c", "-i", written("commas", numbers), locales / "commas"]
    subprocess.run(command, capture_output=True)
    program = build(written("commas.c", COMMAS), *flags("backdraft"))
    options = {"input": "a;b 1\na;c 2\na;d 4\n", "env": {**environment(), "LOCPATH": str(locales)}}
    assert output_of(program, "svg", "commas", **options) == output_of(program, "svg", **options)


def test_the_example_that_walks_a_merge_sees_what_report_does():
    recordings = sorted((ROOT / "tests/data/recorded-by-0.1.0").glob("[cw]*.bdr"))
    program = build(ROOT / "examples/walk.c", *flags("backdraft"))
    walked = Counter()
    for sample in output_of(program, *recordings, env=environment()).split("\n\n")[:-1]:
        heading, *frames = sample.splitlines()
        _, event, weight, thread = heading.split()
        names = [frame.split("\t")[1].removesuffix(" (inlined)") for frame in reversed(frames)]
        walked[event, thread.partition("/")[0], *names] += int(weight)
    reported = Counter()
    for line in backdraft("report", *recordings, "-o", "-").stdout.splitlines():
        path, weight = re.sub(r"_\[[ki]\]", "", line).rsplit(" ", 1)
        event, *names = path.split(";")
        reported[event.strip("[]"), *names] += int(weight)
    assert walked == reported and len({path[0] for path in walked}) == 2
