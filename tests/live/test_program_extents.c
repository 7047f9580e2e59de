/* Where BPF functions end must be known with the least capabilities too. */
#include "support/test.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "capture/capture.h"

static void set_admin(bool effective)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	assert_int_equal(syscall(SYS_capget, &header, sets), 0);
	sets[0].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	sets[0].effective |= effective ? CAP_TO_MASK(CAP_SYS_ADMIN) : 0;
	assert_int_equal(syscall(SYS_capset, &header, sets), 0);
}

TEST(without_cap_sys_admin_the_iterator_gives_what_the_system_call_would)
{
	struct capture_targets targets = {0};
	const struct capture_options options = {.given.backend = BD_BACKEND_BPF,
						.ring_bytes = 64 * KIB,
						.metadata_bytes = 64 * KIB,
						.targets = &targets};
	struct program_extents asked = {0};
	struct capture *capture = NULL;
	struct bd_error error;
	size_t same = 0;

	set_admin(false);

	int status = capture_create(&options, &capture, &error);

	set_admin(true);
	if (status == -EACCES) {
		print_message("this kernel reserves perf events for CAP_SYS_ADMIN\n");
		skip();
	}
	if (status)
		fail_msg("%s", error.message);
	program_extents_read(&asked, -1);
	vec_for_each(listed, &capture_facts(capture)->other_programs.functions) {
		vec_for_each(function, &asked.functions)
			same += function->address == listed->address &&
				function->size == listed->size;
	}
	/* Others' programs come and go. The capture's own are a dozen, with several functions each.
	 */
	assert_in_range(same, 20, asked.functions.count);
	vec_free(&asked.functions);
	capture_destroy(capture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			without_cap_sys_admin_the_iterator_gives_what_the_system_call_would),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
