/*
 * The checks of `backdraft doctor`. Each tries one thing that a profiler needs of this machine, and
 * fills in a finding: what it found, and what to do if something is missing.
 */
#pragma once

#include <stdbool.h>

#include "base/util.h"

enum finding_verdict {
	FINDING_OK,
	FINDING_ABSENT,	  /* recording does not need it */
	FINDING_UNTESTED, /* hidden by another finding, such as a lack of privileges */
	FINDING_LIMITED,  /* recordings will be poorer */
	FINDING_BLOCKING, /* nothing can be recorded */
};

/* The texts are clean, and one line each. */
struct finding {
	enum finding_verdict verdict;
	char detail[640];
	char cure[384]; /* empty where there is nothing to do */
};

/* What earlier checks found out for later ones. */
struct check_state {
	uint64_t capabilities;
	bool may_trace; /* the capabilities are enough for BPF and perf events */
	bool has_btf;
	const char *backend, *mapping_source; /* of the self-test's recording, if there was one */
};

typedef void check_fn(struct check_state *facts, struct finding *finding);

void conclude(struct finding *finding, enum finding_verdict verdict, const char *format, ...)
	PRINTF_LIKE(3);
void set_cure(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
/* The conclusion of a check that only a privileged process can make. */
void conclude_unprivileged(struct finding *finding);

/* A number under /proc/sys, or `otherwise`. */
long read_sysctl(const char *name, long otherwise);

/* process.c: what we were started with */
check_fn check_privileges, check_limits, check_pid_namespace, check_debuginfod;
/* capabilities.c */
check_fn check_capabilities;
/* system.c: how the kernel is set up */
check_fn check_kernel, check_kallsyms, check_lockdown, check_tracefs, check_cgroups;
/* bpf.c */
check_fn check_btf, check_bpf;
/* perf.c */
bool may_sample_self(void);
check_fn check_perf_events, check_sample_rate, check_hardware_counters;
/* self_test.c */
check_fn check_self_test, check_fallbacks;
