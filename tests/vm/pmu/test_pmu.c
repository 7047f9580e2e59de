/*
 * PMUs that write made-up trace through the kernel's real AUX interface. For the test guest only.
 *
 * A timer interrupts every `period` nanoseconds, and writes `burst` packets about whatever it
 * interrupted. Each holds the thread's id and a number that rises on each CPU, in a field from
 * which no decoder would take a thread.
 *
 *   arm_spe_test   Arm SPE's records; the data address is tid << 32 | number
 *   intel_pt       Intel PT's packets; the paging packet is tid << 26 | number << 1
 *   test_trace     the same, under a name that backdraft does not know
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include <asm/irq_regs.h>
#include <asm/msr.h>

#define PERIOD_MIN 100000
#define PACKET_MAX 64
#define PADDING 64

enum term {
	TERM_TS_ENABLE = 1 << 0,
	TERM_CONTEXT = 1 << 1, /* the records have context packets */
	TERM_PAD = 1 << 2,     /* each chunk begins at a multiple of PADDING */
	TERM_FAULTY = 1 << 3,  /* some chunks end with a collision, or within a packet */
	TERM_SIZES = 1 << 4,   /* in overwrite mode, chunks are announced all the same */
	TERM_ALL = (1 << 5) - 1,
};

struct area {
	u8 *bytes;
	size_t size;
	bool overwrite;
};

struct packet {
	u8 bytes[PACKET_MAX];
	size_t size;
};

struct tracer {
	struct perf_output_handle handle;
	struct hrtimer timer;
	struct perf_event *event;
	size_t used, written;
	u32 number, ticks;
	bool full; /* it has stopped for want of room */
	s64 left;  /* of the period, while it is stopped */
};

static DEFINE_PER_CPU(struct tracer, tracers);
static struct pmu pmus[3];

static void put(struct packet *packet, u64 header, size_t header_size, u64 payload, size_t size)
{
	memcpy(packet->bytes + packet->size, &header, header_size);
	memcpy(packet->bytes + packet->size + header_size, &payload, size);
	packet->size += header_size + size;
}

/* Loads, stores and branches take turns. The number also decides the events and the latency. */
static void make_spe(struct packet *packet, struct pt_regs *regs, u64 terms, u32 number)
{
	u64 level = user_mode(regs) ? 0 : 1;
	u64 pc = (regs->ip & GENMASK_ULL(55, 0)) | BIT_ULL(63) | level << 61;
	bool is_branch = number % 3 == 2;
	u64 events = is_branch ? (number % 2 ? 0x80 : 0)
			       : 0x14 | (number % 4 ? 0 : 0x08) | (number % 16 ? 0 : 0x300) |
					 (number % 7 ? 0 : 0x20);

	put(packet, 0xb0, 1, pc, 8);
	if (terms & TERM_CONTEXT)
		put(packet, 0x65, 1, current->pid, 4);
	put(packet, is_branch ? 0x4a : 0x49, 1, number % 3 == 1, 1);
	put(packet, 0x52, 1, events | 2, 2);
	put(packet, 0x99, 1, 3, 2);
	put(packet, 0x98, 1, 4 + number % 251, 2);
	put(packet, 0xb2, 1, (u64)current->pid << 32 | number, 8);
	if (is_branch)
		put(packet, 0xb1, 1, pc + 16, 8);
	if (terms & TERM_TS_ENABLE)
		put(packet, 0x71, 1, rdtsc_ordered(), 8);
	else
		put(packet, 0x01, 1, 0, 0);
}

/* A synchronization point, and then tracing that begins and is interrupted at one address. */
static void make_pt(struct packet *packet, struct pt_regs *regs, u32 number)
{
	put(packet, 0x8202820282028202, 8, 0x8202820282028202, 8);
	put(packet, 0x19, 1, rdtsc_ordered(), 7);
	put(packet, 0x99, 1, 1, 1);
	put(packet, 0x4302, 2, (u64)current->pid << 26 | (number & GENMASK(24, 0)) << 1, 6);
	put(packet, 0x2302, 2, 0, 0);
	put(packet, 0xd1, 1, regs->ip, 8);
	put(packet, 0xdd, 1, regs->ip, 8);
	put(packet, 0x01, 1, 0, 0);
}

static void store(struct tracer *tracer, const u8 *bytes, size_t size)
{
	const struct area *area = perf_get_aux(&tracer->handle);

	for (size_t i = 0; i < size; i++)
		area->bytes[(tracer->handle.head + tracer->used++) % area->size] = bytes[i];
}

