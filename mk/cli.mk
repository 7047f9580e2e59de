# The command keeps only the code that it reaches.
$(O)/backdraft: BD_LDFLAGS += -Wl,--gc-sections
