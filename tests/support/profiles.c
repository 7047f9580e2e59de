#include "support/profiles.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/language.h"
#include "support/test.h"

#define MAX_DEPTH 10000
#define MAX_INLINES 8
#define TEXT_START 0x1000ULL
#define TEXT_SIZE (1ULL << 30)
#define KERNEL_START 0xffffffff81000000ULL
#define JIT_START 0x7e0000000000ULL
#define FUNCTION_SIZE 0x100ULL

const char *const hostile_names[] = {
	"<script>alert(1)</script>",
	"</script><!-- ]]> &amp; <img src=x onerror=alert(1)>",
	"say \"hi\" and 'bye' \\",
	"<[u8; 4] as Trait>::call",
	"two\nlines\r\tand a tab",
	"\033[2J\033]0;title\a",
	"bad \xff\xfe utf-8 \xc3",
	"worker 42",
	"# not a comment",
	" padded ",
	"fake_[k]",
	"%s%n ${x} `y` {{z}}",
	"na\xc3\xafve \xe6\x97\xa5\xe6\x9c\xac \xf0\x9f\x94\xa5",
	"line\xe2\x80\xa8separator",
	"__proto__",
	NULL,
};

static uint32_t must(int index)
{
	assert_true(index >= 0);
	return index;
}

static string_id text_id(struct bd_profile *profile, const char *text)
{
	return must(strings_intern(&profile->strings, text));
}

struct bd_profile *build_profile(void)
{
	struct bd_profile *profile = profile_create();
	struct profile_event cpu_clock = {.period_is_time = true, .period = NS_PER_MS};

	assert_non_null(profile);
	profile->info = (struct profile_info){
		.start = BUILT_START,
		.end = BUILT_START,
		.wall_start = 1700000000 * NS_PER_S,
		.host = text_id(profile, "testhost"),
		.kernel_release = text_id(profile, "6.1.0-test"),
		.architecture = text_id(profile, "x86_64"),
		.cpu_count = 4,
	};
	cpu_clock.name = text_id(profile, "cpu-clock");
	must(vec_push(&profile->events, cpu_clock));
	return profile;
}

uint16_t build_event(struct bd_profile *profile, const char *name, enum event_unit unit)
{
	struct profile_event event = {
		.name = text_id(profile, name), .unit = unit, .period = unit == UNIT_SAMPLES};

	must(vec_push(&profile->events, event));
	return profile->events.count - 1;
}

static uint32_t module_for(struct bd_profile *profile, enum frame_kind kind, const char *library)
{
	struct profile_module module = {0};
	char path[256] = "/usr/bin/app", build_id[41];
	uint64_t digest[3];

	if (kind == FRAME_JIT) {
		module.path = text_id(profile, library ?: MODULE_JIT);
		return must(profile_intern_module(profile, &module));
	}
	if (kind == FRAME_KERNEL) {
		snprintf(path, sizeof(path), "[kernel]");
	} else {
		if (library)
			snprintf(path, sizeof(path), "/usr/lib/%s", library);
		module.text_address = module.text_offset = TEXT_START;
		module.text_size = TEXT_SIZE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(digest); i++)
		digest[i] = hash_pair(hash_bytes(path, strlen(path)), i);
	text_hex(build_id, digest, 20);
	module.path = text_id(profile, path);
	module.build_id = text_id(profile, build_id);
	return must(profile_intern_module(profile, &module));
}

/* `names` holds the real function, and then those inlined into it. */
static uint32_t named_frame(struct bd_profile *profile, enum frame_kind kind, const char *library,
			    const char *const *names, size_t count)
{
	static const uint64_t bases[] = {
		[FRAME_NATIVE] = MIB, [FRAME_KERNEL] = KERNEL_START, [FRAME_JIT] = JIT_START};
	struct profile_frame frame = {.kind = kind, .module = module_for(profile, kind, library)};
	struct source_line lines[MAX_INLINES];
	char files[MAX_INLINES][128];
	uint64_t hash = 0;
	uint32_t index;

	for (size_t i = 0; i < count; i++) {
		struct source_line *line = &lines[count - 1 - i];

		snprintf(files[i], sizeof(files[i]), "%s.c", names[i]);
		*line = (struct source_line){.name = names[i], .system_name = names[i]};
		if (kind == FRAME_NATIVE) {
			line->file = files[i];
			line->line = 10 + strlen(names[i]);
		}
		hash = i ? hash_pair(hash, text_id(profile, names[i])) : 0;
	}
	frame.function_start = bases[kind] + FUNCTION_SIZE * text_id(profile, names[0]);
	frame.address = frame.function_start + (count > 1 ? 8 + hash % (FUNCTION_SIZE - 8) : 4);
	index = must(profile_intern_frame(profile, &frame));
	if (!profile->frames.items[index].line_count)
		must(profile_name_frame(profile, index, lines, count));
	assert_int_equal(profile->frames.items[index].line_count, count);
	return index;
}

static uint32_t unnamed_frame(struct bd_profile *profile, const char *library, uint64_t start)
{
	struct profile_frame frame = {.kind = FRAME_NATIVE,
				      .module = module_for(profile, FRAME_NATIVE, library),
				      .function_start = start,
				      .address = start + 4};

	return must(profile_intern_frame(profile, &frame));
}

