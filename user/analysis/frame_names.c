#include "analysis/frame_names.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/intern.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/labels.h"

#define UNLABELLED "[unlabelled]"

static int intern(struct frame_names *frame_names, const char *name, struct frame_name frame_name)
{
	int name_id = strings_intern(&frame_names->names, *name ? name : "[unnamed]");
	uint64_t hash = hash_pair(name_id, frame_name.kind);
	struct index_probe probe = index_probe(&frame_names->index, hash);
	uint32_t at;

	if (name_id < 0)
		return name_id;
	frame_name.name = name_id;
	while (index_next(&probe, &at)) {
		struct frame_name *known = &frame_names->all.items[at];

		if (known->name != frame_name.name || known->kind != frame_name.kind)
			continue;
		if (known->module != frame_name.module)
			known->module = 0;
		if (known->file != frame_name.file)
			known->file = 0;
		known->role = MAX(known->role, frame_name.role);
		return (int)at;
	}
	return vec_push_indexed(&frame_names->all, &frame_names->index, hash, frame_name);
}

static void add_name(struct frame_names *frame_names, const char *name,
		     struct frame_name frame_name)
{
	int id = intern(frame_names, name, frame_name);

	frame_names->failed |= id < 0 || vec_push(&frame_names->spans, id);
}

static void end_span(struct frame_names *frame_names)
{
	frame_names->failed |= frame_names->spans.count > UINT32_MAX ||
			       vec_push(&frame_names->span_starts, frame_names->spans.count);
}

static enum frame_name_kind kind_of(const struct profile_frame *frame, bool inlined)
{
	if (frame->kind == FRAME_KERNEL)
		return NAME_KERNEL;
	/* What a JIT inlines changes while the program runs, so a name does not tell of it. */
	if (frame->kind == FRAME_JIT)
		return NAME_JIT;
	if (inlined)
		return NAME_INLINED;
	return frame->kind == FRAME_UNKNOWN ? NAME_UNKNOWN : NAME_USER;
}

static void add_unnamed(struct frame_names *frame_names, const struct profile_frame *frame,
			bool inlined, enum frame_role role)
{
	const char *file = path_base(profile_module_path(frame_names->profile, frame->module));
	struct frame_name frame_name = {.kind = kind_of(frame, inlined),
					.role = role,
					.unnamed = true,
					.module = frame->module};
	int length = (int)strlen(file);
	char name[STRING_MAX];

	/* Where generated functions start is unknown. A name for each address would split them. */
	if (frame->kind == FRAME_JIT)
		return add_name(frame_names, *file == '[' ? file : "[jit]", frame_name);
	if (!length)
		return add_name(frame_names, "[unknown]", frame_name);
	if (length > 2 && file[0] == '[' && file[length - 1] == ']') {
		file++;
		length -= 2;
	}
	snprintf(name, sizeof(name), "[%.*s+0x%" PRIx64 "]", length, file, frame->function_start);
	add_name(frame_names, name, frame_name);
}

static void add_frame(struct frame_names *frame_names, const struct profile_frame *frame,
		      bool no_inline)
{
	const struct bd_profile *profile = frame_names->profile;
	size_t count = no_inline || !frame->line_count ? 1 : frame->line_count;

	for (size_t i = 0; i < count; i++) {
		struct profile_line line = profile_frame_line(profile, frame, i);
		struct frame_name frame_name = {
			.kind = kind_of(frame, i > 0), .module = frame->module, .file = line.file};

		if (frame_names->has_waits)
			frame_name.role = role_of_function(profile, frame, i);
		if (line.name)
			add_name(frame_names, profile_string(profile, line.name), frame_name);
		else
			add_unnamed(frame_names, frame, i > 0, frame_name.role);
	}
	end_span(frame_names);
}

static void add_container(struct frame_names *frame_names, const struct profile_task *task)
{
	const struct bd_profile *profile = frame_names->profile;
	char name[STRING_MAX] = "[host]";

	if (task->container_name && task->pod)
		snprintf(name, sizeof(name), "%s%s%s/%s",
			 profile_string(profile, task->pod_namespace),
			 task->pod_namespace ? "/" : "", profile_string(profile, task->pod),
			 profile_string(profile, task->container_name));
	else if (task->container_name)
		snprintf(name, sizeof(name), "%s", profile_string(profile, task->container_name));
	else if (task->container_id)
		snprintf(name, sizeof(name), "%.12s", profile_string(profile, task->container_id));
	add_name(frame_names, name, (struct frame_name){.kind = NAME_CONTAINER});
}

