#include "analysis/frame_names.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "base/util.h"

static int intern(struct labels *labels, const char *name, struct label label)
{
	int name_id = strings_intern(&labels->names, *name ? name : "[unnamed]");
	uint64_t hash = hash_pair(name_id, label.kind);
	struct index_probe probe = index_probe(&labels->index, hash);
	uint32_t at;

	if (name_id < 0)
		return name_id;
	label.name = name_id;
	while (index_next(&probe, &at)) {
		struct label *known = &labels->all.items[at];

		if (known->name != label.name || known->kind != label.kind)
			continue;
		if (known->module != label.module)
			known->module = 0;
		if (known->file != label.file)
			known->file = 0;
		return (int)at;
	}
	if (index_add(&labels->index, hash, labels->all.count) || vec_push(&labels->all, label))
		return -ENOMEM;
	return (int)labels->all.count - 1;
}

static int add_label(struct labels *labels, const char *name, struct label label)
{
	int id = intern(labels, name, label);

	return id < 0 ? id : vec_push(&labels->runs, id);
}

static int end_run(struct labels *labels)
{
	if (labels->runs.count > UINT32_MAX)
		return -ENOMEM;
	return vec_push(&labels->run_starts, labels->runs.count);
}

static enum label_kind kind_of(const struct profile_frame *frame, bool inlined)
{
	if (frame->kind == FRAME_KERNEL)
		return LABEL_KERNEL;
	if (inlined)
		return LABEL_INLINED;
	if (frame->kind == FRAME_JIT)
		return LABEL_JIT;
	return frame->kind == FRAME_UNKNOWN ? LABEL_UNKNOWN : LABEL_USER;
}

static int add_unnamed(struct labels *labels, const struct profile_frame *frame, bool inlined)
{
	const struct bd_profile *profile = labels->profile;
	const char *file =
		path_base(profile_string(profile, profile->modules.items[frame->module].path));
	struct label label = {
		.kind = kind_of(frame, inlined), .unnamed = true, .module = frame->module};
	int length = (int)strlen(file);
	char name[STRING_MAX];

	/* Generated code has no table of function starts: an address each would shred the graph. */
	if (frame->kind == FRAME_JIT)
		return add_label(labels, *file == '[' ? file : "[jit]", label);
	if (!length)
		return add_label(labels, "[unknown]", label);
	if (length > 2 && file[0] == '[' && file[length - 1] == ']') {
		file++;
		length -= 2;
	}
	snprintf(name, sizeof(name), "[%.*s+0x%" PRIx64 "]", length, file, frame->function_start);
	return add_label(labels, name, label);
}

static int add_frame(struct labels *labels, const struct profile_frame *frame, bool no_inline)
{
	const struct bd_profile *profile = labels->profile;
	size_t count = no_inline ? MIN(frame->line_count, 1) : frame->line_count;
	int failed = count ? 0 : add_unnamed(labels, frame, false);

	for (size_t i = 0; i < count && !failed; i++) {
		const struct profile_line *line =
			&profile->lines.items[frame->first_line + frame->line_count - 1 - i];
		struct label label = {
			.kind = kind_of(frame, i > 0), .module = frame->module, .file = line->file};

		failed = line->name ? add_label(labels, profile_string(profile, line->name), label)
				    : add_unnamed(labels, frame, i > 0);
	}
	return failed ? failed : end_run(labels);
}

static int add_container(struct labels *labels, const struct profile_task *task)
{
	const struct bd_profile *profile = labels->profile;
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
	return add_label(labels, name, (struct label){.kind = LABEL_CONTAINER});
}

static int add_numbered(struct labels *labels, string_id text, uint32_t id, enum label_kind kind)
{
	char name[STRING_MAX];

	snprintf(name, sizeof(name), "%s (%" PRIu32 ")",
		 text ? profile_string(labels->profile, text) : "[unnamed]", id);
	return add_label(labels, name, (struct label){.kind = kind});
}

static int add_task(struct labels *labels, const struct profile_task *task, unsigned int group)
{
	string_id process_name = task->process_name ? task->process_name : task->comm;
	int failed = 0;

	if (group & BD_GROUP_LABELS)
		failed = add_label(labels,
				   task->labels ? profile_string(labels->profile, task->labels)
						: "[unlabelled]",
				   (struct label){.kind = LABEL_CONTAINER});
	if (!failed && (group & BD_GROUP_CONTAINER))
		failed = add_container(labels, task);
	if (!failed && (group & BD_GROUP_PROCESS))
		failed = add_numbered(labels, process_name, task->pid, LABEL_PROCESS);
	if (!failed && (group & BD_GROUP_THREAD))
		failed = add_numbered(labels, task->comm, task->tid, LABEL_THREAD);
	if (!failed && (group & BD_GROUP_THREAD_NAME))
		failed = add_label(labels, profile_string(labels->profile, task->comm),
				   (struct label){.kind = LABEL_THREAD});
	return failed ? failed : end_run(labels);
}

