#include "runtime/ruby/anchors.h"

#include "base/util.h"
#include "profile/language.h"
#include "runtimes/ruby/layout.h"
#include "unwind/frame.h"

#define WORD sizeof(uint64_t)

/* A `struct rb_vm_tag` has two values, a buffer for setjmp, and a pointer to the next tag out. */
#define TAG_RESULT 8
#define TAG_BUFFER 16
/* The size of each kind of buffer, and where it keeps the address at which setjmp was called. */
#define BUILTIN_BUFFER_BYTES 40
#define BUILTIN_BUFFER_SITE 8
#ifdef BD_ARM64
#define LIBC_BUFFER_BYTES 312
#define LIBC_BUFFER_SITE 88
#else
#define LIBC_BUFFER_BYTES 200
#define LIBC_BUFFER_SITE 56
#endif

#define START_FRAME_BYTES_MAX (4 * KIB)
#define SITES_MAX 8
/* How far a native frame may be from its caller's, and from its function's start, to be matched. */
#define MATCH_FRAMES_MAX 64
#define BUILT_IN_BYTES_MAX (2 * KIB)
#define EXTENSION_BYTES_MAX (64 * KIB)

struct tag_chain {
	const struct interleaving *interleaving;
	uint64_t buffer_bytes, site_offset;
};

static uint64_t stack_word(const struct interleaving *interleaving, uint64_t address)
{
	struct unwind_walk scratch = {0};
	uint64_t word;

	return frame_word(&scratch, &interleaving->sample->stack, address, &word) ? word : 0;
}

static bool is_interpreter_code(const struct interleaving *interleaving, uint64_t address)
{
	return address >= interleaving->stack->code_start &&
	       address < interleaving->stack->code_end;
}

static uint64_t first_tag(const struct interleaving *interleaving)
{
	return interleaving->stack->own[RUBY_STACK_TAG];
}

/* Which setjmp a build uses shows in its buffers, since the compiler's own keeps plain addresses.
 */
static struct tag_chain find_tag_chain(const struct interleaving *interleaving)
{
	uint64_t buffer = first_tag(interleaving) + TAG_BUFFER;

	if (is_interpreter_code(interleaving,
				stack_word(interleaving, buffer + BUILTIN_BUFFER_SITE)))
		return (struct tag_chain){interleaving, BUILTIN_BUFFER_BYTES, BUILTIN_BUFFER_SITE};
	return (struct tag_chain){interleaving, LIBC_BUFFER_BYTES, LIBC_BUFFER_SITE};
}

/* Each tag lies further up the stack, so the chain ends. */
static uint64_t next_tag(const struct tag_chain *chain, uint64_t tag)
{
	uint64_t pointer = tag + TAG_BUFFER + chain->buffer_bytes;
	uint64_t next = stack_word(chain->interleaving, pointer);

	return next > tag && next > pointer ? next : 0;
}

/* Where the tag was pushed, if that may be in vm_exec(), which sets its result to nil. Else 0. */
static uint64_t site_of(const struct tag_chain *chain, uint64_t tag)
{
	const struct interleaving *interleaving = chain->interleaving;

	if (stack_word(interleaving, tag + TAG_RESULT) != interleaving->stack->own[RUBY_STACK_NIL])
		return 0;
	return stack_word(interleaving, tag + TAG_BUFFER + chain->site_offset);
}

struct site {
	uint64_t address, outermost_tag;
	int64_t tags;
};

/*
 * Another function's tag may hold the same result by chance. So this takes the site that has
 * about a tag for each entry frame. Of two, it takes the one that reaches further out.
 */
static struct site find_exec_site(const struct tag_chain *chain, int64_t entries)
{
	struct site sites[SITES_MAX] = {0}, best = {0};

	for (uint64_t tag = first_tag(chain->interleaving); tag; tag = next_tag(chain, tag)) {
		uint64_t address = site_of(chain, tag);

		for (size_t i = 0; address && i < SITES_MAX; i++) {
			if (!sites[i].address || sites[i].address == address) {
				sites[i] = (struct site){address, tag, sites[i].tags + 1};
				break;
			}
		}
	}
	for (size_t i = 0; i < SITES_MAX && sites[i].address; i++) {
		int64_t gain = llabs(best.tags - entries) - llabs(sites[i].tags - entries);

		if (gain > 0 || (!gain && sites[i].outermost_tag > best.outermost_tag))
			best = sites[i];
	}
	return best;
}

