/*
 * symbolize [--root DIR] [--debug-dir DIR]... [--no-dwarf] [--then COMMAND] FILE... < ADDRESSES
 *
 * Names hexadecimal addresses in each file, as the collector would. For each address it prints a
 * line for each function (name, system name, file and line, between tabs), and an empty line.
 * COMMAND runs once the file is open. Warnings go to standard error.
 */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "symbol/symbolizer.h"

static VEC(uint64_t) addresses;
static VEC(const char *) debug_dirs;
static const char *then;

static void print_log(void *context, enum bd_log_level level, const char *message)
{
	(void)context;
	if (level == BD_LOG_WARNING)
		fprintf(stderr, "warning: %s\n", message);
}

static void print_field(const char *text)
{
	char clean[STRING_MAX];

	text_clean(clean, sizeof(clean), text, strlen(text));
	printf("%s\t", clean);
}

static int name_addresses(const struct symbol_search *search)
{
	int fd = open_regular_in_root(search->root, search->path), count = 0;
	struct symbolizer *symbolizer = NULL;
	struct bd_error error = {.message = "cannot be opened"};
	const struct source_line *lines;
	struct elf_file *file;

	if (fd < 0 || elf_file_open(fd, &file, &error))
		log_warning(search->log, "%s: %s", search->path, error.message);
	else if (symbolizer_create(file, search, &symbolizer))
		return 1;
	if (then && system(then))
		count = -1;
	for (size_t at = 0; at < addresses.count && count >= 0; at++) {
		count = symbolizer ? symbolizer_find(symbolizer, addresses.items[at], &lines) : 0;
		for (int i = 0; i < count; i++) {
			print_field(lines[i].name);
			print_field(lines[i].system_name);
			print_field(lines[i].file);
			printf("%" PRIu32 "\n", lines[i].line);
		}
		putchar('\n');
	}
	if (symbolizer)
		symbolizer_warn(symbolizer, search->log);
	symbolizer_destroy(symbolizer);
	return count < 0;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{"root", required_argument, NULL, 'r'},
		{"debug-dir", required_argument, NULL, 'd'},
		{"no-dwarf", no_argument, NULL, 'n'},
		{"then", required_argument, NULL, 't'},
		{0},
	};
	struct logger log = {.write = print_log};
	struct symbol_search search = {.root = -1, .log = &log};
	int option, failed = 0;
	char line[64];

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'r')
			failed |= (search.root = resolve_in_root(-1, optarg)) < 0;
		else if (option == 'd')
			failed |= vec_push(&debug_dirs, optarg);
		else if (option == 'n')
			search.no_dwarf = true;
		else if (option == 't')
			then = optarg;
		else
			return 2;
	}
	failed |= vec_push(&debug_dirs, NULL);
	search.debug_dirs = debug_dirs.items;
	while (fgets(line, sizeof(line), stdin))
		failed |= vec_push(&addresses, strtoull(line, NULL, 16));
	for (int i = optind; i < argc && !failed; i++) {
		search.path = argv[i];
		failed = name_addresses(&search);
	}
	return failed != 0;
}
