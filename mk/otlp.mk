# Tests against a real OpenTelemetry Collector; see docs/agent.md.

OTLP_GO := $(CURDIR)/.tools/go/bin/go

.PHONY: test-otlp
test-otlp: all $(O)/tests/drivers/pusher $(O)/otlp/collector ## push to a real OpenTelemetry Collector
	$(Q)$(PYTEST) tests/otlp

# Debian packages the Collector's modules as source, in GOPATH's layout. They fill 2 GB for a while.
$(O)/otlp/collector: tests/otlp/collector/main.go
	$(call say,GO,$@)
	@mkdir -p $(@D)
	$(Q)work=$$(mktemp -d $(abspath $(@D))/work.XXXXXX) && trap 'rm -rf "$$work"' EXIT && \
		scripts/debian-packages -d -o '^golang-.*-dev$$' sid "$$work" \
			golang-opentelemetry-collector-dev && \
		env -u GOROOT GO111MODULE=off GOTOOLCHAIN=local CGO_ENABLED=0 \
			GOPATH="$$work/usr/share/gocode" GOCACHE="$$work/cache" \
			$(OTLP_GO) build -gcflags=all='-N -l' -ldflags='-s -w' -o $@ $<
