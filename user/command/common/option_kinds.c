/* The kinds of value that options of any command take. */
#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"
#include "command/common/options.h"
#include "command/common/units.h"

int option_flag(const char *text __attribute__((unused)), void *field,
		struct bd_error *error __attribute__((unused)))
{
	*(bool *)field = true;
	return 0;
}

int option_text(const char *text, void *field, struct bd_error *error)
{
	*(const char **)field = text;
	return *text ? 0 : fail(error, -EINVAL, "the value is empty");
}

int option_single_text(const char *text, void *field, struct bd_error *error)
{
	const char *earlier = *(const char **)field;

	if (earlier && strcmp(earlier, text) != 0)
		return fail(error, -EEXIST, "only one can be given, not both '%s' and '%s'",
			    earlier, text);
	return option_text(text, field, error);
}

int option_text_list(const char *text, void *field, struct bd_error *error)
{
	struct text_list *list = field;

	if (vec_reserve(&list->texts, 2))
		return fail_no_memory(error);
	list->texts.items[list->texts.count + 1] = NULL;
	return option_text(text, &list->texts.items[list->texts.count++], error);
}

int option_count(const char *text, void *field, struct bd_error *error)
{
	uint64_t number;
	int err = parse_number(text, 1, UINT32_MAX, &number, error);

	*(uint32_t *)field = (uint32_t)number;
	return err;
}

/* Zero stands for "not given" in settings, so it cannot be a value too. */
static int refuse_zero(const uint64_t *field, struct bd_error *error)
{
	return *field ? 0 : fail(error, -ERANGE, "the value must be more than 0");
}

int option_duration(const char *text, void *field, struct bd_error *error)
{
	return parse_duration(text, field, error) ?: refuse_zero(field, error);
}

int option_size(const char *text, void *field, struct bd_error *error)
{
	return parse_size(text, field, error) ?: refuse_zero(field, error);
}

int option_directory(const char *text, void *field, struct bd_error *error)
{
	struct stat status;

	if (stat(text, &status) != 0)
		return fail(error, last_errno(), "cannot use '%s': %s", text, errno_text(-errno));
	if (!S_ISDIR(status.st_mode))
		return fail(error, -ENOTDIR, "'%s' is not a directory", text);
	return option_text(text, field, error);
}

static int add_pid(struct pid_list *list, int pid)
{
	vec_for_each(known, &list->pids)
		if (*known == pid)
			return 0;
	if (vec_reserve(&list->pids, 2))
		return -ENOMEM;
	list->pids.items[list->pids.count++] = pid;
	list->pids.items[list->pids.count] = 0;
	return 0;
}

int option_pids(const char *text, void *field, struct bd_error *error)
{
	/* Spaces and newlines too, as pidof and pgrep print them. */
	static const char separators[] = ", \n";
	AUTO_FREE char *copy = strdup(text);
	char *rest = NULL, *word;

	if (!copy)
		return fail_no_memory(error);
	word = strtok_r(copy, separators, &rest);
	if (!word)
		return fail(error, -EINVAL, "no process id is given");
	for (; word; word = strtok_r(NULL, separators, &rest)) {
		uint64_t pid;

		if (parse_number(word, 1, INT_MAX, &pid, NULL))
			return fail(error, -EINVAL,
				    "'%s' is not a process id: `pgrep NAME` finds one", word);
		if (add_pid(field, (int)pid))
			return fail_no_memory(error);
	}
	return 0;
}