static bool take_suffix(char *text, const char *suffix)
{
	if (!text_ends_with(text, suffix))
		return false;
	text[strlen(text) - strlen(suffix)] = '\0';
	return true;
}

static uint32_t parse_frame(struct bd_profile *profile, char **words, size_t count)
{
	char *library = strchr(words[0], '!') ? strsep(&words[0], "!") : NULL;
	enum frame_kind kind = FRAME_NATIVE;

	assert_true(count <= MAX_INLINES);
	if (strcmp(words[0], "[unknown]") == 0)
		return 0;
	if (text_starts_with(words[0], "0x"))
		return unnamed_frame(profile, library, strtoull(words[0], NULL, 16));
	if (take_suffix(words[0], "_[k]"))
		kind = FRAME_KERNEL;
	else if (take_suffix(words[0], "_[j]"))
		kind = FRAME_JIT;
	return named_frame(profile, kind, library, (const char *const *)words, count);
}

static uint32_t parse_stack(struct bd_profile *profile, const char *text)
{
	AUTO_FREE char *copy = strdup(text);
	char *words[MAX_DEPTH], *rest = *text ? copy : NULL;
	uint32_t frames[MAX_DEPTH];
	size_t count = 0, depth = 0;
	enum bd_cut cut = BD_CUT_NONE;

	while (rest) {
		assert_true(count < MAX_DEPTH);
		words[count] = strsep(&rest, ";");
		if (!count && strcmp(words[0], "[truncated]") == 0)
			cut = BD_CUT_STACK_LIMIT;
		else
			count++;
	}
	for (size_t end = count; count-- > 0;) {
		if (take_suffix(words[count], "_[i]"))
			continue;
		frames[depth++] = parse_frame(profile, words + count, end - count);
		end = count;
	}
	return must(profile_intern_stack(profile, frames, depth, cut));
}

static uint32_t task_for(struct bd_profile *profile, const struct built_sample *sample)
{
	struct profile_task task = {
		.pid = sample->pid ? sample->pid : 100,
		.comm = text_id(profile, sample->comm ? sample->comm : "app"),
		.container_name = text_id(profile, sample->container),
		.pod = text_id(profile, sample->pod),
		.pod_namespace = text_id(profile, sample->pod_namespace),
	};

	task.tid = sample->tid ? sample->tid : task.pid;
	task.process_name =
		sample->process_name ? text_id(profile, sample->process_name) : task.comm;
	if (sample->container) {
		uint64_t hash = hash_bytes(sample->container, strlen(sample->container));
		uint64_t digest[4] = {hash, hash, hash, hash};
		char id[65], cgroup[80];

		text_hex(id, digest, sizeof(digest));
		snprintf(cgroup, sizeof(cgroup), "/docker/%s", id);
		task.container_id = text_id(profile, id);
		task.cgroup = text_id(profile, cgroup);
	}
	return must(profile_intern_task(profile, &task));
}

static void add_sample(struct bd_profile *profile, struct profile_sample sample)
{
	assert_true(sample.event < profile->events.count);
	must(vec_push(&profile->samples, sample));
	profile->info.end = MAX(profile->info.end, sample.time + NS_PER_MS);
	profile->events.items[sample.event].ledger.taken++;
	profile->events.items[sample.event].ledger.delivered++;
}

void build_add(struct bd_profile *profile, const struct built_sample *sample)
{
	struct profile_sample made = {
		.time = sample->time ? sample->time : profile->info.end,
		.weight = MAX(sample->weight, 1),
		.stack = parse_stack(profile, sample->stack),
		.task = task_for(profile, sample),
		.event = sample->event,
		.cpu = sample->cpu,
	};

	for (unsigned int i = 0; i < MAX(sample->count, 1); i++, made.time += NS_PER_MS)
		add_sample(profile, made);
}

struct generator {
	struct bd_profile *profile;
	const struct random_shape *shape;
	uint64_t seed;
};

static uint64_t roll(struct generator *generator, uint64_t bound)
{
	return random_below(&generator->seed, MAX(bound, 1));
}

static const char *hostile_or(struct generator *generator, const char *plain)
{
	if (!generator->shape->hostile || roll(generator, 3))
		return plain;
	return hostile_names[roll(generator, ARRAY_SIZE(hostile_names) - 1)];
}

static uint32_t random_frame(struct generator *generator, enum frame_kind kind)
{
	static const char *const verbs[] = {"parse", "encode", "flush", "lookup", "hash", "copy"};
	static const char *const libraries[] = {NULL, NULL, "libc.so.6", "libz.so.1"};
	uint64_t number = roll(generator, 8 + generator->shape->stacks / 16);
	const char *library = libraries[number % ARRAY_SIZE(libraries)], *names[2];
	char name[64];

	if (kind == FRAME_NATIVE && !roll(generator, 40))
		return 0;
	if (kind == FRAME_NATIVE && !roll(generator, 15))
		return unnamed_frame(generator->profile, hostile_or(generator, "libstripped.so"),
				     TEXT_START + FUNCTION_SIZE * (number % 1024));
	snprintf(name, sizeof(name), "%s%s_%u", kind == FRAME_KERNEL ? "sys_" : "",
		 verbs[number % ARRAY_SIZE(verbs)], (unsigned int)number);
	names[0] = hostile_or(generator, name);
	names[1] = hostile_or(generator, verbs[number % 5]);
	return named_frame(generator->profile, kind, kind == FRAME_JIT ? NULL : library, names,
			   kind == FRAME_NATIVE && !roll(generator, 5) ? 2 : 1);
}

