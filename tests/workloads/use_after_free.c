/* Reads memory that it has freed, for AddressSanitizer to report. */
#include <stdlib.h>

int main(void)
{
	char *volatile block = calloc(1, 1);

	free(block);
	return *block; /* NOLINT(clang-analyzer-unix.Malloc) */
}
