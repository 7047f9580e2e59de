/*
 * Writes the history of a made-up machine through the agent's own store, as fast as it can.
 *
 *	historian DIRECTORY [NAME=VALUE]...      see `settings` for the names
 *
 * Each service is a container with a pool of threads and a call tree. Every CPU gives a sample at
 * 97 Hz, of a random thread, in a stack drawn by Zipf's law. It prints the truth: a line with each
 * container's samples, and lines with what the store gave up and removed.
 *
 * A day has too many samples to merge them all in minutes. So the first `summed` seconds are
 * written as merging would leave them, by the minute. One such file's samples are drawn, and its
 * copies fill the rest of that time.
 */
#include <inttypes.h>
#include <stdio.h>

#include "command/history/slice.h"
#include "command/history/store.h"
#include "profile/labels.h"

#define PERIOD_NS (NS_PER_S / 97)
#define DEPTH_MAX 48
/* A sample may fall on so many addresses of its innermost function. */
#define ADDRESSES 10
#define SPIKE_SECONDS 2

static struct {
	uint64_t limit, start, seconds, slice, cpus, services, threads, paths, seed, spike, finish;
	uint64_t node, summed, tenants;
} settings = {GIB, 1700000000, 60, 4, 1, 2, 2, 5, 1, 0, 1, 1, 0, 0};

struct draw {
	uint32_t threshold, alias;
};

struct machine {
	struct bd_profile *profile; /* all tables, and the samples of one slice */
	struct draw *draws;	    /* for a service's stacks */
	size_t stacks;		    /* of each service */
	uint32_t *stack_ids;
	uint32_t spike_stack, spike_task;
	uint64_t *counts; /* by service, and then the spike's */
};

static int must(int result)
{
	if (result < 0) {
		fprintf(stderr, "historian: %s\n", errno_text(result));
		exit(1);
	}
	return result;
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	must(memory ? 0 : -ENOMEM);
	return memory;
}

/* Hashed twice, since any pattern that is left would compress. */
static uint64_t random_bits(void)
{
	static uint64_t state;

	return hash_u64(hash_u64(hash_pair(settings.seed, ++state)));
}

static uint32_t below(uint32_t bits, uint64_t bound)
{
	return bits * bound >> 32;
}

static string_id text(struct machine *machine, const char *prefix, uint64_t number)
{
	char name[128];

	snprintf(name, sizeof(name), "%s%" PRIu64, prefix, number);
	return must(strings_intern(&machine->profile->strings, name));
}

static uint32_t add_frame(struct machine *machine, int module, uint64_t function, uint64_t offset,
			  const char *own_name)
{
	const struct profile_frame frame = {.address = function * 1024 + offset,
					    .function_start = function * 1024,
					    .module = module,
					    .kind = FRAME_NATIVE};
	uint32_t id = hash_pair(module, function);
	int index = must(profile_intern_frame(machine->profile, &frame));
	char name[64], system_name[96], file[64];

	snprintf(name, sizeof(name), "service%d::Part%x::step_%" PRIu64, module, id, function);
	snprintf(system_name, sizeof(system_name), "_ZN8service%d12Part%xstep_%" PRIu64 "Ev",
		 module, id, function);
	snprintf(file, sizeof(file), "/src/service%d/part%" PRIu64 ".cc", module, function / 16);
	must(profile_name_frame(
		machine->profile, index,
		&(struct source_line){own_name ?: name, system_name, file, 10 + offset / 8}, 1));
	return index;
}

static uint32_t add_task(struct machine *machine, const char *prefix, uint32_t service,
			 uint32_t thread)
{
	struct profile_task task = {
		.pid = 1000 * (service + 1),
		.tid = 1000 * (service + 1) + thread,
		.comm = text(machine, "worker", service),
		.process_name = text(machine, "server", service),
		.container_id = text(machine, "c0ffee", service),
		.container_name = text(machine, prefix, service),
		.pod = text(machine, "pod", service),
		.pod_namespace = text(machine, "space", 0),
	};

	if (settings.tenants) {
		struct label_set labels = {0};
		const char tenant = (char)('a' + thread % settings.tenants);

		label_set_add(&labels, "tenant", strlen("tenant"), &tenant, 1);
		label_set_add(&labels, "role", strlen("role"), prefix, strlen(prefix));
		task.program_labels = must(label_set_intern(&labels, machine->profile));
	}
	return must(profile_intern_task(machine->profile, &task));
}

