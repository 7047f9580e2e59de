# The programs that judge and time the unwinder; see docs/measurements.md.

ORACLES := $(patsubst %.c,$(O)/%,$(wildcard tests/oracles/check_*.c) tests/bench/unwind_step.c)
ORACLE_OBJECTS := $(O)/tests/oracles/tracee.o $(O)/tests/oracles/steps.o

c-tests: $(if $(filter x86_64,$(MACHINE)),$(ORACLES))

# libdw is what they compare the unwinder with. The product does not link it.
$(ORACLES): %: %.o $(ORACLE_OBJECTS) $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ -ldw $(LIB_LIBS) -o $@

-include $(ORACLES:=.d) $(ORACLE_OBJECTS:.o=.d)
