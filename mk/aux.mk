# Hardware trace; see docs/hardware-trace.md.

.PHONY: test-aux
test-aux: KERNELS = 6.1 6.12
test-aux: all $(O)/tests/unit/test_aux $(O)/tests/tools/aux_chunks ## test hardware trace, with a test PMU in QEMU guests
	$(Q)BACKDRAFT_THOROUGH=1 BACKDRAFT_KERNELS='$(KERNELS)' $(PYTEST) --timeout=900 \
		tests/unit/test_aux.c tests/vm/test_aux.py

# The test PMU is kernel code, so clang-tidy reads it with the headers of the guest's kernel.
PMU_KERNEL := build/kernels/6.1
PMU_INCLUDES := common/arch/x86/include build/arch/x86/include/generated common/include \
	build/include common/arch/x86/include/uapi build/arch/x86/include/generated/uapi \
	common/include/uapi build/include/generated/uapi
PMU_TIDY_FLAGS := --target=x86_64-linux-gnu -std=gnu11 -O2 -nostdinc -D__KERNEL__ -DMODULE \
	-DKBUILD_MODNAME='"test_pmu"' -DCC_USING_FENTRY -w \
	$(addprefix -isystem $(PMU_KERNEL).headers/,$(PMU_INCLUDES)) \
	-include linux/kconfig.h -include linux/compiler_types.h

$(O)/lint/tests/vm/pmu/test_pmu.c.ok: tests/vm/pmu/test_pmu.c .clang-tidy
	$(call say,TIDY,$<)
	@mkdir -p $(@D)
	$(Q)scripts/fetch-kernel 6.1 $(PMU_KERNEL) && scripts/fetch-headers $(PMU_KERNEL); \
	case $$? in \
	0) $(CLANG_TIDY) --quiet $< -- $(PMU_TIDY_FLAGS) -fno-caret-diagnostics && touch $@ ;; \
	3) echo "$< is not checked, for want of Debian's kernel headers"; [ -z "$$CI" ] ;; \
	*) false ;; \
	esac
