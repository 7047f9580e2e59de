#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "command/doctor/checks.h"

static const struct {
	const char *topic;
	check_fn *run;
	bool for_bpf; /* the perf backend does without it */
} checks[] = {
	{"kernel", check_kernel, false},
	{"privileges", check_privileges, true},
	{"capabilities", check_capabilities, false},
	{"BTF", check_btf, true},
	{"BPF", check_bpf, true},
	{"perf events", check_perf_events, false},
	{"sample rate", check_sample_rate, false},
	{"lockdown", check_lockdown, true},
	{"limits", check_limits, false},
	{"kernel symbols", check_kallsyms, false},
	{"pid namespace", check_pid_namespace, false},
	{"cgroups", check_cgroups, false},
	{"hardware counters", check_hardware_counters, false},
	{"tracefs", check_tracefs, false},
	{"debuginfod", check_debuginfod, false},
	{"self-test", check_self_test, false},
	{"fallbacks", check_fallbacks, false},
};

__attribute__((format(printf, 3, 0))) static void
format_clean(char *out, size_t capacity, const char *format, va_list arguments)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, arguments);
	text_clean(out, capacity, text, strlen(text));
}

void conclude(struct finding *finding, enum verdict verdict, const char *format, ...)
{
	va_list arguments;

	finding->verdict = verdict;
	va_start(arguments, format);
	format_clean(finding->detail, sizeof(finding->detail), format, arguments);
	va_end(arguments);
}

void prescribe(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	format_clean(finding->cure, sizeof(finding->cure), format, arguments);
	va_end(arguments);
}

void conclude_unprivileged(struct finding *finding)
{
	conclude(finding, VERDICT_UNTESTED, "cannot be tried without privileges");
}

long read_sysctl(const char *name, long otherwise)
{
	AUTO_FREE char *text = NULL;
	char path[128];

	snprintf(path, sizeof(path), "/proc/sys/%s", name);
	return read_file_at(AT_FDCWD, path, 64, &text, NULL) ? otherwise : strtol(text, NULL, 10);
}

bool doctor_examine(finding_fn *on_finding, void *context)
{
	struct examination exam = {0};
	struct finding finding;
	bool has_fallback = may_sample_self(), works = false;

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		finding = (struct finding){.topic = checks[i].topic};
		checks[i].run(&exam, &finding);
		if (checks[i].for_bpf && has_fallback && finding.verdict == VERDICT_BLOCKING)
			finding.verdict = VERDICT_LIMITED;
		on_finding(context, &finding);
		/* The self-test decides: the other checks only explain it. */
		if (checks[i].run == check_self_test)
			works = finding.verdict == VERDICT_OK || finding.verdict == VERDICT_LIMITED;
	}
	return works;
}
