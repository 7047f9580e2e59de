/* backdraft doctor: prints the doctor's findings. */
#include <stdio.h>

#include "command/common/commands.h"
#include "command/common/help.h"
#include "command/common/message.h"
#include "command/common/terminal.h"
#include "command/doctor/findings.h"

#define MARK_WIDTH 9
#define TOPIC_WIDTH 19

static void print_finding(void *context, const struct finding *finding)
{
	const struct palette *palette = terminal_palette(STDOUT_FILENO);
	const struct {
		const char *word, *colour;
	} marks[] = {
		[VERDICT_OK] = {"ok", palette->good},
		[VERDICT_ABSENT] = {"absent", palette->dim},
		[VERDICT_UNTESTED] = {"unknown", palette->dim},
		[VERDICT_LIMITED] = {"limited", palette->warn},
		[VERDICT_BLOCKING] = {"MISSING", palette->bad},
	};
	unsigned int width = terminal_text_width(STDOUT_FILENO), *limits = context;

	*limits += finding->verdict == VERDICT_LIMITED;
	printf("%s%-*s%s%-*s", marks[finding->verdict].colour, MARK_WIDTH,
	       marks[finding->verdict].word, palette->reset, TOPIC_WIDTH, finding->topic);
	print_wrapped(stdout, finding->detail, MARK_WIDTH + TOPIC_WIDTH, width);
	if (*finding->cure) {
		printf("%*s", MARK_WIDTH + TOPIC_WIDTH, "-> ");
		print_wrapped(stdout, finding->cure, MARK_WIDTH + TOPIC_WIDTH, width);
	}
	fflush(stdout);
}

int doctor_main(int argc, char **argv)
{
	const struct syntax syntax = {
		.command = "doctor",
		.about = "Tries what backdraft needs of this machine, ending with a short "
			 "recording of "
			 "itself, and says what to do about each thing that is missing. It changes "
			 "no "
			 "setting. The exit status is 0 if recording works.",
	};
	unsigned int limits = 0;
	int status;

	if (!options_parse(&syntax, &argc, argv, &status))
		return status;
	if (argc)
		return usage_error("doctor", "unexpected argument '%s'", argv[0]);
	if (!doctor_examine(print_finding, &limits)) {
		puts("\nbackdraft cannot record like this: start with the first line marked "
		     "MISSING.");
		return STATUS_FAILED;
	}
	printf("\nbackdraft can record here%s. Try:  sudo backdraft record -- PROGRAM\n",
	       limits ? ", within the limits above" : "");
	return STATUS_OK;
}
