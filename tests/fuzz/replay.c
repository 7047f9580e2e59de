/*
 * replay TARGET MUTANTS FILE...: runs a fuzz target on each file, and on that many mutants of it,
 * which are the same in every run. For each file it prints how much the target understood, and how
 * many mutants changed that. With no arguments it lists the targets.
 */
#include <fcntl.h>

#include "base/file.h"
#include "base/hash.h"
#include "fuzz/fuzz.h"

static void mutate(uint8_t *bytes, size_t size, uint64_t seed)
{
	static const uint64_t awkward[] = {0,	      1,	  0x7f,	      0x80,	 0xff,
					   INT32_MAX, UINT32_MAX, 1ULL << 63, UINT64_MAX};

	for (uint64_t edit = 0; size && edit <= hash_u64(seed) % 4; edit++) {
		uint64_t choice = hash_pair(seed, 2 * edit),
			 at = hash_pair(seed, 2 * edit + 1) % size;
		uint64_t values[] = {awkward[(choice >> 8) % ARRAY_SIZE(awkward)], choice >> 16,
				     bytes[at] + 1, bytes[(choice >> 16) % size]};
		size_t width = choice & 4 ? 1 : 1U << (choice >> 3 & 3);

		memcpy(bytes + at, &values[choice & 3], MIN(width, size - at));
	}
}

/* Mutant 0 is the original. The copy has no room to spare, so that an overrun shows. */
static size_t run_mutant(const struct fuzz_target *target, const char *original, size_t size,
			 uint64_t number)
{
	size_t kept = number % 8 == 7 ? hash_u64(number) % (size + 1) : size;
	AUTO_FREE uint8_t *bytes = malloc(MAX(kept, 1));

	MUST(bytes);
	memcpy(bytes, original, kept);
	if (number)
		mutate(bytes, kept, number);
	return target->run(bytes, kept);
}

int main(int argc, char **argv)
{
	const struct fuzz_target *target = fuzz_target_named(argc > 2 ? argv[1] : NULL);
	uint64_t mutants = strtoull(argv[2], NULL, 10);

	for (int i = 3; i < argc; i++) {
		AUTO_FREE char *original = NULL;
		size_t size, understood, changed = 0;

		MUST(read_file_at(AT_FDCWD, argv[i], GIB, &original, &size) == 0);
		understood = run_mutant(target, original, size, 0);
		for (uint64_t number = 1; number <= mutants; number++)
			changed += run_mutant(target, original, size, number) != understood;
		printf("%s\t%zu\t%zu\n", argv[i], understood, changed);
		fflush(stdout);
	}
	return 0;
}
