# The program through which tests and benchmarks ask the symbolizer; see docs/symbols.md.

c-tests: $(O)/tests/tools/symbolize

$(O)/tests/tools/symbolize: $(O)/tests/tools/symbolize.o $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) -o $@

-include $(O)/tests/tools/symbolize.d
