/* The backdraft command: finds the subcommand and runs it. */
#include <fcntl.h>

#include "base/assert.h"
#include "base/spelling.h"
#include "command/common/commands.h"
#include "command/common/message.h"

static int help_main(int argc, char **argv);

static const struct subcommand commands[] = {
	{"record", record_main, "sample a command, processes, containers or the machine"},
	{"report", report_main, "show a recording as text, or convert it"},
	{"diff", diff_main, "compare two recordings"},
	{"top", top_main, "show the hottest functions now"},
	{"trace", trace_main, "log events as they happen"},
	{"agent", agent_main, "keep the recent past, serve it, and save it on triggers"},
	{"list", list_main, "show what can be profiled"},
	{"doctor", doctor_main, "check what this machine offers, and say what to do"},
	{"help", help_main, "show this text, or a command's options"},
};

static void print_help(FILE *out)
{
	fputs("Usage: backdraft COMMAND [OPTION]...\n\n"
	      "A sampling profiler for Linux.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\nStart with:  sudo backdraft record -- PROGRAM [ARG]...\n"
	      "`backdraft COMMAND --help` lists a command's options, and `backdraft --version` "
	      "the version.\n",
	      out);
}

static int run_command(int argc, char **argv)
{
	struct spelling spelling = spelling_of(argv[0]);

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(argv[0], commands[i].name) == 0)
			return commands[i].run(argc, argv);
		spelling_offer(&spelling, commands[i].name);
	}
	spelling_offer(&spelling, "--help");
	spelling_offer(&spelling, "--version");
	if (spelling.nearest)
		return usage_error(NULL, "unknown command '%s': did you mean '%s'?", argv[0],
				   spelling.nearest);
	if (argv[0][0] == '-')
		return usage_error(NULL, "a command, such as 'record', must come before '%s'",
				   argv[0]);
	return usage_error(NULL, "unknown command '%s'", argv[0]);
}

static int help_main(int argc, char **argv)
{
	if (argc > 1 && argv[1][0] != '-')
		return run_command(2, (char *[]){argv[1], "--help", NULL});
	print_help(stdout);
	return STATUS_OK;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 1) {
		print_help(stderr);
		return STATUS_USAGE;
	}
	if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
		return help_main(argc, argv);
	if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "-V") == 0) {
		printf("backdraft %s\n", BD_VERSION);
		return STATUS_OK;
	}
	return run_command(argc, argv);
}

/* Otherwise an output could take the number of a closed stream, and receive our messages. */
static void occupy_standard_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close_fd(&fd);
}

int main(int argc, char **argv)
{
	int status;

	if (secure_getenv("BACKDRAFT_ASSERTIONS"))
		assertions_enable();
	occupy_standard_streams();
	status = dispatch(argc - 1, argv + 1);
	if (status == STATUS_DONE)
		status = STATUS_OK;
	if (fflush(stdout) != 0 || ferror(stdout)) {
		print_error("cannot write to standard output: %s", errno_text(last_errno()));
		return status ? status : STATUS_FAILED;
	}
	return status;
}
