#include "runtime/dotnet/metadata.h"

#include "base/cursor.h"
#include "base/util.h"

#define HEADER_BYTES_MAX 512
#define KEPT_BYTES_MAX (32 * MIB)
#define NESTING_MAX 16
/* Only assemblies that a program has emitted have tables that are not sorted. */
#define UNSORTED_ROWS_MAX 16384

enum table {
	MODULE,
	TYPE_REF,
	TYPE_DEF,
	FIELD_PTR,
	FIELD,
	METHOD_PTR,
	METHOD_DEF,
	PARAM_PTR,
	PARAM,
	INTERFACE_IMPL,
	MEMBER_REF,
	CONSTANT,
	CUSTOM_ATTRIBUTE,
	FIELD_MARSHAL,
	DECL_SECURITY,
	CLASS_LAYOUT,
	FIELD_LAYOUT,
	STAND_ALONE_SIG,
	EVENT_MAP,
	EVENT_PTR,
	EVENT,
	PROPERTY_MAP,
	PROPERTY_PTR,
	PROPERTY,
	METHOD_SEMANTICS,
	METHOD_IMPL,
	MODULE_REF,
	TYPE_SPEC,
	IMPL_MAP,
	FIELD_RVA,
	ENC_LOG,
	ENC_MAP,
	ASSEMBLY,
	ASSEMBLY_PROCESSOR,
	ASSEMBLY_OS,
	ASSEMBLY_REF,
	ASSEMBLY_REF_PROCESSOR,
	ASSEMBLY_REF_OS,
	FILE_TABLE,
	EXPORTED_TYPE,
	MANIFEST_RESOURCE,
	NESTED_CLASS,
	GENERIC_PARAM,
	METHOD_SPEC,
	GENERIC_PARAM_CONSTRAINT,
	TABLES = 64,
};

enum heap_flags {
	WIDE_STRINGS = 1,
	WIDE_GUIDS = 2,
	WIDE_BLOBS = 4,
	EXTRA_WORD = 0x40,
};

#define OF(table) (1ULL << (table))
#define HAS_CUSTOM_ATTRIBUTE                                                                       \
	(OF(METHOD_DEF) | OF(FIELD) | OF(TYPE_REF) | OF(TYPE_DEF) | OF(PARAM) |                    \
	 OF(INTERFACE_IMPL) | OF(MEMBER_REF) | OF(MODULE) | OF(DECL_SECURITY) | OF(PROPERTY) |     \
	 OF(EVENT) | OF(STAND_ALONE_SIG) | OF(MODULE_REF) | OF(TYPE_SPEC) | OF(ASSEMBLY) |         \
	 OF(ASSEMBLY_REF) | OF(FILE_TABLE) | OF(EXPORTED_TYPE) | OF(MANIFEST_RESOURCE) |           \
	 OF(GENERIC_PARAM) | OF(GENERIC_PARAM_CONSTRAINT) | OF(METHOD_SPEC))

/* The width of an index into any of some tables, whose lowest `tag_bits` say which it is. */
static uint32_t width(const uint32_t *rows, uint64_t tables, unsigned int tag_bits)
{
	for (; tables; tables &= tables - 1) {
		if (rows[__builtin_ctzll(tables)] >> (16 - tag_bits))
			return 4;
	}
	return 2;
}