static uint64_t skip_to_site(const struct tag_chain *chain, uint64_t tag, uint64_t site)
{
	while (tag && site_of(chain, tag) != site)
		tag = next_tag(chain, tag);
	return tag;
}

/* The range of native frames from the interpreter's innermost to its outermost. */
struct span {
	size_t inner, outer;
	bool is_mixed; /* other code lies among them */
};

/* False if there is none. The last frame is left out, since it may be the program's entry point. */
static bool find_span(const struct interleaving *interleaving, struct span *span)
{
	size_t count = 0;

	*span = (struct span){0};
	for (size_t i = 0; i + 1 < interleaving->native_count; i++) {
		if (!interleave_is_interpreter(interleaving, i))
			continue;
		span->inner = count++ ? span->inner : i;
		span->outer = i;
	}
	span->is_mixed = count <= span->outer - span->inner;
	return count;
}

/* The native frame in (`inner`, `outer`) that runs the C function, or `outer` if none is seen to.
 */
static size_t find_function(const struct interleaving *interleaving, uint64_t function,
			    size_t inner, size_t outer)
{
	bool is_built_in = is_interpreter_code(interleaving, function);
	uint64_t nearest = is_built_in ? BUILT_IN_BYTES_MAX : EXTENSION_BYTES_MAX;
	size_t found = outer;

	for (size_t i = outer; i-- > inner && outer - i <= MATCH_FRAMES_MAX;) {
		uint64_t distance = interleaving->places[i].address - function;

		if (distance < nearest && interleave_is_interpreter(interleaving, i + 1) &&
		    interleave_is_interpreter(interleaving, i) == is_built_in) {
			nearest = distance;
			found = i;
		}
	}
	return found;
}

/*
 * Where the frames go that a native frame has called, if they have no native frame of their own.
 * An extension may first have gone back into itself, as through rb_protect().
 */
static size_t find_reentry(const struct interleaving *interleaving, size_t inner, size_t caller)
{
	uint64_t nearby = interleaving->places[caller].address - EXTENSION_BYTES_MAX;
	size_t found = caller;

	if (interleave_is_interpreter(interleaving, caller))
		return caller;
	for (size_t i = caller; i > inner; i--) {
		if (!interleave_is_interpreter(interleaving, i) &&
		    interleave_is_interpreter(interleaving, i - 1) &&
		    (found == caller ||
		     interleaving->places[i].address - nearby < 2 * EXTENSION_BYTES_MAX))
			found = i - 1;
	}
	return found == caller ? caller + 1 : found;
}

/*
 * Anchors the frames from `end` inwards to `first`, which lie between two calls of vm_exec(). Their
 * native frames are those from `outer` inwards to `inner`. A function that has made a tail call has
 * none.
 */
static void anchor_functions(struct interleaving *interleaving, size_t first, size_t end,
			     size_t inner, size_t outer)
{
	struct interpreted_frame *frames = interleaving->raw;

	while (end > first) {
		size_t next = end, found = outer;

		while (next > first && found == outer) {
			if (frames[--next].anchor > RUBY_ENTRY_FRAME)
				found = find_function(interleaving, frames[next].anchor, inner,
						      outer);
		}

		size_t reentry = find_reentry(interleaving, found == outer ? inner : found, outer);

		while (end > next)
			frames[--end].anchor = interleaving->places[reentry].sp;
		if (found != outer)
			frames[next].anchor = interleaving->places[found + 1].sp;
		outer = found;
	}
}

static bool is_entry(const struct interleaving *interleaving, size_t index)
{
	/* The outermost frame of a cut stack runs in some call of vm_exec() too. */
	return interleaving->raw[index].anchor == RUBY_ENTRY_FRAME ||
	       (index + 1 == interleaving->stack->depth &&
		(interleaving->stack->flags & INTERPRETED_CUT));
}

