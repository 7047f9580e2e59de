# backdraft beside its peers; see docs/performance.md.
#   ROWS='start tax'               only these; `tests/bench/compare.py --help` lists them
#   BENCH_FLAGS=--quick            passed to that program

.PHONY: bench
bench: all | $(O)/peers/bcc ## measure backdraft beside other profilers (as root, 16 minutes)
	$(Q)scripts/install-packages tests/bench/peers.txt $(patsubst %,tests/deps/%.txt,base bench formats)
	$(Q)BACKDRAFT_BUILD=$(O) $(PYTHON) -B tests/bench/compare.py $(BENCH_FLAGS) $(ROWS)

# The `profile` that needs no kernel headers came with Debian 13. It runs on that release's libraries.
$(O)/peers/bcc:
	$(Q)scripts/debian-packages -d -o '^(libbpf.*|libc6|libelf1.*|libzstd1|zlib1g)$$' trixie $@ \
		libbpf-tools || { rm -rf $@; echo "BCC is left out"; }
