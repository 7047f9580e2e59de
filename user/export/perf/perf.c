/*
 * perf.data, in this order: the header, the events' ids, their attributes, the records, a table of
 * features, and the features. export/perf/layout.h says how frames get their addresses and names.
 */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "export/export.h"
#include "export/perf/records.h"

#define NAME_ALIGNMENT 64
/* In a build id's entry: the byte after the id holds its length. */
#define MISC_BUILD_ID_SIZE (1 << 15)
/* perf refuses attributes larger than its own. Any perf that can read the rest knows this size. */
#define ATTR_SIZE PERF_ATTR_SIZE_VER5

struct perf_file_section {
	uint64_t offset, size;
};

struct perf_file_header {
	char magic[8];
	uint64_t size, attr_size;
	struct perf_file_section attrs, data, unused;
	uint64_t features[4];
};

static void put_u32(struct writer *out, uint32_t value)
{
	writer_bytes(out, &value, sizeof(value));
}

static void put_u64(struct writer *out, uint64_t value)
{
	writer_bytes(out, &value, sizeof(value));
}

static size_t padded_size(const char *text)
{
	return ALIGN_UP(strlen(text) + 1, NAME_ALIGNMENT);
}

static void put_padded(struct writer *out, const char *text)
{
	static const char zeros[NAME_ALIGNMENT];

	writer_text(out, text);
	writer_bytes(out, zeros, padded_size(text) - strlen(text));
}

static void put_string(struct writer *out, const char *text)
{
	put_u32(out, padded_size(text));
	put_padded(out, text);
}

/* Only timers and traces keep their real type. The events' names are in a feature. */
static void put_attr(struct writer *out, const struct bd_profile *profile, size_t index)
{
	const struct profile_event *event = &profile->events.items[index];
	const struct aux_description *trace = &profile->aux.description;
	struct perf_event_attr attr = {
		.type = event_is_timer(event) ? PERF_TYPE_SOFTWARE : PERF_TYPE_RAW,
		.config = event_is_timer(event) ? PERF_COUNT_SW_CPU_CLOCK : 0,
		.size = ATTR_SIZE,
		.sample_period = event_amount(event, 1),
		.sample_type = PERF_FIELDS,
		.sample_id_all = 1,
		/* Otherwise perf report warns that it found no mapping of the kernel. */
		.exclude_kernel = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	if (perf_takes_trace(profile) && index == profile->aux.event) {
		attr.type = trace->pmu_type;
		attr.config = trace->config[0];
		attr.config1 = trace->config[1];
		attr.config2 = trace->config[2];
		attr.exclude_user = trace->exclude_user;
		attr.exclude_kernel = trace->exclude_kernel || trace->format == AUX_ARM_SPE;
	}
	writer_bytes(out, &attr, ATTR_SIZE);
}

static void put_build_ids(const struct perf_layout *layout, struct writer *out)
{
	vec_for_each(mapping, &layout->mappings) {
		struct {
			struct perf_event_header header;
			int32_t machine;
			uint8_t id[PERF_BUILD_ID_MAX], id_size, reserved[3];
		} entry = {.machine = -1, .id_size = mapping->build_id_size};

		/* perf would look for a listed "[vdso]" in its cache only, and not in itself. */
		if (!mapping->size || !mapping->build_id_size || *mapping->path != '/' ||
		    padded_size(mapping->path) >= PATH_MAX)
			continue;
		entry.header.misc = PERF_RECORD_MISC_USER | MISC_BUILD_ID_SIZE;
		entry.header.size = sizeof(entry) + padded_size(mapping->path);
		memcpy(entry.id, mapping->build_id, sizeof(entry.id));
		writer_bytes(out, &entry, sizeof(entry));
		put_padded(out, mapping->path);
	}
}

static void put_known_string(const struct perf_layout *layout, struct writer *out, string_id id)
{
	if (id)
		put_string(out, profile_string(layout->frame_names.profile, id));
}

static void put_host(const struct perf_layout *layout, struct writer *out)
{
	put_known_string(layout, out, layout->frame_names.profile->info.host);
}

static void put_kernel_release(const struct perf_layout *layout, struct writer *out)
{
	put_known_string(layout, out, layout->frame_names.profile->info.kernel_release);
}

static void put_architecture(const struct perf_layout *layout, struct writer *out)
{
	put_known_string(layout, out, layout->frame_names.profile->info.architecture);
}

/* The number of CPUs that exist, and of those that are online. */
static void put_cpu_counts(const struct perf_layout *layout, struct writer *out)
{
	put_u32(out, MAX(layout->frame_names.profile->info.cpu_count, 1));
	put_u32(out, MAX(layout->frame_names.profile->info.cpu_count, 1));
}

/* perf's decoder of Arm SPE does not start without it. */
static void put_cpu_model(const struct perf_layout *layout, struct writer *out)
{
	const struct aux_description *trace = &layout->frame_names.profile->aux.description;
	char text[24];

	snprintf(text, sizeof(text), "0x%016" PRIx64, trace->cpu_model);
	if (trace->format == AUX_ARM_SPE)
		put_string(out, text);
}

static void put_event_names(const struct perf_layout *layout, struct writer *out)
{
	const struct bd_profile *profile = layout->frame_names.profile;

	put_u32(out, profile->events.count);
	put_u32(out, ATTR_SIZE);
	for (size_t i = 0; i < profile->events.count; i++) {
		put_attr(out, profile, i);
		put_u32(out, 1);
		put_string(out, frame_name_text(&layout->frame_names,
						frame_name_of_event(&layout->frame_names, i)));
		put_u64(out, perf_event_id(i));
	}
}

/* One instant on both clocks, which lets `perf script -F +tod` show the time of day. */
static void put_clocks(const struct perf_layout *layout, struct writer *out)
{
	const struct profile_info *info = &layout->frame_names.profile->info;

	if (!info->wall_start)
		return;
	put_u32(out, 1); /* the feature's version */
	put_u32(out, CLOCK_MONOTONIC);
	put_u64(out, info->wall_start);
	put_u64(out, info->start);
}

/* In order of their bits. One that writes nothing is left out. */
static const struct feature {
	unsigned int bit;
	void (*put)(const struct perf_layout *layout, struct writer *out);
} features[] = {
	{2, put_build_ids},  {3, put_host},	 {4, put_kernel_release}, {6, put_architecture},
	{7, put_cpu_counts}, {9, put_cpu_model}, {12, put_event_names},	  {29, put_clocks},
};

struct encoded_features {
	struct writer bytes;
	VEC(struct perf_file_section) sections; /* within `bytes` */
	uint64_t bits;
};

static void features_deinit(struct encoded_features *encoded)
{
	writer_deinit(&encoded->bytes);
	vec_free(&encoded->sections);
}

static int encode_features(const struct perf_layout *layout, struct encoded_features *encoded)
{
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		struct perf_file_section section = {.offset = encoded->bytes.buffer.count};

		features[i].put(layout, &encoded->bytes);
		section.size = encoded->bytes.buffer.count - section.offset;
		if (!section.size)
			continue;
		if (vec_push(&encoded->sections, section))
			return -ENOMEM;
		encoded->bits |= 1ULL << features[i].bit;
	}
	return writer_flush(&encoded->bytes);
}

