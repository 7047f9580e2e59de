#include "capture/events/spec.h"

#include <ctype.h>

#include "base/error.h"
#include "base/text.h"
#include "capture/events/kinds.h"
#include "capture/ring/perf_ring.h"

#define PRECISION_MAX 3
#define DEFAULT_MEAN_BYTES (512 * KIB)
#define MEAN_BYTES_MAX GIB
#define MODIFIERS "ukhpPGHIDe"

/* NAME[/TERMS/][:MODIFIERS], cut up; and the rate that its terms may change. */
struct parts {
	char *name, *terms;
	const char *modifiers;
	char pmu[PMU_NAME_MAX]; /* or empty */
	uint64_t period, frequency;
};

bool event_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, text_starts_with(text, "0x") ? 16 : 10);
	return isdigit((unsigned char)*text) && !*end && !errno;
}

int event_try(struct perf_event_attr attr)
{
	attr.disabled = 1;

	/* The calling thread is tried first, since that takes the least privilege. */
	AUTO_CLOSE int fd = perf_event_open(&attr, 0, -1);

	if (fd == -EINVAL)
		fd = perf_event_open(&attr, -1, 0);
	return MIN(fd, 0);
}

bool event_name_has_path(const char *name)
{
	return text_starts_with(name, "uprobe:") || text_starts_with(name, "usdt:");
}

/* A probe's place has slashes and colons of its own. */
static char *find_terms(char *text)
{
	if (event_name_has_path(text))
		return strstr(text, "/period=") ?: strstr(text, "/freq=") ?: strstr(text, "/name=");
	return strchr(text, '/');
}

static int split(char *text, struct parts *parts, const char *whole, struct bd_error *error)
{
	char *open = find_terms(text), *close = open ? strchr(open + 1, '/') : NULL;

	parts->name = text;
	parts->modifiers = "";
	if (!open)
		return 0;
	if (!close)
		return fail(error, -EINVAL, "'%s' lacks the slash that ends its terms", whole);
	*open = *close = 0;
	parts->terms = open + 1;
	parts->modifiers = close + 1 + (close[1] == ':');
	return 0;
}

static bool are_modifiers(const char *text)
{
	return !text[strspn(text, MODIFIERS)];
}

static int unknown_event(const char *name, struct bd_error *error)
{
	struct spelling spelling = spelling_of(name);

	if (strpbrk(name, "*?"))
		return fail(error, -EINVAL,
			    "'%s' is a pattern: give each event, from `backdraft list events '%s'`",
			    name, name);
	generic_events_visit(event_offer, &spelling);
	pmu_events_visit(event_offer, &spelling);
	tracepoints_visit(event_offer, &spelling, NULL);
	return event_not_found(&spelling, SEE_THE_LIST, error, "unknown event '%s'", name);
}

static int parse_tracepoint(struct parts *parts, char *name, struct event_spec *spec,
			    struct bd_error *error)
{
	char *colon = strchr(name, ':');

	if (colon && are_modifiers(colon + 1)) {
		*colon = 0;
		parts->modifiers = colon + 1;
	}

	int status = tracepoint_parse(parts->name, name, spec, error);

	name[-1] = ':';
	return status == -ENOENT ? unknown_event(parts->name, error) : status;
}

static int parse_name(struct parts *parts, struct event_spec *spec, struct bd_error *error)
{
	char *rest = parts->name;
	const char *name = strsep(&rest, ":");

	if (strcmp(name, "uprobe") == 0)
		return uprobe_parse(rest ?: parts->name + strlen(name), spec, error);
	if (strcmp(name, "usdt") == 0)
		return usdt_parse(rest ?: parts->name + strlen(name), spec, error);
	if (strcmp(name, "kprobe") == 0)
		return kprobe_parse(rest ?: parts->name + strlen(name), spec, error);
	if (text_ends_with(name, "retprobe"))
		return fail(
			error, -EOPNOTSUPP,
			"return probes overwrite return addresses, which cuts stacks short: use "
			"%cprobe",
			name[0]);

	bool is_generic = generic_event_parse(name, spec);

	if (!is_generic && rest && !are_modifiers(rest))
		return parse_tracepoint(parts, rest, spec, error);
	parts->modifiers = rest ?: parts->modifiers;
	if (is_generic)
		return 0;
	if (pmu_with_event(name, parts->pmu))
		return pmu_open(parts->pmu, spec, error)
			       ?: pmu_apply_term(parts->pmu, name, NULL, spec, error);
	/* If the first term is a rate and no PMU has this name, the user meant an event. */
	if (!parts->terms ||
	    (pmu_type(name, &spec->attr.type) && (text_starts_with(parts->terms, "period=") ||
						  text_starts_with(parts->terms, "freq="))))
		return unknown_event(name, error);
	text_clean(parts->pmu, sizeof(parts->pmu), name, strlen(name));

	int status = pmu_open(parts->pmu, spec, error);

	if (!status)
		aux_event_recognize(parts->pmu, spec);
	return status;
}

static int apply_term(struct parts *parts, const char *term, const char *value,
		      struct event_spec *spec, struct bd_error *error)
{
	bool is_period = strcmp(term, "period") == 0;
	uint64_t number;

