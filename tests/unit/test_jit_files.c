/* Perf maps and jitdump files, the table that they fill, and the names in them. */
#include "support/test.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/writer.h"
#include "runtime/perf_map/dialect.h"
#include "runtime/perf_map/stream.h"
#include "runtime/table.h"

struct source {
	int fd;
	struct jit_stream stream;
	struct jit_table table;
};

static struct source open_source(enum jit_format format)
{
	return (struct source){.fd = memfd_create("jit", 0), .stream.format = format};
}

static void close_source(struct source *source)
{
	close_fd(&source->fd);
	jit_table_deinit(&source->table);
}

static void append(struct source *source, const void *bytes, size_t size)
{
	struct jit_batch batch = {0};

	assert_int_equal(write_all(source->fd, bytes, size), 0);
	do {
		assert_int_equal(jit_stream_read(&source->stream, source->fd, &batch), 0);
		assert_int_equal(jit_table_add(&source->table, &batch, GIB), 0);
	} while (source->stream.behind);
}

static void append_text(struct source *source, const char *text)
{
	append(source, text, strlen(text));
}

static const char *name_at(const struct source *source, uint64_t address, uint64_t time)
{
	return jit_table_find(&source->table, address, time, time) ?: "";
}

TEST(the_table_agrees_with_a_plain_search)
{
	struct jit_entry made[200];
	struct jit_table table = {0};
	struct jit_batch batch = {0};
	uint64_t seed = 1;
	char name[16];

	for (size_t i = 0; i < ARRAY_SIZE(made); i++) {
		made[i] = (struct jit_entry){
			.start = random_below(&seed, MIB),
			.size = 1 + random_below(&seed, 1ULL << random_below(&seed, 19)),
			.earliest = 10 * i,
			.latest = 10 * i + random_below(&seed, 10),
		};
		assert_int_equal(jit_batch_add(&batch, made[i], name, sprintf(name, "%zu", i)), 0);
	}
	assert_int_equal(jit_table_add(&table, &batch, GIB), 0);
	for (int round = 0; round < 20000; round++) {
		uint64_t address = random_below(&seed, MIB), first = random_below(&seed, 2000);
		uint64_t last = first + random_below(&seed, 100);
		size_t candidates = 0;

		for (size_t i = 0; i < ARRAY_SIZE(made); i++) {
			if (address - made[i].start >= made[i].size || made[i].earliest > last)
				continue;
			candidates = made[i].latest <= first ? 1 : candidates + 1;
			sprintf(name, "%zu", i);
		}
		assert_string_equal(jit_table_find(&table, address, first, last) ?: "",
				    candidates == 1 ? name : "");
	}
	jit_table_deinit(&table);
}

TEST(a_full_table_names_nothing_that_it_may_have_missed)
{
	struct jit_table table = {0};
	struct jit_batch batch = {0};

	for (uint64_t time = 1; time <= 2; time++) {
		struct jit_entry entry = {
			.start = 16 * time, .size = 8, .earliest = time, .latest = time};

		assert_int_equal(jit_batch_add(&batch, entry, "f", 1), 0);
	}
	assert_int_equal(jit_table_add(&table, &batch, 1), 0);
	assert_string_equal(jit_table_find(&table, 16, 1, 1), "f");
	assert_null(jit_table_find(&table, 16, 2, 2));
	jit_table_deinit(&table);
}

/* Whether `depth` entries at one address, and then `repeats` more of the last, leave it named. */
static bool survives_crowding(int depth, int repeats, const char *name)
{
	CLEANUP(close_source) struct source source = open_source(JIT_MAP);
	CLEANUP(writer_deinit) struct writer map = writer_to_memory();

	for (int i = 0; i < depth + repeats; i++)
		writer_printf(&map, "1 1 %s%x\n", name, MIN(i, depth));
	append(&source, map.buffer.items, map.buffer.count);
	return *name_at(&source, 1, UINT64_MAX);
}

TEST(a_map_that_makes_every_search_long_is_given_up_on)
{
	assert_true(survives_crowding(3000, 100, ""));
	assert_true(survives_crowding(200, 120000, "JS:*handler /srv/app/routes/cart.js:10:"));
	assert_false(survives_crowding(3000, 120000, ""));
}

