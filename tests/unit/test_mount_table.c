/* The reader of the mount table, on lines as the kernel writes them and on the real table. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/mount_table.h"
#include "base/util.h"
#include "support/test.h"

TEST(tags_escapes_an_empty_source_and_cut_lines)
{
	char text[] = "36 35 8:17 /a\\040b /mnt/-\\134\\012 rw shared:1 master:2 - ext4 /dev/b rw\n"
		      "37 35 0:5 / - tmpfs\n"
		      "38 35 0:5 / /cut rw\n"
		      "39 35 0:30 /.. /cpu rw - cgroup  rw,cpu,cpuacct\n";
	struct mount_table table = {text, text};
	struct mount_entry mount;

	assert_true(mount_table_next(&table, &mount));
	assert_true(mount.id == 36 && mount.device == makedev(8, 17));
	assert_string_equal(mount.root, "/a b");
	assert_string_equal(mount.point, "/mnt/-\\\n");
	assert_string_equal(mount.type, "ext4");
	assert_true(mount_table_next(&table, &mount));
	assert_int_equal(mount.id, 39);
	assert_string_equal(mount.options, "rw,cpu,cpuacct");
	assert_false(mount_table_next(&table, &mount));
}

TEST(proc_is_listed_under_the_id_of_its_files)
{
	CLEANUP(mount_table_deinit) struct mount_table table;
	uint64_t id = mount_id_of(AT_FDCWD, "/proc/self");
	struct mount_entry mount = {0};
	struct stat status;

	assert_int_equal(mount_table_init(&table), 0);
	while (mount.id != id)
		assert_true(mount_table_next(&table, &mount));
	assert_int_equal(stat("/proc/self", &status), 0);
	assert_int_equal(mount.device, status.st_dev);
	assert_string_equal(mount.type, "proc");
	assert_int_equal(mount_id_of(AT_FDCWD, "/proc/self/absent"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tags_escapes_an_empty_source_and_cut_lines),
		cmocka_unit_test(proc_is_listed_under_the_id_of_its_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
