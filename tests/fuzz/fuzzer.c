/* Gives libFuzzer the target that $BACKDRAFT_FUZZ names. */
#include "base/hash.h"
#include "fuzz/fuzz.h"

#define WINDOW_MAX 64

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

static const struct fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	/* So that a failed assertion of cmocka's leaves its message and a stack. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	target = fuzz_target_named(getenv("BACKDRAFT_FUZZ"));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	target->run(data, size);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned int seed)
{
	size_t at, window;

	if (!target->keeps_layout || !size || hash_pair(seed, 0) % 16 == 0)
		return LLVMFuzzerMutate(data, size, capacity);
	at = hash_pair(seed, 1) % size;
	window = MIN(size - at, 1 + hash_pair(seed, 2) % WINDOW_MAX);
	LLVMFuzzerMutate(data + at, window, window);
	return size;
}