static void add_numbered(struct frame_names *frame_names, string_id text, uint32_t id,
			 enum frame_name_kind kind)
{
	char name[STRING_MAX];
	const char *own = text ? profile_string(frame_names->profile, text) : "[unnamed]";

	if (!id && frame_names->profile->info.folding)
		snprintf(name, sizeof(name), "%s (all)", own);
	else
		snprintf(name, sizeof(name), "%s (%" PRIu32 ")", own, id);
	add_name(frame_names, name, (struct frame_name){.kind = kind});
}

static void add_labels(struct frame_names *frame_names, const struct profile_task *task,
		       const char *keys)
{
	while (keys && *keys) {
		int length = (int)strcspn(keys, ",");
		struct label_walk walk;
		char key[STRING_MAX];

		snprintf(key, sizeof(key), "%.*s", length, keys);
		keys += length + (keys[length] == ',');
		add_name(frame_names,
			 label_find(&walk, frame_names->profile, task, key) ?: UNLABELLED,
			 (struct frame_name){.kind = NAME_CONTAINER});
	}
}

static void add_task(struct frame_names *frame_names, const struct profile_task *task,
		     const struct bd_write_options *options)
{
	string_id process_name = task->process_name ? task->process_name : task->comm;
	unsigned int group = options->group;

	add_labels(frame_names, task, options->group_labels);
	if (group & BD_GROUP_LABELS)
		add_name(frame_names,
			 task->labels ? profile_string(frame_names->profile, task->labels)
				      : UNLABELLED,
			 (struct frame_name){.kind = NAME_CONTAINER});
	if (group & BD_GROUP_CONTAINER)
		add_container(frame_names, task);
	if (group & BD_GROUP_PROCESS)
		add_numbered(frame_names, process_name, task->pid, NAME_PROCESS);
	if (group & BD_GROUP_THREAD)
		add_numbered(frame_names, task->comm, task->tid, NAME_THREAD);
	if (group & BD_GROUP_THREAD_NAME)
		add_name(frame_names, profile_string(frame_names->profile, task->comm),
			 (struct frame_name){.kind = NAME_THREAD});
	end_span(frame_names);
}

int frame_names_init(struct frame_names *frame_names, const struct bd_profile *profile,
		     unsigned int group, bool no_inline)
{
	return frame_names_init_for(
		frame_names, profile,
		&(struct bd_write_options){.group = group, .no_inline = no_inline});
}

int frame_names_init_for(struct frame_names *frame_names, const struct bd_profile *profile,
			 const struct bd_write_options *options)
{
	*frame_names = (struct frame_names){.profile = profile};
	if (intern(frame_names, MARK_TRUNCATED, (struct frame_name){.kind = NAME_TRUNCATED}) < 0)
		return -ENOMEM;
	end_span(frame_names);
	frame_names->has_waits = profile_has_waits(profile);
	vec_for_each(frame, &profile->frames)
		add_frame(frame_names, frame, options->no_inline);
	vec_for_each(task, &profile->tasks)
		add_task(frame_names, task, options);
	vec_for_each(event, &profile->events) {
		add_name(frame_names, profile_string(profile, event->name),
			 (struct frame_name){.kind = NAME_EVENT});
		end_span(frame_names);
	}
	return frame_names->failed ? -ENOMEM : 0;
}

void frame_names_deinit(struct frame_names *frame_names)
{
	strings_deinit(&frame_names->names);
	vec_free(&frame_names->all);
	index_deinit(&frame_names->index);
	vec_free(&frame_names->spans);
	vec_free(&frame_names->span_starts);
}

const char *frame_name_suffix(const struct frame_names *frame_names, frame_name_id id)
{
	static const char *const suffixes[] = {
		[NAME_KERNEL] = "_[k]", [NAME_JIT] = "_[j]", [NAME_INLINED] = "_[i]"};
	uint8_t kind = frame_names->all.items[id].kind;

	return kind < ARRAY_SIZE(suffixes) && suffixes[kind] ? suffixes[kind] : "";
}

const char *frame_name_file(const struct frame_names *frame_names, frame_name_id id)
{
	const char *file = path_base(
		profile_module_path(frame_names->profile, frame_names->all.items[id].module));

	return text_starts_with(file, "[kernel") ? "[kernel]" : file;
}

void frame_name_shorten(char *out, size_t capacity, const char *name, const char *suffix)
{
	size_t length = text_clean(out, capacity - strlen(suffix), name, strlen(name));

	memcpy(out + length, suffix, strlen(suffix) + 1);
}

static struct frame_name_span span_at(const struct frame_names *frame_names, size_t span)
{
	const uint32_t *start = &frame_names->span_starts.items[span];

