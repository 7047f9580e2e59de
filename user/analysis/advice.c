#include "analysis/advice.h"

#include <stdio.h>

#include "base/map.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/language.h"

/* Advice is given only above these shares. A rare cut is not worth changing a build for. */
#define CUT_SHARE_DIVISOR 1000
#define UNNAMED_SHARE_DIVISOR 100
#define NAME_SHOWN_MAX 64

/*
 * How to make a language's generated code keep frame pointers, and how to get names for it, where
 * its runtime is not read. NULL stands for the general advice.
 */
static const struct {
	const char *for_frames, *for_names;
} remedies[LANGUAGES] = {
	[LANGUAGE_NONE] = {"have the runtime keep frame pointers in the code that it generates",
			   "have the runtime write a perf map or a jitdump file"},
	[LANGUAGE_DOTNET] =
		{"", "set DOTNET_PerfMapEnabled=1, and DOTNET_ReadyToRun=0 for precompiled code"},
	[LANGUAGE_ERLANG] = {"start Erlang with +JPperf true", "start Erlang with +JPperf true"},
	[LANGUAGE_JAVA] = {"start Java with -XX:+PreserveFramePointer",
			   "use --jvm-attach, or start Java with -XX:+UnlockDiagnosticVMOptions "
			   "-XX:+DumpPerfMapAtExit"},
	[LANGUAGE_JAVASCRIPT] =
		{"",
		 "start Node with --perf-basic-prof, or Deno with --v8-flags=--perf-basic-prof"},
	[LANGUAGE_JAVASCRIPT_IN_BUN] = {"", ""},
	[LANGUAGE_LUA] = {"LuaJIT keeps none; with -joff fewer stacks are cut",
			  "build LuaJIT with LUAJIT_USE_PERFTOOLS"},
	[LANGUAGE_PHP] = {"PHP's JIT keeps none, so whole stacks need opcache.jit=off",
			  "set opcache.jit_debug=0x10, which makes PHP write a perf map"},
	[LANGUAGE_RUBY] = {"start Ruby 3.3 or later with --yjit-perf",
			   "start Ruby 3.3 or later with --yjit-perf"},
};

/* What is known of a process. No flag would help one whose runtime is read. */
enum {
	PROCESS_IS_READ = LANGUAGES,
	PROCESS_KINDS = 2 * LANGUAGES,
};

/* What advice is given on: each cause of a cut, and then these. */
enum {
	TOPIC_UNNAMED_IN_FILES = BD_CUT_SLOTS,
	TOPIC_UNNAMED_GENERATED,
	TOPICS,
};

/* Weights are summed as doubles, since those of another tool's stacks may be huge. */
struct stack_tally {
	double weight;
	uint32_t task; /* of one of its samples */
};

struct module_tally {
	double weights[TOPICS];
	uint8_t language;
};

struct topic_totals {
	const struct bd_profile *profile;
	struct stack_tally *stacks;
	struct module_tally *modules;
	struct map language_by_pid; /* to an enum language, plus PROCESS_IS_READ if that holds */
	double by_language[TOPICS][PROCESS_KINDS];
	double topics[TOPICS], samples, frames;
};

static void topic_totals_deinit(struct topic_totals *totals)
{
	free(totals->stacks);
	free(totals->modules);
	map_deinit(&totals->language_by_pid);
}

static uintptr_t language_of_stack(const struct topic_totals *totals,
				   const struct profile_stack *stack)
{
	uintptr_t language = LANGUAGE_NONE;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct profile_frame *frame = profile_stack_frame(totals->profile, stack, i);
		enum language read =
			frame->line_count ? language_of_frame(totals->profile, frame) : 0;

		if (read)
			return read + PROCESS_IS_READ;
		language = language ?: totals->modules[frame->module].language;
	}
	return language;
}

