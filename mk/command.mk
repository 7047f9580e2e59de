# This test reaches into the command, whose objects need the library after them.
$(O)/tests/unit/test_command_units: $(O)/user/command/common/units.o
$(O)/tests/unit/test_command_units: LIB_LIBS += $(O)/libbackdraft.a

# So does this tool, which draws the summary and `top` from a recording.
$(O)/tests/tools/show_view: $(filter-out %/main.o,$(COMMAND_OBJECTS))
$(O)/tests/tools/show_view: LIB_LIBS := $(O)/libbackdraft.a $(LIB_LIBS) $(COMMAND_LIBS)