	if (spec->source == SOURCE_AUX && strcmp(term, "freq") == 0)
		return fail(error, -EINVAL,
			    "%s is hardware trace and has no frequency: give a period", spec->name);
	if (event_is_memory(spec) && strcmp(term, "freq") == 0)
		return fail(error, -EINVAL,
			    "%s is sampled by bytes and has no frequency: give a period",
			    spec->name);
	if (is_period || strcmp(term, "freq") == 0) {
		if (!value || !event_number(value, &number) || !number ||
		    number > (is_period ? INT64_MAX : NS_PER_S))
			return fail(error, -EINVAL, "the %s of %s must be a number above 0", term,
				    spec->name);
		parts->period = is_period ? number : 0;
		parts->frequency = is_period ? 0 : number;
		return 0;
	}
	if (strcmp(term, "name") == 0 && value && *value) {
		free(spec->name);
		spec->name = strdup(value);
		return spec->name ? 0 : fail_no_memory(error);
	}
	if (parts->pmu[0])
		return pmu_apply_term(parts->pmu, term, value, spec, error);
	return fail(error, -EINVAL,
		    "%s has no term '%s': it takes period=, freq= and name=", parts->name, term);
}

static int apply_terms(struct parts *parts, struct event_spec *spec, struct bd_error *error)
{
	int status = 0;

	for (char *value; !status && (value = strsep(&parts->terms, ","));) {
		const char *term = strsep(&value, "=");

		if (*term || value)
			status = apply_term(parts, term, value, spec, error);
	}
	return status;
}

static int choose_rate(const struct parts *parts, uint32_t default_frequency,
		       struct event_spec *spec, struct bd_error *error)
{
	struct perf_event_attr *attr = &spec->attr;
	bool is_software = attr->type == PERF_TYPE_SOFTWARE;
	uint64_t frequency = parts->frequency ?: default_frequency;

	if (spec->source == SOURCE_AUX) {
		aux_event_set_period(spec, parts->period);
	} else if (event_is_memory(spec)) {
		/* A frequency is meant for the other events. */
		spec->period = parts->period ?: DEFAULT_MEAN_BYTES;
		if (spec->period > MEAN_BYTES_MAX)
			return fail(error, -ERANGE, "the period of %s is in bytes, and at most 1G",
				    spec->name);
	} else if (!event_has_counter(spec) && !event_has_waits(spec)) {
		spec->frequency = parts->frequency;
		spec->period = parts->frequency ? 0 : parts->period ?: 1;
	} else if (is_software && attr->config <= PERF_COUNT_SW_TASK_CLOCK) {
		spec->period_is_time = true;
		attr->sample_period = parts->period ?: NS_PER_S / frequency;
		if (attr->sample_period < CLOCK_PERIOD_MIN && event_has_counter(spec))
			return fail(error, -ERANGE,
				    "the period of %s is in nanoseconds, and at least %d: "
				    "%s/period=1000000/ gives it a rate of its own",
				    spec->name, CLOCK_PERIOD_MIN, parts->name);
	} else if (parts->period || (is_software && !parts->frequency)) {
		/* Faults and switches come in bursts, which a frequency would flatten. */
		attr->sample_period = parts->period ?: 1;
	} else {
		attr->freq = 1;
		attr->sample_freq = frequency;
	}
	return 0;
}

static int apply_modifiers(const char *modifiers, struct event_spec *spec, struct bd_error *error)
{
	struct perf_event_attr *attr = &spec->attr;
	bool some_levels = strpbrk(modifiers, "ukh"), some_sides = strpbrk(modifiers, "GH");
	unsigned int precision = 0;

	if (*modifiers && spec->source != SOURCE_COUNTER && spec->source != SOURCE_AUX)
		return fail(error, -EINVAL, "%s: this kind of event takes no modifiers",
			    spec->name);
	for (const char *at = modifiers; *at; at++)
		precision += *at == 'p';
	if (!are_modifiers(modifiers) || precision > PRECISION_MAX)
		return fail(error, -EINVAL,
			    "%s: the modifiers are u, k, h, G, H, I, D, e, p, pp, ppp and P",
			    spec->name);
	attr->exclude_user = some_levels && !strchr(modifiers, 'u');
	attr->exclude_kernel = some_levels && !strchr(modifiers, 'k');
	attr->exclude_hv = some_levels && !strchr(modifiers, 'h');
	attr->exclude_host = some_sides && !strchr(modifiers, 'H');
	/* A guest's addresses mean nothing in the host's stacks. Other PMUs refuse the bit. */
	attr->exclude_guest = some_sides ? !strchr(modifiers, 'G') : spec->on_core;
	attr->exclude_idle = strchr(modifiers, 'I') != NULL;
	attr->pinned = strchr(modifiers, 'D') != NULL;
	attr->exclusive = strchr(modifiers, 'e') != NULL;
	/* Software events are exact as they are. */
	if (attr->type == PERF_TYPE_SOFTWARE)
		return 0;
	attr->precise_ip = strchr(modifiers, 'P') ? PRECISION_MAX : precision;
	while (strchr(modifiers, 'P') && attr->precise_ip && event_try(*attr))
		attr->precise_ip--;
	return 0;
}

int event_spec_parse(const struct bd_event *event, uint32_t default_frequency,
		     struct event_spec *spec, struct bd_error *error)
{
	struct parts parts = {.period = event->period, .frequency = event->frequency};
	AUTO_FREE char *text = strdup(event->name);

	*spec = (struct event_spec){
		.name = strdup(event->name),
		.live = event->live,
		.no_stack = event->no_stack,
		.hidden = event->hidden,
	};
	if (!text || !spec->name)
		return fail_no_memory(error);
	return split(text, &parts, event->name, error)
		       ?: parse_name(&parts, spec, error)
		       ?: apply_terms(&parts, spec, error)
		       ?: choose_rate(&parts, default_frequency, spec, error)
		       ?: apply_modifiers(parts.modifiers, spec, error);
}

void event_spec_deinit(struct event_spec *spec)
{
	free(spec->name);
	free(spec->probed);
	free(spec->provider);
	if (spec->probed_mount)
		close(spec->probed_mount);
	event_format_deinit(&spec->format);
}
