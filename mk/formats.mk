# The program that writes made-up profiles for the formats' readers; see tests/harness/readers.py.

WRITE_PROFILE := $(O)/tests/tools/write_profile

c-tests: $(WRITE_PROFILE)

$(WRITE_PROFILE): $(WRITE_PROFILE).o $(O)/tests/libsupport.a $(O)/libbackdraft.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(BD_LDFLAGS) $^ $(LIB_LIBS) -lcmocka -o $@

-include $(WRITE_PROFILE).d
