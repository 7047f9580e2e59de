# `make help` lists the targets. Each file in mk/ holds one group of them.

VERSION := 0.1.0
O ?= build
PREFIX ?= /usr/local

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# Under sudo, build as the checkout's owner, whose next plain `make` must be able to replace it all.
ifeq ($(shell [ "$$(id -u)" = 0 ] && [ ! -O . ] && echo sudo)$(filter /%,$(O)),sudo)
$(O)/%: SHELL := scripts/as-owner
$(O)/%: .SHELLFLAGS := /bin/sh -c
endif

include mk/build.mk
include $(filter-out mk/build.mk,$(sort $(wildcard mk/*.mk)))

.PHONY: clean help
clean: ## remove everything that was built
	rm -rf $(O)

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | sort | expand -t 14
