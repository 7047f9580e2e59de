# The threaded parts under ThreadSanitizer.
#   TSAN_TESTS='tests/live/test_top.py' TSAN_CHOICE=    other tests

TSAN_TESTS ?= tests/unit/test_push_delivery.py tests/unit/test_large_hosts.py \
	$(addprefix tests/live/test_,collector.c \
	$(addsuffix .py,agent_life agent_routes container_targets faults flight flight_triggers jit \
		off_cpu perf_backend privileges push python record_command top trace))
# One or two for each way in which threads meet. Tests that must keep up with a rate cannot, here.
TSAN_CHOICE ?= reload_changes spike_of_two sigterm_flushes stalled_clients receivers_get \
	a_glob_selects each_sigusr2 oom_kill_of_the_command late_names_reach deadlocked \
	cgroup_with_those forked_workers life_of_each pause_holds streamed_recording new_collector \
	rate_limited_and_reloaded bad_receivers metrics_agree keys_work_while \
	both_sampled_and_a_trigger out_of_turn test_push_delivery share_the_unwinding

TSAN_O := $(O)/tsan
TSAN_LOG := $(abspath $(TSAN_O))/reports
TSAN_PROGRAMS := backdraft tests/live/test_collector tests/drivers/pusher tests/tools/task_labels \
	tests/bench/replay/replay
# It cannot see a fence, and GCC warns of that. Ours order reads of what the kernel writes.
TSAN_CFLAGS := -O1 -g -Wno-unknown-warning-option -Wno-tsan

# A report fails the target even if no test notices it. Older runtimes need a fixed address layout.
.PHONY: test-tsan
test-tsan: ## run tests of the threaded parts under ThreadSanitizer (as root)
	$(Q)$(MAKE) --no-print-directory O=$(TSAN_O) SANITIZE=thread CFLAGS='$(TSAN_CFLAGS)' \
		$(addprefix $(TSAN_O)/,$(TSAN_PROGRAMS))
	$(Q)rm -rf $(TSAN_LOG) && mkdir -m 1777 $(TSAN_LOG)
	$(Q)TSAN_OPTIONS='log_path=$(TSAN_LOG)/report' setarch -R \
		$(subst BACKDRAFT_BUILD=$(O),BACKDRAFT_BUILD=$(TSAN_O),$(PYTEST)) $(TSAN_TESTS) \
		-k '$(subst $() , or ,$(strip $(TSAN_CHOICE)))'; \
		status=$$?; ! grep -rh '' $(TSAN_LOG) && exit $$status
