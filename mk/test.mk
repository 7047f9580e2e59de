# The tests; see docs/testing.md.
#   PYTEST_FLAGS='-k fork -x'      passed to pytest
#   KERNELS='6.1 6.12-rt'          the guests' kernels

# The distribution's Python, since that is where its pytest is installed.
PYTHON ?= /usr/bin/python3
PYTEST = env BACKDRAFT_BUILD=$(O) PYTHONDONTWRITEBYTECODE=1 $(PYTHON) -m pytest -q $(PYTEST_FLAGS)
KERNELS ?= 5.10 5.10-rt 6.1 6.1-full 6.1-rt 6.12 6.12-full 6.12-rt
SANITIZED := O=$(O)/asan SANITIZE=address,undefined

TEST_STAGES ?= test-deps test-build idle:test-build-asan idle:lint test-unit test-live \
	test-vm-quick test-unit-asan test-live-asan

.PHONY: test test-build test-unit test-live test-vm test-vm-quick test-fallbacks
test: ## install what is missing, build, lint and run every test (as root)
	+$(Q)MAKE='$(MAKE)' scripts/run-tests $(TEST_STAGES)

test-build: all c-tests

test-unit: all c-tests ## run the tests that need no privileges, without any
	$(Q)scripts/unprivileged $(PYTEST) tests/unit

test-live: all c-tests ## run the tests on this kernel (as root)
	$(Q)$(PYTEST) tests/live

test-vm: all c-tests ## run tests/vm and the live tests in QEMU guests, on Debian's KERNELS
	$(Q)BACKDRAFT_THOROUGH=1 BACKDRAFT_KERNELS='$(KERNELS)' $(PYTEST) --timeout=900 tests/vm

test-vm-quick: all c-tests ## run tests/vm on Linux 6.1, and a few of them on 5.10
	$(Q)BACKDRAFT_KERNELS=6.1 $(PYTEST) --timeout=900 tests/vm

test-fallbacks: all c-tests ## run the live tests with the fallbacks for old kernels (as root)
	$(Q)BACKDRAFT_BPF=compatible BACKDRAFT_LOOKUP=thread $(PYTEST) tests/live; status=$$?; \
		BACKDRAFT_MAPPINGS=perf $(PYTEST) tests/live && exit $$status

# With a lock, since `make test` builds this beside other stages.
.PHONY: test-build-asan test-unit-asan test-live-asan
test-build-asan test-unit-asan test-live-asan: %-asan:
	$(Q)flock mk/test.mk $(MAKE) --no-print-directory $(SANITIZED) $*

.PHONY: accuracy
accuracy: all c-tests ## measure the figures in docs/accuracy.md (as root)
	$(Q)$(PYTEST) --timeout=900 tests/live/test_accuracy.py tests/live/test_demanding_files.py \
		tests/live/test_mappings.c tests/vm/test_mappings.py \
		tests/vm/test_machine.py::test_short_processes_are_whole_and_named
