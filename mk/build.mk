# The library, the command and the C tests.
#   O=DIR                          build elsewhere
#   SANITIZE=address,undefined     build with sanitizers
#   V=1                            show the commands

CLANG ?= clang
BPFTOOL ?= $(or $(shell scripts/find-bpftool),false)
CFLAGS ?= -O2 -g
ARCH := $(shell $(CC) -dumpmachine 2>/dev/null | cut -d- -f1)
# Code for one architecture lies in a directory of its name.
MACHINE := $(if $(filter aarch64,$(ARCH)),arm64,x86_64)
OTHER_MACHINE := $(filter-out $(MACHINE),arm64 x86_64)
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $(2))

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wundef -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wno-format-truncation
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
BD_CPPFLAGS := -D_GNU_SOURCE -DBD_VERSION='"$(VERSION)"' -Iuser -Iuser/include -Ibpf \
	-isystem $(O)/generated $(if $(SANITIZE),-DBD_SANITIZED) $(CPPFLAGS)
BD_CFLAGS := -std=gnu11 -pthread -fPIC -fvisibility=hidden -fstack-protector-strong \
	$(if $(filter arm64,$(MACHINE)),-fsigned-char) $(WARNINGS) $(SANITIZE_FLAGS) $(CFLAGS)
BD_LDFLAGS := -pthread -Wl,--as-needed,-z,relro,-z,now $(SANITIZE_FLAGS) $(LDFLAGS)
LIB_LIBS := -lbpf -lelf -liberty -ljansson -lzstd -llzma -lz -lxxhash -lm
COMMAND_LIBS := -levent -lncursesw -ltinfo

USER_SOURCES := $(sort $(shell find user -name '*.c' -not -path '*/$(OTHER_MACHINE)/*' \
	-not -path 'user/preload/*'))
COMMAND_SOURCES := $(filter user/command/%,$(USER_SOURCES))
LIB_SOURCES := $(filter-out $(COMMAND_SOURCES),$(USER_SOURCES))
LIB_OBJECTS := $(LIB_SOURCES:%.c=$(O)/%.o)
COMMAND_OBJECTS := $(COMMAND_SOURCES:%.c=$(O)/%.o)

# A C test is one test_*.c; it may use anything in tests/support/.
C_TESTS := $(patsubst %.c,$(O)/%,$(wildcard tests/unit/test_*.c tests/live/test_*.c))
# Each program in tests/tools/ lets Python tests reach a part of the library.
TEST_TOOLS := $(patsubst %.c,$(O)/%,$(wildcard tests/tools/*.c))
SUPPORT_OBJECTS := $(patsubst %.c,$(O)/%.o,$(wildcard tests/support/*.c))

.PHONY: all c-tests
all: $(O)/libbackdraft.a $(if $(COMMAND_SOURCES),$(O)/backdraft) ## build the command and the library
c-tests: $(C_TESTS) $(TEST_TOOLS)

$(O)/%.o: %.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(BD_CPPFLAGS) $(BD_CFLAGS) -MD -MP -c $< -o $@

$(O)/tests/%.o: BD_CPPFLAGS += -Itests

# Objects of different folders share names, so an archive is made anew, and by appending.
$(O)/libbackdraft.a: $(LIB_OBJECTS)
$(O)/tests/libsupport.a: $(SUPPORT_OBJECTS)
$(O)/libbackdraft.a $(O)/tests/libsupport.a:
	$(call say,AR,$@)
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(O)/backdraft: $(COMMAND_OBJECTS) $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) $(COMMAND_LIBS) -o $@

$(C_TESTS) $(TEST_TOOLS): $(O)/%: $(O)/%.o $(O)/tests/libsupport.a $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) -lcmocka -Wl,--wrap=_cmocka_run_group_tests -o $@

-include $(patsubst %.o,%.d,$(LIB_OBJECTS) $(COMMAND_OBJECTS) $(SUPPORT_OBJECTS))
-include $(C_TESTS:=.d) $(TEST_TOOLS:=.d)