/* Each path branches off an earlier one, and goes on for a few calls. */
static void add_service(struct machine *machine, uint32_t service)
{
	const struct profile_module file = {.identity = random_bits(),
					    .path = text(machine, "/usr/bin/server", service),
					    .build_id = text(machine, "b1d0", service)};
	int module = must(profile_intern_module(machine->profile, &file));
	uint32_t *ids = machine->stack_ids + service * machine->stacks;

	for (size_t path = 0; path < settings.paths; path++) {
		uint32_t frames[DEPTH_MAX], *inner = frames + DEPTH_MAX;
		uint64_t leaf = 1 + below(random_bits(), settings.paths);
		size_t calls = path ? 1 + below(random_bits(), 6) : 12;

		if (path) {
			const struct profile_stack *base =
				&machine->profile->stacks
					 .items[ids[below(random_bits(), path) * ADDRESSES]];
			size_t shared =
				MIN(base->depth - 1 - below(random_bits(), 3), DEPTH_MAX - 8);

			inner -= shared;
			memcpy(inner,
			       profile_stack_frames(machine->profile, base) + base->depth - shared,
			       shared * sizeof(*inner));
		}
		while (calls--)
			*--inner =
				add_frame(machine, module, 1 + below(random_bits(), settings.paths),
					  512 + 40ULL * below(random_bits(), 3), NULL);
		inner--;
		for (size_t i = 0; i < ADDRESSES; i++) {
			*inner = add_frame(machine, module, leaf, 24 * i, NULL);
			ids[path * ADDRESSES + i] = must(profile_intern_stack(
				machine->profile, inner, frames + DEPTH_MAX - inner, BD_CUT_NONE));
		}
	}
	for (uint32_t thread = 0; thread < settings.threads; thread++)
		add_task(machine, "web", service, thread);
}

/* Walker's alias method, for weights of 1 / rank. */
static void prepare_draws(struct machine *machine)
{
	const size_t count = machine->stacks;
	AUTO_FREE double *shares = allocate(count, sizeof(*shares));
	size_t large = 0;
	double sum = 0;

	machine->draws = allocate(count, sizeof(*machine->draws));
	for (size_t i = 0; i < count; i++)
		sum += 1.0 / (double)(i + 1);
	for (size_t i = 0; i < count; i++) {
		shares[i] = (double)count / (double)(i + 1) / sum;
		machine->draws[i] = (struct draw){UINT32_MAX, i};
		large += shares[i] >= 1;
	}
	for (size_t small = count; small-- > 0 && large;) {
		if (small < large)
			break;
		machine->draws[small] =
			(struct draw){(uint32_t)(shares[small] * UINT32_MAX), large - 1};
		shares[large - 1] -= 1 - shares[small];
		large -= shares[large - 1] < 1;
	}
}

static void machine_init(struct machine *machine)
{
	struct bd_profile *profile = machine->profile = profile_create();

	must(profile ? 0 : -ENOMEM);
	machine->stacks = settings.paths * ADDRESSES;
	machine->stack_ids = allocate(settings.services * machine->stacks, sizeof(uint32_t));
	machine->counts = allocate(settings.services, sizeof(uint64_t));
	for (uint32_t service = 0; service < settings.services; service++)
		add_service(machine, service);
	prepare_draws(machine);

	uint32_t frame = add_frame(machine, 1, 0, 0, "rebuild_index");

	machine->spike_stack = must(profile_intern_stack(profile, &frame, 1, BD_CUT_NONE));
	machine->spike_task = add_task(machine, "batch", settings.services, 0);
	profile->info = (struct profile_info){.host = text(machine, "node", settings.node),
					      .cpu_count = settings.cpus,
					      .ending = BD_ENDING_CLOCK};
	must(vec_push(
		&profile->events,
		(struct profile_event){.name = must(strings_intern(&profile->strings, "cpu-clock")),
				       .period_is_time = true,
				       .period = PERIOD_NS}));
}

