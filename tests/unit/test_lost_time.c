/* The time that an event of waits has lost stays with its profile. */
#include "support/test.h"

#include "support/collectors.h"
#include "support/profiles.h"
#include "support/recordings.h"

TEST(lost_time_outlasts_a_recording_and_a_filter)
{
	const struct bd_write_options options = {.size = sizeof(options), .format = "bdr"};
	const struct bd_filter filter = {.size = sizeof(filter), .event = "off-cpu"};
	struct bd_event_info event = {.size = sizeof(event)};
	struct bd_profile *profile = build_profile(), *filtered = NULL;
	uint16_t waits = build_event(profile, "off-cpu", UNIT_MICROSECONDS);
	void *bytes = NULL;
	size_t size = 0;

	build_samples(profile, "main;nap", .event = waits, .weight = 1000);
	profile->events.items[waits].lost_ns = 123456789012;
	check(bd_profile_export(profile, &options, &bytes, &size, &error));

	struct read_result read = read_bytes(bytes, size);

	assert_int_equal(read.code, 0);
	assert_int_equal(bd_profile_event(read.profile, 0, &event), 0);
	assert_int_equal(event.lost_ns, 0);
	check(bd_profile_filter(read.profile, &filter, &filtered, &error));
	assert_int_equal(bd_profile_event(filtered, 0, &event), 0);
	assert_int_equal(event.lost_ns, 123456789012);
	bd_profile_destroy(filtered);
	bd_profile_destroy(read.profile);
	bd_profile_destroy(profile);
	bd_free(bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lost_time_outlasts_a_recording_and_a_filter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
