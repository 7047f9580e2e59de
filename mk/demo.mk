# The job that the demo profiles is backdraft's own build: make, gcc, clang, as and ld, none of
# them built with frame pointers, in many short processes.

DEMO_JOB = directory=$$(mktemp -d) && trap "rm -rf $$directory" EXIT && \
	env -u MAKEFLAGS make -s -j$$(nproc) O="$$directory" >/dev/null

.PHONY: demo
demo: deps ## install what is missing, build, and draw a flame graph of a real job (as root)
	$(Q)$(MAKE) --no-print-directory -j$$(nproc) all
	@echo "Profiling a second build of backdraft"
	$(Q)$(O)/backdraft record -o profile.html -o profile.svg -- sh -c '$(DEMO_JOB)'
	@echo "Open file://$(CURDIR)/profile.html in a browser."