/* Branches off an earlier stack, so that the stacks form a tree as a program's do. */
static void add_random_stack(struct generator *generator)
{
	struct bd_profile *profile = generator->profile;
	const struct profile_stack *parent =
		&profile->stacks.items[roll(generator, profile->stacks.count)];
	const uint32_t *old = profile_stack_frames(profile, parent);
	uint32_t frames[MAX_DEPTH], *innermost = frames + MAX_DEPTH;
	size_t dropped = parent->depth > 64 ? 32 : roll(generator, 2), depth;
	enum bd_cut cut = parent->cut;

	for (size_t i = parent->depth; i-- > 0;) {
		if ((i >= dropped || i + 2 >= parent->depth) &&
		    profile->frames.items[old[i]].kind != FRAME_KERNEL)
			*--innermost = old[i];
	}
	for (uint64_t i = roll(generator, 4) + 1; i > 0; i--)
		*--innermost =
			random_frame(generator, roll(generator, 20) ? FRAME_NATIVE : FRAME_JIT);
	for (uint64_t i = roll(generator, 5) ? 0 : 3; i > 0; i--)
		*--innermost = random_frame(generator, FRAME_KERNEL);
	depth = frames + MAX_DEPTH - innermost;
	if (depth > 3 && !roll(generator, 200)) {
		depth -= 2;
		cut = 1 + roll(generator, BD_CUT_FOREIGN_ABI);
	}
	must(profile_intern_stack(profile, innermost, depth, cut));
}

static void add_random_tasks(struct generator *generator)
{
	static const char *const processes[] = {"server", "database", "indexer", "cron"};

	for (uint32_t i = 0; i < ARRAY_SIZE(processes); i++) {
		struct built_sample task = {.pid = 1000 * (i + 1)};

		task.process_name = hostile_or(generator, processes[i]);
		task.container = i % 2 ? NULL : hostile_or(generator, processes[i]);
		task.pod = i ? NULL : hostile_or(generator, "shop-0");
		task.pod_namespace = i ? NULL : "prod";
		for (uint32_t thread = 0; thread < 3; thread++) {
			task.tid = task.pid + thread;
			task.comm = thread ? hostile_or(generator, "worker") : task.process_name;
			task_for(generator->profile, &task);
		}
	}
}

struct bd_profile *build_random_profile(uint64_t seed, const struct random_shape *shape)
{
	struct bd_profile *profile = build_profile();
	struct generator generator = {profile, shape, hash_u64(seed)};
	struct profile_loss loss = {.count = 1 + shape->samples / 100, .kind = LOSS_OVERWRITTEN};
	uint64_t time = BUILT_START;

	if (shape->events > 1)
		build_event(profile, "page-faults", UNIT_SAMPLES);
	if (shape->events > 2)
		build_event(profile, "off-cpu", UNIT_MICROSECONDS);
	add_random_tasks(&generator);
	parse_stack(profile, "_start;main");
	for (size_t i = 1; i < shape->stacks; i++)
		add_random_stack(&generator);

	for (size_t i = 0; i < shape->samples; i++) {
		struct profile_sample sample = {.time = time, .weight = 1};

		/* Every stack is used once; after that the earlier ones are hotter. */
		sample.stack =
			i < profile->stacks.count
				? i
				: roll(&generator, roll(&generator, profile->stacks.count) + 1);
		sample.task = (sample.stack % 4 * 3 + roll(&generator, 3)) % profile->tasks.count;
		sample.event = roll(&generator, profile->events.count);
		sample.cpu = roll(&generator, profile->info.cpu_count);
		if (profile->events.items[sample.event].unit == UNIT_MICROSECONDS)
			sample.weight += roll(&generator, 5000);
		add_sample(profile, sample);
		time += 1 + roll(&generator, NS_PER_MS / 2);
	}

	loss.start = BUILT_START + (time - BUILT_START) / 2;
	loss.end = loss.start + (time - BUILT_START) / 50;
	must(vec_push(&profile->losses, loss));
	profile->events.items[0].ledger.taken += loss.count;
	profile->events.items[0].ledger.overwritten += loss.count;
	return profile;
}

char *written_profile(const struct bd_profile *profile, struct bd_write_options options,
		      size_t *size)
{
	AUTO_CLOSE int fd = memfd_create("profile", MFD_CLOEXEC);
	struct bd_error error;
	char *text;

	options.size = sizeof(options);
	if (bd_profile_write(profile, fd, &options, &error))
		fail_msg("%s", error.message);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_int_equal(read_to_end(fd, GIB, &text, size), 0);
	return text;
}
