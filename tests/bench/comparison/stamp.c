/* stamp FILE: as `true`, but notes when it ran, in nanoseconds of CLOCK_MONOTONIC. */
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
	struct timespec now;
	FILE *file;

	clock_gettime(CLOCK_MONOTONIC, &now);
	file = argc > 1 ? fopen(argv[1], "w") : NULL;
	if (!file)
		return 1;
	fprintf(file, "%ld\n", now.tv_sec * 1000000000L + now.tv_nsec);
	return fclose(file) != 0;
}