static int write_file(const struct perf_layout *layout, struct writer *out)
{
	const struct bd_profile *profile = layout->frame_names.profile;
	CLEANUP(features_deinit) struct encoded_features encoded = {.bytes = writer_to_memory()};
	struct perf_file_header header = {.magic = {'P', 'E', 'R', 'F', 'I', 'L', 'E', '2'},
					  .size = sizeof(header),
					  .attr_size =
						  ATTR_SIZE + sizeof(struct perf_file_section)};
	size_t events = profile->events.count;
	uint64_t features_start;

	if (encode_features(layout, &encoded) ||
	    perf_write_records(layout, NULL, &header.data.size))
		return -ENOMEM;
	header.attrs = (struct perf_file_section){sizeof(header) + events * sizeof(uint64_t),
						  events * header.attr_size};
	header.data.offset = header.attrs.offset + header.attrs.size;
	header.features[0] = encoded.bits;
	features_start = header.data.offset + header.data.size +
			 encoded.sections.count * sizeof(struct perf_file_section);

	writer_bytes(out, &header, sizeof(header));
	for (size_t i = 0; i < events; i++)
		put_u64(out, perf_event_id(i));
	for (size_t i = 0; i < events; i++) {
		put_attr(out, profile, i);
		put_u64(out, sizeof(header) + i * sizeof(uint64_t));
		put_u64(out, sizeof(uint64_t));
	}
	if (perf_write_records(layout, out, &header.data.size))
		return -ENOMEM;
	vec_for_each(section, &encoded.sections) {
		put_u64(out, features_start + section->offset);
		put_u64(out, section->size);
	}
	writer_bytes(out, encoded.bytes.buffer.items, encoded.bytes.buffer.count);
	return 0;
}

static int write_perf(const struct bd_profile *profile, bool all_by_symbol, bool no_inline,
		      struct writer *out, struct bd_error *error)
{
	CLEANUP(perf_layout_deinit) struct perf_layout layout = {0};

	if (!profile->events.count)
		return fail(error, -ENODATA, "perf.data needs an event, and the profile has none");
	if (perf_layout_init(&layout, profile, all_by_symbol, no_inline) ||
	    write_file(&layout, out))
		return fail_no_memory(error);
	return 0;
}

int export_perf(const struct bd_profile *profile, const struct bd_write_options *options,
		struct writer *out, struct bd_error *error)
{
	return write_perf(profile, false, options->no_inline, out, error);
}

int export_perf_named(const struct bd_profile *profile, const struct bd_write_options *options,
		      struct writer *out, struct bd_error *error)
{
	return write_perf(profile, true, options->no_inline, out, error);
}
