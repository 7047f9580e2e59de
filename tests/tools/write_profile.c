/*
 * Writes a made-up profile to standard output, for the tests that hand it to a format's reader.
 *
 *	write_profile FORMAT random SEED SAMPLES STACKS EVENTS HOSTILE
 *	write_profile FORMAT listed <<< "COUNT GAP_US TID COMM STACK"...     see support/profiles.h
 *	write_profile FORMAT untimed <<< the same, as if read from folded text
 *	write_profile FORMAT files <<< "PATH BUILD_ID START OFFSET SIZE ADDRESS [CONTAINER]"...
 *
 * It reports the CPU time that writing took on standard error.
 */
#include <stdio.h>

#include "base/util.h"
#include "support/profiles.h"

static uint64_t next_number(char **line)
{
	return strtoull(strsep(line, " \n"), NULL, 0);
}

static string_id next_string(struct bd_profile *profile, char **line)
{
	return strings_intern(&profile->strings, strsep(line, " \n"));
}

static void add_listed(struct bd_profile *profile, char *line)
{
	struct built_sample sample = {.count = next_number(&line)};

	sample.time = profile->info.end + next_number(&line) * NS_PER_US;
	sample.tid = next_number(&line);
	sample.comm = strsep(&line, " ");
	sample.stack = strsep(&line, "\n");
	build_add(profile, &sample);
}

/* One sample, at an address in a real file. */
static void add_in_file(struct bd_profile *profile, char *line)
{
	struct profile_frame frame = {.kind = FRAME_NATIVE};
	struct profile_module module = {0};
	uint32_t index;

	module.path = next_string(profile, &line);
	module.build_id = next_string(profile, &line);
	module.text_address = next_number(&line);
	module.text_offset = next_number(&line);
	module.text_size = next_number(&line);
	frame.address = frame.function_start = next_number(&line);
	frame.module = profile_intern_module(profile, &module);
	index = profile_intern_frame(profile, &frame);
	build_samples(profile, "", .container = line && *line ? strsep(&line, "\n") : NULL);
	profile->samples.items[profile->samples.count - 1].stack =
		profile_intern_stack(profile, &index, 1, BD_CUT_NONE);
}

static struct bd_profile *from_input(const char *kind)
{
	struct bd_profile *profile = build_profile();
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, stdin) > 0)
		(strcmp(kind, "files") == 0 ? add_in_file : add_listed)(profile, line);
	if (strcmp(kind, "untimed") == 0) {
		profile->info = (struct profile_info){0};
		profile->events.items[0] = (struct profile_event){
			.name = strings_intern(&profile->strings, "samples")};
		vec_for_each(sample, &profile->samples)
			sample->time = 0;
	}
	return profile;
}

static struct bd_profile *from_seed(char **numbers)
{
	struct random_shape shape = {next_number(&numbers[1]), next_number(&numbers[2]),
				     next_number(&numbers[3]), next_number(&numbers[4])};

	return build_random_profile(next_number(&numbers[0]), &shape);
}

int main(int argc, char **argv)
{
	struct bd_write_options options = {.size = sizeof(options), .format = argv[1]};
	struct bd_profile *profile;
	struct bd_error error;
	uint64_t start;
	int failed;

	if (argc != 3 && argc != 8)
		return 2;
	profile = argc == 8 ? from_seed(argv + 3) : from_input(argv[2]);
	start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	failed = bd_profile_write(profile, STDOUT_FILENO, &options, &error);
	if (failed)
		fprintf(stderr, "%s\n", error.message);
	else
		fprintf(stderr, "%.3f\n",
			(double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start) / NS_PER_S);
	bd_profile_destroy(profile);
	return failed ? 1 : 0;
}
