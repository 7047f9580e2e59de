# Cross-building for arm64, and its tests; see docs/arm64.md.
#   ARM64_KERNELS='6.1 6.12-16k'   the guests' kernels

ARM64_BUILD := $(O)/arm64
ARM64_SYSROOT := $(O)/arm64-sysroot
ARM64_KERNELS ?= 6.1 6.12-16k
ARM64_MAKE = $(MAKE) --no-print-directory O=$(ARM64_BUILD) SYSROOT=$(ARM64_SYSROOT) \
	CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_SYSROOT)' AR=aarch64-linux-gnu-ar

$(ARM64_SYSROOT)/bin: scripts/build-packages.txt
	$(call say,UNPACK,$(@D))
	$(Q)scripts/arm64-sysroot $(@D) && touch $@

.PHONY: arm64 test-arm64
arm64: $(ARM64_SYSROOT)/bin ## cross-build the command for arm64, as build/arm64/backdraft
	+$(Q)$(ARM64_MAKE) $(ARM64_BUILD)/backdraft

test-arm64: all arm64 ## run the accuracy tests in arm64 guests, on Debian's ARM64_KERNELS
	$(Q)scripts/install-packages tests/arm64/packages.txt
	+$(Q)$(ARM64_MAKE) $(ARM64_BUILD)/tests/oracles/check_steps
	$(Q)BACKDRAFT_KERNELS='$(ARM64_KERNELS)' $(PYTEST) --timeout=1800 tests/arm64

# The arm64 unwinder is plain C, so any machine can lint it and run it on arm64 files.
$(O)/lint/user/unwind/arm64/% $(O)/lint/tests/arm64/%: TIDY_FLAGS += -DBD_ARM64
