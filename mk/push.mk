# The program through which tests push made-up profiles; see docs/agent.md.

PUSHER := $(O)/tests/drivers/pusher

c-tests: $(PUSHER)

$(PUSHER): $(PUSHER).o $(filter $(O)/user/command/agent/push/%,$(COMMAND_OBJECTS)) \
		$(O)/user/command/common/libcurl.o $(O)/tests/libsupport.a $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) $(COMMAND_LIBS) -lcmocka -o $@

-include $(PUSHER).d
