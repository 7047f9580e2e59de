/* The subcommands. Each is called with its own name in argv[0], and returns the exit status. */
#pragma once

struct subcommand {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
};

int record_main(int argc, char **argv);
int report_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int top_main(int argc, char **argv);
int trace_main(int argc, char **argv);
int agent_main(int argc, char **argv);
int list_main(int argc, char **argv);
int list_events_main(int argc, char **argv);
int list_containers_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
