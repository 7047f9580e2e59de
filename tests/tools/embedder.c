/*
 * A collector that takes its orders from standard input, one a line, with tabs between the words.
 * It answers each with "ok", or with the errno and the message. It uses backdraft.h alone.
 *
 *   embedder FREQUENCY [HOST_ROOT]
 *
 *   add|remove KIND WHAT      KIND is machine, process, alone, cgroup, container or pod
 *   label KIND WHAT LABELS
 *   rate FREQUENCY
 *   save FORMAT PATH          the samples since the last save, by labels and container
 *
 * Its resolver names each cgroup whose path has "named-" after the rest of that path, the second
 * time that it is asked.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backdraft.h"

static enum bd_resolution resolve(void *context, const char *cgroup, struct bd_container *container)
{
	const char *name = strstr(cgroup, "named-");
	char *asked = context;

	if (!name)
		return BD_RESOLVE_DECLINED;
	if (!strstr(asked, name)) {
		snprintf(asked + strlen(asked), BUFSIZ - strlen(asked), "%s", name);
		return BD_RESOLVE_LATER;
	}
	snprintf(container->name, sizeof(container->name), "%s", name + strlen("named-"));
	return BD_RESOLVED;
}

static struct bd_target target_of(const char *kind, const char *what)
{
	static const char *const kinds[] = {"machine", "process", "cgroup", "container", "pod"};
	struct bd_target target = {.size = sizeof(target),
				   .kind = BD_TARGET_PROCESS,
				   .pid = (int)strtol(what, NULL, 10),
				   .name = what,
				   .no_children = strcmp(kind, "alone") == 0};

	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		target.kind = strcmp(kinds[i], kind) == 0 ? i : target.kind;
	return target;
}

static int save(struct bd_collector *collector, const char *format, const char *path,
		struct bd_error *error)
{
	static uint64_t saved_until;
	const struct bd_write_options options = {.size = sizeof(options),
						 .format = format,
						 .group = BD_GROUP_LABELS | BD_GROUP_CONTAINER};
	struct bd_profile_info info = {.size = sizeof(info)};
	struct bd_profile *profile;
	int status = bd_collector_snapshot_from(collector, saved_until + 1, &profile, error);

	if (status)
		return status;

	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

	status = bd_profile_write(profile, fd, &options, error);
	bd_profile_info(profile, &info);
	saved_until = info.end;
	bd_profile_destroy(profile);
	close(fd);
	return status;
}

static int obey(struct bd_collector *collector, char *line, struct bd_error *error)
{
	const char *words[4];

	for (size_t i = 0; i < 4; i++)
		words[i] = strsep(&line, "\t\n") ?: "";

	const struct bd_target target = target_of(words[1], words[2]);

	if (strcmp(words[0], "add") == 0)
		return bd_collector_add_target(collector, &target, error);
	if (strcmp(words[0], "remove") == 0)
		return bd_collector_remove_target(collector, &target, error);
	if (strcmp(words[0], "label") == 0)
		return bd_collector_set_labels(collector, &target, words[3], error);
	if (strcmp(words[0], "rate") == 0)
		return bd_collector_set_frequency(collector, 0, strtoul(words[1], NULL, 10), error);
	return save(collector, words[1], words[2], error);
}

int main(int argc, char **argv)
{
	char line[BUFSIZ], asked[BUFSIZ] = "";
	const struct bd_options options = {
		.size = sizeof(options),
		.frequency = argc > 1 ? strtoul(argv[1], NULL, 10) : 0,
		.host_root = argc > 2 ? argv[2] : NULL,
		.no_dwarf = true,
		.changing_targets = true,
		.resolve = resolve,
		.context = asked,
	};
	struct bd_collector *collector = NULL;
	struct bd_error error;
	int status = bd_collector_create(&options, &collector, &error)
			     ?: bd_collector_start(collector, &error);

	setlinebuf(stdout);
	puts(status ? error.message : "ok");
	while (!status && fgets(line, sizeof(line), stdin)) {
		if (obey(collector, line, &error))
			printf("%s %s\n", strerrorname_np(-error.code), error.message);
		else
			puts("ok");
	}
	bd_collector_destroy(collector);
	return status != 0;
}
