#include "capture/perf/idle.h"

#include "base/util.h"
#include "capture/kernel_code.h"

/* `ending` is the name between a space and a newline. */
static uint64_t address_of(const char *kallsyms, const char *ending)
{
	const char *at = kallsyms ? strstr(kallsyms, ending) : NULL;

	while (at && at > kallsyms && at[-1] != '\n')
		at--;
	return at ? strtoull(at, NULL, 16) : 0;
}

bool idle_filter_init(struct idle_filter *filter, enum bd_cpu_idle mode)
{
	CLEANUP(kernel_files_deinit) struct kernel_files files = {0};

	*filter = (struct idle_filter){.mode = mode};
	if (mode != BD_IDLE_INTERRUPTS)
		return true;
	kernel_files_read(&files);
	filter->handlers[0].start = address_of(files.kallsyms, " __irqentry_text_start\n");
	filter->handlers[0].end = address_of(files.kallsyms, " __irqentry_text_end\n");
	filter->handlers[1].start = address_of(files.kallsyms, " __softirqentry_text_start\n");
	filter->handlers[1].end = address_of(files.kallsyms, " __softirqentry_text_end\n");
	return filter->handlers[0].end || filter->handlers[1].end;
}

bool idle_filter_keeps(const struct idle_filter *filter, const struct sample_record *sample)
{
	/* A process outside our pid namespace has the pid 0 too. */
	if (sample->has_user)
		return false;
	for (size_t i = 0; i < sample->kernel_depth; i++) {
		for (size_t j = 0; j < ARRAY_SIZE(filter->handlers); j++) {
			if (sample->kernel_stack[i] >= filter->handlers[j].start &&
			    sample->kernel_stack[i] < filter->handlers[j].end)
				return true;
		}
	}
	return filter->mode == BD_IDLE_ALL;
}