static bool begin_chunk(struct tracer *tracer)
{
	static const u8 zeros[PADDING];
	const struct area *area = perf_aux_output_begin(&tracer->handle, tracer->event);

	tracer->used = 0;
	WRITE_ONCE(tracer->full, !area);
	if (area && !area->overwrite && (tracer->event->attr.config & TERM_PAD)) {
		size_t size = min_t(size_t, -tracer->handle.head % PADDING, tracer->handle.size);

		store(tracer, zeros, size);
		perf_aux_output_skip(&tracer->handle, size);
		tracer->used = 0;
	}
	return area;
}

static void end_chunk(struct tracer *tracer, u64 flags)
{
	const struct area *area = perf_get_aux(&tracer->handle);
	bool quiet = area && area->overwrite && !(tracer->event->attr.config & TERM_SIZES);

	if (!area)
		return;
	/* As real drivers do, it then gives the head as a place in the area. */
	if (area->overwrite)
		tracer->handle.head = (tracer->handle.head + tracer->used) % area->size;
	perf_aux_output_flag(&tracer->handle, flags);
	perf_aux_output_end(&tracer->handle, quiet ? 0 : tracer->used);
}

/* False if the chunk has ended for want of room. */
static bool write_packet(struct tracer *tracer, struct pt_regs *regs, bool cut)
{
	const struct area *area = perf_get_aux(&tracer->handle);
	struct packet packet = {0};

	if (tracer->event->pmu == &pmus[0])
		make_spe(&packet, regs, tracer->event->attr.config, tracer->number);
	else
		make_pt(&packet, regs, tracer->number);
	packet.size = cut ? packet.size / 2 : packet.size;
	if (!area->overwrite && tracer->used + packet.size > tracer->handle.size) {
		end_chunk(tracer, PERF_AUX_FLAG_TRUNCATED);
		WRITE_ONCE(tracer->full, true);
		return false;
	}
	store(tracer, packet.bytes, packet.size);
	tracer->written += packet.size;
	tracer->number += !cut;
	return true;
}

/* False if tracing has stopped. */
static bool tick(struct tracer *tracer, struct pt_regs *regs)
{
	const struct perf_event_attr *attr = &tracer->event->attr;
	const struct area *area = perf_get_aux(&tracer->handle);
	bool faulty = (attr->config & TERM_FAULTY) && ++tracer->ticks % 64 == 0;
	bool partial = faulty && tracer->ticks % 128 == 0;

	if (!regs || (user_mode(regs) ? attr->exclude_user : attr->exclude_kernel))
		return true;
	for (u64 i = 0; i < max(attr->config1, 1ULL); i++) {
		if (!write_packet(tracer, regs, false))
			return false;
	}
	if (partial && !write_packet(tracer, regs, true))
		return false;
	if (faulty)
		end_chunk(tracer, partial ? PERF_AUX_FLAG_PARTIAL : PERF_AUX_FLAG_COLLISION);
	else if (!area->overwrite && tracer->handle.head + tracer->used >= tracer->handle.wakeup)
		end_chunk(tracer, 0);
	else
		return true;
	return begin_chunk(tracer);
}

static u64 period_of(const struct perf_event *event)
{
	return max_t(u64, event->attr.sample_period, PERIOD_MIN);
}

static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct tracer *tracer = container_of(timer, struct tracer, timer);

	if (!tick(tracer, get_irq_regs()))
		return HRTIMER_NORESTART;
	hrtimer_forward_now(timer, ns_to_ktime(period_of(tracer->event)));
	return HRTIMER_RESTART;
}

static void start(struct perf_event *event, int flags)
{
	struct tracer *tracer = this_cpu_ptr(&tracers);

	(void)flags;
	tracer->event = event;
	if (!begin_chunk(tracer))
		return;
	event->hw.state = 0;
	/* Intel PT announces only its first start, and writes something at each. */
	if (event->pmu != &pmus[0]) {
		(event->parent ?: event)->attach_state |= PERF_ATTACH_ITRACE;
		if (!write_packet(tracer, task_pt_regs(current), false))
			return;
	}
	hrtimer_start(&tracer->timer, clamp_t(s64, tracer->left, PERIOD_MIN / 4, period_of(event)),
		      HRTIMER_MODE_REL_PINNED_HARD);
}

static void stop(struct perf_event *event, int flags)
{
	struct tracer *tracer = this_cpu_ptr(&tracers);

	(void)flags;
	if (event->hw.state & PERF_HES_STOPPED)
		return;
	event->hw.state = PERF_HES_STOPPED;
	tracer->left = hrtimer_get_remaining(&tracer->timer);
	hrtimer_cancel(&tracer->timer);
	end_chunk(tracer, 0);
}

