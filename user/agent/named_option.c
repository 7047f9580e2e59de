#include "agent/named_option.h"

#include "base/error.h"
#include "base/spelling.h"

static int store(const struct cli_option *option, void *settings, const char *value,
		 struct bd_error *error)
{
	bool given = value && *value;
	struct bd_error cause;

	if (option->value && !given)
		return fail(error, -EINVAL, "%s needs a value: %s", option->name, option->value);
	if (!option->value && given) {
		if (strcmp(value, "false") == 0 || strcmp(value, "0") == 0)
			return 0;
		if (strcmp(value, "true") != 0 && strcmp(value, "1") != 0)
			return fail(error, -EINVAL, "%s is either true or false", option->name);
	}
	if (option->store(option->value ? value : NULL, (char *)settings + option->offset, &cause))
		return fail(error, -EINVAL, "%s: %s", option->name, cause.message);
	return 0;
}

int named_option_set(const struct option_group *groups, const char *name, const char *value,
		     struct bd_error *error)
{
	struct spelling spelling = spelling_of(name);

	for (int i = 0; groups[i].options; i++) {
		for (const struct cli_option *option = groups[i].options; option->name; option++) {
			if (strcmp(name, option->name) == 0)
				return store(option, groups[i].settings, value, error) ?: i;
			spelling_offer(&spelling, option->name);
		}
	}
	if (spelling.nearest)
		return fail(error, -ENOENT, "unknown name '%s': did you mean '%s'?", name,
			    spelling.nearest);
	/* What resembles no name is not repeated: it may be a secret in the wrong place. */
	return fail(error, -ENOENT, "unknown name: see `backdraft agent --help`");
}