/* A place in `stack_ids`. */
static size_t draw_stack(struct machine *machine, uint32_t service)
{
	uint64_t bits = random_bits();
	uint32_t rank = below(bits, machine->stacks);

	if (bits >> 32 > machine->draws[rank].threshold)
		rank = machine->draws[rank].alias;
	machine->counts[service]++;
	return service * machine->stacks + rank;
}

static void add_sample(struct machine *machine, uint64_t time, uint16_t cpu)
{
	uint64_t bits = random_bits();
	uint32_t task = below(bits, settings.services * settings.threads);
	uint32_t stack = machine->stack_ids[draw_stack(machine, task / settings.threads)];

	/* A timer is up to some microseconds late. */
	must(vec_push(&machine->profile->samples,
		      (struct profile_sample){time + (bits >> 51), 1, stack, task, .cpu = cpu}));
}

static void fill_minute(struct machine *machine, uint64_t second)
{
	const size_t stacks = settings.services * machine->stacks;
	AUTO_FREE uint32_t *counts = allocate(stacks, sizeof(*counts));
	struct bd_profile *profile = machine->profile;
	struct bd_ledger *ledger = &profile->events.items[0].ledger;
	uint64_t time = (settings.start + second) * NS_PER_S;

	profile->info.start = profile->info.wall_start = time;
	profile->info.end = time + 60 * NS_PER_S;
	profile->samples.count = 0;
	ledger->taken = ledger->delivered = settings.cpus * 97 * 60;
	for (uint64_t i = 0; i < ledger->taken; i++)
		counts[draw_stack(machine, below(random_bits(), settings.services))]++;
	for (size_t i = 0; i < stacks; i++) {
		const struct profile_sample row = {time, counts[i], machine->stack_ids[i],
						   i / machine->stacks * settings.threads,
						   .summed = counts[i] + 1};

		if (counts[i])
			must(vec_push(&profile->samples, row));
	}
}

static void move_later(struct bd_profile *profile, struct usage *usage, uint64_t ns)
{
	profile->info.start = profile->info.wall_start += ns;
	profile->info.end += ns;
	vec_for_each(sample, &profile->samples)
		sample->time += ns;
	vec_for_each(row, &usage->rows)
		row->start += ns;
	vec_for_each(span, &profile->coverage)
		span->start += ns, span->end += ns;
	vec_for_each(span, &usage->coverage)
		span->start += ns, span->end += ns;
}

/* The store ends a merged file at a million rows. Returns the second at which the last one ends. */
static uint64_t write_summed(struct machine *machine, const struct history_folder *folder)
{
	struct history_file file = {.step = 60 * NS_PER_S};
	CLEANUP(merger_deinit) struct profile_merger merger;
	CLEANUP(usage_deinit) struct usage usage = {.step = file.step};
	uint64_t length = 0;

	must(merger_init(&merger, file.step, 0));
	must(rollup_fold(&merger.rollup, FOLD_THREADS));
	for (; length < settings.summed && merger.rollup.profile->samples.count < 1000000;
	     length += 60) {
		fill_minute(machine, length);
		must(merger_add(&merger, machine->profile, NULL));
		must(usage_add(&usage, machine->profile, 0));
	}

	struct bd_profile *profile = merger_finish(&merger);

	snprintf(file.host, sizeof(file.host), "%s", profile_string(profile, profile->info.host));
	for (; file.first * length < settings.summed; file.last = ++file.first) {
		file.start = profile->info.start;
		file.end = profile->info.end;
		history_file_name(&file);
		must(history_folder_save(folder, &file, profile, &usage, NULL));
		move_later(profile, &usage, length * NS_PER_S);
	}
	for (size_t i = 0; i < settings.services; i++)
		machine->counts[i] *= file.first;
	bd_profile_destroy(profile);
	return file.first * length;
}

