/* backdraft doctor: runs the checks in order, and prints their findings. */
#include <fcntl.h>

#include "base/file.h"
#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/common/options.h"
#include "command/common/page.h"
#include "command/doctor/checks.h"

#define MARK_WIDTH 9
#define TOPIC_WIDTH 19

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

void conclude(struct finding *finding, enum finding_verdict verdict, const char *format, ...)
{
	finding->verdict = verdict;
	FORMAT_CLEAN(finding->detail, format);
}

void set_cure(struct finding *finding, const char *format, ...)
{
	FORMAT_CLEAN(finding->cure, format);
}

void conclude_unprivileged(struct finding *finding)
{
	conclude(finding, FINDING_UNTESTED, "cannot be tried without privileges");
}

long read_sysctl(const char *name, long otherwise)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/sys/%s", name);
	return read_number_at(AT_FDCWD, path, otherwise);
}

static void print_finding(const char *topic, const struct finding *finding)
{
	const struct page page = page_on(stdout);
	const struct {
		const char *word, *colour;
	} marks[] = {
		[FINDING_OK] = {"ok", page.colours->good},
		[FINDING_ABSENT] = {"absent", page.colours->dim},
		[FINDING_UNTESTED] = {"unknown", page.colours->dim},
		[FINDING_LIMITED] = {"limited", page.colours->warn},
		[FINDING_BLOCKING] = {"MISSING", page.colours->bad},
	};

	printf("%s%-*s%s%-*s", marks[finding->verdict].colour, MARK_WIDTH,
	       marks[finding->verdict].word, page.colours->reset, TOPIC_WIDTH, topic);
	print_wrapped(stdout, finding->detail, MARK_WIDTH + TOPIC_WIDTH, page.width);
	if (*finding->cure) {
		printf("%*s", MARK_WIDTH + TOPIC_WIDTH, "-> ");
		print_wrapped(stdout, finding->cure, MARK_WIDTH + TOPIC_WIDTH, page.width);
	}
	fflush(stdout);
}

/* Returns whether recording works, and counts the findings that limit it. */
static bool run_checks(unsigned int *limits)
{
	bool has_fallback = may_sample_self(), works = false;
	struct check_state facts = {0};

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = {0};

		checks[i].run(&facts, &finding);
		if (checks[i].for_bpf && has_fallback && finding.verdict == FINDING_BLOCKING)
			finding.verdict = FINDING_LIMITED;
		*limits += finding.verdict == FINDING_LIMITED;
		print_finding(checks[i].topic, &finding);
		/* The self-test decides: the other checks only explain it. */
		if (checks[i].run == check_self_test)
			works = finding.verdict == FINDING_OK || finding.verdict == FINDING_LIMITED;
	}
	return works;
}

int doctor_main(int argc, char **argv)
{
	const struct syntax syntax = {
		.command = "doctor",
		.about = "Tries what backdraft needs of this machine, ending with a short "
			 "recording of itself, and says what to do about each thing that is "
			 "missing. It changes no setting. The exit status is 0 if recording works.",
	};
	unsigned int limits = 0;
	int status = options_parse(&syntax, &argc, argv);

	if (status)
		return status;
	if (argc)
		return usage_error("doctor", "unexpected argument '%s'", argv[0]);
	if (!run_checks(&limits)) {
		puts("\nbackdraft cannot record like this: start with the first line marked "
		     "MISSING.");
		return STATUS_FAILED;
	}
	printf("\nbackdraft can record here%s. Try:  sudo backdraft record -- PROGRAM\n",
	       limits ? ", within the limits above" : "");
	return STATUS_OK;
}
