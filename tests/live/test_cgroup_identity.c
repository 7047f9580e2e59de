/* The ways to name a cgroup, checked against the kernel's own handle for ours. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/util.h"
#include "container/hierarchy.h"
#include "support/test.h"

/* A cgroup's file handle is the id that BPF programs see. */
static uint64_t kernel_id(const char *directory)
{
	union {
		struct file_handle handle;
		char room[sizeof(struct file_handle) + sizeof(uint64_t)];
	} buffer = {.handle.handle_bytes = sizeof(uint64_t)};
	uint64_t id;
	int mount;

	assert_int_equal(name_to_handle_at(AT_FDCWD, directory, &buffer.handle, &mount, 0), 0);
	memcpy(&id, buffer.handle.f_handle, sizeof(id));
	return id;
}

static void expect_identity(const char *path, uint32_t hierarchy, uint64_t id)
{
	struct cgroup_identity identity;
	struct bd_error error;

	if (cgroup_identify(path, &identity, &error))
		fail_msg("%s", error.message);
	assert_int_equal(identity.hierarchy, hierarchy);
	assert_int_equal(identity.id, id);
}

TEST(a_directory_and_a_line_of_proc_name_the_same_cgroup)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts;
	AUTO_FREE char *text = NULL;
	size_t checked = 0;

	assert_int_equal(cgroup_mounts_init(&mounts, NULL), 0);
	assert_int_equal(read_file_at(AT_FDCWD, "/proc/self/cgroup", MIB, &text, NULL), 0);
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		uint32_t number = strtoul(line, NULL, 10);
		const struct cgroup_mount *mount = cgroup_mount_numbered(&mounts, number);
		const char *path = strchr(line, '/');
		char directory[4096];

		if (!mount)
			continue;
		snprintf(directory, sizeof(directory), "%s%s", mount->point,
			 path + strlen(mount->root));
		expect_identity(directory, number, kernel_id(directory));
		expect_identity(line, number, kernel_id(directory));
		if (number == cgroup_label_hierarchy())
			expect_identity(path, number, kernel_id(directory));
		checked++;
	}
	assert_true(checked > 0);
	assert_int_equal(checked, mounts.all.count);
}

TEST(what_is_no_cgroup_is_refused_with_the_cure)
{
	static const char *const paths[] = {"", "/no/such", "/usr/bin", "../../../../usr", "99::/"};
	struct cgroup_identity identity;
	struct bd_error error;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		assert_int_equal(cgroup_identify(paths[i], &identity, &error), -ENOENT);
		assert_non_null(strstr(error.message, "is not a cgroup; name a directory under /"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_directory_and_a_line_of_proc_name_the_same_cgroup),
		cmocka_unit_test(what_is_no_cgroup_is_refused_with_the_cure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
