#include "analysis/advice.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/map.h"
#include "base/text.h"
#include "base/util.h"

/* Advice is given only above these shares. A rare cut is not worth changing a build for. */
#define CUT_SHARE_DIVISOR 1000
#define UNNAMED_SHARE_DIVISOR 100
#define NAME_SHOWN_MAX 64

static const struct language {
	const char *name;
	const char *files[8]; /* patterns for the names of its programs and libraries */
	/* How to make its generated code keep frame pointers, and how to get names for it. */
	const char *for_frames, *for_names;
} languages[] = {
	{NULL,
	 {NULL},
	 "have the runtime keep frame pointers in the code that it generates",
	 "have the runtime write a perf map or a jitdump file"},
	{"Java",
	 {"java", "libjvm.so"},
	 "start Java with -XX:+PreserveFramePointer",
	 "use --jvm-attach, or start Java with -XX:+UnlockDiagnosticVMOptions "
	 "-XX:+DumpPerfMapAtExit"},
	{"JavaScript", {"node", "nodejs", "libnode.so*"}, "", "start Node with --perf-basic-prof"},
	{"Erlang",
	 {"beam.smp"},
	 "start Erlang with +JPperf true",
	 "start Erlang with +JPperf true"},
	{".NET",
	 {"dotnet", "libcoreclr.so"},
	 "",
	 "set DOTNET_PerfMapEnabled=1, and DOTNET_ReadyToRun=0 for precompiled code"},
	{"PHP",
	 {"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*.so"},
	 "PHP's JIT keeps none, so whole stacks need opcache.jit=off",
	 "set opcache.jit_debug=0x10, which makes PHP write a perf map"},
	{"Ruby",
	 {"ruby", "ruby[0-9]*", "libruby.so*", "libruby-[0-9]*"},
	 "start Ruby 3.3 or later with --yjit-perf",
	 "start Ruby 3.3 or later with --yjit-perf"},
	{"Lua",
	 {"lua", "lua[0-9]*", "luajit*", "libluajit*", "liblua[0-9.]*"},
	 "LuaJIT keeps none, so whole stacks need its JIT turned off",
	 "build LuaJIT with LUAJIT_USE_PERFTOOLS"},
	{"Perl", {"perl", "perl[0-9]*", "libperl.so*"}, NULL, NULL},
	{"Python", {"python", "python[0-9]*", "libpython[0-9]*"}, NULL, NULL},
};

/* An index in `languages`; 0 for any other file. */
static uint8_t language_of(const char *path)
{
	for (size_t i = 1; i < ARRAY_SIZE(languages); i++) {
		for (const char *const *pattern = languages[i].files; *pattern; pattern++) {
			if (fnmatch(*pattern, path_base(path), 0) == 0)
				return i;
		}
	}
	return 0;
}

bool advice_is_interpreter(const char *path)
{
	return language_of(path) != 0;
}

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
	struct map language_by_pid;
	double by_language[TOPICS][ARRAY_SIZE(languages)];
	double topics[TOPICS], samples, frames;
};

static void topic_totals_deinit(struct topic_totals *totals)
{
	free(totals->stacks);
	free(totals->modules);
	map_deinit(&totals->language_by_pid);
}

/* A stack that is cut in generated code shows no runtime, but others of its process may. */
static int find_languages(struct topic_totals *totals)
{
	const struct bd_profile *profile = totals->profile;

	for (size_t i = 0; i < profile->modules.count; i++)
		totals->modules[i].language = language_of(profile_module_path(profile, i));
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		uint8_t language = 0;

		if (totals->stacks[i].weight == 0)
			continue;

		const struct profile_task *task = &profile->tasks.items[totals->stacks[i].task];

		for (size_t j = 0; j < stack->depth && !language; j++)
			language = totals->modules[profile_stack_frame(profile, stack, j)->module]
					   .language;
		if (!language && !map_get(&totals->language_by_pid, task->pid))
			language = language_of(profile_string(profile, task->process_name));
		if (language &&
		    map_put(&totals->language_by_pid, task->pid, (void *)&languages[language]))
			return -ENOMEM;
	}
	return 0;
}

static void count(struct topic_totals *totals, size_t stack, unsigned int topic, uint32_t module)
{
	const struct stack_tally *tally = &totals->stacks[stack];
	const struct language *language =
		map_get(&totals->language_by_pid, totals->profile->tasks.items[tally->task].pid);

	totals->topics[topic] += tally->weight;
	totals->modules[module].weights[topic] += tally->weight;
	totals->by_language[topic][language ? language - languages : 0] += tally->weight;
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
		if (is_jit && strcmp(profile_module_path(profile, frame->module), "[python]") == 0)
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
	const struct language *of_file, *of_process;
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
	for (size_t i = 0; i < ARRAY_SIZE(languages); i++) {
		if (totals->by_language[topic][i] > totals->by_language[topic][language])
			language = i;
	}
	vec_for_each(frame, &profile->frames)
		culprit.is_kernel |= frame->module == module && frame->kind == FRAME_KERNEL;

	const char *file = module ? path_base(profile_module_path(profile, module)) : "the file";

	text_clean(culprit.file, sizeof(culprit.file), file, strlen(file));
	culprit.has_file = module;
	culprit.of_file = &languages[totals->modules[module].language];
	culprit.of_process = &languages[language];
	return culprit;
}

#define ADVISE(text, ...) ((void)snprintf(text, ADVICE_MAX, __VA_ARGS__))

static void advise_on_cut(enum bd_cut cut, const struct culprit *culprit, bool unprivileged,
			  char *text)
{
	const char *file = culprit->file, *language = culprit->of_file->name;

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
		if (culprit->of_process->name)
			return ADVISE(text, "most end in %s, in a process that runs %s", file,
				      culprit->of_process->name);
		return ADVISE(text,
			      "look in %s for a switch of stacks, or for assembly with wrong CFI",
			      file);
	case BD_CUT_GENERATED:
		return ADVISE(text, "%s", culprit->of_process->for_frames ?: languages->for_frames);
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
	else if (culprit->of_file->name)
		ADVISE(text,
		       "most are in %s, whose symbols would name the runtime's own functions and "
		       "none of the %s program's",
		       culprit->file, culprit->of_file->name);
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
		ADVISE(advice->unnamed_generated, "%s",
		       culprit.of_process->for_names ?: languages->for_names);
	}
	return 0;
}
