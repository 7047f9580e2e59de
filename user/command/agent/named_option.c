/* Sets an option by its name, for a line of the settings file or a parameter of a URL. */
#include "base/spelling.h"
#include "command/agent/settings.h"

static bool is_any_of(const char *value, const char *const words[4])
{
	for (size_t i = 0; i < 4; i++)
		if (strcasecmp(value, words[i]) == 0)
			return true;
	return false;
}

static int store(const struct cli_option *option, void *settings, const char *value,
		 struct bd_error *error)
{
	static const char *const yes[] = {"true", "yes", "on", "1"};
	static const char *const no[] = {"false", "no", "off", "0"};
	void *field = (char *)settings + option->offset;
	bool given = value && *value;
	struct bd_error cause;

	if (option->value && !given)
		return fail(error, -EINVAL, "%s needs a value: %s", option->name, option->value);
	if (!option->value && given && is_any_of(value, no)) {
		/* An earlier line may have set it. */
		if (option->store == option_flag)
			*(bool *)field = false;
		return 0;
	}
	if (!option->value && given && !is_any_of(value, yes))
		return fail(error, -EINVAL, "%s is either true or false", option->name);
	if (option->store(option->value ? value : NULL, field, &cause))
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
