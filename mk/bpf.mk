# The BPF object, and the skeleton that embeds it in the library.

BPF_CFLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -fdebug-prefix-map=$(CURDIR)=. \
	-Wall -Wextra -Werror -Wno-unused-parameter -Ibpf -Ivmlinux \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch 2>/dev/null)
BPF_SKELETON := $(O)/generated/backdraft.skel.h

$(O)/bpf/backdraft.full.o: bpf/backdraft.bpf.c $(wildcard bpf/*.h vmlinux/*.h)
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_CFLAGS) -c $< -o $@

# Linking drops the DWARF, and keeps the BTF.
$(O)/bpf/backdraft.bpf.o: $(O)/bpf/backdraft.full.o
	$(Q)$(BPFTOOL) gen object $@ $<

$(BPF_SKELETON): $(O)/bpf/backdraft.bpf.o
	$(call say,SKEL,$@)
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name backdraft_bpf > $@

$(filter $(O)/user/capture/%,$(LIB_OBJECTS)): | $(BPF_SKELETON)
