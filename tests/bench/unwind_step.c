/* The CPU time of a walk through 30 frames whose rules are already at hand. */
#include <stdio.h>

#include "base/hash.h"
#include "base/util.h"
#include "unwind/code.h"

#define DEPTH 30
#define WALKS 2000000
#define RULES 4096
#define WORDS 1024

/* A frame of up to 200 bytes that saves some of the preserved registers. */
static struct unwind_rule *random_rule(uint64_t random)
{
	struct unwind_row row = code_bare_row(false);
	int64_t offset = -8;

	for (unsigned int number = 0; number < REGISTER_COUNT; number++) {
		if (preserved_slot(number) >= 0 && (random >> number & 1))
			row.columns[number] = (struct unwind_column){.recovery = RECOVER_AT_OFFSET,
								     .offset = offset -= 8};
	}
	row.cfa.offset = 8 * (int64_t)(random >> 60) - offset;
	return rule_from_row(&row);
}

int main(void)
{
	static struct unwind_rule *rules[RULES];
	static uint64_t words[WORDS];
	const struct stack_segment segment = {(uintptr_t)words, sizeof(words), (uint8_t *)words};
	const struct stack_copy stack = {.segments = &segment, .count = 1};
	struct user_registers registers = {.value[REGISTER_SP] = segment.address};
	uint64_t steps = 0, start;

	for (size_t i = 0; i < RULES; i++)
		rules[i] = random_rule(hash_pair(i, 0));
	for (size_t i = 0; i < WORDS; i++)
		words[i] = hash_pair(i, 1);
	start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (uint64_t i = 0; i < WALKS; i++) {
		struct unwind_walk walk;

		unwind_begin(&walk, &registers);
		for (int depth = 0; depth < DEPTH; depth++)
			steps += unwind_step(&walk, rules[(walk.pc + i) % RULES], &stack);
	}
	printf("%.0f ns a walk\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / WALKS);
	return steps != (uint64_t)WALKS * DEPTH;
}
