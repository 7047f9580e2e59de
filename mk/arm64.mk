# Cross-building for arm64, and its tests; see docs/platforms.md.
#   ARM64_KERNELS='6.1 6.12-16k'   the guests' kernels

ARM64_BUILD := $(O)/arm64
ARM64_SYSROOT := $(O)/arm64-sysroot
ARM64_ORACLES := $(patsubst %.c,$(O)/%,$(wildcard tests/oracles/arm64/*.c))
ARM64_KERNELS ?= 6.1 6.12-16k
ARM64_MAKE = $(MAKE) --no-print-directory O=$(ARM64_BUILD) SYSROOT=$(ARM64_SYSROOT) \
	CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_SYSROOT)' AR=aarch64-linux-gnu-ar

$(ARM64_SYSROOT)/bin: scripts/build-packages.txt
	$(call say,UNPACK,$(@D))
	$(Q)scripts/arm64-sysroot $(@D) && touch $@

.PHONY: arm64 test-arm64
arm64: $(ARM64_SYSROOT)/bin ## cross-build the command for arm64, as build/arm64/backdraft
	+$(Q)$(ARM64_MAKE) $(ARM64_BUILD)/backdraft

test-arm64: all arm64 $(ARM64_ORACLES) ## run the accuracy tests in arm64 guests, on Debian's ARM64_KERNELS
	+$(Q)$(ARM64_MAKE) $(ARM64_BUILD)/tests/tools/step_java
	$(Q)scripts/install-packages tests/arm64/packages.txt
	$(Q)BACKDRAFT_KERNELS='$(ARM64_KERNELS)' $(PYTEST) --timeout=1800 tests/arm64

# The arm64 unwinder is plain C, so any machine can lint it and run it on arm64 files.
ARM64_HOSTED := $(patsubst %.c,$(O)/%.arm64.o,$(wildcard user/unwind/*.c user/unwind/arm64/*.c) \
	tests/oracles/tracee.c tests/oracles/steps.c)

c-tests: $(ARM64_ORACLES)

$(O)/%.arm64.o: %.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(BD_CPPFLAGS) -DBD_ARM64 $(BD_CFLAGS) -MD -MP -c $< -o $@

# Its objects come first, so none of the library's own unwinder is linked.
$(ARM64_ORACLES): %: %.arm64.o $(ARM64_HOSTED) $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) -o $@

$(O)/lint/user/unwind/arm64/%: TIDY_FLAGS += -DBD_ARM64
$(O)/lint/tests/oracles/arm64/%: TIDY_FLAGS += -DBD_ARM64

-include $(ARM64_HOSTED:.o=.d) $(ARM64_ORACLES:=.arm64.d)

# So can the rules for Java's code be tested, on generated images.
ARM64_JAVA := $(patsubst %.c,$(O)/%.arm64.o,$(wildcard user/runtime/hotspot/*.c \
	user/runtime/hotspot/arm64/*.c user/unwind/*.c user/unwind/arm64/*.c) \
	user/runtime/frame_pointer.c tests/support/java_walk.c tests/tools/replay_java.c)

c-tests: $(O)/tests/tools/replay_java.arm64

$(O)/tests/tools/replay_java.arm64: $(ARM64_JAVA) $(O)/tests/libsupport.a $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) -o $@

$(O)/lint/user/runtime/hotspot/arm64/%: TIDY_FLAGS += -DBD_ARM64
$(O)/lint/user/runtime/dotnet/arm64/%: TIDY_FLAGS += -DBD_ARM64

-include $(ARM64_JAVA:.o=.d)
