#include "capture/bpf/attachment.h"

#include "base/error.h"
#include "capture/ring/perf_ring.h"

int attachment_open(struct attachment *attachment, const struct event_spec *spec,
		    struct perf_event_attr attr, int cpu, const struct programs *programs,
		    size_t event, struct bd_error *error)
{
	attr.disabled = 1;

	AUTO_CLOSE int fd = perf_event_open(&attr, -1, cpu);

	if (fd < 0)
		return event_open_failed(spec, fd, cpu, error);

	int link, status = programs_attach_sampler(programs, spec->source, event, fd, &link);

	if (status)
		return fail(error, status, "cannot attach the sampler to %s: %s", spec->name,
			    errno_text(status));
	*attachment = (struct attachment){take_fd(&fd), link};
	return 0;
}

void attachment_close(struct attachment *attachment)
{
	close_fd(&attachment->link);
	close_fd(&attachment->fd);
}
