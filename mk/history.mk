# The program through which tests and a benchmark write histories of made-up services.

HISTORIAN := $(O)/tests/drivers/historian

c-tests: $(HISTORIAN)

$(HISTORIAN): $(HISTORIAN).o $(filter $(O)/user/command/history/%,$(COMMAND_OBJECTS)) \
		$(patsubst %,$(O)/user/command/common/%.o,caller output_file trusted_path units) \
		$(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) -o $@

-include $(HISTORIAN).d

.PHONY: bench-history
bench-history: all $(HISTORIAN) ## measure a day's history of 64 CPUs (as root, 10 minutes)
	$(Q)BACKDRAFT_BUILD=$(O) $(PYTHON) -B tests/bench/history.py