/* A stack that is cut in generated code shows no runtime, but others of its process may. */
static int find_languages(struct topic_totals *totals)
{
	const struct bd_profile *profile = totals->profile;

	for (size_t i = 0; i < profile->modules.count; i++)
		totals->modules[i].language = language_of_file(profile_module_path(profile, i));
	for (size_t i = 0; i < profile->stacks.count; i++) {
		if (totals->stacks[i].weight == 0)
			continue;

		const struct profile_task *task = &profile->tasks.items[totals->stacks[i].task];
		uintptr_t known = (uintptr_t)map_get(&totals->language_by_pid, task->pid);

		if (known >= PROCESS_IS_READ)
			continue;

		uintptr_t language = language_of_stack(totals, &profile->stacks.items[i]);

		if (!language && !known)
			language = language_of_file(profile_string(profile, task->process_name));
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		if (language && map_put(&totals->language_by_pid, task->pid, (void *)language))
			return -ENOMEM;
	}
	return 0;
}

static void count(struct topic_totals *totals, size_t stack, unsigned int topic, uint32_t module)
{
	const struct stack_tally *tally = &totals->stacks[stack];
	uintptr_t language = (uintptr_t)map_get(&totals->language_by_pid,
						totals->profile->tasks.items[tally->task].pid);

	totals->topics[topic] += tally->weight;
	totals->modules[module].weights[topic] += tally->weight;
	totals->by_language[topic][language] += tally->weight;
}

static void count_stack(struct topic_totals *totals, size_t index)
{
	const struct bd_profile *profile = totals->profile;
	const struct profile_stack *stack = &profile->stacks.items[index];
	uint32_t outermost = 0;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct profile_frame *frame = profile_stack_frame(profile, stack, i);
		bool is_jit = frame->kind == FRAME_JIT;

		/* An interpreter's frames may follow the native one at which the stack was cut. */
		if (language_table[language_of_frame(profile, frame)].is_interleaved)
			continue;
		if (is_jit || frame->kind == FRAME_NATIVE)
			outermost = is_jit ? 0 : frame->module;
		if (!frame->line_count && frame->kind != FRAME_UNKNOWN)
			count(totals, index,
			      is_jit ? TOPIC_UNNAMED_GENERATED : TOPIC_UNNAMED_IN_FILES,
			      frame->module);
	}
	count(totals, index, stack->cut, outermost);
	totals->samples += totals->stacks[index].weight;
	totals->frames += totals->stacks[index].weight * stack->depth;
}

static int sum_topics(struct topic_totals *totals, int event)
{
	const struct bd_profile *profile = totals->profile;

	totals->stacks = calloc(profile->stacks.count + 1, sizeof(*totals->stacks));
	totals->modules = calloc(profile->modules.count + 1, sizeof(*totals->modules));
	if (!totals->stacks || !totals->modules)
		return -ENOMEM;
	vec_for_each(sample, &profile->samples) {
		if (event != ADVICE_ALL_EVENTS && sample->event != event)
			continue;
		/* The weights of different events cannot be added. */
		totals->stacks[sample->stack].weight +=
			event == ADVICE_ALL_EVENTS ? 1 : (double)sample->weight;
		totals->stacks[sample->stack].task = sample->task;
	}
	if (find_languages(totals))
		return -ENOMEM;
	for (size_t i = 0; i < profile->stacks.count; i++) {
		if (totals->stacks[i].weight > 0)
			count_stack(totals, i);
	}
	return 0;
}

/* Where most of a topic's weight lies. */
struct culprit {
	char file[NAME_SHOWN_MAX + 1];
	bool has_file, is_kernel;
	enum language of_file, of_process;
	bool is_read;
};

static struct culprit culprit_for(const struct topic_totals *totals, unsigned int topic)
{
	const struct bd_profile *profile = totals->profile;
	size_t module = 0, language = 0;
	struct culprit culprit = {0};

	for (size_t i = 0; i < profile->modules.count; i++) {
		if (totals->modules[i].weights[topic] > totals->modules[module].weights[topic])
			module = i;
	}
	for (size_t i = 0; i < PROCESS_KINDS; i++) {
		if (totals->by_language[topic][i] > totals->by_language[topic][language])
			language = i;
	}
	vec_for_each(frame, &profile->frames)
		culprit.is_kernel |= frame->module == module && frame->kind == FRAME_KERNEL;

	const char *file = module ? path_base(profile_module_path(profile, module)) : "the file";

	text_clean(culprit.file, sizeof(culprit.file), file, strlen(file));
	culprit.has_file = module;
	culprit.of_file = totals->modules[module].language;
	culprit.of_process = language % LANGUAGES;
	culprit.is_read = language >= PROCESS_IS_READ;
	return culprit;
}

