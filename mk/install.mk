# Installing; see docs/install.md. The library's part is in library.mk.
#   DESTDIR, PREFIX, BINDIR, MANDIR, DOCDIR, SYSCONFDIR, UNITDIR, BASHDIR, ZSHDIR

BINDIR ?= $(PREFIX)/bin
DOCDIR ?= $(PREFIX)/share/doc/backdraft
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
# The manual pages come from its --help. A cross build names one that runs on this machine.
HELP_FROM ?= $(O)/backdraft

SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y Makefile)
MANUAL := $(O)/share/man1/backdraft.1
COMPLETIONS := $(O)/share/bash/backdraft $(O)/share/zsh/_backdraft
# They keep their places, so that the links between them hold.
DOCUMENTS := README.md CHANGELOG.md $(wildcard docs/*.md docs/*/*.md docs/*.png docs/*.svg \
	examples/*.c examples/*.conf packaging/Containerfile packaging/kubernetes/*.yaml)
INSTALLED_SETTINGS := '$(DESTDIR)$(SYSCONFDIR)/backdraft/agent.conf'

.PHONY: manual install install-command uninstall uninstall-command
manual: $(MANUAL) $(COMPLETIONS) ## build the command's manual pages and completions

$(O)/share/help.tsv: $(HELP_FROM) $(wildcard packaging/help-table*)
	@mkdir -p $(@D)
	$(Q)packaging/help-table $< > $@

$(MANUAL): $(O)/share/help.tsv $(wildcard packaging/manual/*)
	$(call say,MAN,$(@D))
	@rm -rf $(@D) && mkdir -p $(@D)
	$(Q)awk -v directory=$(@D) -v version=$(VERSION) -v closing=packaging/manual/closing.man \
		-v date=$$(date -u -d @$(SOURCE_DATE_EPOCH) +%F) -f packaging/manual/pages.awk $<

$(O)/share/bash/backdraft: packaging/completion/bash.sh
$(O)/share/zsh/_backdraft: packaging/completion/zsh.in
$(COMPLETIONS): $(O)/share/help.tsv packaging/completion/words.awk
	@mkdir -p $(@D)
	$(Q)awk -f packaging/completion/words.awk $< > $(@D)/.words
	$(Q)sed -e '/@WORDS@/{r $(@D)/.words' -e 'd}' $(filter %.sh %.in,$^) > $@

install: install-command install-library ## install everything under DESTDIR and PREFIX
uninstall: uninstall-command uninstall-library ## remove that, but for settings that were changed

install-command: $(O)/backdraft manual
	install -D -m 755 -t '$(DESTDIR)$(BINDIR)' $(O)/backdraft
	install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man1' $(dir $(MANUAL))*.1
	install -D -m 644 -t '$(DESTDIR)$(BASHDIR)' $(O)/share/bash/backdraft
	install -D -m 644 -t '$(DESTDIR)$(ZSHDIR)' $(O)/share/zsh/_backdraft
	$(Q)for file in $(DOCUMENTS); do install -D -m 644 $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done
	$(Q)sed 's|@BINDIR@|$(BINDIR)|; s|@SYSCONFDIR@|$(SYSCONFDIR)|' \
		packaging/systemd/backdraft.service.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(UNITDIR)/backdraft.service'
	[ -e $(INSTALLED_SETTINGS) ] || install -D -m 644 examples/agent.conf $(INSTALLED_SETTINGS)

uninstall-command:
	! cmp -s examples/agent.conf $(INSTALLED_SETTINGS) || rm $(INSTALLED_SETTINGS)
	rm -f '$(DESTDIR)$(BINDIR)/backdraft' '$(DESTDIR)$(UNITDIR)/backdraft.service' \
		'$(DESTDIR)$(MANDIR)/man1/backdraft.1' '$(DESTDIR)$(MANDIR)/man1'/backdraft-*.1 \
		'$(DESTDIR)$(BASHDIR)/backdraft' '$(DESTDIR)$(ZSHDIR)/_backdraft'
	$(Q)rm -f $(addprefix '$(DESTDIR)$(DOCDIR)'/,$(DOCUMENTS))
	$(Q)for directory in '$(DESTDIR)$(DOCDIR)' '$(DESTDIR)$(SYSCONFDIR)/backdraft'; do \
		[ ! -d "$$directory" ] || find "$$directory" -type d -empty -delete; done

# The unit tests read these, and cannot build.
c-tests: $(if $(SANITIZE)$(filter-out $(shell uname -m),$(ARCH)),,manual)