	return (struct frame_name_span){frame_names->spans.items + start[0], start[1] - start[0]};
}

struct frame_name_span frame_names_of_frame(const struct frame_names *frame_names, uint32_t frame)
{
	return span_at(frame_names, frame);
}

struct frame_name_span frame_names_of_task(const struct frame_names *frame_names, uint32_t task)
{
	return span_at(frame_names, frame_names->profile->frames.count + task);
}

frame_name_id frame_name_of_event(const struct frame_names *frame_names, uint32_t event)
{
	const struct bd_profile *profile = frame_names->profile;

	return span_at(frame_names, profile->frames.count + profile->tasks.count + event).items[0];
}

int frame_names_path(const struct frame_names *frame_names, uint32_t task, uint32_t stack,
		     frame_name_path *path)
{
	const struct profile_stack *entry = &frame_names->profile->stacks.items[stack];
	const uint32_t *frames = profile_stack_frames(frame_names->profile, entry);
	struct frame_name_span roots = frame_names_of_task(frame_names, task);

	path->count = 0;
	if (vec_append(path, roots.items, roots.count) ||
	    (entry->cut != BD_CUT_NONE && vec_push(path, FRAME_NAME_TRUNCATED)))
		return -ENOMEM;
	for (size_t i = entry->depth; i-- > 0;) {
		struct frame_name_span span = frame_names_of_frame(frame_names, frames[i]);

		if (vec_reserve(path, span.count))
			return -ENOMEM;
		for (size_t j = 0; j < span.count; j++)
			path->items[path->count++] = span.items[j];
	}
	return 0;
}

frame_name_id frame_names_own(const struct frame_names *frame_names, uint32_t stack, size_t first,
			      size_t end)
{
	const struct bd_profile *profile = frame_names->profile;
	const uint32_t *frames = profile_stack_frames(profile, &profile->stacks.items[stack]);
	frame_name_id best = FRAME_NAME_TRUNCATED;

	for (size_t at = first; at < end && frame_names->all.items[best].role != ROLE_OWN; at++) {
		struct frame_name_span span = frame_names_of_frame(frame_names, frames[at]);

		while (span.count--) {
			frame_name_id id = span.items[span.count];
			enum frame_role role = frame_names->all.items[id].role;

			if (role <= ROLE_OWN && role > frame_names->all.items[best].role)
				best = id;
		}
	}
	return best;
}

frame_name_id frame_names_leaf(const struct frame_names *frame_names, uint32_t stack,
			       bool past_kernel)
{
	const struct bd_profile *profile = frame_names->profile;
	const struct profile_stack *entry = &profile->stacks.items[stack];
	const uint32_t *frames = profile_stack_frames(profile, entry);
	struct wait_parts wait;
	size_t at = 0;

	if (frame_names->has_waits && wait_parts_of(profile, entry, &wait)) {
		frame_name_id own = frame_names_own(frame_names, stack, wait.state, entry->depth);

		/* With no user frame, the state says more than the scheduler's functions do. */
		if (past_kernel && frame_names->all.items[own].role > ROLE_KERNEL)
			return own;
		at = wait.state;
		past_kernel = false;
	}
	while (past_kernel && at < entry->depth &&
	       profile->frames.items[frames[at]].kind == FRAME_KERNEL)
		at++;

	struct frame_name_span span =
		frame_names_of_frame(frame_names, entry->depth ? frames[at % entry->depth] : 0);

	return span.items[span.count - 1];
}

static bool in_same_function(const struct bd_profile *profile, const struct profile_frame *a,
			     const struct profile_frame *b)
{
	if (!a->line_count || !b->line_count)
		return a->function_start == b->function_start;
	return profile_frame_line(profile, a, 0).name == profile_frame_line(profile, b, 0).name;
}

bool frame_names_pass_kernel(const struct bd_profile *profile, uint16_t event)
{
	const struct profile_event *sampled = &profile->events.items[event];
	const struct profile_frame *first = NULL;

	if (event_weighs_time(sampled))
		return true;
	/* Ticks and faults can happen anywhere, even if a filter left only those in one place. */
	if (!sampled->period || sampled->period_is_time ||
	    strstr(profile_string(profile, sampled->name), "faults"))
		return false;
	vec_for_each(sample, &profile->samples) {
		const struct profile_stack *stack = &profile->stacks.items[sample->stack];
		const struct profile_frame *leaf;

		if (sample->event != event || !stack->depth)
			continue;
		leaf = profile_stack_frame(profile, stack, 0);
		first = first ?: leaf;
		if (leaf->kind != FRAME_KERNEL || !in_same_function(profile, first, leaf))
			return false;
	}
	return first;
}
