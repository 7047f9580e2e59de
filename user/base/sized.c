#include "base/sized.h"

#include "base/error.h"

int sized_read(void *ours, size_t our_size, const void *theirs, struct bd_error *error)
{
	size_t size;

	memset(ours, 0, our_size);
	if (!theirs)
		return 0;
	size = *(const size_t *)theirs;
	if (size < sizeof(size))
		return fail(error, -EINVAL, "a struct has no size: set `size` to its sizeof");
	for (size_t i = our_size; i < size; i++) {
		if (((const char *)theirs)[i])
			return fail(error, -E2BIG, "an option needs a backdraft newer than %s",
				    BD_VERSION);
	}
	memcpy(ours, theirs, MIN(size, our_size));
	return 0;
}

int sized_write(void *theirs, const void *ours, size_t our_size)
{
	size_t size = theirs ? *(size_t *)theirs : 0;

	if (size < sizeof(size))
		return -EINVAL;
	memset(theirs, 0, size);
	memcpy(theirs, ours, MIN(size, our_size));
	*(size_t *)theirs = size;
	return 0;
}