int labels_init(struct labels *labels, const struct bd_profile *profile, unsigned int group,
		bool no_inline)
{
	int truncated;

	*labels = (struct labels){.profile = profile};
	truncated = intern(labels, "[truncated]", (struct label){.kind = LABEL_TRUNCATED});
	if (truncated < 0 || end_run(labels))
		return -ENOMEM;
	labels->truncated = truncated;

	vec_for_each(frame, &profile->frames) {
		if (add_frame(labels, frame, no_inline))
			return -ENOMEM;
	}
	vec_for_each(task, &profile->tasks) {
		if (add_task(labels, task, group))
			return -ENOMEM;
	}
	vec_for_each(event, &profile->events) {
		if (add_label(labels, profile_string(profile, event->name),
			      (struct label){.kind = LABEL_EVENT}) ||
		    end_run(labels))
			return -ENOMEM;
	}
	return 0;
}

void labels_deinit(struct labels *labels)
{
	strings_deinit(&labels->names);
	vec_free(&labels->all);
	index_deinit(&labels->index);
	vec_free(&labels->runs);
	vec_free(&labels->run_starts);
}

const char *label_suffix(const struct labels *labels, label_id id)
{
	switch (labels->all.items[id].kind) {
	case LABEL_KERNEL:
		return "_[k]";
	case LABEL_JIT:
		return "_[j]";
	case LABEL_INLINED:
		return "_[i]";
	default:
		return "";
	}
}

const char *label_file(const struct labels *labels, label_id id)
{
	const struct bd_profile *profile = labels->profile;
	string_id path = profile->modules.items[labels->all.items[id].module].path;
	const char *file = path_base(profile_string(profile, path));

	return text_starts_with(file, "[kernel") ? "[kernel]" : file;
}

void label_shorten(char *out, size_t capacity, const char *name, const char *suffix)
{
	size_t length = text_clean(out, capacity - strlen(suffix), name, strlen(name));

	memcpy(out + length, suffix, strlen(suffix) + 1);
}

static struct label_span run_at(const struct labels *labels, size_t run)
{
	const uint32_t *start = &labels->run_starts.items[run];

	return (struct label_span){labels->runs.items + start[0], start[1] - start[0]};
}

struct label_span labels_of_frame(const struct labels *labels, uint32_t frame)
{
	return run_at(labels, frame);
}

struct label_span labels_of_task(const struct labels *labels, uint32_t task)
{
	return run_at(labels, labels->profile->frames.count + task);
}

label_id label_of_event(const struct labels *labels, uint32_t event)
{
	const struct bd_profile *profile = labels->profile;

	return run_at(labels, profile->frames.count + profile->tasks.count + event).items[0];
}

int labels_append_stack(const struct labels *labels, uint32_t stack, label_path *path)
{
	const struct profile_stack *entry = &labels->profile->stacks.items[stack];
	const uint32_t *frames = profile_stack_frames(labels->profile, entry);

	if (entry->cut != BD_CUT_NONE && vec_push(path, labels->truncated))
		return -ENOMEM;
	for (size_t i = entry->depth; i-- > 0;) {
		struct label_span span = labels_of_frame(labels, frames[i]);

		if (vec_reserve(path, span.count))
			return -ENOMEM;
		for (size_t j = 0; j < span.count; j++)
			path->items[path->count++] = span.items[j];
	}
	return 0;
}

int labels_append_task(const struct labels *labels, uint32_t task, label_path *path)
{
	struct label_span span = labels_of_task(labels, task);

	return vec_append(path, span.items, span.count);
}

int labels_path(const struct labels *labels, uint32_t task, uint32_t stack, label_path *path)
{
	path->count = 0;
	if (labels_append_task(labels, task, path))
		return -ENOMEM;
	return labels_append_stack(labels, stack, path);
}

label_id labels_leaf(const struct labels *labels, uint32_t stack, bool past_kernel)
{
	const struct bd_profile *profile = labels->profile;
	const struct profile_stack *entry = &profile->stacks.items[stack];
	const uint32_t *frames = profile_stack_frames(profile, entry);
	size_t at = 0;

	while (past_kernel && at < entry->depth &&
	       profile->frames.items[frames[at]].kind == FRAME_KERNEL)
		at++;

	struct label_span span =
		labels_of_frame(labels, entry->depth ? frames[at % entry->depth] : 0);

	return span.items[span.count - 1];
}

static bool in_same_function(const struct bd_profile *profile, const struct profile_frame *a,
			     const struct profile_frame *b)
{
	const struct profile_line *lines = profile->lines.items;

	if (!a->line_count || !b->line_count)
		return a->function_start == b->function_start;
	return lines[a->first_line + a->line_count - 1].name ==
	       lines[b->first_line + b->line_count - 1].name;
}

bool labels_pass_kernel(const struct bd_profile *profile, uint16_t event)
{
	const struct profile_event *sampled = &profile->events.items[event];
	const struct profile_frame *first = NULL;

	if (sampled->unit == UNIT_MICROSECONDS)
		return true;
	/* Ticks and faults strike anywhere, even if a filter has left only those in one place. */
	if (!sampled->period || sampled->period_is_time ||
	    strstr(profile_string(profile, sampled->name), "faults"))
		return false;
	vec_for_each(sample, &profile->samples) {
		const struct profile_stack *stack = &profile->stacks.items[sample->stack];
		const struct profile_frame *leaf;

		if (sample->event != event || !stack->depth)
			continue;
		leaf = &profile->frames.items[profile_stack_frames(profile, stack)[0]];
		first = first ?: leaf;
		if (leaf->kind != FRAME_KERNEL || !in_same_function(profile, first, leaf))
			return false;
	}
	return first;
}