/* The tables follow one another, so all before NestedClass must be measured to find it. */
static void measure_rows(const uint32_t *rows, unsigned int heaps, uint32_t *sizes)
{
	const uint32_t string = heaps & WIDE_STRINGS ? 4 : 2, guid = heaps & WIDE_GUIDS ? 4 : 2;
	const uint32_t blob = heaps & WIDE_BLOBS ? 4 : 2, type = width(rows, OF(TYPE_DEF), 0);
	const uint32_t field = width(rows, OF(FIELD), 0), method = width(rows, OF(METHOD_DEF), 0);
	const uint32_t param = width(rows, OF(PARAM), 0), event = width(rows, OF(EVENT), 0);
	const uint32_t property = width(rows, OF(PROPERTY), 0);
	const uint32_t reference = width(rows, OF(ASSEMBLY_REF), 0);
	const uint64_t types = OF(TYPE_DEF) | OF(TYPE_REF) | OF(TYPE_SPEC);
	const uint64_t scopes = OF(MODULE) | OF(MODULE_REF) | OF(ASSEMBLY_REF) | OF(TYPE_REF);
	const uint64_t methods = OF(METHOD_DEF) | OF(MEMBER_REF);
	const uint32_t any_type = width(rows, types, 2);
	const uint32_t implementation =
		width(rows, OF(FILE_TABLE) | OF(ASSEMBLY_REF) | OF(EXPORTED_TYPE), 2);
	const uint32_t measured[NESTED_CLASS + 1] = {
		[MODULE] = 2 + string + 3 * guid,
		[TYPE_REF] = width(rows, scopes, 2) + 2 * string,
		[TYPE_DEF] = 4 + 2 * string + any_type + field + method,
		[FIELD_PTR] = field,
		[FIELD] = 2 + string + blob,
		[METHOD_PTR] = method,
		[METHOD_DEF] = 8 + string + blob + param,
		[PARAM_PTR] = param,
		[PARAM] = 4 + string,
		[INTERFACE_IMPL] = type + any_type,
		[MEMBER_REF] =
			width(rows, types | OF(MODULE_REF) | OF(METHOD_DEF), 3) + string + blob,
		[CONSTANT] = 2 + width(rows, OF(FIELD) | OF(PARAM) | OF(PROPERTY), 2) + blob,
		[CUSTOM_ATTRIBUTE] =
			width(rows, HAS_CUSTOM_ATTRIBUTE, 5) + width(rows, methods, 3) + blob,
		[FIELD_MARSHAL] = width(rows, OF(FIELD) | OF(PARAM), 1) + blob,
		[DECL_SECURITY] =
			2 + width(rows, OF(TYPE_DEF) | OF(METHOD_DEF) | OF(ASSEMBLY), 2) + blob,
		[CLASS_LAYOUT] = 6 + type,
		[FIELD_LAYOUT] = 4 + field,
		[STAND_ALONE_SIG] = blob,
		[EVENT_MAP] = type + event,
		[EVENT_PTR] = event,
		[EVENT] = 2 + string + any_type,
		[PROPERTY_MAP] = type + property,
		[PROPERTY_PTR] = property,
		[PROPERTY] = 2 + string + blob,
		[METHOD_SEMANTICS] = 2 + method + width(rows, OF(EVENT) | OF(PROPERTY), 1),
		[METHOD_IMPL] = type + 2 * width(rows, methods, 1),
		[MODULE_REF] = string,
		[TYPE_SPEC] = blob,
		[IMPL_MAP] = 2 + width(rows, OF(FIELD) | OF(METHOD_DEF), 1) + string +
			     width(rows, OF(MODULE_REF), 0),
		[FIELD_RVA] = 4 + field,
		[ENC_LOG] = 8,
		[ENC_MAP] = 4,
		[ASSEMBLY] = 16 + blob + 2 * string,
		[ASSEMBLY_PROCESSOR] = 4,
		[ASSEMBLY_OS] = 12,
		[ASSEMBLY_REF] = 12 + 2 * blob + 2 * string,
		[ASSEMBLY_REF_PROCESSOR] = 4 + reference,
		[ASSEMBLY_REF_OS] = 12 + reference,
		[FILE_TABLE] = 4 + string + blob,
		[EXPORTED_TYPE] = 8 + 2 * string + implementation,
		[MANIFEST_RESOURCE] = 8 + string + implementation,
		[NESTED_CLASS] = 2 * type,
	};

	memcpy(sizes, measured, sizeof(measured));
}

/* The first bytes of a range, which hold its header. `bytes` has room for HEADER_BYTES_MAX. */
static struct cursor read_header(const struct byte_source *source, uint64_t at, uint32_t size,
				 uint8_t *bytes)
{
	size = MIN(size, HEADER_BYTES_MAX);
	return cursor_over(bytes, source_read(source, at, bytes, size) ? size : 0);
}

