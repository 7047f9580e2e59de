# The threaded parts under ThreadSanitizer.
#   TSAN_TESTS='tests/live/test_top.py'    other tests

TSAN_TESTS ?= tests/live/test_collector.c tests/unit/test_push_delivery.py \
	$(addprefix tests/live/test_,$(addsuffix .py,agent_life agent_routes container_targets \
		faults flight flight_triggers jit off_cpu perf_backend privileges push python \
		record_command recordings top trace))
TSAN_O := $(O)/tsan
TSAN_LOG := $(abspath $(TSAN_O))/reports
# It cannot see a fence, and GCC warns of that. Ours order reads of what the kernel writes.
TSAN_CFLAGS := -O1 -g -Wno-unknown-warning-option -Wno-tsan

# A report fails the target even if no test notices it. Older runtimes need a fixed address layout.
.PHONY: test-tsan
test-tsan: ## run the tests of the threaded parts under ThreadSanitizer (as root)
	$(Q)$(MAKE) --no-print-directory O=$(TSAN_O) SANITIZE=thread CFLAGS='$(TSAN_CFLAGS)' \
		$(TSAN_O)/backdraft $(TSAN_O)/tests/live/test_collector $(TSAN_O)/tests/drivers/pusher
	$(Q)rm -rf $(TSAN_LOG) && mkdir -m 1777 $(TSAN_LOG)
	$(Q)TSAN_OPTIONS='log_path=$(TSAN_LOG)/report' setarch -R \
		$(subst BACKDRAFT_BUILD=$(O),BACKDRAFT_BUILD=$(TSAN_O),$(PYTEST)) $(TSAN_TESTS); \
		status=$$?; ! grep -rh '' $(TSAN_LOG) && exit $$status
