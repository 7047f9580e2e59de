/*
 * Writes one small profile that has something of everything, for the flame graphs' tests.
 *
 *	write_scene FORMAT [empty | incomplete | names | threads]
 *
 * For 1 s, "web" serves requests on one CPU. From 0.4 to 0.5 s "db" compacts on another.
 */
#include <stdio.h>

#include "profile/profile.h"
#include "support/profiles.h"

#define AT_MS(ms) (BUILT_START + (ms)*NS_PER_MS)
#define WEB .comm = "web", .container = "nginx", .pod = "shop", .pod_namespace = "prod"
#define DB .pid = 200, .process_name = "db", .container = "postgres"

/* Of every ten samples. */
static const char *const web_stacks[] = {
	"main;serve;parse",
	"main;serve;parse",
	"main;serve;parse",
	"main;serve;parse;hash_[i]",
	"main;serve;libc.so!write;vfs_write_[k]",
	"main;serve;libc.so!write;vfs_write_[k]",
	"main;serve;script_[j]",
	"main;walk;walk;walk;parse",
	"main;walk;walk",
	"main",
};

static void add_loss(struct bd_profile *profile, struct profile_loss loss)
{
	struct bd_ledger *ledger = &profile->events.items[loss.event].ledger;

	if (vec_push(&profile->losses, loss))
		abort();
	if (loss.kind == LOSS_THROTTLED) {
		ledger->throttled_ns += loss.end - loss.start;
	} else if (loss.kind == LOSS_HARDWARE) {
		ledger->hardware_lost += loss.count;
	} else {
		*(loss.kind == LOSS_DROPPED ? &ledger->dropped : &ledger->overwritten) +=
			loss.count;
		ledger->taken += loss.count;
	}
}

static void add_scene(struct bd_profile *profile)
{
	uint16_t faults = build_event(profile, "page-faults", UNIT_SAMPLES);
	uint16_t waits = build_event(profile, "off-cpu", UNIT_MICROSECONDS);

	for (uint64_t ms = 0; ms < 1000; ms++) {
		build_samples(profile, web_stacks[ms % 10], .time = AT_MS(ms), WEB);
		if (ms >= 400 && ms < 500)
			build_samples(profile, ms < 480 ? "main;compact" : "[truncated];compact",
				      .time = AT_MS(ms), .tid = 201 + ms % 2, .comm = "worker", DB);
		if (ms % 100 == 0)
			build_samples(profile, "main;touch", .time = AT_MS(ms), .event = faults,
				      WEB);
		if (ms == 900)
			build_samples(profile, "main;nap", .time = AT_MS(ms), .event = waits,
				      .weight = 800000, .comm = "db", DB);
	}
	add_loss(profile, (struct profile_loss){AT_MS(700), AT_MS(750), 50, 0, LOSS_OVERWRITTEN});
	add_loss(profile, (struct profile_loss){AT_MS(100), AT_MS(110), 3, faults, LOSS_DROPPED});
	add_loss(profile, (struct profile_loss){AT_MS(200), AT_MS(210), 7, faults, LOSS_HARDWARE});
	add_loss(profile, (struct profile_loss){AT_MS(300), AT_MS(340), 0, faults, LOSS_THROTTLED});
}

/* By wall-clock time, two threads take turns: each runs for half of a second, in its languages. */
static void add_threads(struct bd_profile *profile)
{
	uint16_t wall = build_event(profile, "wall", UNIT_MICROSECONDS);

	for (uint64_t ms = 10; ms <= 1000; ms += 10) {
		const char *consumer = ms <= 400   ? "main;take;[sleep]_[k]"
				       : ms <= 500 ? "main;take;[waiting for a CPU]_[k]"
						   : "main;[java]!digest_[j];[ruby]!store_[j]";

		build_samples(profile, ms <= 500 ? "main;[python]!fetch_[j]" : "main;[I/O]_[k]",
			      .time = AT_MS(ms), .event = wall, .weight = 10000, .tid = 101,
			      .comm = "producer");
		build_samples(profile, consumer, .time = AT_MS(ms), .event = wall, .weight = 10000,
			      .tid = 102, .comm = "consumer");
	}
}

/* Each name is a function, a thread, a container and a pod. One also names everything else. */
static void add_names(struct bd_profile *profile)
{
	static const char markup[] = "</script><!--<img src=x>&amp;]]>\"'\xef\xbf\xbf";

	for (uint32_t i = 0; hostile_names[i]; i++) {
		const char *name = hostile_names[i];
		struct source_line line = {.name = name, .file = name, .line = 1};
		struct profile_frame frame = {.kind = FRAME_NATIVE, .address = 1 + i};
		uint32_t index = profile_intern_frame(profile, &frame);

		if (profile_name_frame(profile, index, &line, 1))
			abort();
		build_samples(profile, "", .pid = 1 + i, .comm = name, .container = name,
			      .pod = name);
		profile->samples.items[i].stack = profile_intern_stack(profile, &index, 1, 0);
	}
	profile->info.host = profile->info.architecture = profile->events.items[0].name =
		strings_intern(&profile->strings, markup);
}

int main(int argc, char **argv)
{
	const char *variant = argc > 2 ? argv[2] : "";
	struct bd_write_options options = {.size = sizeof(options),
					   .format = argv[1],
					   .title = "<b>scene</b>",
					   .group = BD_GROUP_THREAD_NAME};
	struct bd_profile *profile = build_profile();
	int failed;

	if (strcmp(variant, "names") == 0)
		add_names(profile);
	else if (strcmp(variant, "threads") == 0)
		add_threads(profile);
	else if (strcmp(variant, "empty") != 0)
		add_scene(profile);
	profile->info.incomplete = strcmp(variant, "incomplete") == 0;

	failed = bd_profile_write(profile, STDOUT_FILENO, &options, NULL);
	bd_profile_destroy(profile);
	return failed ? 1 : 0;
}
