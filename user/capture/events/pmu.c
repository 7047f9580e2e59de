/* Events of the form PMU/term=value,.../, by what sysfs says of each PMU. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/events/kinds.h"

#define DEVICES "/sys/bus/event_source/devices/"

/* The first line of one of a PMU's files, for the caller to free; or NULL. */
static char *read_line(const char *pmu, const char *directory, const char *name)
{
	char path[PATH_MAX], *text = NULL;

	snprintf(path, sizeof(path), DEVICES "%s/%s/%s", pmu, directory, name);
	if (read_file_at(AT_FDCWD, path, 4 * KIB, &text, NULL))
		return NULL;
	*strchrnul(text, '\n') = 0;
	return text;
}

/* Files such as `name.scale` describe an event, and are not events themselves. */
static char *read_event(const char *pmu, const char *name)
{
	static const char *const notes[] = {".scale", ".unit", ".per-pkg", ".snapshot"};

	for (size_t i = 0; i < ARRAY_SIZE(notes); i++) {
		if (text_ends_with(name, notes[i]))
			return NULL;
	}
	return read_line(pmu, "events", name);
}

static void offer_files(struct spelling *spelling, const char *pmu, const char *files)
{
	CLEANUP(globfree) glob_t found = {0};
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof(pattern), DEVICES "%s%s", pmu, files);
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		spelling_offer_copy(spelling, path_base(found.gl_pathv[i]));
}

int pmu_type(const char *pmu, uint32_t *type)
{
	AUTO_FREE char *text = read_line(pmu, ".", "type");
	uint64_t number;

	if (!text || !event_number(text, &number))
		return -ENOENT;
	*type = number;
	return 0;
}

int pmu_open(const char *pmu, struct event_spec *spec, struct bd_error *error)
{
	AUTO_FREE char *cpus = read_line(pmu, ".", "cpus");
	struct spelling spelling = spelling_of(pmu);

	if (pmu_type(pmu, &spec->attr.type)) {
		offer_files(&spelling, "*", "");
		return event_not_found(&spelling,
				       text_starts_with(pmu, "cpu")
					       ? "without hardware counters, use cpu-clock"
					       : SEE_THE_LIST,
				       error, "this machine has no PMU '%s'", pmu);
	}
	/* These PMUs take pointers in their configuration, and need another type of program. */
	if (spec->attr.type == PERF_TYPE_TRACEPOINT || text_ends_with(pmu, "probe"))
		return fail(error, -EINVAL,
			    "write %s as SYSTEM:NAME, kprobe:SYMBOL or uprobe:PATH:SYMBOL",
			    spec->name);
	spec->on_core = cpus || spec->attr.type == PERF_TYPE_RAW;
	return 0;
}

/* NULL if `name` is none of the three. */
__attribute__((nonnull)) static __u64 *find_config(struct perf_event_attr *attr, const char *name)
{
	if (strcmp(name, "config1") == 0)
		return &attr->config1;
	if (strcmp(name, "config2") == 0)
		return &attr->config2;
	return strcmp(name, "config") == 0 ? &attr->config : NULL;
}

/* The bits of a list such as "0-7,32-35"; 0 if it is none. */
static uint64_t parse_bits(const char *list)
{
	uint64_t mask = 0;

	for (char *end;; list = end + 1) {
		uint64_t first = strtoull(list, &end, 10);
		uint64_t last = *end == '-' ? strtoull(end + 1, &end, 10) : first;

		if (end == list || first > last || last > 63)
			return 0;
		mask |= (~0ULL << first) & (~0ULL >> (63 - last));
		if (*end != ',')
			return mask;
	}
}

/* Spreads `value` over the bits that `layout`, such as "config:0-7,32-35", names. */
static int set_field(char *layout, const char *term, uint64_t value, struct event_spec *spec,
		     struct bd_error *error)
{
	__u64 *config = find_config(&spec->attr, strsep(&layout, ":"));
	uint64_t mask = layout ? parse_bits(layout) : 0;

	if (!config || !mask)
		return fail(error, -EOPNOTSUPP, "cannot set the term '%s' of %s: unknown layout",
			    term, spec->name);
	*config &= ~mask;
	for (uint64_t rest = mask; rest; rest &= rest - 1, value >>= 1)
		*config |= value & 1 ? rest & -rest : 0;
	if (value)
		return fail(error, -ERANGE, "the term '%s' of %s has only %d bits", term,
			    spec->name, __builtin_popcountll(mask));
	return 0;
}

static int apply_field(const char *pmu, const char *term, const char *value,
		       struct event_spec *spec, struct bd_error *error)
{
	AUTO_FREE char *layout = read_line(pmu, "format", term);
	struct spelling spelling = spelling_of(term);
	__u64 *config = find_config(&spec->attr, term);
	uint64_t number = 1;

	if (!config && !layout) {
		offer_files(&spelling, pmu, "/format/*");
		offer_files(&spelling, pmu, "/events/*");
		return event_not_found(&spelling, "see its format/ and events/ in " DEVICES, error,
				       "the PMU %s has no term or event '%s'", pmu, term);
	}
	if (value && !event_number(value, &number))
		return fail(error, -EINVAL, "the term '%s' of %s needs a number, not '%s'", term,
			    spec->name, value);
	if (layout)
		return set_field(layout, term, number, spec, error);
	*config = number;
	return 0;
}

int pmu_apply_term(const char *pmu, const char *term, const char *value, struct event_spec *spec,
		   struct bd_error *error)
{
	AUTO_FREE char *terms = value ? NULL : read_event(pmu, term);
	struct event_spec raw = {0};
	char *rest = terms;
	int status = 0;

	if (!terms && !value && generic_event_parse(term, &raw) && raw.attr.type == PERF_TYPE_RAW) {
		spec->attr.config = raw.attr.config;
		return 0;
	}
	if (!terms)
		return apply_field(pmu, term, value, spec, error);
	for (char *next; !status && (next = strsep(&rest, ","));) {
		const char *name = strsep(&next, "=");

		/* A question mark stands for a value that a later term gives. */
		if (!next || strcmp(next, "?") != 0)
			status = apply_field(pmu, name, next, spec, error);
	}
	return status;
}

static void take_pmu_name(const char *path, char pmu[PMU_NAME_MAX])
{
	path += strlen(DEVICES);
	snprintf(pmu, PMU_NAME_MAX, "%.*s", (int)strcspn(path, "/"), path);
}

bool pmu_with_event(const char *name, char pmu[PMU_NAME_MAX])
{
	CLEANUP(globfree) glob_t found = {0};

	glob(DEVICES "*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		take_pmu_name(found.gl_pathv[i], pmu);

		AUTO_FREE char *terms = read_event(pmu, name);

		if (terms)
			return true;
	}
	return false;
}

void pmu_events_visit(event_visit_fn *visit, void *context)
{
	CLEANUP(globfree) glob_t found = {0};
	char pmu[PMU_NAME_MAX], name[2 * PMU_NAME_MAX + 2];

	glob(DEVICES "*/events/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *alias = path_base(found.gl_pathv[i]);

		take_pmu_name(found.gl_pathv[i], pmu);
		snprintf(name, sizeof(name), "%s/%s/", pmu, alias);

		AUTO_FREE char *terms = read_event(pmu, alias);

		if (terms)
			visit(&(struct event_entry){EVENT_PMU, name, alias, terms}, context);
	}
}
