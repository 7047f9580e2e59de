#include "runtime/dotnet/layout.h"

#include <jansson.h>

#include "runtime/dotnet/source.h"
#include "runtime/mapped_file.h"

#define FIRST_VERSION 8
#define LAST_VERSION 10
#define VERSION_MARK "@(#)Version "
/* How the signature begins that each of .NET's program hosts holds, for the bundler to find. */
#define BUNDLE_MARK "\x8b\x12\x02\xb9\x6a\x61\x20\x38\x72\x7b\x93\x02\x14\xd7\xa0\x32"
#define DATA_BYTES_MAX (4 * MIB)
#define DESCRIPTOR_MAGIC 0x0043414443434e44 /* "DNCCDAC" */
#define JSON_BYTES_MAX (256 * KIB)
#define ARM64_SLACK 128

struct contract_descriptor {
	uint64_t magic;
	uint32_t flags, json_size;
	uint64_t json;
	uint32_t pointer_count, padding;
	uint64_t pointers;
};

#define CLR_FIELD_ROW(name, type, field, in_8, in_9)                                               \
	{offsetof(struct clr_layout, name), type, field, {in_8, in_9}},

static const struct field {
	size_t member;
	const char *type, *name;
	uint16_t offsets[LAST_VERSION - FIRST_VERSION];
} fields[] = {FOR_EACH_CLR_FIELD(CLR_FIELD_ROW)};

/* Looks for a mark among the file's variables, and copies `size` - 1 bytes that follow it. */
static bool find_mark(struct elf_file *file, const char *mark, char *after, size_t size)
{
	size_t left = DATA_BYTES_MAX;

	vec_for_each(segment, &file->segments) {
		if (!segment->writable || segment->size > left)
			continue;

		AUTO_FREE char *data = calloc(1, segment->size + size);
		const char *found =
			data && !elf_file_read_once(file, segment->offset, data, segment->size)
				? memmem(data, segment->size, mark, strlen(mark))
				: NULL;

		if (found) {
			*(char *)mempcpy(after, found + strlen(mark), size - 1) = 0;
			return true;
		}
		left -= segment->size;
	}
	return false;
}

bool clr_is_bundle(struct elf_file *file)
{
	return find_mark(file, BUNDLE_MARK, &(char){0}, 1);
}

int clr_recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
		  struct bd_error *error)
{
	Elf64_Sym symbol;
	char version[8];

	if (!runtime_symbol(file, "g_dacTable", &symbol))
		return -ENOENT;
	interpreter->own[CLR_DAC_TABLE] = symbol.st_value - origin;
	if (runtime_symbol(file, "DotNetRuntimeContractDescriptor", &symbol))
		interpreter->own[CLR_DESCRIPTOR] = symbol.st_value - origin;
	interpreter->own[CLR_IS_BUNDLE] = clr_is_bundle(file);
	if (find_mark(file, VERSION_MARK, version, sizeof(version)))
		interpreter->version = strtoul(version, NULL, 10);
	if (interpreter->version < FIRST_VERSION || interpreter->version > LAST_VERSION)
		return fail(error, -ENOTSUP, "only the frames of .NET %d to %d can be read",
			    FIRST_VERSION, LAST_VERSION);
	return 0;
}

static void release_json(json_t **json)
{
	json_decref(*json);
}

/* A field or a global is either its value, or a list of its value and its type. */
static json_t *value_of(json_t *entry)
{
	return json_is_array(entry) ? json_array_get(entry, 0) : entry;
}

/* `types` may be NULL. */
static bool fill_offsets(json_t *types, struct clr_layout *layout)
{
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		json_t *described =
			value_of(json_object_get(json_object_get(types, field->type), field->name));
		uint64_t offset = UINT64_MAX;

		if (json_is_integer(described))
			offset = json_integer_value(described);
		else if (layout->version < LAST_VERSION)
			offset = field->offsets[layout->version - FIRST_VERSION];
		if (offset > UINT16_MAX)
			return false;
		*(uint16_t *)((char *)layout + field->member) = offset;
	}
	return true;
}

static int read_descriptor(struct runtime_reader *reader, uint64_t address,
			   struct clr_layout *layout)
{
	const struct byte_source memory = {.reader = reader};
	struct contract_descriptor descriptor;

	if (!runtime_read_exact(reader, address, &descriptor, sizeof(descriptor)) ||
	    descriptor.magic != DESCRIPTOR_MAGIC)
		return -EAGAIN;

	AUTO_FREE char *text =
		(char *)source_load(&memory, descriptor.json, descriptor.json_size, JSON_BYTES_MAX);

	if (!text)
		return -EAGAIN;

	CLEANUP(release_json)
	json_t *json = json_loadb(text, strnlen(text, descriptor.json_size), 0, NULL);
	json_t *globals = json_object_get(json, "globals");
	/* An address is given as a list that holds its index among the descriptor's pointers. */
	json_t *index = json_array_get(
		value_of(json_object_get(globals, "ExecutionManagerCodeRangeMapAddress")), 0);

	if (json_is_integer(index) &&
	    (uint64_t)json_integer_value(index) < descriptor.pointer_count)
		layout->code_map = runtime_read_u64(
			reader, descriptor.pointers + json_integer_value(index) * sizeof(uint64_t));
	return json && fill_offsets(json_object_get(json, "types"), layout) ? 0 : -ENOTSUP;
}

int clr_read_layout(struct runtime_reader *reader, const struct interpreter *interpreter,
		    struct clr_layout *layout)
{
	bool may_lie_later = MACHINE_ELF == EM_AARCH64 && interpreter->version < LAST_VERSION;

	/* The runtime fills in the table for debuggers as it starts. This is its first slot. */
	*layout = (struct clr_layout){
		interpreter->version,
		runtime_read_u64(reader, interpreter->base + interpreter->own[CLR_DAC_TABLE]),
		.slack = may_lie_later ? ARM64_SLACK : 0,
	};
	if (!layout->code_map)
		return -EAGAIN;
	if (interpreter->own[CLR_DESCRIPTOR])
		return read_descriptor(reader, interpreter->base + interpreter->own[CLR_DESCRIPTOR],
				       layout);
	return interpreter->version == FIRST_VERSION && fill_offsets(NULL, layout) ? 0 : -ENOTSUP;
}