TEST(a_map_counts_only_whole_and_sound_lines)
{
	CLEANUP(close_source) struct source map = open_source(JIT_MAP);

	append_text(&map, "0x1000 0x10 a b\n\nnonsense\n2000\n3000 -1 minus\n4000 ffffffffff vast\n"
			  "5000 10 ha");
	assert_int_equal(map.table.count, 1);
	assert_string_equal(name_at(&map, 0x100f, now_ns()), "a b");
	assert_string_equal(name_at(&map, 0x1010, now_ns()), "");

	/* Its writer was holding the line back, so the code may have run already. */
	uint64_t before = now_ns();

	append_text(&map, "lf\n");
	assert_string_equal(name_at(&map, 0x5000, before), "half");
	append_text(&map, "6000 10 prompt\n");
	assert_string_equal(name_at(&map, 0x6000, before), "");
	assert_string_equal(name_at(&map, 0x6000, now_ns()), "prompt");
}

TEST(between_two_snapshots_only_what_both_agree_on_is_named)
{
	CLEANUP(close_source) struct source map = open_source(JIT_MAP);

	map.stream.snapshots = true;
	append_text(&map, "1000 10 stays\n2000 10 old\n");

	uint64_t between = now_ns();

	assert_int_equal(lseek(map.fd, 0, SEEK_SET), 0);
	append_text(&map, "1000 10 stays\n2000 10 newer\n");
	assert_string_equal(name_at(&map, 0x1000, between), "stays");
	assert_string_equal(name_at(&map, 0x2000, between), "");
	assert_string_equal(name_at(&map, 0x2000, now_ns()), "newer");
	assert_int_equal(map.table.count, 3);
}

/* A header; "f" is loaded at time 10, "g" over it at 20, and that moves at 30. */
/* clang-format off */
static const uint64_t dump[] = {
	0x4a695444 | 1ULL << 32, 40, 0, 0, 0,
	64ULL << 32, 10, 0, 0x1000, 0x1000, 6, 0, 'f',
	64ULL << 32, 20, 0, 0x1000, 0x1000, 6, 1, 'g',
	1 | 64ULL << 32, 30, 0, 0x2000, 0x1000, 0x2000, 6, 1,
};
/* clang-format on */

TEST(a_dump_may_arrive_byte_by_byte)
{
	CLEANUP(close_source) struct source source = open_source(JIT_DUMP);

	for (size_t i = 0; i < sizeof(dump); i++)
		append(&source, (const char *)dump + i, 1);
	assert_null(source.stream.damage);
	assert_string_equal(name_at(&source, 0x1000, 9), "");
	assert_string_equal(name_at(&source, 0x1000, 19), "f");
	assert_string_equal(name_at(&source, 0x1005, 20), "g");
	assert_string_equal(name_at(&source, 0x2000, 29), "");
	assert_string_equal(name_at(&source, 0x2000, 30), "g");
	assert_null(jit_table_find(&source.table, 0x1000, 19, 20));
}

TEST(a_damaged_dump_is_read_to_an_end)
{
	size_t refused = 0;

	for (uint64_t seed = 0; seed < 20000;) {
		CLEANUP(close_source) struct source source = open_source(JIT_DUMP);
		uint8_t bytes[sizeof(dump)];

		memcpy(bytes, dump, sizeof(dump));
		for (int i = 0; i < 4; i++) {
			size_t at = random_below(&seed, sizeof(bytes));

			bytes[at] = random_below(&seed, 2) ? random_below(&seed, 256) : 0;
		}
		append(&source, bytes, sizeof(bytes));
		assert_true(source.stream.offset <= sizeof(bytes) && source.table.count <= 3);
		refused += source.stream.damage != NULL;
	}
	assert_true(refused > 0);
}

