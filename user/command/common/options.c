#include "command/common/options.h"

#include "base/spelling.h"
#include "command/common/message.h"

struct option_parser {
	const struct syntax *syntax;
	char **next; /* the words not yet read */
};

struct match {
	const struct cli_option *option;
	void *settings;
};

/* By name, or by letter if `name` is NULL. */
static struct match find_option(const struct syntax *syntax, const char *name, char letter)
{
	for (const struct option_group *group = syntax->groups; group && group->options; group++)
		for (const struct cli_option *option = group->options; option->name; option++)
			if (name ? strcmp(name, option->name) == 0 : letter == option->letter)
				return (struct match){option, group->settings};
	return (struct match){0};
}

static int unknown_option(const struct syntax *syntax, const char *typed, const char *name)
{
	struct spelling spelling = spelling_of(name);

	for (const struct option_group *group = syntax->groups; group && group->options; group++)
		for (const struct cli_option *option = group->options; option->name; option++)
			spelling_offer(&spelling, option->name);
	spelling_offer(&spelling, "help");
	if (spelling.nearest)
		return usage_error(syntax->command, "unknown option '%s': did you mean '--%s'?",
				   typed, spelling.nearest);
	return usage_error(syntax->command, "unknown option '%s'", typed);
}

/* `value` is what was joined to the option's word, or NULL. */
static int store(struct option_parser *parser, struct match match, const char *typed,
		 const char *value)
{
	const char *command = parser->syntax->command;
	struct bd_error error = {0};

	if (!match.option->value && value)
		return usage_error(command, "%s takes no value", typed);
	if (match.option->value && !value) {
		if (!*parser->next || strcmp(*parser->next, "--") == 0)
			return usage_error(command, "%s needs a value: %s %s", typed, typed,
					   match.option->value);
		value = *parser->next++;
	}
	if (match.option->store(value, (char *)match.settings + match.option->offset, &error))
		return usage_error(command, "%s: %s", typed, error.message);
	return STATUS_OK;
}

static int parse_long(struct option_parser *parser, const char *word)
{
	const char *equals = strchrnul(word, '=');
	struct match match;
	char typed[128];

	snprintf(typed, sizeof(typed), "%.*s", (int)(equals - word), word);
	if (strcmp(typed, "--help") == 0)
		return STATUS_DONE;
	match = find_option(parser->syntax, typed + 2, 0);
	if (!match.option)
		return unknown_option(parser->syntax, typed, typed + 2);
	return store(parser, match, typed, *equals ? equals + 1 : NULL);
}

static int parse_letters(struct option_parser *parser, const char *word)
{
	int status = STATUS_OK;

	/* Otherwise "-output" would quietly mean "-o utput". */
	if (word[2] && find_option(parser->syntax, word + 1, 0).option)
		return unknown_option(parser->syntax, word, word + 1);
	for (const char *at = word + 1; *at && !status; at++) {
		struct match match = find_option(parser->syntax, NULL, *at);
		const char typed[] = {'-', *at, '\0'};

		if (*at == 'h')
			return STATUS_DONE;
		if (!match.option)
			return unknown_option(parser->syntax, at == word + 1 ? word : typed,
					      word + 1);
		if (match.option->value)
			return store(parser, match, typed, at[1] ? at + 1 : NULL);
		status = store(parser, match, typed, NULL);
	}
	return status;
}

int options_parse(const struct syntax *syntax, int *argc, char **argv)
{
	struct option_parser parser = {.syntax = syntax, .next = argv + 1};
	bool options_ended = false;
	int status = STATUS_OK;

	*argc = 0;
	while (*parser.next && !status) {
		char *word = *parser.next++;

		if (options_ended || word[0] != '-' || !word[1]) {
			argv[(*argc)++] = word;
			options_ended |= syntax->command_line != NULL;
		} else if (strcmp(word, "--") == 0) {
			options_ended = true;
		} else {
			status = word[1] == '-' ? parse_long(&parser, word)
						: parse_letters(&parser, word);
		}
	}
	argv[*argc] = NULL;
	if (syntax->command_line && *argc)
		*syntax->command_line = argv;
	if (status == STATUS_DONE)
		help_print(syntax);
	return status;
}
