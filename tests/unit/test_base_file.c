/* Whole reads, and paths in a directory that someone else controls. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/proc.h"
#include "support/test.h"

/* `path`/root is the confined root. It and `path` each hold a "file" that says where it is. */
static struct {
	char path[64];
	int outside, root;
} tree = {.path = "/tmp/backdraft-file-XXXXXX"};

static void put_file(int directory, const char *text)
{
	AUTO_CLOSE int fd = openat(directory, "file", O_WRONLY | O_CREAT, 0600);

	assert_int_equal(write_all(fd, text, strlen(text)), 0);
}

static int plant_tree(void **state __attribute__((unused)))
{
	assert_non_null(mkdtemp(tree.path));
	tree.outside = open(tree.path, O_PATH);
	assert_int_equal(mkdirat(tree.outside, "root", 0700), 0);
	tree.root = openat(tree.outside, "root", O_PATH);
	put_file(tree.outside, "outside");
	put_file(tree.root, "inside");
	return 0;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
			int type __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
	return remove(path);
}

static int fell_tree(void **state __attribute__((unused)))
{
	return nftw(tree.path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void assert_opens_inside(const char *path)
{
	AUTO_CLOSE int fd = open_regular_in_root(tree.root, path);
	AUTO_FREE char *text = NULL;

	assert_int_equal(read_to_end(fd, KIB, &text, NULL), 0);
	assert_string_equal(text, "inside");
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
}

TEST(no_link_and_no_dot_dot_leads_out_of_a_root)
{
	char outside[80];

	snprintf(outside, sizeof(outside), "%s/file", tree.path);
	assert_int_equal(symlinkat("../file", tree.root, "relative"), 0);
	assert_int_equal(symlinkat("/file", tree.root, "absolute"), 0);
	assert_int_equal(symlinkat(outside, tree.root, "host"), 0);
	assert_opens_inside("/file");
	assert_opens_inside("../../file");
	assert_opens_inside("relative");
	assert_opens_inside("absolute");
	assert_int_equal(open_regular_in_root(tree.root, "host"), -ENOENT);
}

TEST(only_regular_files_are_opened)
{
	assert_int_equal(mkfifoat(tree.root, "fifo", 0600), 0);
	assert_int_equal(symlinkat("loop", tree.root, "loop"), 0);
	assert_int_equal(open_regular_in_root(tree.root, "fifo"), -EINVAL);
	assert_int_equal(open_regular_in_root(tree.root, "/"), -EINVAL);
	assert_int_equal(open_regular_in_root(tree.root, "loop"), -ELOOP);
	assert_int_equal(open_regular_in_root(-1, "/dev/null"), -EINVAL);
	assert_int_equal(open_regular_in_root(-1, "/proc/self/status"), -EINVAL);
}

TEST(a_file_is_read_up_to_its_limit_and_no_further)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	assert_int_equal(read_file_at(tree.root, "file", 5, &text, &size), -EFBIG);
	assert_int_equal(read_file_at(AT_FDCWD, "/dev/zero", MIB, &text, &size), -EFBIG);
	assert_int_equal(read_file_at(tree.root, "absent", KIB, &text, &size), -ENOENT);
	assert_int_equal(read_file_at(tree.root, ".", KIB, &text, &size), -EISDIR);
	assert_null(text);
	assert_int_equal(read_file_at(tree.root, "file", 6, &text, &size), 0);
	assert_int_equal(size, 6);
	assert_string_equal(text, "inside");
}

TEST(a_read_past_the_end_fails)
{
	AUTO_CLOSE int fd = openat(tree.root, "file", O_RDONLY);
	char bytes[4];

	assert_int_equal(read_exactly_at(fd, bytes, 4, 2), 0);
	assert_memory_equal(bytes, "side", 4);
	assert_int_equal(read_exactly_at(fd, bytes, 4, 3), -ENODATA);
	assert_int_equal(read_exactly_at(fd, bytes, 4, UINT64_MAX - 1), -EINVAL);
}

TEST(a_number_is_decimal_or_hexadecimal_or_missing)
{
	static const struct {
		const char *text;
		int64_t number;
	} cases[] = {{"-1\n", -1},
		     {"max\n", 7},
		     {"0x00000000410fd0c1\n", 0x410fd0c1},
		     {"9223372036854771712\n", 9223372036854771712}};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_CLOSE int fd = openat(tree.root, "number", O_WRONLY | O_CREAT | O_TRUNC, 0600);

		assert_int_equal(write_all(fd, cases[i].text, strlen(cases[i].text)), 0);
		assert_int_equal(read_number_at(tree.root, "number", 7), cases[i].number);
	}
	assert_int_equal(read_number_at(tree.root, "absent", 7), 7);
}

TEST(a_name_that_looks_like_fields_does_not_move_the_real_ones)
{
	CLEANUP(close_directory) DIR *threads = opendir("/proc/self/task");
	uint64_t now = clock_ns(CLOCK_BOOTTIME) / (NS_PER_S / sysconf(_SC_CLK_TCK));
	struct proc_stat stat;

	assert_int_equal(prctl(PR_SET_NAME, "a) Z 1 (b) 2 3)"), 0);
	assert_true(proc_stat_of(getpid(), &stat));
	assert_string_equal(stat.comm, "a) Z 1 (b) 2 3)");
	assert_int_equal(stat.state, 'R');
	assert_true(stat.pid == getpid() && stat.parent == getppid() && stat.group == getpgrp());
	assert_in_range(stat.start_ticks, 1, now);
	assert_false(proc_stat_at(tree.root, "file", &stat));
	assert_int_equal(proc_next_id(threads), getpid());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_link_and_no_dot_dot_leads_out_of_a_root),
		cmocka_unit_test(only_regular_files_are_opened),
		cmocka_unit_test(a_file_is_read_up_to_its_limit_and_no_further),
		cmocka_unit_test(a_read_past_the_end_fails),
		cmocka_unit_test(a_number_is_decimal_or_hexadecimal_or_missing),
		cmocka_unit_test(a_name_that_looks_like_fields_does_not_move_the_real_ones),
	};

	return cmocka_run_group_tests(tests, plant_tree, fell_tree);
}