static bool find_tables(const struct byte_source *source, const struct metadata_table *stream,
			struct cli_metadata *metadata)
{
	uint8_t bytes[HEADER_BYTES_MAX];
	struct cursor in = read_header(source, stream->at, stream->rows, bytes);
	uint32_t rows[TABLES] = {0}, sizes[NESTED_CLASS + 1];
	struct metadata_table tables[NESTED_CLASS + 1];

	cursor_take(&in, 6);

	unsigned int heaps = cursor_u16(&in) & 0xff;
	uint64_t present = cursor_u64(&in), sorted = cursor_u64(&in);

	for (; present; present &= present - 1)
		rows[__builtin_ctzll(present)] = cursor_u32(&in);

	uint64_t used = in.at + (heaps & EXTRA_WORD ? 4 : 0);

	measure_rows(rows, heaps, sizes);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		tables[i] = (struct metadata_table){stream->at + used, rows[i], sizes[i], NULL};
		used += (uint64_t)rows[i] * sizes[i];
	}
	metadata->types = tables[TYPE_DEF];
	metadata->method_order = tables[METHOD_PTR];
	metadata->methods = tables[METHOD_DEF];
	metadata->nesting = tables[NESTED_CLASS];
	metadata->string_width = sizes[MODULE_REF];
	metadata->type_width = sizes[NESTED_CLASS] / 2;
	metadata->method_width = sizes[METHOD_PTR];
	metadata->nesting_is_sorted = sorted & OF(NESTED_CLASS);
	return !in.failed && used <= stream->rows;
}

bool metadata_open(const struct byte_source *source, uint64_t at, uint32_t size,
		   struct cli_metadata *metadata)
{
	uint8_t bytes[HEADER_BYTES_MAX];
	struct cursor in = read_header(source, at, size, bytes);
	struct metadata_table tables = {0};

	*metadata = (struct cli_metadata){0};
	if (cursor_u32(&in) != METADATA_MAGIC)
		return false;
	/* Two version numbers, a reserved word, the version's text and flags. */
	cursor_take(&in, 8);
	cursor_take(&in, cursor_u32(&in) + 2ULL);
	for (unsigned int count = cursor_u16(&in); count && !in.failed; count--) {
		uint32_t offset = cursor_u32(&in), length = cursor_u32(&in);
		const struct metadata_table stream = {at + offset, length, 1, NULL};
		const char *name = cursor_string(&in);

		cursor_seek(&in, ALIGN_UP(in.at, 4));
		/* With a #JTD stream, the widths of indexes follow other rules. */
		if (offset > size || length > size - offset || strcmp(name, "#JTD") == 0)
			return false;
		if (strcmp(name, "#Strings") == 0)
			metadata->strings = stream;
		else if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
			tables = stream;
	}
	return !in.failed && find_tables(source, &tables, metadata);
}

#define PARTS_OF(metadata)                                                                         \
	{                                                                                          \
		&(metadata)->strings, &(metadata)->types, &(metadata)->method_order,               \
			&(metadata)->methods, &(metadata)->nesting                                 \
	}

size_t metadata_keep(const struct byte_source *source, struct cli_metadata *metadata)
{
	struct metadata_table *parts[] = PARTS_OF(metadata);
	size_t bytes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		uint64_t size = (uint64_t)parts[i]->rows * parts[i]->row_size;

		parts[i]->copy = source_load(source, parts[i]->at, size, KEPT_BYTES_MAX - bytes);
		if (!parts[i]->copy)
			return 0;
		bytes += size;
	}
	return bytes;
}

void metadata_deinit(struct cli_metadata *metadata)
{
	struct metadata_table *parts[] = PARTS_OF(metadata);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		free(TAKE(parts[i]->copy));
}

/* One name in the making. After any read has failed, the name is not used. */
struct naming {
	const struct byte_source *source;
	const struct cli_metadata *metadata;
	char *name;
	size_t length;
	bool failed;
};

