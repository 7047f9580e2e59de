/* A command's --help, made from the tables that parse its options. */
#include "command/common/options.h"
#include "command/common/page.h"

#define HELP_WIDTH 80
#define HELP_INDENT 28

static void print_option(const struct cli_option *option)
{
	int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

	column += printf("--%s", option->name);
	if (option->value)
		column += printf(" %s", option->value);
	if (column + 2 > HELP_INDENT) {
		putchar('\n');
		column = 0;
	}
	printf("%*s", HELP_INDENT - column, "");
	print_wrapped(stdout, option->help, HELP_INDENT, HELP_WIDTH);
}

void help_print(const struct syntax *syntax)
{
	printf("Usage: backdraft %s%s%s\n", syntax->command, syntax->usage ? " " : "",
	       syntax->usage ?: "");
	if (syntax->about) {
		putchar('\n');
		print_wrapped(stdout, syntax->about, 0, HELP_WIDTH);
	}
	for (const struct option_group *group = syntax->groups; group && group->options; group++) {
		if (group->title)
			printf("\n%s:\n", group->title);
		for (const struct cli_option *option = group->options; option->name; option++)
			print_option(option);
	}
	if (syntax->examples)
		printf("\nExamples:\n%s", syntax->examples);
}
