/*
 * symbolize [--root DIR] [--debug-dir DIR]... [--no-dwarf] [--then COMMAND] FILE... < ADDRESSES
 * symbolize --later [--debug-dir DIR]... [--urls URLS] [--deadline MS] BUILD_ID... < ADDRESSES
 *
 * Names hexadecimal addresses in each file: as the collector would, or with --later as a report
 * would. For each address it prints a line for each function (name, system name, file and line,
 * between tabs), and an empty line. COMMAND runs once the file is open. Warnings and progress go
 * to standard error.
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

static bool print_progress(void *context, const char *file, uint64_t bytes, uint64_t total)
{
	(void)context;
	fprintf(stderr, "progress: %s %" PRIu64 " %" PRIu64 "\n", file, bytes, total);
	return true;
}

static void print_line(const struct source_line *line)
{
	const char *fields[] = {line->name, line->system_name, line->file};
	char clean[STRING_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		text_clean(clean, sizeof(clean), fields[i], strlen(fields[i]));
		printf("%s\t", clean);
	}
	printf("%" PRIu32 "\n", line->line);
}

static int name_now(const struct symbol_search *search)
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
		for (int i = 0; i < count; i++)
			print_line(&lines[i]);
		putchar('\n');
	}
	if (symbolizer)
		symbolizer_warn(symbolizer, search->log);
	symbolizer_destroy(symbolizer);
	return count < 0;
}

static void print_frame(const struct bd_profile *profile, const struct profile_frame *frame)
{
	for (size_t i = 0; i < frame->line_count; i++) {
		const struct profile_line *line = &profile->lines.items[frame->first_line + i];

		print_line(&(struct source_line){profile_string(profile, line->name),
						 profile_string(profile, line->system_name),
						 profile_string(profile, line->file), line->line});
	}
	putchar('\n');
}

static int name_later(char **build_ids, const struct bd_symbol_options *options)
{
	struct bd_profile *profile = profile_create();
	int failed = !profile;

	for (; *build_ids && !failed; build_ids++) {
		struct profile_module module = {
			.path = strings_intern(&profile->strings, "/gone/program"),
			.build_id = strings_intern(&profile->strings, *build_ids)};
		struct profile_frame frame = {.module = profile_intern_module(profile, &module),
					      .kind = FRAME_NATIVE};

		vec_for_each(address, &addresses) {
			frame.address = frame.function_start = *address;
			failed |= profile_intern_frame(profile, &frame) < 0;
		}
	}
	failed = failed || bd_profile_symbolize(profile, options, NULL);
	for (size_t i = 1; !failed && i < profile->frames.count; i++)
		print_frame(profile, &profile->frames.items[i]);
	bd_profile_destroy(profile);
	return failed;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{"root", required_argument, NULL, 'r'},
		{"debug-dir", required_argument, NULL, 'd'},
		{"no-dwarf", no_argument, NULL, 'n'},
		{"then", required_argument, NULL, 't'},
		{"later", no_argument, NULL, 'l'},
		{"urls", required_argument, NULL, 'u'},
		{"deadline", required_argument, NULL, 'm'},
		{0},
	};
	struct bd_symbol_options later = {.on_log = print_log, .on_progress = print_progress};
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
		else if (option == 'l')
			later.size = sizeof(later);
		else if (option == 'u')
			later.debuginfod_urls = optarg;
		else if (option == 'm')
			later.debuginfod_deadline_ns = strtoull(optarg, NULL, 10) * NS_PER_MS;
		else
			return 2;
	}
	failed |= vec_push(&debug_dirs, NULL);
	later.debug_dirs = search.debug_dirs = debug_dirs.items;
	while (fgets(line, sizeof(line), stdin))
		failed |= vec_push(&addresses, strtoull(line, NULL, 16));
	if (later.size)
		return failed || name_later(argv + optind, &later);
	for (int i = optind; i < argc && !failed; i++) {
		search.path = argv[i];
		failed = name_now(&search);
	}
	return failed != 0;
}
