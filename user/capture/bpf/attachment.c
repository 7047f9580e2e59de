#include "capture/bpf/attachment.h"

#include "base/error.h"
#include "capture/ring/perf_ring.h"

int perf_open_failed(const struct event_spec *spec, int code, int cpu, struct bd_error *error)
{
	if (code == -EMFILE)
		return fail(error, code,
			    "out of file descriptors at CPU %d: raise the limit with `ulimit -n`",
			    cpu);
	if (spec)
		return event_spec_refused(spec, code, error);
	if (code == -EACCES || code == -EPERM)
		return fail(error, code,
			    "not permitted to open perf events: run as root, with sudo, or with "
			    "CAP_PERFMON; where kernel.perf_event_paranoid is above 2, with "
			    "CAP_SYS_ADMIN");
	return fail(error, code, "cannot open a perf event on CPU %d: %s", cpu, errno_text(code));
}

int attachment_open(struct attachment *attachment, const struct event_spec *spec,
		    struct perf_event_attr attr, int cpu, const struct programs *programs,
		    size_t event, struct bd_error *error)
{
	attr.disabled = 1;

	AUTO_CLOSE int fd = perf_event_open(&attr, -1, cpu);

	if (fd < 0)
		return perf_open_failed(spec, fd, cpu, error);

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
