#include "runtime/functions.h"

#include <stdio.h>

#include "base/text.h"
#include "runtime/frames.h"

#define FUNCTIONS_BYTES_MAX (64 * MIB)
/* The sampler describes a function again in each epoch. The rest is for samples that wait. */
#define LIFETIME_NS (4ULL << FUNCTION_EPOCH_SHIFT)
/* Each byte may be a code point that takes two in UTF-8. */
#define UTF8_MAX (2 * INTERPRETED_TEXT_MAX + 1)
#define CACHED_FRAMES 4
#define LEFT_OUT (-1)

struct cached_function {
	const struct interpreter_type *type;
	struct interpreted_function described;
	uint64_t cgroup, label_cgroup;
	uint64_t expires;
	size_t bytes;
	struct cached_frame {
		int64_t position;
		int frame; /* 0 for none */
	} cache[CACHED_FRAMES];
	char data[];
};

/* Converts text to UTF-8. Returns its size with the terminator, or 0 if it is malformed. */
static size_t take_text(struct cursor *cursor, size_t size, size_t width, char *out)
{
	struct cursor text = cursor_slice(cursor, size);
	char *end = out;

	if (text.failed || size > INTERPRETED_TEXT_MAX || width == 3 || width > 4)
		return 0;
	if (!width)
		end = mempcpy(out, text.data, size);
	while (width && cursor_left(&text) >= width)
		end = text_put_utf8(end, cursor_uint(&text, width));
	*end = 0;
	return end + 1 - out;
}

int functions_add(struct functions *functions, const struct record *record, uint64_t now)
{
	struct cursor cursor = cursor_over(record->function.bytes, record->function.size);
	struct function_metadata raw;
	char name[UTF8_MAX], file[UTF8_MAX], scope[UTF8_MAX];

	cursor_read(&cursor, &raw, sizeof(raw));

	struct cached_function *function = map_get(&functions->by_key, raw.key);

	if (function) {
		function->expires = now + LIFETIME_NS;
		return 0;
	}

	size_t name_size = take_text(&cursor, raw.name_size, raw.name_width, name);
	size_t file_size = take_text(&cursor, raw.file_size, raw.file_width, file);
	size_t scope_size =
		take_text(&cursor, raw.scope_size, raw.scope_size ? raw.scope_width : 0, scope);
	size_t texts = name_size + file_size + scope_size;
	const void *lines = cursor_take(&cursor, raw.lines_size);
	size_t bytes = sizeof(*function) + texts + raw.lines_size;

	if (!name_size || !file_size || !scope_size || !lines ||
	    !interpreter_type_of(raw.runtime) || functions->bytes + bytes > FUNCTIONS_BYTES_MAX)
		return 0;
	function = calloc(1, bytes);
	if (!function || map_put(&functions->by_key, raw.key, function)) {
		free(function);
		return -ENOMEM;
	}
	function->type = interpreter_type_of(raw.runtime);
	function->expires = now + LIFETIME_NS;
	function->cgroup = raw.cgroup;
	function->label_cgroup = raw.label_cgroup;
	function->bytes = bytes;
	function->described = (struct interpreted_function){
		.version = raw.version,
		.first_line = raw.first_line,
		.kind = raw.kind,
		.name = memcpy(function->data, name, name_size),
		.file = memcpy(function->data + name_size, file, file_size),
		.scope = memcpy(function->data + name_size + file_size, scope, scope_size),
		.lines = cursor_over(memcpy(function->data + texts, lines, raw.lines_size),
				     raw.lines_size),
	};
	functions->bytes += bytes;
	return 0;
}

struct expiry {
	struct functions *functions;
	uint64_t now;
};

static bool drop_if_expired(void *value, void *context)
{
	const struct expiry *expiry = context;
	struct cached_function *function = value;

	if (expiry->now < function->expires)
		return false;
	expiry->functions->bytes -= function->bytes;
	free(function);
	return true;
}

void functions_prune(struct functions *functions, uint64_t now)
{
	map_remove_if(&functions->by_key, drop_if_expired, &(struct expiry){functions, now});
}

void functions_deinit(struct functions *functions)
{
	functions_prune(functions, UINT64_MAX);
	map_deinit(&functions->by_key);
	vec_free(&functions->raw);
	vec_free(&functions->frames);
	vec_free(&functions->interleaved);
}

void functions_forget_frames(struct functions *functions)
{
	map_for_each(entry, &functions->by_key) {
		struct cached_function *function = entry->value;

		memset(function->cache, 0, sizeof(function->cache));
	}
}

/* A key can be forged, but no container may supply another's names. */
static struct cached_function *find(const struct functions *functions,
				    const struct sample_record *sample, uint64_t key)
{
	struct cached_function *function = map_get(&functions->by_key, key);

	if (!function || function->cgroup != sample->cgroup ||
	    function->label_cgroup != sample->label_cgroup)
		return NULL;
	return function;
}

