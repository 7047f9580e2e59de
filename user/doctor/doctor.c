#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "doctor/checks.h"

static const struct {
	const char *topic;
	check_fn *run;
} checks[] = {
	{"kernel", check_kernel},
	{"privileges", check_privileges},
	{"BTF", check_btf},
	{"BPF", check_bpf},
	{"perf events", check_perf_events},
	{"sample rate", check_sample_rate},
	{"lockdown", check_lockdown},
	{"limits", check_limits},
	{"mapped files", check_file_access},
	{"kernel symbols", check_kallsyms},
	{"pid namespace", check_pid_namespace},
	{"cgroups", check_cgroups},
	{"hardware counters", check_hardware_counters},
	{"tracefs", check_tracefs},
	{"debuginfod", check_debuginfod},
	{"self-test", check_self_test},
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

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		finding = (struct finding){.topic = checks[i].topic};
		checks[i].run(&exam, &finding);
		on_finding(context, &finding);
	}
	/* The self-test has the last word: the other checks only explain it. */
	return finding.verdict == VERDICT_OK || finding.verdict == VERDICT_LIMITED;
}