static uint32_t cell(struct naming *naming, const struct metadata_table *table, uint32_t row,
		     size_t column, size_t size)
{
	uint64_t at = (row - 1ULL) * table->row_size + column;
	uint32_t value = 0;

	if (row - 1 >= table->rows)
		naming->failed = true;
	else if (table->copy)
		memcpy(&value, table->copy + at, size);
	else
		naming->failed |= !source_read(naming->source, table->at + at, &value, size);
	return value;
}

/* The last row whose cell is at most `key`, in a table that is sorted by that column; or 0. */
static uint32_t search(struct naming *naming, const struct metadata_table *table, size_t column,
		       size_t size, uint32_t key)
{
	uint32_t low = 0, high = table->rows;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (cell(naming, table, middle + 1, column, size) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The row whose first cell is `key`, in a table that is not sorted; or 0. */
static uint32_t scan(struct naming *naming, const struct metadata_table *table, size_t size,
		     uint32_t key)
{
	naming->failed |= table->rows > UNSORTED_ROWS_MAX || table->copy;
	for (uint32_t row = 1; row <= table->rows && !naming->failed; row++) {
		if (cell(naming, table, row, 0, size) == key)
			return row;
	}
	return 0;
}

/* Each type's last cell says where its methods begin. */
static uint32_t type_of_method(struct naming *naming, uint32_t method)
{
	const struct cli_metadata *metadata = naming->metadata;
	size_t size = metadata->method_width;

	if (metadata->method_order.rows)
		method = scan(naming, &metadata->method_order, size, method);
	return search(naming, &metadata->types, metadata->types.row_size - size, size, method);
}

/* 0 for a type that is not nested. */
static uint32_t enclosing_type(struct naming *naming, uint32_t type)
{
	const struct cli_metadata *metadata = naming->metadata;
	const struct metadata_table *nesting = &metadata->nesting;
	const uint32_t visibility_mask = 7, last_outermost_visibility = 1;
	size_t size = metadata->type_width;

	if ((cell(naming, &metadata->types, type, 0, 4) & visibility_mask) <=
	    last_outermost_visibility)
		return 0;

	uint32_t row = metadata->nesting_is_sorted ? search(naming, nesting, 0, size, type)
						   : scan(naming, nesting, size, type);

	naming->failed |= cell(naming, nesting, row, 0, size) != type;
	return cell(naming, nesting, row, size, size);
}

/* Adds a cell's string, and then `separator`. An empty string adds nothing. */
static void append(struct naming *naming, const struct metadata_table *table, uint32_t row,
		   size_t column, char separator)
{
	const struct metadata_table *strings = &naming->metadata->strings;
	uint32_t index = cell(naming, table, row, column, naming->metadata->string_width);
	char *end = naming->name + naming->length;
	size_t room = METHOD_NAME_MAX - naming->length;

	naming->failed |= index >= strings->rows;
	if (naming->failed || !cell(naming, strings, index + 1, 0, 1))
		return;
	room = MIN(room, strings->rows - index);
	if (strings->copy ? !memccpy(end, strings->copy + index, 0, room)
			  : !runtime_read_string(naming->source->reader, strings->at + index, end,
						 room)) {
		naming->failed = true;
		return;
	}
	naming->length += strlen(end);
	naming->name[naming->length++] = separator;
}

bool metadata_method_name(const struct byte_source *source, const struct cli_metadata *metadata,
			  uint32_t row, char name[METHOD_NAME_MAX])
{
	const size_t type_name = 4, name_space = 4 + metadata->string_width, method_name = 8;
	struct naming naming = {.source = source, .metadata = metadata, .name = name};
	uint32_t types[NESTING_MAX], type = type_of_method(&naming, row);
	size_t depth = 0;

	for (; type && depth < NESTING_MAX; type = enclosing_type(&naming, type))
		types[depth++] = type;
	if (type || !depth)
		return false;
	while (depth--) {
		append(&naming, &metadata->types, types[depth], name_space, '.');
		append(&naming, &metadata->types, types[depth], type_name, depth ? '+' : '.');
	}
	append(&naming, &metadata->methods, row, method_name, 0);
	return !naming.failed && naming.length && !name[naming.length - 1];
}
