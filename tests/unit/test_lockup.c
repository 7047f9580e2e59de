#include "support/test.h"

#include <stdio.h>

#include "capture/bpf/lockup.h"

TEST(only_kernels_between_the_fault_and_its_fix_are_affected)
{
	static const struct {
		const char *release, *version;
		bool affected;
	} kernels[] = {
		{"5.15.0-91-generic", "#101-Ubuntu SMP", false},
		{"5.18.300", "#1", false},
		{"5.19", "#1", true},
		{"6.0.12-300.fc37.x86_64", "#1 SMP", true},
		{"6.1.34-56.100.amzn2023.x86_64", "#1 SMP", true},
		{"6.1.35+", "#1", true},
		{"6.1.36", "#1", false},
		{"6.1.300", "#1", false},
		{"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true},
		{"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)", false},
		{"6.2.16", "#1", true},
		{"6.3.9-arch1-1", "#1", true},
		{"6.3.10", "#1", false},
		{"6.4.0", "#1", false},
		{"6.10.2", "#1", false},
		{"", "", false},
	};

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct utsname kernel = {0};

		snprintf(kernel.release, sizeof(kernel.release), "%s", kernels[i].release);
		snprintf(kernel.version, sizeof(kernel.version), "%s", kernels[i].version);
		if (lockup_affects(&kernel) != kernels[i].affected)
			fail_msg("%s %s", kernel.release, kernel.version);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_kernels_between_the_fault_and_its_fix_are_affected),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