/* Returns whether the tags agree with the frames. */
static bool anchor_by_tags(struct interleaving *interleaving, const struct span *span)
{
	const struct tag_chain chain = find_tag_chain(interleaving);
	bool is_whole =
		interleaving->native_is_whole && !(interleaving->stack->flags & INTERPRETED_CUT);
	size_t depth = interleaving->stack->depth, first = 0, inner = 0, native = span->inner;
	int64_t entries = 0;

	for (size_t i = 0; i < depth; i++)
		entries += is_entry(interleaving, i);

	/* The innermost call may be just beginning or ending, so both are matched from the root. */
	const struct site site = find_exec_site(&chain, is_whole ? entries : INT32_MAX);
	int64_t surplus = is_whole ? entries - site.tags : 0;
	uint64_t tag = site.tags ? skip_to_site(&chain, first_tag(interleaving), site.address) : 0;
	bool agrees = llabs(surplus) <= 1;

	for (; surplus < 0; surplus++)
		tag = skip_to_site(&chain, next_tag(&chain, tag), site.address);
	for (size_t i = 0; i < depth; i++) {
		bool has_call = is_entry(interleaving, i);

		if (!has_call && i + 1 < depth)
			continue;
		if (!has_call || surplus-- <= 0) {
			uint64_t limit = has_call && tag ? tag : UINT64_MAX;

			while (native < span->outer && interleaving->places[native + 1].sp <= limit)
				native++;
			agrees &= !has_call || interleaving->places[native].sp <= tag;
			tag = tag ? skip_to_site(&chain, next_tag(&chain, tag), site.address) : 0;
		}
		anchor_functions(interleaving, first, i + 1, inner, native);
		first = i + 1;
		inner = native;
	}
	return agrees;
}

/*
 * Before 3.3 a thread's first function keeps the VM's stack of 1 MiB in its own frame. The copy
 * ends there, and nothing of the program lies beyond.
 */
static bool ends_at_vm_stack(const struct interleaving *interleaving)
{
	size_t count = interleaving->native_count;

	return count && interleave_is_interpreter(interleaving, count - 1) &&
	       interleaving->stack->own[RUBY_STACK_VALUES] - interleaving->places[count - 1].sp <
		       START_FRAME_BYTES_MAX;
}

/*
 * Whether the frame just outside the span is Ruby's own too. A fiber's stack begins within the
 * interpreter, and the `ruby` command is only a main() around its library.
 */
static bool has_own_root(const struct interleaving *interleaving, const struct span *span)
{
	const struct bd_profile *profile = interleaving->profile;
	size_t root = span->outer + 1;
	uint32_t module = profile->frames.items[interleaving->native[root]].module;

	if (root + 1 == interleaving->native_count)
		return interleave_is_interpreter(interleaving, root);
	return language_of_file(profile_string(profile, profile->modules.items[module].path)) ==
	       LANGUAGE_RUBY;
}

size_t ruby_interleave(struct interleaving *interleaving, uint32_t *out)
{
	size_t depth = interleaving->stack->depth, count;
	struct span span;
	bool has_span = find_span(interleaving, &span), is_certain = true;

	interleaving->native_is_whole |= ends_at_vm_stack(interleaving);

	if (has_span && (span.is_mixed || interleaving->keep_interpreter)) {
		is_certain = anchor_by_tags(interleaving, &span) || !span.is_mixed;
	} else {
		for (size_t i = 0; i < depth; i++)
			interleaving->raw[i].anchor =
				has_span ? interleaving->places[span.inner].sp : 0;
	}
	count = interleave_frames(interleaving, out);
	interleaving->is_uncertain |= depth && !is_certain;
	if (!depth || !has_span || interleaving->keep_interpreter ||
	    !interleaving->native_is_whole || (interleaving->stack->flags & INTERPRETED_CUT) ||
	    !has_own_root(interleaving, &span))
		return count;

	/* The native frames from there on have all been put at the end. */
	size_t further = interleaving->native_count - span.outer - 2;

	memmove(&out[count - further - 1], &out[count - further], further * sizeof(*out));
	return count - 1;
}
