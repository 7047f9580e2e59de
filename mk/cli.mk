# This test reaches into the command, whose objects need the library after them.
$(O)/tests/unit/test_cli_units: $(O)/user/cli/units.o
$(O)/tests/unit/test_cli_units: LIB_LIBS += $(O)/libbackdraft.a
