# Formatters and linters. Each C file has a stamp, so `make -j lint` checks only what changed.
# clang-tidy's static analyzer takes 30 times as long as its other checks, so it has its own target.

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
ANALYZER_STAMPS := $(filter-out $(O)/lint/tests/vm/pmu/%,$(TIDY_STAMPS:.ok=.analyzed))

TIDY_FLAGS = $(BD_CPPFLAGS) -Itests -Itests/workloads -std=gnu11
$(O)/lint/bpf/%: TIDY_FLAGS = $(BPF_CFLAGS)

.PHONY: analyze lint lint-format lint-layers lint-c lint-python lint-shell lint-js format format-js
lint: lint-format lint-layers lint-c lint-python lint-shell lint-js ## run the linters

lint-format:
	$(Q)$(CLANG_FORMAT) --dry-run -Werror $(C_FILES)

lint-layers:
	$(Q)$(PYTHON) scripts/check_layers.py

lint-c: $(TIDY_STAMPS)
analyze: $(ANALYZER_STAMPS) ## run clang-tidy with its static analyzer

# $(call tidy,OPTIONS)
define tidy
	$(call say,TIDY,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	$(Q)$(CLANG_TIDY) --quiet $(1) $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@
endef

# The library is built first because its sources include generated headers.
$(O)/lint/%.ok: % .clang-tidy | $(O)/libbackdraft.a
	$(call tidy,--checks='-clang-analyzer-*')

$(O)/lint/%.analyzed: % .clang-tidy | $(O)/libbackdraft.a
	$(call tidy)

lint-python:
	$(Q)$(PYTHON) -m black --quiet --check --diff $(PYTHON_FILES)
	$(Q)$(PYTHON) -m flake8 $(PYTHON_FILES)
	$(Q)$(if $(TYPED_PYTHON_FILES),$(PYTHON) -m mypy --cache-dir=/dev/null $(TYPED_PYTHON_FILES))

lint-shell:
	$(Q)shellcheck $(SHELL_FILES)

format: format-js ## format the sources in place
	$(Q)$(CLANG_FORMAT) -i $(C_FILES)
	$(Q)$(PYTHON) -m black --quiet $(PYTHON_FILES)

-include $(addsuffix .d,$(TIDY_STAMPS) $(ANALYZER_STAMPS))
