# The tests; see docs/testing.md.
#   PYTEST_FLAGS='-k fork -x'      passed to pytest
#   WORKERS=0                      how many tests run at once; 0 runs them in pytest's own process
#   GUESTS=1                       how many of `make test`'s guest tests run at once
#   SANITIZERS=1                   `make test` adds the sanitizers and the static analyzer
#   KERNELS='6.1 6.12-rt'          the guests' kernels

# The distribution's Python, since that is where its pytest is installed.
PYTHON ?= /usr/bin/python3
PYTEST = env BACKDRAFT_BUILD=$(O) PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -q $(PYTEST_FLAGS)
KERNELS ?= 5.10 5.10-rt 6.1 6.1-full 6.1-rt 6.12 6.12-full 6.12-rt
SANITIZED := O=$(O)/asan SANITIZE=address,undefined

# Tests spend much of their time waiting, so there is one more worker than there are CPUs. A file's
# tests stay together, since they share fixtures.
WORKERS ?= $(shell echo $$(($$(nproc) + 1)))
in_parallel = $(PYTEST) -n $(1) $(if $(filter 0,$(1)),,--dist loadfile)
PARALLEL = $(call in_parallel,$(WORKERS)) -m 'not packaging and not languages'
# A guest has two CPUs, but seldom keeps both busy.
GUESTS ?= $(if $(filter 0,$(WORKERS)),0,2)
# One file for each main path from an event to an output.
SMOKE_TESTS := $(addprefix tests/live/test_,collector.c stacks.py lifetimes.py off_cpu.py)

TEST_STAGES ?= test-deps test-build idle:lint $(if $(SANITIZERS),idle:test-build-asan idle:analyze) \
	test-unit test-live test-vm-quick $(if $(SANITIZERS),test-unit-asan test-live-asan)

.PHONY: check test test-build test-unit test-smoke test-live test-packaging test-vm test-vm-quick \
	test-fallbacks test-languages
check: ## the inner loop: build, lint, the unit tests and the main live ones
	+$(Q)MAKE='$(MAKE)' scripts/run-tests test-build idle:lint test-unit test-smoke

test: ## install what is missing, build, lint and run the tests (as root)
	+$(Q)MAKE='$(MAKE)' scripts/run-tests $(TEST_STAGES)

test-build: all c-tests

test-unit: all c-tests ## run the tests that need no privileges, without any
	$(Q)scripts/unprivileged $(PARALLEL) tests/unit

test-smoke: all c-tests
	$(Q)$(PARALLEL) $(SMOKE_TESTS)

test-live: all c-tests ## run the tests on this kernel (as root)
	$(Q)$(PARALLEL) tests/live

test-languages: all c-tests ## run each language's longer tests: all versions and real programs (as root)
	$(Q)$(call in_parallel,$(WORKERS)) --timeout=900 -m languages tests/unit tests/live

test-packaging: all c-tests ## build, lint, install and use the packages and a fresh clone (as root)
	$(Q)$(PYTEST) -m packaging tests/live

test-vm: all c-tests ## run tests/vm and the live tests in QEMU guests, on Debian's KERNELS
	$(Q)BACKDRAFT_THOROUGH=1 BACKDRAFT_KERNELS='$(KERNELS)' $(PYTEST) --timeout=900 tests/vm

test-vm-quick: all c-tests ## run tests/vm on Linux 6.1, and a few of them on 5.10
	$(Q)BACKDRAFT_KERNELS=6.1 $(call in_parallel,$(GUESTS)) --timeout=900 tests/vm

test-fallbacks: all c-tests ## run the live tests with the fallbacks for old kernels (as root)
	$(Q)BACKDRAFT_BPF=compatible BACKDRAFT_LOOKUP=thread $(PARALLEL) tests/live; status=$$?; \
		BACKDRAFT_MAPPINGS=perf $(PARALLEL) tests/live && exit $$status

# With a lock, since `make test` builds this beside other stages.
.PHONY: test-build-asan test-unit-asan test-live-asan
test-build-asan test-unit-asan test-live-asan: %-asan:
	$(Q)flock mk/test.mk $(MAKE) --no-print-directory $(SANITIZED) $*

SEEDS ?= 1-300

.PHONY: test-generated
test-generated: all ## hold cpu-clock, off-cpu and wall to workloads generated from SEEDS (as root)
	$(Q)BACKDRAFT_SEEDS=$(SEEDS) $(PYTEST) tests/live/test_generated.py

.PHONY: accuracy
accuracy: all c-tests ## measure the figures in docs/measurements.md (as root)
	$(Q)$(PYTEST) --timeout=900 tests/live/test_accuracy.py tests/live/test_demanding_files.py \
		tests/live/test_mappings.c tests/vm/test_mappings.py \
		tests/vm/test_machine.py::test_short_processes_are_whole_and_named
