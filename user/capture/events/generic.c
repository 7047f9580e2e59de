/* perf's names for software, hardware, cache and raw events, and our own. */
#include <stdio.h>
#include <strings.h>

#include "base/util.h"
#include "capture/events/kinds.h"

#define SOFTWARE(id) EVENT_SOFTWARE, PERF_COUNT_SW_##id
#define HARDWARE(id) EVENT_HARDWARE, PERF_COUNT_HW_##id

static const struct generic_event {
	enum event_kind kind;
	uint64_t id; /* for ours, the source */
	const char *name, *alias, *about;
} events[] = {
	{EVENT_OURS, SOURCE_WALL, "wall", "", "time spent running and waiting, together"},
	{EVENT_OURS, SOURCE_OFF_CPU, "off-cpu", "", "time spent waiting"},
	{EVENT_OURS, SOURCE_ALLOC, "alloc", "", "bytes allocated"},
	{EVENT_OURS, SOURCE_HEAP, "heap", "", "bytes allocated and still held"},
	{SOFTWARE(CPU_CLOCK), "cpu-clock", "", "CPU time; the default"},
	{SOFTWARE(TASK_CLOCK), "task-clock", "", "CPU time, by the scheduler's clock"},
	{SOFTWARE(PAGE_FAULTS), "page-faults", "faults", "page faults of every kind"},
	{SOFTWARE(PAGE_FAULTS_MIN), "minor-faults", "", "page faults that needed no I/O"},
	{SOFTWARE(PAGE_FAULTS_MAJ), "major-faults", "", "page faults that waited for I/O"},
	{SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs", "a thread leaves its CPU"},
	{SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations", "a thread changes CPU"},
	{SOFTWARE(CGROUP_SWITCHES), "cgroup-switches", "", "a CPU passes to another cgroup"},
	{SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults", "", "accesses that the kernel fixed up"},
	{SOFTWARE(EMULATION_FAULTS), "emulation-faults", "", "instructions that it emulated"},
	{HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles", "CPU cycles, also with interrupts off"},
	{HARDWARE(INSTRUCTIONS), "instructions", "", "instructions retired"},
	{HARDWARE(CACHE_REFERENCES), "cache-references", "", "usually of the last level"},
	{HARDWARE(CACHE_MISSES), "cache-misses", "", "usually of the last level"},
	{HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions", "branches retired"},
	{HARDWARE(BRANCH_MISSES), "branch-misses", "", "mispredicted branches"},
	{HARDWARE(BUS_CYCLES), "bus-cycles", "", ""},
	{HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend", ""},
	{HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend", ""},
	{HARDWARE(REF_CPU_CYCLES), "ref-cycles", "", "cycles at a constant frequency"},
};

#define LOAD (1 << PERF_COUNT_HW_CACHE_OP_READ)
#define STORE (1 << PERF_COUNT_HW_CACHE_OP_WRITE)
#define PREFETCH (1 << PERF_COUNT_HW_CACHE_OP_PREFETCH)

/* Each list of spellings begins with the usual one. All are in the order of the kernel's ids. */
static const struct {
	const char *spellings[6];
	unsigned int operations;
} caches[] = {
	{{"L1-dcache", "l1-d", "l1d", "L1-data"}, LOAD | STORE | PREFETCH},
	{{"L1-icache", "l1-i", "l1i", "L1-instruction"}, LOAD | PREFETCH},
	{{"LLC", "L2"}, LOAD | STORE | PREFETCH},
	{{"dTLB", "d-tlb", "Data-TLB"}, LOAD | STORE | PREFETCH},
	{{"iTLB", "i-tlb", "Instruction-TLB"}, LOAD},
	{{"branch", "bpu", "btb", "bpc"}, LOAD},
	{{"node"}, LOAD | STORE | PREFETCH},
};
static const char *const operations[][5] = {
	{"load", "loads", "read"},
	{"store", "stores", "write"},
	{"prefetch", "prefetches", "speculative-read", "speculative-load"},
};
static const char *const results[][5] = {
	{"refs", "Reference", "ops", "access"},
	{"misses", "miss"},
};

/* Steps over one of `spellings` and the dash after it. */
static bool take_word(const char **text, const char *const *spellings)
{
	for (; *spellings; spellings++) {
		size_t length = strlen(*spellings);
		const char *end = *text + length;

		if (strncasecmp(*text, *spellings, length) == 0 &&
		    (!*end || (*end == '-' && end[1]))) {
			*text = end + (*end == '-');
			return true;
		}
	}
	return false;
}

static bool parse_cache(const char *name, struct perf_event_attr *attr)
{
	size_t cache = 0, operation = 0, result = 0;

	while (cache < ARRAY_SIZE(caches) && !take_word(&name, caches[cache].spellings))
		cache++;
	while (operation < ARRAY_SIZE(operations) && !take_word(&name, operations[operation]))
		operation++;
	while (result < ARRAY_SIZE(results) && !take_word(&name, results[result]))
		result++;
	/* An omitted operation means loads, and an omitted result means accesses. */
	operation %= ARRAY_SIZE(operations);
	result %= ARRAY_SIZE(results);
	if (*name || cache == ARRAY_SIZE(caches) || !(caches[cache].operations & 1U << operation))
		return false;
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache | operation << 8 | result << 16;
	return true;
}

static bool parse_raw(const char *name, struct perf_event_attr *attr)
{
	if (name[0] != 'r')
		return false;

	const char *digits = name + (strncmp(name, "r0x", 3) == 0 ? 3 : 1);
	size_t count = strspn(digits, "0123456789abcdefABCDEF");

	if (!count || count > 16 || digits[count])
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(digits, NULL, 16);
	return true;
}

bool generic_event_parse(const char *name, struct event_spec *spec)
{
	for (const struct generic_event *event = events; event < events + ARRAY_SIZE(events);
	     event++) {
		if (strcmp(name, event->name) != 0 && (!*name || strcmp(name, event->alias) != 0))
			continue;

		bool ours = event->kind == EVENT_OURS;

		spec->source = ours ? (enum event_source)event->id : SOURCE_COUNTER;
		spec->on_core = event->kind == EVENT_HARDWARE;
		spec->attr.type = spec->on_core ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
		spec->attr.config = ours ? PERF_COUNT_SW_CPU_CLOCK : event->id;
		return true;
	}
	spec->on_core = parse_cache(name, &spec->attr) || parse_raw(name, &spec->attr);
	return spec->on_core;
}

void generic_events_visit(event_visit_fn *visit, void *context)
{
	char name[64];
	const struct event_entry entry = {EVENT_CACHE, name, "", ""};

	for (const struct generic_event *event = events; event < events + ARRAY_SIZE(events);
	     event++)
		visit(&(struct event_entry){event->kind, event->name, event->alias, event->about},
		      context);
	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (size_t operation = 0; operation < ARRAY_SIZE(operations); operation++) {
			const char *prefix = caches[cache].spellings[0];

			if (!(caches[cache].operations & 1U << operation))
				continue;
			snprintf(name, sizeof(name), "%s-%s", prefix, operations[operation][1]);
			visit(&entry, context);
			snprintf(name, sizeof(name), "%s-%s-misses", prefix,
				 operations[operation][0]);
			visit(&entry, context);
		}
	}
}
