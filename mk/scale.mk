# Hosts larger than this one, played through the real collector; see docs/performance.md.

REPLAY := $(O)/tests/bench/replay/replay
REPLAY_OBJECTS := $(patsubst %.c,$(O)/%.o,$(wildcard tests/bench/replay/*.c))

c-tests: $(REPLAY)

$(REPLAY): $(REPLAY_OBJECTS) $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) -Wl,--wrap=capture_create,--wrap=sysconf -o $@

.PHONY: bench-scale
bench-scale: all $(REPLAY) ## measure the figures in docs/performance.md
	$(Q)env BACKDRAFT_BUILD=$(O) PYTHONPATH=tests PYTHONDONTWRITEBYTECODE=1 $(PYTHON) \
		tests/bench/scale.py $(ROWS)

-include $(REPLAY_OBJECTS:.o=.d)