#define ADVISE(text, ...) ((void)snprintf(text, ADVICE_MAX, __VA_ARGS__))

static void advise_on_cut(enum bd_cut cut, const struct culprit *culprit, bool unprivileged,
			  char *text)
{
	const char *file = culprit->file, *language = language_table[culprit->of_file].name;

	switch (cut) {
	case BD_CUT_STACK_LIMIT:
		return ADVISE(text, "raise --stack-limit");
	case BD_CUT_LOST_METADATA:
		return ADVISE(text, "raise --metadata-size");
	case BD_CUT_NO_FILE:
		if (unprivileged)
			return ADVISE(text, "run as root, so that %s can be opened", file);
		return ADVISE(text, "most are in %s, which was gone, changed, or no ELF file",
			      file);
	case BD_CUT_SLOW_FILE:
		return ADVISE(text,
			      "record again now that %s is cached, or move it to a local disk",
			      file);
	case BD_CUT_NO_UNWIND_INFO:
		if (!culprit->has_file)
			return;
		if (language)
			return ADVISE(text,
				      "most are in %s, the runtime's own code, which no change to "
				      "the %s program helps",
				      file, language);
		return ADVISE(text, "build %s with -fasynchronous-unwind-tables", file);
	case BD_CUT_NO_MAPPING:
	case BD_CUT_BAD_UNWIND_INFO:
		if (!culprit->has_file)
			return;
		if (culprit->of_process)
			return ADVISE(text, "most end in %s, in a process that runs %s", file,
				      language_table[culprit->of_process].name);
		return ADVISE(text,
			      "look in %s for a switch of stacks, or for assembly with wrong CFI",
			      file);
	case BD_CUT_GENERATED:
		if (culprit->is_read)
			return;
		return ADVISE(text, "%s",
			      remedies[culprit->of_process].for_frames ?: remedies->for_frames);
	case BD_CUT_FOREIGN_ABI:
		return ADVISE(text, "only 64-bit code is unwound");
	default:
		return;
	}
}

static void advise_on_files(const struct culprit *culprit, bool unprivileged, char *text)
{
	if (culprit->is_kernel)
		ADVISE(text,
		       "most are the kernel's, whose names need %skernel.kptr_restrict below 2",
		       unprivileged ? "root, and " : "");
	else if (culprit->of_file)
		ADVISE(text,
		       "most are in %s, whose symbols would name the runtime's own functions and "
		       "none of the %s program's",
		       culprit->file, language_table[culprit->of_file].name);
	else
		ADVISE(text,
		       "most are in %s; install its debug package, or use --debug-dir or "
		       "DEBUGINFOD_URLS",
		       culprit->file);
}

int profile_advise(const struct bd_profile *profile, int event, bool unprivileged,
		   struct advice *advice)
{
	CLEANUP(topic_totals_deinit) struct topic_totals totals = {.profile = profile};
	struct culprit culprit;

	memset(advice, 0, sizeof(*advice));
	if (sum_topics(&totals, event))
		return -ENOMEM;
	for (enum bd_cut cut = BD_CUT_NONE + 1; bd_cut_name(cut); cut++) {
		if (totals.topics[cut] * CUT_SHARE_DIVISOR <= totals.samples)
			continue;
		culprit = culprit_for(&totals, cut);
		advise_on_cut(cut, &culprit, unprivileged, advice->cuts[cut]);
	}
	if (totals.topics[TOPIC_UNNAMED_IN_FILES] * UNNAMED_SHARE_DIVISOR > totals.frames) {
		culprit = culprit_for(&totals, TOPIC_UNNAMED_IN_FILES);
		advise_on_files(&culprit, unprivileged, advice->unnamed_in_files);
	}
	if (totals.topics[TOPIC_UNNAMED_GENERATED] * UNNAMED_SHARE_DIVISOR > totals.frames) {
		culprit = culprit_for(&totals, TOPIC_UNNAMED_GENERATED);
		if (!culprit.is_read)
			ADVISE(advice->unnamed_generated, "%s",
			       remedies[culprit.of_process].for_names ?: remedies->for_names);
	}
	return 0;
}
