#include "runtime/dotnet/ready_to_run.h"

#include "base/vec.h"
#include "runtime/dotnet/entry_points.h"
#include "runtime/dotnet/pe.h"

/* The format's major version is 9 in .NET 8, and 16 in .NET 10. */
#define VERSION_MIN 9
#define VERSION_MAX 16
#define SECTIONS_MAX 64
#define TABLE_BYTES_MAX (16 * MIB)
#define INFO_SPAN_MAX (32 * MIB)
#define FUNCLETS_MAX 1024

enum section_type {
	RUNTIME_FUNCTIONS = 102,
	METHOD_DEF_ENTRY_POINTS,
	DELAY_LOAD_THUNKS = 106,
	INSTANCE_ENTRY_POINTS = 109,
	HOT_COLD_MAP = 120,
};

struct header {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t flags, section_count;
};

struct loading {
	struct byte_source file;
	const struct pe_image *pe;
	size_t section_count;
	struct section {
		uint32_t type;
		struct pe_range range;
	} sections[SECTIONS_MAX];
};

struct ready_to_run {
	struct pe_image pe;
	struct pe_range thunks;
	struct cli_metadata metadata;
	VEC(struct runtime_function) functions; /* in order; `info` is an index in `infos` */
	VEC(uint8_t) infos;
	uint32_t *methods; /* as in struct entry_points */
	size_t bytes;
};

static struct pe_range section_of(const struct loading *loading, enum section_type type)
{
	for (size_t i = 0; i < loading->section_count; i++) {
		if (loading->sections[i].type == type)
			return loading->sections[i].range;
	}
	return (struct pe_range){0};
}

static uint8_t *load_range(const struct loading *loading, struct pe_range range, size_t limit)
{
	uint64_t at = pe_locate(loading->pe, range);

	return at ? source_load(&loading->file, at, range.size, limit) : NULL;
}

static bool read_sections(struct loading *loading)
{
	uint64_t at = pe_locate(loading->pe, loading->pe->ready_to_run);
	struct header header;

	if (!at || !source_read(&loading->file, at, &header, sizeof(header)) ||
	    header.magic != READY_TO_RUN_MAGIC || header.major < VERSION_MIN ||
	    header.major > VERSION_MAX || header.section_count > SECTIONS_MAX)
		return false;
	loading->section_count = header.section_count;
	return source_read(&loading->file, at + sizeof(header), loading->sections,
			   header.section_count * sizeof(struct section));
}

/* The range that holds the information of all functions, among other things. */
static struct pe_range span_infos(const struct loading *loading, const struct table_entry *entries,
				  size_t count)
{
	uint32_t first = UINT32_MAX, last = 0;

	for (size_t i = 0; i < count; i++) {
		first = MIN(first, table_entry_info(&entries[i]));
		last = MAX(last, table_entry_info(&entries[i]));
	}
	for (size_t i = 0; i < loading->pe->section_count; i++) {
		const struct pe_section *section = &loading->pe->sections[i];
		uint32_t into = last - section->rva;

		if (into < section->size)
			return (struct pe_range){
				first,
				last - first + MIN(section->size - into, UNWIND_INFO_BYTES_MAX)};
	}
	return (struct pe_range){0};
}

static bool add_function(struct ready_to_run *image, const struct table_entry *entry,
			 struct cursor info)
{
	const struct runtime_function *previous = vec_last(&image->functions);
	struct runtime_function function;

	if (!unwind_info_measure(entry, info, &function) ||
	    (previous && previous->end > function.begin))
		return false;

	const void *bytes = cursor_take(&info, function.info_size);

	function.info = image->infos.count;
	return bytes && image->infos.count < INFO_SPAN_MAX &&
	       !vec_append(&image->infos, bytes, function.info_size) &&
	       !vec_push(&image->functions, function);
}

