#include "capture/iterator.h"

#include <bpf/bpf.h>

#include "base/error.h"

/*
 * The kernel runs the program a second time for a task whose output did not fit its buffer, of
 * eight pages. It stops filling that at the size asked for, so smaller reads never overflow it.
 */
#define READ_BYTES (16 * KIB)

int iterator_run(int link, iterator_output *output)
{
	AUTO_CLOSE int fd = bpf_iter_create(link);

	if (fd < 0)
		return fd;
	for (;;) {
		if (vec_reserve(output, READ_BYTES))
			return -ENOMEM;

		ssize_t size = read(fd, output->items + output->count, READ_BYTES);

		if (!size)
			return 0;
		if (size > 0)
			output->count += size;
		else if (errno != EAGAIN && errno != EINTR)
			return last_errno();
	}
}
