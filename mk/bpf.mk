# The BPF objects, and the skeletons that embed them in the library.

BPF_CFLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -fdebug-prefix-map=$(CURDIR)=. \
	-Wall -Wextra -Werror -Wno-unused-parameter -Ibpf -Ivmlinux \
	$(if $(filter arm64,$(MACHINE)),-DBD_ARM64) \
	-idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch 2>/dev/null)
BPF_FOR_OLD_KERNELS := compatible compatible_walks no_tail_calls
BPF_OBJECTS := backdraft walks $(BPF_FOR_OLD_KERNELS)
BPF_HEADERS := $(wildcard bpf/*.h bpf/*/*.h bpf/*/*/*.h vmlinux/*.h)
BPF_SKELETON := $(BPF_OBJECTS:%=$(O)/generated/%.skel.h)

# Verifiers before Linux 6.7 reject a loop whose end falls through into its beginning.
$(BPF_FOR_OLD_KERNELS:%=$(O)/bpf/%.full.o): BPF_CFLAGS += -mllvm -disable-block-placement

$(BPF_OBJECTS:%=$(O)/bpf/%.full.o): $(O)/bpf/%.full.o: bpf/%.bpf.c $(BPF_HEADERS)
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_CFLAGS) -c $< -o $@

# Linking drops the DWARF, and keeps the BTF.
$(BPF_OBJECTS:%=$(O)/bpf/%.bpf.o): %.bpf.o: %.full.o
	$(Q)$(BPFTOOL) gen object $@ $<

$(BPF_SKELETON): $(O)/generated/%.skel.h: $(O)/bpf/%.bpf.o
	$(call say,SKEL,$@)
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name $*_bpf > $@

$(filter $(O)/user/capture/%,$(LIB_OBJECTS)): | $(BPF_SKELETON)