const struct interpreted_function *functions_find(const struct functions *functions,
						  const struct sample_record *sample, uint64_t key)
{
	const struct cached_function *function = find(functions, sample, key);

	return function ? &function->described : NULL;
}

const char *functions_thread_name(const struct functions *functions,
				  const struct sample_record *sample)
{
	uint64_t key = sample->interpreted ? sample->interpreted->thread_name : 0;
	const struct cached_function *function = key ? find(functions, sample, key) : NULL;

	return function && *function->described.name ? function->described.name : NULL;
}

static int add_frame(struct bd_profile *profile, const struct cached_function *function,
		     int64_t position)
{
	const struct interpreter_type *type = function->type;
	const struct interpreted_function *described = &function->described;
	const char *file = (type->short_file ?: path_base)(described->file);
	char name[2 * UTF8_MAX + 32], shown[sizeof(name) + UTF8_MAX + 4];
	struct source_line line = {*file ? shown : name, name, described->file, 0};

	if (type->show)
		type->show(described, name, sizeof(name));
	else
		snprintf(name, sizeof(name), "%s", described->name);
	/* Every file has its `main` or its `run`, and outputs tell functions apart by name. */
	snprintf(shown, sizeof(shown), "%s (%s)", name, file);
	if (type->line_at)
		line.line = type->line_at(described, position);
	else if (position > 0 && position <= INT32_MAX)
		line.line = position;
	return runtime_frame(profile, type->module, &line, 1);
}

/* An index, LEFT_OUT or -ENOMEM. */
static int frame_of(struct functions *functions, struct bd_profile *profile,
		    const struct sample_record *sample, const struct interpreted_frame *raw)
{
	struct cached_function *function = find(functions, sample, raw->function);

	if (!function || !*function->described.name)
		return runtime_frame(profile,
				     interpreter_type_of(sample->interpreted->runtime)->module,
				     NULL, 0);

	struct cached_frame *cached = &function->cache[hash_u64(raw->position) % CACHED_FRAMES];

	if (cached->frame && cached->position == raw->position)
		return cached->frame;
	if (function->type->is_hidden && function->type->is_hidden(&function->described))
		return LEFT_OUT;

	int frame = add_frame(profile, function, raw->position);

	*cached = (struct cached_frame){raw->position, MAX(frame, 0)};
	return frame;
}

/* The frame that shows a wait for the lock or a collection: an index, LEFT_OUT or -ENOMEM. */
static int state_frame(struct bd_profile *profile, const struct interpreter_type *type,
		       unsigned int flags)
{
	const char *name = flags & INTERPRETED_WAITS_FOR_LOCK ? type->lock_wait
			   : flags & INTERPRETED_COLLECTS     ? type->collecting
							      : NULL;

	return name ? runtime_frame(profile, type->module, &(struct source_line){name, name, "", 0},
				    1)
		    : LEFT_OUT;
}

/*
 * A greenlet has interpreted frames of its own, and a native stack that begins in its library. What
 * lies above that belongs to another greenlet, or is left over from one.
 */
static void end_at_coroutine(const struct bd_profile *profile, const struct interpreter_type *type,
			     struct interleaving *interleaving)
{
	if (!type->shares_stacks)
		return;
	for (size_t i = interleave_first_outside(interleaving); i < interleaving->native_count;
	     i++) {
		uint32_t module = profile->frames.items[interleaving->native[i]].module;

		if (type->shares_stacks(
			    profile_string(profile, profile->modules.items[module].path))) {
			interleaving->native_count = i + 1;
			interleaving->native_is_whole = true;
		}
	}
}

int functions_interleave(struct functions *functions, struct bd_profile *profile,
			 const struct sample_record *sample, struct interleaving *interleaving)
{
	const struct interpreted_stack *stack = sample->interpreted;
	const struct interpreter_type *type = interpreter_type_of(stack->runtime);

	functions->interleaved.count = functions->raw.count = 0;
	if (vec_append(&functions->raw, (const struct interpreted_frame *)(stack + 1),
		       stack->depth) ||
	    vec_reserve(&functions->frames, stack->depth) ||
	    vec_reserve(&functions->interleaved, stack->depth + interleaving->native_count + 1))
		return -ENOMEM;
	interleaving->stack = stack;
	interleaving->profile = profile;
	interleaving->sample = sample;
	interleaving->raw = functions->raw.items;
	interleaving->interpreted = functions->frames.items;
	if (type->revise)
		type->revise(interleaving);
	for (size_t i = 0; i < stack->depth; i++) {
		functions->frames.items[i] =
			frame_of(functions, profile, sample, &interleaving->raw[i]);
		if (functions->frames.items[i] == -ENOMEM)
			return -ENOMEM;
	}
	interleaving->state = state_frame(profile, type, stack->flags);
	if (interleaving->state == -ENOMEM)
		return -ENOMEM;
	end_at_coroutine(profile, type, interleaving);
	functions->interleaved.count =
		(type->interleave ?: interleave_frames)(interleaving, functions->interleaved.items);
	return 0;
}