static int add(struct perf_event *event, int flags)
{
	event->hw.state = PERF_HES_STOPPED;
	if (!(flags & PERF_EF_START))
		return 0;
	start(event, flags);
	return event->hw.state ? -EINVAL : 0;
}

static int init_event(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	return event->attr.freq || (event->attr.config & ~(u64)TERM_ALL) ? -EINVAL : 0;
}

static void read_count(struct perf_event *event)
{
	(void)event;
}

static void *set_up_area(struct perf_event *event, void **addresses, int count, bool overwrite)
{
	struct area *area = kzalloc(sizeof(*area), GFP_KERNEL);
	struct page **pages = kvcalloc(count, sizeof(struct page *), GFP_KERNEL);

	(void)event;
	for (int i = 0; pages && i < count; i++)
		pages[i] = virt_to_page(addresses[i]);
	if (area && pages)
		*area = (struct area){vmap(pages, count, VM_MAP, PAGE_KERNEL), count * PAGE_SIZE,
				      overwrite};
	kvfree(pages);
	if (area && area->bytes)
		return area;
	kfree(area);
	return NULL;
}

static void free_area(void *area)
{
	vunmap(((struct area *)area)->bytes);
	kfree(area);
}

#define TEXT(name, text) (&(struct perf_pmu_events_attr){__ATTR(name, 0444, show, NULL), 0, text})

static ssize_t show(struct device *device, struct device_attribute *attribute, char *page)
{
	(void)device;
	return sysfs_emit(page, "%s\n",
			  container_of(attribute, struct perf_pmu_events_attr, attr)->event_str);
}

static struct attribute *terms[] = {
	&TEXT(ts_enable, "config:0")->attr.attr, &TEXT(context, "config:1")->attr.attr,
	&TEXT(pad, "config:2")->attr.attr,	 &TEXT(faulty, "config:3")->attr.attr,
	&TEXT(sizes, "config:4")->attr.attr,	 &TEXT(unsupported, "config:5")->attr.attr,
	&TEXT(burst, "config1:0-7")->attr.attr,	 NULL,
};
static const struct attribute_group format = {.name = "format", .attrs = terms};
static const struct attribute_group *groups[] = {&format, NULL};

/* For tests to read and to clear: the bytes of the packets, for each CPU. */
static int get_written(char *page, const struct kernel_param *parameter)
{
	int length = 0;

	(void)parameter;
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++)
		length += sprintf(page + length, "%zu%c", READ_ONCE(per_cpu(tracers, cpu).written),
				  cpu + 1 < nr_cpu_ids ? ' ' : '\n');
	return length;
}

static int clear_written(const char *text, const struct kernel_param *parameter)
{
	(void)text;
	(void)parameter;
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++)
		per_cpu(tracers, cpu).written = 0;
	return 0;
}

static const struct kernel_param_ops written = {.get = get_written, .set = clear_written};
module_param_cb(written, &written, NULL, 0644);

/* For tests to read: a digit for each CPU, which is 1 while its area has no room. */
static int get_full(char *page, const struct kernel_param *parameter)
{
	(void)parameter;
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++)
		page[cpu] = READ_ONCE(per_cpu(tracers, cpu).full) ? '1' : '0';
	page[nr_cpu_ids] = '\n';
	return (int)nr_cpu_ids + 1;
}

static const struct kernel_param_ops full = {.get = get_full};
module_param_cb(full, &full, NULL, 0444);

static void remove_pmus(size_t count)
{
	while (count--)
		perf_pmu_unregister(&pmus[count]);
}

static int __init load(void)
{
	static const char *const names[] = {"arm_spe_test", "intel_pt", "test_trace"};

	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++) {
		struct hrtimer *timer = &per_cpu(tracers, cpu).timer;

		hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
		timer->function = on_timer;
	}
	for (size_t i = 0; i < ARRAY_SIZE(pmus); i++) {
		int status;

		pmus[i] = (struct pmu){
			.module = THIS_MODULE,
			.capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE,
			.attr_groups = groups,
			.task_ctx_nr = perf_sw_context,
			.event_init = init_event,
			.add = add,
			.del = stop,
			.start = start,
			.stop = stop,
			.read = read_count,
			.setup_aux = set_up_area,
			.free_aux = free_area,
		};
		status = perf_pmu_register(&pmus[i], names[i], -1);
		if (status) {
			remove_pmus(i);
			return status;
		}
	}
	return 0;
}

static void __exit unload(void)
{
	remove_pmus(ARRAY_SIZE(pmus));
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("PMUs with AUX areas, for backdraft's tests");
/* The kernel exports its AUX interface only to modules that say this. */
MODULE_LICENSE("GPL");
