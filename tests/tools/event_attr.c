/* event_attr PERIOD FREQUENCY EVENT: the attribute that an event is opened with, as JSON. */
#include <stdio.h>

#include "base/util.h"
#include "capture/events/spec.h"

#define SHOW(field) printf("\"" #field "\": %llu, ", (unsigned long long)spec.attr.field)

int main(int argc, char **argv)
{
	CLEANUP(event_spec_deinit) struct event_spec spec = {0};
	struct bd_error error;

	if (argc != 4)
		return 2;

	const struct bd_event event = {
		.name = argv[3],
		.period = strtoull(argv[1], NULL, 10),
		.frequency = strtoul(argv[2], NULL, 10),
	};

	/* perf's own default. */
	if (event_spec_parse(&event, 4000, &spec, &error)) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	printf("{");
	SHOW(type);
	SHOW(config);
	SHOW(config1);
	SHOW(config2);
	SHOW(freq);
	SHOW(sample_period);
	SHOW(exclude_user);
	SHOW(exclude_kernel);
	SHOW(exclude_hv);
	SHOW(exclude_idle);
	SHOW(exclude_host);
	SHOW(exclude_guest);
	SHOW(pinned);
	SHOW(exclusive);
	printf("\"precise_ip\": %d}\n", spec.attr.precise_ip);
	return 0;
}
