# The library that is preloaded for the memory events. The collector carries it as bytes.

# It runs inside other programs, on any C library, so it takes none of the build's own flags.
PRELOAD_CFLAGS := -std=gnu11 -D_GNU_SOURCE -U_FORTIFY_SOURCE -Iuser -Ibpf $(WARNINGS) -O2 -fPIC \
	-fvisibility=hidden -fno-stack-protector -fno-builtin -fasynchronous-unwind-tables \
	$(if $(filter arm64,$(MACHINE)),-mno-outline-atomics)
# Before glibc 2.34, dlsym() is in libdl. musl takes that name for itself.
PRELOAD_LDFLAGS := -shared -nostdlib -Wl,--build-id,-z,now,-z,relro,-z,noexecstack \
	-Wl,--no-as-needed -l:libdl.so.2

$(O)/generated/preload.so: $(wildcard user/preload/*) bpf/shared/memory.h bpf/shared/thinning.h \
		mk/preload.mk
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(PRELOAD_CFLAGS) $(filter %.c,$^) $(PRELOAD_LDFLAGS) -o $@

$(O)/user/capture/memory/preload_file.o: $(O)/generated/preload.so.bytes
