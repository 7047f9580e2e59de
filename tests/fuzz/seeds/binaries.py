"""Small libraries from real compilers and linkers, and the byte code and names within such."""

import re
import struct

from harness import compile_library, require
from harness.binaries import (
    copy,
    disassembly,
    sections,
    split,
    stripped,
    with_mini_debug_info,
    without_section_headers,
)
from harness.symbols import run

from .image import CODE, LOAD, START, image

# Without these most of a file is padding, where a mutation changes nothing.
TIGHT = (
    *("-nostdlib", "-Os", "-Wl,--build-id", "-Wl,-z,noseparate-code,-z,norelro"),
    *("-Wl,-z,max-page-size=16,-z,common-page-size=16", "-fno-stack-protector"),
)
PYTHON_EXPORTS = (
    "_PyRuntime PyCode_Type PyEval_EvalFrameEx _PyEval_EvalFrameDefault PyIter_Send".split()
)


def small(*flags, cc="gcc", source="fuzz/small.c"):
    return compile_library(source, cc=cc, flags=(*TIGHT, *flags))


def edited(library, *options):
    result = copy(library)
    run("objcopy", *options, result)
    return result


def shrunk_by_dwz(library):
    require("dwz")
    result = copy(library)
    run("dwz", "-m", result.with_name("common"), "-M", "common", result, copy(library))
    return result


def elf():
    for library in (
        small("-O2", "-gdwarf-5"),
        small("-O2", "-gdwarf-4", "-xc++", "-fno-exceptions"),
        small("-gdwarf-2", "-gstrict-dwarf"),
        small("-gdwarf-5", "-gdwarf64", "-ffunction-sections"),
        small("-gdwarf-5", "-xc++", "-ffunction-sections", cc="clang"),
        small("-O2", "-g", "-flto", "-fcf-protection", "-Wl,-z,ibtplt,-z,now"),
        small("-g", "-m32"),
        edited(small("-O2", "-gdwarf-5"), "--compress-debug-sections=zlib"),
        edited(small("-O2", "-gdwarf-5"), "--compress-debug-sections=zstd"),
        shrunk_by_dwz(small("-O2", "-gdwarf-5")),
        split(small("-O2", "-gdwarf-5"), link=True)[0],
        with_mini_debug_info(small("-O2", "-gdwarf-5")),
        without_section_headers(stripped(small())),
        stripped(small(*(f"-Wl,--defsym={name}=outer" for name in PYTHON_EXPORTS))),
        stripped(small("-O2", "-DWHOLE", '-DRELEASE="8.4.1"', source="php/lookalike.c")),
        stripped(small(source="ruby/impostor.c")),
        without_section_headers(stripped(small("-Wl,--hash-style=sysv"))),
    ):
        yield library.read_bytes()


def _loaded_part(library):
    """Only what the program headers lead to, up to the end of .eh_frame."""
    _, offset, size = sections(library)[".eh_frame"]
    return without_section_headers(library).read_bytes()[: offset + size + 4]


def eh_frame():
    debug_frame = small("-g", "-fno-asynchronous-unwind-tables")
    others = ("-R.debug_*", "-R!.debug_frame", "-R.symtab", "-R.strtab")
    yield _loaded_part(small("-O2"))
    yield _loaded_part(small(source="unwind/by_hand.S"))
    for library in (
        stripped(small(source="unwind/by_hand.S")),
        stripped(small("-Wl,--no-eh-frame-hdr", "-fexceptions")),
        edited(debug_frame, *others),
        edited(debug_frame, *others, "--compress-debug-sections=zlib"),
    ):
        yield library.read_bytes()


def machine_code():
    for flags in ((), ("-O2", "-fcf-protection"), ("-O0", "-fno-omit-frame-pointer")):
        library = small(*flags)
        address, offset, size = sections(library)[".text"]
        code = library.read_bytes()[offset : offset + size]
        listing = disassembly(library, "-j.text")
        after_call = int(re.search(r"call .*\n *(\w+):", listing)[1], 16)
        for kind in (0, 1):
            segment = (LOAD, CODE, START, size)
            yield image(code, segment, entry=START + after_call - address, flags=kind)


def expression():
    yield bytes.fromhex("77 08 80 00 3f 1a 3b 2a 33 24 22")  # of a PLT
    yield bytes.fromhex("76 78 06")  # of a realigned frame
    yield bytes.fromhex("35 31 1c 12 28 fa ff")  # counts down
    yield bytes.fromhex("31 32 33 17 16 14 15 02 13 19 1f 20 23 05 1b 77 00 94 04 1d")
    yield b"\x0e" + struct.pack("<q", -(2**63)) + bytes.fromhex("09 ff 1b 92 07 10 26 2f 00 00")


def demangle():
    listing = run("nm", small("-O0", "-xc++", "-D__attribute__(x)="))
    yield from (name.encode() for name in re.findall(r"_Z\w+", listing))
    yield from (
        b"_ZZNK4shop4CartISt6vectorIiSaIiEEE5totalElENKUlRKS3_E_clES6_.isra.0",
        b"_ZN12_GLOBAL__N_14TillltIJidEEEbDpRKT_B5cxx11",
        b"_ZThn8_N4shop4CartD1Ev.cold",
        b"_ZN40_$LT$shop..Cart$u20$as$u20$shop..Sum$GT$5total17h0123456789abcdefE.llvm.12",
        b"_RNvXs_NtCs1234_4shop4cartINtB4_4CartmENtB4_3Sum5total",
        b"_RNCINvC4shop5totalTRShAmj4_FEuEE0B4_",
        b"main.(*Cart[go.shape.int]).total.func1",
        b"operator<< <std::vector<int> >",
    )
