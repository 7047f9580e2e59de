# Installing what is missing. As root these use apt or dnf; otherwise they say what to install.

.PHONY: deps test-deps
deps: ## install what the build needs
	$(Q)scripts/install-packages scripts/build-packages.txt

test-deps: ## install what the build, the linters and the tests need
	$(Q)scripts/install-packages scripts/build-packages.txt $(wildcard tests/deps/*.txt); \
		status=$$?; scripts/as-owner scripts/install-tools && exit $$status
