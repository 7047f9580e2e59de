# Formatters and linters. Each C file has a stamp, so `make -j lint` checks only what changed.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

LINT_DIRS := $(wildcard bpf vmlinux user tests examples packaging scripts .ci)
find_files = $(sort $(shell find $(LINT_DIRS) -type f \( $(1) \)))
C_FILES = $(call find_files,-name '*.[ch]' -o -name '*.cc' -o -name '*.cpp')
PYTHON_FILES = $(call find_files,-name '*.py')
TYPED_PYTHON_FILES = $(filter-out tests/%,$(PYTHON_FILES))
SHELL_FILES = $(shell grep -rlE '^#!(/usr)?/bin/(env )?(ba)?sh' $(LINT_DIRS) --exclude='*.*') \
	$(call find_files,-name '*.sh')
TIDY_STAMPS := $(patsubst %,$(O)/lint/%.ok,$(call find_files,-name '*.c'))

TIDY_FLAGS = $(BD_CPPFLAGS) -Itests -Itests/workloads -std=gnu11
$(O)/lint/bpf/%: TIDY_FLAGS = $(BPF_CFLAGS)

.PHONY: lint lint-format lint-c lint-python lint-shell lint-js format format-js
lint: lint-format lint-c lint-python lint-shell lint-js ## run the linters

lint-format:
	$(Q)$(CLANG_FORMAT) --dry-run -Werror $(C_FILES)

lint-c: $(TIDY_STAMPS)

# The library is built first because its sources include generated headers.
$(O)/lint/%.ok: % .clang-tidy | $(O)/libbackdraft.a
	$(call say,TIDY,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	$(Q)$(CLANG_TIDY) --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

lint-python:
	$(Q)$(PYTHON) -m black --quiet --check --diff $(PYTHON_FILES)
	$(Q)$(PYTHON) -m flake8 $(PYTHON_FILES)
	$(Q)$(if $(TYPED_PYTHON_FILES),$(PYTHON) -m mypy --cache-dir=/dev/null $(TYPED_PYTHON_FILES))

lint-shell:
	$(Q)shellcheck $(SHELL_FILES)

format: format-js ## format the sources in place
	$(Q)$(CLANG_FORMAT) -i $(C_FILES)
	$(Q)$(PYTHON) -m black --quiet $(PYTHON_FILES)

-include $(TIDY_STAMPS:.ok=.d)
