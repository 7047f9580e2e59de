#include "stacks.h"

#include "base/hash.h"
#include "base/util.h"

#define FUNCTIONS 1024
/* _start, two of libc's, main() and stacks_make() lie beneath these. */
#define OWN_DEPTH (STACK_DEPTH - 5)
/* How many frames in a row lie in one library. */
#define RUN 5
#define RED_ZONE_BYTES 128

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */

struct descent {
	uint16_t route[OWN_DEPTH];
	struct stack_sample *sample;
};

typedef uint64_t step_fn(struct descent *descent, unsigned int depth);

static step_fn *const steps[FUNCTIONS];

/* The sample is its caller's, at the instant when this returns. */
__attribute__((noinline, no_sanitize("address"))) static uint64_t take(struct stack_sample *sample)
{
	uint64_t *value = sample->registers.value;
	const volatile uint64_t *from = (uint64_t *)__builtin_dwarf_cfa() - RED_ZONE_BYTES / 8;

	value[REGISTER_PC] = (uintptr_t)__builtin_return_address(0);
	value[REGISTER_SP] = (uintptr_t)__builtin_dwarf_cfa();
	value[REGISTER_FP] = *(uint64_t *)__builtin_frame_address(0);
	sample->address = (uintptr_t)from;
	sample->size = (uintptr_t)__libc_stack_end - sample->address;
	sample->words = malloc(sample->size);
	for (size_t i = 0; sample->words && i < sample->size / 8; i++)
		sample->words[i] = i < RED_ZONE_BYTES / 8 ? 0 : from[i];
	return sample->size;
}

/* Frames of 16 to 128 bytes. */
#define DEFINE(id)                                                                                 \
	__attribute__((noinline, no_sanitize("address", "undefined"))) static uint64_t step_##id(  \
		struct descent *descent, unsigned int depth)                                       \
	{                                                                                          \
		volatile uint64_t locals[1 + 0x##id % 7 * 2];                                      \
                                                                                                   \
		locals[0] = 0x##id;                                                                \
		if (depth == OWN_DEPTH)                                                            \
			return take(descent->sample) + locals[0];                                  \
		return steps[descent->route[depth]](descent, depth + 1) + locals[0];               \
	}
#define LIST(id) step_##id,
#define TIMES_4(what, id) what(id##0) what(id##1) what(id##2) what(id##3)
#define TIMES_16(what, id)                                                                         \
	TIMES_4(what, id##0) TIMES_4(what, id##1) TIMES_4(what, id##2) TIMES_4(what, id##3)
#define TIMES_64(what, id)                                                                         \
	TIMES_16(what, id##0) TIMES_16(what, id##1) TIMES_16(what, id##2) TIMES_16(what, id##3)
#define TIMES_256(what, id)                                                                        \
	TIMES_64(what, id##0) TIMES_64(what, id##1) TIMES_64(what, id##2) TIMES_64(what, id##3)
#define EACH_FUNCTION(what)                                                                        \
	TIMES_256(what, 0) TIMES_256(what, 1) TIMES_256(what, 2) TIMES_256(what, 3)

EACH_FUNCTION(DEFINE)

static step_fn *const steps[FUNCTIONS] = {EACH_FUNCTION(LIST)};

/* Each function calls one of four others, chosen by two bits that differ between all stacks. */
static void choose_route(struct descent *descent, uint64_t number)
{
	uint64_t choices = number * 0x9e3779b97f4a7c15;

	descent->route[0] = 0;
	for (int depth = 1; depth < OWN_DEPTH; depth++, choices >>= 2)
		descent->route[depth] =
			hash_pair(descent->route[depth - 1], 0) % (FUNCTIONS / 4) * 4 +
			(choices + descent->route[depth - 1]) % 4;
}

static void spread_over_libraries(struct stack_sample *sample, uint64_t number,
				  const struct layout *layout)
{
	unsigned int found = 0;

	for (uint64_t *word = sample->words; word < sample->words + sample->size / 8; word++) {
		if (*word >= layout->start && *word < layout->end)
			*word += hash_pair(number, found++ / RUN) % layout->copies * layout->stride;
	}
}

int stacks_make(struct stacks *stacks, size_t count, const struct layout *layout)
{
	stacks->initial_sp = (uintptr_t)__libc_stack_end;
	for (size_t number = 0; number < count; number++) {
		struct stack_sample sample = {0};
		struct descent descent = {.sample = &sample};

		choose_route(&descent, number);
		steps[descent.route[0]](&descent, 1);
		if (!sample.words || vec_push(&stacks->samples, sample)) {
			free(sample.words);
			return -ENOMEM;
		}
		spread_over_libraries(&sample, number, layout);
	}
	return 0;
}

void stacks_free(struct stacks *stacks)
{
	vec_for_each(sample, &stacks->samples)
		free(sample->words);
	vec_free(&stacks->samples);
}
