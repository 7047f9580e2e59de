# The viewer's page and the figure's style sheet, which the library embeds. Only the linters need node.

VIEWER_STYLES := $(addprefix user/viewer/,theme.css page.css timeline.css table.css source.css)
# Each module comes after those that it imports.
VIEWER_MODULES := $(patsubst %,user/viewer/%.js,payload dom steps format state names search heap \
	profile selection tree waits functions palette flame_layout flame histogram ledger ticks \
	timeline table activity tracks shell filters details source live profile_page comparison \
	comparison_page open)
AGENT_PAGE := $(addprefix user/viewer/agent/,panel.html agent.css) \
	$(patsubst %,user/viewer/agent/%.js,routes lanes overview on_screen values filter_dialog \
	dialogs controls main)

$(O)/generated/viewer.html: user/viewer/main.js
$(O)/generated/agent.html: $(AGENT_PAGE)
$(O)/generated/viewer.html $(O)/generated/agent.html: user/viewer/assemble.sh \
		user/viewer/page.html $(VIEWER_STYLES) $(VIEWER_MODULES) mk/viewer.mk
	$(call say,PAGE,$@)
	@mkdir -p $(@D)
	$(Q)sh $(filter user/%,$^) > $@

$(O)/generated/figure.css: user/viewer/figure.css
	@mkdir -p $(@D)
	$(Q)tr -d '\n' < $< | tr -s ' ' > $@

# A file's bytes and a terminator, as an initializer.
$(O)/generated/%.bytes: $(O)/generated/%
	$(Q){ od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'; echo 0; } > $@

$(O)/user/export/html_page.o: $(O)/generated/viewer.html.bytes
$(O)/user/command/agent/answer.o: $(O)/generated/agent.html.bytes
$(O)/user/export/svg_figure.o: $(O)/generated/figure.css.bytes

.PHONY: test-firefox
test-firefox: all c-tests ## run all of the viewer's tests in Firefox
	$(Q)$(PYTEST) -k firefox tests/unit/test_viewer.py

NODE_BIN := node_modules/.bin
PRETTIER := $(NODE_BIN)/prettier --log-level warn 'user/viewer/**/*.{js,css,html}' eslint.config.js

node_modules/.package-lock.json: package-lock.json
	$(Q)npm ci --ignore-scripts --no-audit --no-fund

lint-js: node_modules/.package-lock.json
	$(Q)$(PRETTIER) --check
	$(Q)$(NODE_BIN)/eslint --max-warnings 0 user/viewer
	$(Q)$(NODE_BIN)/tsc --project user/viewer

format-js: node_modules/.package-lock.json
	$(Q)$(PRETTIER) --write
