# Fuzzing of the parsers; see docs/testing.md.
#   FUZZ_SECONDS=600               for each target
#   FUZZ_TARGETS='folded elf'      all of them by default

FUZZ_SECONDS ?= 600
FUZZ_OBJECTS := $(patsubst %.c,$(O)/%.o,$(wildcard tests/fuzz/*.c tests/fuzz/targets/*.c))
# One program holds every target. `fuzzer` has libFuzzer's main(), and `replay` a plain one.
FUZZER := $(O)/tests/fuzz/fuzzer
FUZZ_REPLAY := $(O)/tests/fuzz/replay
FUZZ_BUILD := O=$(O)/fuzz CC=$(CLANG) SANITIZE=address,undefined,fuzzer-no-link \
	CFLAGS='-O2 -gline-tables-only -fno-omit-frame-pointer' WARNINGS=-w

c-tests: $(FUZZ_REPLAY)

# See tests/fuzz/sandbox.h.
FUZZ_WRAPPED := read_file_at read_file_start open_regular_in_root tracepoints_visit open stat \
	open_at getaddrinfo
$(FUZZER) $(FUZZ_REPLAY): BD_LDFLAGS += $(FUZZ_WRAPPED:%=-Wl,--wrap=%)
$(FUZZER): BD_LDFLAGS += -fsanitize=fuzzer
$(FUZZER) $(FUZZ_REPLAY): %: %.o $(filter-out $(FUZZER).o $(FUZZ_REPLAY).o,$(FUZZ_OBJECTS)) \
		$(filter-out %/command/main.o,$(COMMAND_OBJECTS)) $(O)/tests/libsupport.a \
		$(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) $(COMMAND_LIBS) -lcmocka -o $@

.PHONY: fuzz fuzzer
fuzzer:
	$(Q)$(MAKE) --no-print-directory $(FUZZ_BUILD) $(O)/fuzz/tests/fuzz/fuzzer

fuzz: fuzzer $(O)/tests/tools/write_profile ## fuzz each parser for FUZZ_SECONDS, with libFuzzer
	$(Q)env BACKDRAFT_BUILD=$(O) PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests $(PYTHON) -m fuzz.run \
		--seconds $(FUZZ_SECONDS) $(FUZZ_TARGETS)

-include $(FUZZ_OBJECTS:.o=.d)