static bool read_functions(const struct loading *loading, struct ready_to_run *image)
{
	struct pe_range table = section_of(loading, RUNTIME_FUNCTIONS);
	AUTO_FREE struct table_entry *entries = (void *)load_range(loading, table, TABLE_BYTES_MAX);
	size_t count = entries ? table.size / sizeof(*entries) : 0;
	struct pe_range span = span_infos(loading, entries, count);
	AUTO_FREE uint8_t *infos = count ? load_range(loading, span, INFO_SPAN_MAX) : NULL;

	if (!infos || vec_reserve(&image->functions, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct cursor info = cursor_over(infos, span.size);

		cursor_seek(&info, table_entry_info(&entries[i]) - span.rva);
		if (!add_function(image, &entries[i], info))
			return false;
	}
	return true;
}

static bool read_entry_points(const struct loading *loading, enum section_type type,
			      struct entry_points *points)
{
	struct pe_range range = section_of(loading, type);
	AUTO_FREE uint8_t *bytes = load_range(loading, range, TABLE_BYTES_MAX);

	if (!bytes)
		return !range.size && type == INSTANCE_ENTRY_POINTS;
	return type == INSTANCE_ENTRY_POINTS
		       ? entry_points_add_generic(points, cursor_over(bytes, range.size))
		       : entry_points_add_plain(points, cursor_over(bytes, range.size));
}

/*
 * A function at which no method begins is taken for a handler of the method before it. So no method
 * may be missed, and none may have its rarely run parts elsewhere.
 */
static bool read_methods(const struct loading *loading, struct ready_to_run *image)
{
	image->methods = calloc(image->functions.count, sizeof(*image->methods));

	struct entry_points points = {image->methods, image->functions.count};

	return image->methods && !section_of(loading, HOT_COLD_MAP).size &&
	       read_entry_points(loading, METHOD_DEF_ENTRY_POINTS, &points) &&
	       read_entry_points(loading, INSTANCE_ENTRY_POINTS, &points);
}

static bool read_image(int fd, struct ready_to_run *image)
{
	struct loading loading = {.file.fd = fd, .pe = &image->pe};
	const struct pe_image *pe = &image->pe;

	if (!pe_open(&loading.file, 0, &image->pe) || pe->machine != READY_TO_RUN_MACHINE ||
	    !read_sections(&loading) || !read_functions(&loading, image) ||
	    !read_methods(&loading, image) ||
	    !metadata_open(&loading.file, pe_locate(pe, pe->metadata), pe->metadata.size,
			   &image->metadata))
		return false;

	size_t kept = metadata_keep(&loading.file, &image->metadata);

	image->thunks = section_of(&loading, DELAY_LOAD_THUNKS);
	image->bytes = sizeof(*image) + kept + image->infos.capacity +
		       image->functions.capacity * sizeof(*image->functions.items) +
		       image->functions.count * sizeof(*image->methods);
	return kept;
}

struct ready_to_run *ready_to_run_load(int fd)
{
	struct ready_to_run *image = calloc(1, sizeof(*image));

	if (image && !read_image(fd, image))
		ready_to_run_free(TAKE(image));
	return image;
}

void ready_to_run_free(struct ready_to_run *image)
{
	if (!image)
		return;
	metadata_deinit(&image->metadata);
	vec_free(&image->functions);
	vec_free(&image->infos);
	free(image->methods);
	free(image);
}

size_t ready_to_run_bytes(const struct ready_to_run *image)
{
	return image->bytes;
}

bool ready_to_run_find(const struct ready_to_run *image, uint64_t offset, uint64_t address,
		       struct managed_code *code, char name[METHOD_NAME_MAX])
{
	const struct runtime_function *functions = image->functions.items;
	uint32_t rva = pe_rva_at(&image->pe, offset);
	size_t index = vec_count_up_to(&image->functions, begin, rva);
	uint64_t base = address - rva;

	if (!index || rva >= functions[--index].end) {
		*code = (struct managed_code){IMPORT_THUNK_NAME, .is_stub = true};
		return rva - image->thunks.rva < image->thunks.size;
	}

	size_t first = index, last = index;

	while (!image->methods[first] && first && index - first < FUNCLETS_MAX)
		first--;
	while (last + 1 < image->functions.count && !image->methods[last + 1] &&
	       last - index < FUNCLETS_MAX)
		last++;
	*code = (struct managed_code){
		.function = {base + functions[index].begin, base + functions[index].end,
			     base + functions[first].begin, base + functions[last].end,
			     cursor_over(image->infos.items + functions[index].info,
					 functions[index].info_size)},
	};
	if (metadata_method_name(NULL, &image->metadata, image->methods[first], name))
		code->name = name;
	return true;
}
