# The library as it is installed; see docs/library.md. $(O)/libbackdraft.a is for this tree's own
# programs, and hides nothing.

LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

SONAME := libbackdraft.so.1
VERSION_SCRIPT := user/include/backdraft.map
API_NAMES := $(shell sed -n 's/^\t\(bd_.*\);/\1/p' $(VERSION_SCRIPT))
# The linker takes from the archive only what these need.
API_ROOTS := $(addprefix -u ,$(API_NAMES))
LIBRARY_ARCHIVES := $(O)/lib/libbackdraft.a $(O)/lib/libbackdraft-bundled.a
LIBRARY_FILES := $(O)/lib/$(SONAME) $(LIBRARY_ARCHIVES)
API_PAGES := $(wildcard docs/man/*.3)

.PHONY: library install-library uninstall-library
library: $(LIBRARY_FILES) $(O)/lib/libbackdraft.so ## build the shared and the static libraries

# It is never unloaded, since a thread that hangs on a file system outlives its collector.
$(O)/lib/$(SONAME): $(O)/libbackdraft.a $(VERSION_SCRIPT)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) -shared $(BD_LDFLAGS) -Wl,-soname,$(SONAME),--version-script,$(VERSION_SCRIPT) \
		-Wl,--no-undefined-version,-z,nodelete $(if $(SANITIZE),,-z defs) \
		$(API_ROOTS) $< $(LIB_LIBS) -o $@

$(O)/lib/libbackdraft.so: $(O)/lib/$(SONAME)
	$(Q)ln -sf $(SONAME) $@

# Each archive is one object whose other symbols are local, so that none can clash with the host's.
# libiberty is inside both, since it has no shared form.
$(O)/lib/libbackdraft.a: INSIDE = -liberty
$(O)/lib/libbackdraft-bundled.a: INSIDE = $(filter-out -lm,$(LIB_LIBS))
$(LIBRARY_ARCHIVES): $(O)/libbackdraft.a $(VERSION_SCRIPT)
	$(call say,AR,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) -r -nostdlib $(filter -L%,$(LDFLAGS)) -Wl,--force-group-allocation,-Bstatic \
		$(API_ROOTS) $< $(INSIDE) -o $(@:.a=.o)
	$(Q)$(OBJCOPY) $(addprefix -G ,$(API_NAMES)) $(@:.a=.o)
	$(Q)rm -f $@ && $(AR) qcs $@ $(@:.a=.o) && rm $(@:.a=.o)

# $(call install_pc,NAME,LIBS,PRIVATE_LIBS)
install_pc = sed -e 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|; s|@NAME@|$(1)|' \
	-e 's|@LIBDIR@|$(LIBDIR:$(PREFIX)/%=$${prefix}/%)|' \
	-e 's|@INCLUDEDIR@|$(INCLUDEDIR:$(PREFIX)/%=$${prefix}/%)|' \
	-e 's|@LIBS@|$(2)|; s|@PRIVATE_LIBS@|$(3)|; s| *$$||' user/include/backdraft.pc.in | \
	install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/$(1).pc'

# A page covers several functions. Each of the others gets a link to it.
page_links = $(filter-out $(notdir $(1)),$(shell sed -n 's/^\.Fo \(bd_.*\)/\1.3/p' $(1)))

# Only a real installation by root refreshes the dynamic linker's cache.
LDCONFIG ?= $(if $(DESTDIR),:,[ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig)

install-library: library ## install the libraries, their header and their manual pages
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(LIBRARY_FILES)
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libbackdraft.so'
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)' user/include/backdraft.h
	$(Q)$(call install_pc,backdraft,,$(filter-out -liberty,$(LIB_LIBS)) -pthread)
	$(Q)$(call install_pc,backdraft-bundled,-lm -pthread,)
	$(if $(API_PAGES),install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man3' $(API_PAGES))
	$(Q)$(foreach page,$(API_PAGES),$(foreach link,$(call page_links,$(page)), \
		ln -sf $(notdir $(page)) '$(DESTDIR)$(MANDIR)/man3/$(link)' &&)) :
	$(Q)$(LDCONFIG)

uninstall-library: ## remove what install-library installed
	rm -f $(foreach file,$(notdir $(LIBRARY_FILES)) libbackdraft.so pkgconfig/backdraft.pc \
		pkgconfig/backdraft-bundled.pc,'$(DESTDIR)$(LIBDIR)/$(file)')
	rm -f '$(DESTDIR)$(INCLUDEDIR)/backdraft.h'
	$(Q)rm -f $(foreach page,$(API_PAGES),$(foreach name,$(notdir $(page)) \
		$(call page_links,$(page)),'$(DESTDIR)$(MANDIR)/man3/$(name)'))
	$(Q)$(LDCONFIG)

# The tests install it, but not under the sanitizers.
c-tests: $(if $(SANITIZE),,library $(O)/lib/libbackdraft.abi)

RELEASED_ABI := tests/data/libbackdraft.abi

.PHONY: release-abi test-library-long lint-go format-go
$(O)/lib/libbackdraft.abi: $(O)/lib/$(SONAME)
	$(call say,ABI,$@)
	$(Q)abidw --headers-dir user/include --drop-private-types --exported-interfaces-only \
		--drop-undefined-syms --no-architecture --no-corpus-path --no-comp-dir-path \
		--no-elf-needed --no-show-locs --type-id-style hash --out-file $@ $<

release-abi: $(O)/lib/libbackdraft.abi ## at a release: make this ABI the one that the tests compare with
	cp $< $(RELEASED_ABI)

test-library-long: all c-tests ## run 1,000 collectors, and fail each place that allocates (as root)
	$(Q)BACKDRAFT_CYCLES=1000 BACKDRAFT_CALLERS=2 $(PYTEST) --timeout=3600 \
		tests/live/test_collector_cycles.c tests/live/test_collector_memory.c

# The distribution's Go, which has the standard library built already.
GO_BIN ?= /usr/bin

lint: lint-go
lint-go:
	$(Q)changes=$$($(GO_BIN)/gofmt -d examples/go tests/otlp) && [ -z "$$changes" ] || { echo "$$changes"; false; }
	$(Q)cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && cd examples/go && \
		GOCACHE=$$cache GOPATH=$$cache CGO_ENABLED=1 PKG_CONFIG=true \
		CPATH='$(CURDIR)/user/include' $(GO_BIN)/go vet ./...

format: format-go
format-go:
	$(Q)$(GO_BIN)/gofmt -w examples/go
