/* Runs one reading of a .NET process, or of an image that has these notes at IMAGE_NOTES. */
#pragma once

#include "runtime/dotnet/reading.h"

#define NOTED_ADDRESSES 8

struct dotnet_notes {
	struct interpreter interpreter;
	uint64_t addresses[NOTED_ADDRESSES]; /* the code to look for; zeros are left out */
};

/* `survey` has enum survey bits. Free the result with clr_free_reading(). */
struct clr_reading *dotnet_read(struct runtime_reader *reader, const struct dotnet_notes *notes,
				unsigned int survey);
