/* `backdraft list`: finds the subject and lists it. */

#include "base/spelling.h"
#include "command/common/commands.h"
#include "command/common/message.h"

static const struct subcommand subjects[] = {
	{"events", list_events_main, "what -e can sample on this machine"},
	{"containers", list_containers_main, "running containers, with their CPU use"},
};

static int print_help(void)
{
	puts("Usage: backdraft list SUBJECT [OPTION]...\n\nSubjects:");
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		printf("  %-11s %s\n", subjects[i].name, subjects[i].summary);
	puts("\n`backdraft list SUBJECT --help` lists a subject's options.");
	return STATUS_OK;
}

int list_main(int argc, char **argv)
{
	struct spelling spelling = spelling_of(argv[1]);

	if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
		return print_help();
	if (argc < 2 || argv[1][0] == '-')
		return usage_error("list", "say first what to list, such as 'containers'");
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++) {
		if (strcmp(argv[1], subjects[i].name) == 0)
			return subjects[i].run(argc - 1, argv + 1);
		spelling_offer(&spelling, subjects[i].name);
	}
	if (spelling.nearest)
		return usage_error("list", "cannot list '%s': did you mean '%s'?", argv[1],
				   spelling.nearest);
	return usage_error("list", "cannot list '%s'", argv[1]);
}
