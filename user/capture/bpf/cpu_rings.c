#include "capture/bpf/cpu_rings.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "capture/hotplug.h"

static int open_ring(struct perf_ring *ring, struct perf_event_attr *attr, uint32_t cpu,
		     size_t size, struct bd_error *error)
{
	int fd = perf_event_open(attr, -1, (int)cpu);

	if (fd < 0)
		return event_open_failed(NULL, fd, (int)cpu, error);

	int status = perf_ring_map(ring, fd, size, attr->write_backward);

	if (status == -EPERM)
		return fail(error, -ENOBUFS,
			    "cannot lock %zu KiB for a ring: raise `ulimit -l`, or use a smaller "
			    "buffer size",
			    size / 1024);
	if (status)
		return fail(error, status,
			    "cannot map a ring of %zu KiB: %s; use a smaller buffer size",
			    size / 1024, errno_text(status));
	return 0;
}

static int open_twin(struct cpu_rings *rings, unsigned int twin, const struct cpu_config *config,
		     struct bd_error *error)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_RAW,
		.write_backward = 1,
		.watermark = 1,
		/* The twin takes over at a drain, so waking early leaves the reader more time. */
		.wakeup_watermark = config->wake_at_once ? 1 : config->sample_bytes / 4,
	};
	struct perf_ring *ring = &rings->twins[twin];
	uint32_t index = 2 * rings->cpu + twin;
	int status = open_ring(ring, &attr, rings->cpu, config->sample_bytes, error);

	if (status)
		return status;
	status = bpf_map_update_elem(config->programs->rings_fd, &index, &ring->fd, BPF_ANY);
	return status ? fail(error, status, "cannot hand a ring to the sampler: %s",
			     errno_text(status))
		      : 0;
}

static int open_notices(struct cpu_rings *rings, const struct cpu_config *config,
			struct bd_error *error)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.ksymbol = 1,
		/* mmap2 alone would not count as a listener. */
		.mmap = config->with_mmap2,
		.mmap2 = config->with_mmap2,
	};

	notice_set_format(&attr);
	return open_ring(&rings->notices, &attr, rings->cpu, config->notice_bytes, error);
}

static int open_sampler(struct cpu_rings *rings, size_t event, const struct cpu_config *config,
			struct bd_error *error)
{
	const struct event_spec *spec = &config->events[event];
	struct attachment *sampler = &rings->samplers[rings->sampler_count];
	struct perf_event_attr attr = spec->attr;
	int cpu = (int)rings->cpu;

	attr.sample_type = 0;
	notice_set_format(&attr);
	attr.sample_period = config->rates[event];
	if (config->within_rate_limit)
		hotplug_limit_rate(&attr);
	/* exclude_idle only saves calls of the sampler, and some PMUs refuse it. */
	attr.exclude_idle |= config->exclude_idle && attr.type == PERF_TYPE_SOFTWARE;
	/* The kernel lets a program ask for the stack of a precise sample only with this. */
	attr.sample_type |= attr.precise_ip ? PERF_SAMPLE_CALLCHAIN : 0;

	int status = attachment_open(sampler, spec, attr, cpu, config->programs, event, error);

	/* A PMU may cover only some CPUs. The caller notices one that covers none. */
	if (status)
		return status == -ENOENT || status == -ENODEV ? 0 : status;
	rings->sampler_count++;
	if (ioctl(sampler->fd, PERF_EVENT_IOC_SET_OUTPUT, rings->notices.fd) ||
	    ioctl(sampler->fd, PERF_EVENT_IOC_ID, &rings->event_ids[event]))
		return event_open_failed(spec, last_errno(), cpu, error);
	return 0;
}

int cpu_rings_open(struct cpu_rings *rings, uint32_t cpu, const struct cpu_config *config,
		   struct bd_error *error)
{
	*rings = (struct cpu_rings){.cpu = cpu};

	int status = open_notices(rings, config, error);

	for (unsigned int twin = 0; !status && twin < 2; twin++)
		status = open_twin(rings, twin, config, error);
	for (size_t event = 0; !status && event < config->event_count; event++) {
		if (event_has_counter(&config->events[event]))
			status = open_sampler(rings, event, config, error);
	}
	if (status)
		cpu_rings_close(rings);
	return status;
}

void cpu_rings_close(struct cpu_rings *rings)
{
	for (size_t i = 0; i < rings->sampler_count; i++)
		attachment_close(&rings->samplers[i]);
	rings->sampler_count = 0;
	perf_ring_unmap(&rings->twins[0]);
	perf_ring_unmap(&rings->twins[1]);
	perf_ring_unmap(&rings->notices);
}

int cpu_rings_enable(struct cpu_rings *rings, bool enabled)
{
	for (size_t i = 0; i < rings->sampler_count; i++) {
		if (ioctl(rings->samplers[i].fd,
			  enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
			return last_errno();
	}
	return 0;
}

int cpu_rings_set_rate(struct cpu_rings *rings, size_t event, uint64_t rate)
{
	size_t at = 0;

	for (size_t earlier = 0; earlier < event; earlier++)
		at += rings->event_ids[earlier] != 0;
	if (!rings->event_ids[event] || at >= rings->sampler_count)
		return 0;
	return ioctl(rings->samplers[at].fd, PERF_EVENT_IOC_PERIOD, &rate) ? last_errno() : 0;
}

int cpu_rings_drain_twin(struct cpu_rings *rings, unsigned int twin, size_t margin,
			 struct ring_copy *copy, struct record_list *out)
{
	struct perf_ring *ring = &rings->twins[twin];
	size_t unfinished;

	if (!ring->control || !backward_ring_has_unread(ring))
		return 0;
	if (ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1))
		return last_errno();

	int status = backward_ring_copy(ring, copy) ?: backward_ring_settle(ring, margin, copy);

	if (ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0))
		return last_errno();
	if (!status)
		status = decode_samples(copy, rings->cpu, out, &unfinished);
	if (!status)
		backward_ring_put_back(ring, copy, unfinished);
	return status;
}

int cpu_rings_drain_notices(struct cpu_rings *rings, struct ring_copy *copy,
			    struct record_list *out)
{
	const struct notice_source source = {rings->cpu, rings->event_ids, EVENT_MAX};

	if (!cpu_rings_are_open(rings))
		return 0;

	uint64_t tail = rings->notices.control->data_tail;
	int status = forward_ring_read(&rings->notices, copy);

	rings->notices_filled = forward_ring_has_filled(&rings->notices, tail);
	for (size_t i = 0; !status && i < copy->offsets.count; i++)
		status = decode_notice(ring_copy_record(copy, i), &source, out);
	return status;
}
