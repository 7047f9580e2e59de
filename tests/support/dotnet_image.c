#include "support/dotnet_image.h"

struct clr_reading *dotnet_read(struct runtime_reader *reader, const struct dotnet_notes *notes,
				unsigned int survey)
{
	struct clr_reading *reading = calloc(1, sizeof(*reading));

	if (!reading)
		abort();
	reading->interpreter = notes->interpreter;
	reading->progress.knows_barrier = true;
	reading->survey = survey;
	for (size_t i = 0; i < NOTED_ADDRESSES; i++) {
		if (notes->addresses[i] &&
		    vec_push(&reading->wanted,
			     (struct wanted_code){.address = notes->addresses[i]}))
			abort();
	}
	clr_read(reading, reader);
	return reading;
}