/* The machine has booted an hour before the start. `ticks` counts the samples so far. */
static void fill_slice(struct machine *machine, uint64_t second, uint64_t *ticks)
{
	const uint64_t start = 3600 * NS_PER_S, spike = start + settings.spike * NS_PER_S;
	struct bd_profile *profile = machine->profile;
	struct profile_info *info = &profile->info;

	info->start = start + second * NS_PER_S;
	info->wall_start = (settings.start + second) * NS_PER_S;
	info->end = start + MIN(second + settings.slice, settings.seconds) * NS_PER_S - 1;
	profile->samples.count = 0;
	for (;; ++*ticks) {
		uint64_t round = *ticks / settings.cpus, cpu = *ticks % settings.cpus;
		uint64_t time = start + round / 97 * NS_PER_S + round % 97 * PERIOD_NS +
				cpu * PERIOD_NS / settings.cpus;

		if (time > info->end)
			return;
		add_sample(machine, time, cpu);
		if (!settings.spike || time < spike || time >= spike + SPIKE_SECONDS * NS_PER_S)
			continue;
		machine->counts[settings.services]++;
		must(vec_push(&profile->samples,
			      (struct profile_sample){time + 10000, 1, machine->spike_stack,
						      machine->spike_task, .cpu = cpu}));
	}
}

static void parse_setting(const char *word)
{
	static const char *const names[] = {"limit",	"start",   "seconds", "slice",	"cpus",
					    "services", "threads", "paths",   "seed",	"spike",
					    "finish",	"node",	   "summed",  "tenants"};
	size_t length = strcspn(word, "=");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strlen(names[i]) == length && !strncmp(word, names[i], length) &&
		    word[length]) {
			uint64_t value = strtoull(word + length + 1, NULL, 10);

			memcpy((char *)&settings + i * sizeof(value), &value, sizeof(value));
			return;
		}
	}
	must(-EINVAL);
}

static void print_line(void *context, enum bd_log_level level, const char *message)
{
	(void)context, (void)level;
	fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv)
{
	const struct logger log = {print_line, NULL};
	CLEANUP(slicer_deinit) struct slicer slicer = {0};
	static struct machine machine;
	struct history_store store;
	uint64_t ticks = 0, given_up = 0, most_bytes = 0;

	must(argc > 1 ? 0 : -EINVAL);
	for (int i = 2; i < argc; i++)
		parse_setting(argv[i]);
	machine_init(&machine);
	must(history_store_init(&store, argv[1], settings.limit, &log));
	if (settings.summed) {
		must(history_folder_lock(&store.folder, NULL));
		settings.summed = write_summed(&machine, &store.folder);
		history_store_close(&store);
	}
	ticks = settings.summed * settings.cpus * 97;
	for (uint64_t second = settings.summed; second < settings.seconds;
	     second += settings.slice) {
		struct slice_gap gap;

		fill_slice(&machine, second, &ticks);
		must(slicer_cut(&slicer, machine.profile, &gap));
		if (history_store_append(&store, machine.profile, NULL))
			given_up += machine.profile->samples.count;
		most_bytes = MAX(most_bytes, store.upkeep.bytes);
		history_store_make_room(&store, UINT64_MAX);
	}
	if (settings.finish)
		history_store_close(&store);
	for (size_t i = 0; i <= settings.services; i++)
		printf("%s%zu %" PRIu64 "\n", i < settings.services ? "web" : "batch", i,
		       machine.counts[i]);
	printf("given_up %" PRIu64 "\nexpired %" PRIu64 "\ndamaged %" PRIu64 "\nmost_bytes %" PRIu64
	       "\n",
	       given_up, store.upkeep.expired_samples, store.upkeep.damaged_files, most_bytes);
	history_store_deinit(&store);
	return 0;
}
