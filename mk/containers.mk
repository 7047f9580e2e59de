# The program through which tests read the container labels in a recording.

TASK_LABELS := $(O)/tests/tools/task_labels
c-tests: $(TASK_LABELS)

$(TASK_LABELS): %: %.o $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) -o $@

-include $(TASK_LABELS).d
