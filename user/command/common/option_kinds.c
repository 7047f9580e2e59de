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

/* A list's items follow their count in memory, so that adding one needs no search for the end. */
size_t option_list_count(const void *list)
{
	return list ? ((const size_t *)list)[-1] : 0;
}

void option_list_free(const void *list)
{
	if (list)
		free((size_t *)list - 1);
}

/* Returns the list with `item` at its end, or NULL if there is no memory. */
static void *list_append(const void *list, const void *item, size_t size)
{
	size_t count = option_list_count(list), *block = list ? (size_t *)list - 1 : NULL;

	/* The room doubles whenever the count reaches a power of two. */
	if (!(count & (count - 1)))
		block = realloc(block, sizeof(*block) + (2 * count + 2) * size);
	if (!block)
		return NULL;
	*block = count + 1;
	memset(mempcpy((char *)(block + 1) + count * size, item, size), 0, size);
	return block + 1;
}

int option_text_list(const char *text, void *field, struct bd_error *error)
{
	const char *const **list = field, *const *longer = list_append(*list, &text, sizeof(text));

	if (!longer)
		return fail_no_memory(error);
	*list = longer;
	return option_text(text, &text, error);
}

int option_choose(const char *text, void *field, const char *const *names, const char *choices,
		  struct bd_error *error)
{
	for (unsigned int i = 0; names[i]; i++) {
		if (strcmp(text, names[i]) == 0) {
			*(unsigned int *)field = i;
			return 0;
		}
	}
	return fail(error, -EINVAL, "'%s' is not %s", text, choices);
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

static int add_pid(const int **list, int pid)
{
	option_list_for_each(known, *list)
		if (*known == pid)
			return 0;

	const int *longer = list_append(*list, &pid, sizeof(pid));

	*list = longer ?: *list;
	return longer ? 0 : -ENOMEM;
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

int option_percent(const char *text, void *field, struct bd_error *error)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || end != text + strspn(text, "0123456789.") || end[*end == '%'] ||
	    percent > 1e6)
		return fail(error, -EINVAL, "'%s' is not a percentage: write 5 or 0.5", text);
	*(double *)field = percent;
	return 0;
}
