# The Debian packages and the static command; see docs/install.md. Both are made of the ordinary
# build's objects.

STATIC_OBJECTS := $(O)/packaging/static/standalone.o

.PHONY: deb static
deb: $(O)/backdraft library manual ## build Debian packages in build/deb
	+$(Q)MAKE='$(MAKE)' SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) scripts/as-owner \
		packaging/debian/build $(O)/deb $(VERSION) $(SONAME)

static: $(O)/static/backdraft ## build a command that needs no library, in build/static

# The linker warns of glibc's name services, which standalone.c confines to those built in.
$(O)/static/backdraft: $(COMMAND_OBJECTS) $(STATIC_OBJECTS) $(O)/libbackdraft.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) -static-pie $(BD_LDFLAGS) -Wl,--wrap=dlopen,--wrap=dlerror,--wrap=iconv_open \
		-Wl,--strip-debug $^ $(LIB_LIBS) $(COMMAND_LIBS) -o $@ 2> $@.log; status=$$?; \
		sed '/: [iI]n function .*:$$/d; /in statically linked applications/d' $@.log >&2; \
		rm $@.log; exit $$status

-include $(STATIC_OBJECTS:.o=.d)

.PHONY: test-hardened test-systemd
test-systemd: all ## run the packaged unit under systemd, in a guest
	$(Q)BACKDRAFT_SYSTEMD=1 BACKDRAFT_KERNELS='$(KERNELS)' $(PYTEST) --timeout=900 \
		tests/vm/test_deployment.py -k under_systemd

test-hardened: ## build everything with Debian's hardening flags, in build/hardened
	+$(Q)eval "$$(DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --export=sh)" && \
		$(MAKE) --no-print-directory O=$(O)/hardened all library
