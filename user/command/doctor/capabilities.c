/* Compares the capabilities that are held with the least that give whole profiles. */
#include <linux/capability.h>

#include "base/writer.h"
#include "command/doctor/checks.h"

#define NAMED(capability) capability, #capability
#define BIT_OF(capability) (1ULL << (capability))

/* docs/fleet.md has the same list, and tests/live/test_capabilities.py tries each. */
static const struct need {
	unsigned int number;
	const char *name;
	uint64_t or_else; /* what the kernel also accepts */
	const char *loss;
} needs[] = {
	{NAMED(CAP_BPF), BIT_OF(CAP_SYS_ADMIN), "only the perf backend works"},
	{NAMED(CAP_PERFMON), BIT_OF(CAP_SYS_ADMIN), "the machine cannot be sampled"},
	{NAMED(CAP_SYS_PTRACE), 0, "others' running processes stay unnamed"},
	{NAMED(CAP_DAC_READ_SEARCH), BIT_OF(CAP_DAC_OVERRIDE), "closed binaries stay unnamed"},
	{NAMED(CAP_CHECKPOINT_RESTORE), BIT_OF(CAP_SYS_ADMIN), "deleted binaries stay unnamed"},
	{NAMED(CAP_SYSLOG), 0, "kernel frames stay unnamed"},
	{NAMED(CAP_IPC_LOCK), 0, "the rings must fit in `ulimit -l`"},
	{NAMED(CAP_SYS_NICE), 0, "a busy machine may starve the collector"},
};

static void add_item(struct writer *list, const char *separator, const char *text)
{
	writer_printf(list, "%s%s", list->buffer.count ? separator : "", text);
}

#define TEXT_OF(list) (int)(list).buffer.count, (list).buffer.items ?: ""

void check_capabilities(struct check_state *facts, struct finding *finding)
{
	CLEANUP(writer_deinit) struct writer all = writer_to_memory();
	CLEANUP(writer_deinit) struct writer missing = writer_to_memory();
	CLEANUP(writer_deinit) struct writer losses = writer_to_memory();
	uint64_t spare = facts->capabilities;

	for (const struct need *need = needs; need < needs + ARRAY_SIZE(needs); need++) {
		add_item(&all, ", ", need->name);
		spare &= ~BIT_OF(need->number);
		if (facts->capabilities & (BIT_OF(need->number) | need->or_else))
			continue;
		add_item(&missing, ", ", need->name);
		add_item(&losses, "; ", "without ");
		writer_printf(&losses, "%s, %s", need->name, need->loss);
	}
	if (!facts->may_trace) {
		conclude(finding, FINDING_UNTESTED, "in place of root, these are enough: %.*s",
			 TEXT_OF(all));
	} else if (missing.buffer.count) {
		conclude(finding, FINDING_LIMITED, "%.*s", TEXT_OF(losses));
		set_cure(finding, "run as root, or add %.*s", TEXT_OF(missing));
	} else {
		conclude(finding, FINDING_OK, "%s: %.*s",
			 spare ? "more than the least, which are" : "exactly the least",
			 TEXT_OF(all));
	}
}