TEST(all_compiled_forms_of_a_function_have_one_name)
{
	static const struct {
		const struct runtime *runtime;
		uint32_t line;
		const char *raw, *name, *file;
	} cases[] = {
		{&v8_runtime, 3, "JS:*fib /my app/a.js:3:15", "fib", "/my app/a.js"},
		{&v8_runtime, 3, "LazyCompile:~get size node:fs:3", "get size", "node:fs"},
		{&v8_runtime, 7, "JS:^ /app/a.js:7:1", "(anonymous a.js:7)", "/app/a.js"},
		{&v8_runtime, 0, "RegExp:a b", "RegExp:a b", ""},
		{&v8_runtime, 0, "JS:", "JS:", ""},
		{&hotspot_runtime, 0, "long shop.Cart.total(int, long)", "shop.Cart.total", ""},
		{&hotspot_runtime, 0, "StubRoutines (1)", "StubRoutines (1)", ""},
		{NULL, 0, "long a.b(int)", "long a.b(int)", ""},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct jit_name name;

		jit_name_parse(&name, cases[i].runtime, cases[i].raw);
		assert_string_equal(name.line.name, cases[i].name);
		assert_string_equal(name.line.file ?: "", cases[i].file);
		assert_int_equal(name.line.line, cases[i].line);
	}
}

/* A bar in `words` stands for the zero byte that ends each. */
static void write_words(int directory, const char *name, const char *words)
{
	AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	for (const char *at = words; *at; at++)
		assert_int_equal(write_all(fd, *at == '|' ? "" : at, 1), 0);
}

#define KEEP "-XX:+PreserveFramePointer"
#define OMIT "-XX:-PreserveFramePointer"

TEST(a_flag_counts_only_where_its_runtime_reads_it)
{
	static const struct {
		const char *command, *environment;
		const struct runtime *runtime;
		enum jit_flag flag;
	} cases[] = {
		{"java|" KEEP "|Main|", "", &hotspot_runtime, JIT_FLAG_SET},
		{"/bin/java|-cp|lib|--add-opens|a/b=c|" KEEP "|Main|", "", &hotspot_runtime,
		 JIT_FLAG_SET},
		{"javac|Main.java|-J" KEEP "|", "", &hotspot_runtime, JIT_FLAG_SET},
		{"java|Main|", "A=b|JAVA_TOOL_OPTIONS=-Xmx1g " KEEP "|", &hotspot_runtime,
		 JIT_FLAG_SET},
		{"java|Main|", "JDK_JAVA_OPTIONS=\"" KEEP "\"|", &hotspot_runtime, JIT_FLAG_SET},
		{"java|Main|", "JAVA_OPTS=" KEEP "|", &hotspot_runtime, JIT_FLAG_MISSING},
		{"java|-DargLine=" KEEP "|Main|", "", &hotspot_runtime, JIT_FLAG_MISSING},
		{"java|-jar|launcher.jar|" KEEP "|", "", &hotspot_runtime, JIT_FLAG_MISSING},
		{"java|" OMIT "|Main|", "JAVA_TOOL_OPTIONS=" KEEP "|", &hotspot_runtime,
		 JIT_FLAG_MISSING},
		{"java|" KEEP "|Main|", "_JAVA_OPTIONS=" OMIT "|", &hotspot_runtime,
		 JIT_FLAG_MISSING},
		{"", "", &hotspot_runtime, JIT_FLAG_UNKNOWN},
		{"node|--interpreted_frames_native_stack|a.js|", "", &v8_runtime, JIT_FLAG_SET},
		{"node|", "NODE_OPTIONS=--interpreted-frames-native-stack", &v8_runtime,
		 JIT_FLAG_SET},
	};
	char path[] = "/tmp/backdraft-test-XXXXXX";

	assert_non_null(mkdtemp(path));

	AUTO_CLOSE int proc = open(path, O_RDONLY | O_DIRECTORY);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		write_words(proc, "cmdline", cases[i].command);
		write_words(proc, "environ", cases[i].environment);
		assert_int_equal(jit_runtime_frames_flag(cases[i].runtime, proc), cases[i].flag);
	}
	unlinkat(proc, "cmdline", 0);
	unlinkat(proc, "environ", 0);
	rmdir(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_table_agrees_with_a_plain_search),
		cmocka_unit_test(a_full_table_names_nothing_that_it_may_have_missed),
		cmocka_unit_test(a_map_that_makes_every_search_long_is_given_up_on),
		cmocka_unit_test(a_map_counts_only_whole_and_sound_lines),
		cmocka_unit_test(between_two_snapshots_only_what_both_agree_on_is_named),
		cmocka_unit_test(a_dump_may_arrive_byte_by_byte),
		cmocka_unit_test(a_damaged_dump_is_read_to_an_end),
		cmocka_unit_test(all_compiled_forms_of_a_function_have_one_name),
		cmocka_unit_test(a_flag_counts_only_where_its_runtime_reads_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
