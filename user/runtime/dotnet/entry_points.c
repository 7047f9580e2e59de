#include "runtime/dotnet/entry_points.h"

#include "base/util.h"

#define BLOCK_ITEMS 16
#define TYPE_DEPTH_MAX 64
/* Entries may share a signature, so decoding is limited to a multiple of the table's size. */
#define DECODED_FACTOR 4

enum method_flags {
	HAS_INSTANTIATION = 0x04,
	HAS_SLOT = 0x08,
	HAS_MEMBER_REF = 0x10,
	HAS_CONSTRAINT = 0x20,
	HAS_OWNER = 0x40,
	HAS_MODULE = 0x80,
};

enum element_type {
	TYPE_VOID = 0x01,
	TYPE_STRING = 0x0e,
	TYPE_POINTER,
	TYPE_BY_REF,
	TYPE_VALUE,
	TYPE_CLASS,
	TYPE_VARIABLE,
	TYPE_ARRAY,
	TYPE_GENERIC,
	TYPE_TYPED_BY_REF,
	TYPE_NATIVE_INT = 0x18,
	TYPE_NATIVE_UINT,
	TYPE_FUNCTION = 0x1b,
	TYPE_OBJECT,
	TYPE_VECTOR,
	TYPE_METHOD_VARIABLE,
	TYPE_REQUIRED_MODIFIER,
	TYPE_OPTIONAL_MODIFIER,
	TYPE_VARIABLE_BY_ROW = 0x3b,
	TYPE_NATIVE_VALUE = 0x3d,
	TYPE_CANON,
	TYPE_IN_MODULE,
};

/* The low bits that are set count the bytes that follow. Negative numbers are sign-extended. */
static uint32_t native_number(struct cursor *in, bool is_signed)
{
	uint32_t first = cursor_u8(in), more = __builtin_ctz(~first);

	if (more > 4)
		cursor_fail(in);
	if (more >= 4)
		return cursor_u32(in);

	uint32_t value = (first | cursor_uint(in, more) << 8) >> (more + 1);
	uint32_t sign = is_signed ? 1U << (7 * more + 6) : 0;

	return (value ^ sign) - sign;
}

/* Signatures have ECMA-335's numbers, which are big-endian. */
static uint32_t signature_number(struct cursor *in)
{
	uint32_t value = cursor_u8(in);
	unsigned int more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;

	for (value &= more ? 0x3f : 0x7f; more; more--)
		value = value << 8 | cursor_u8(in);
	return value;
}

/* An entry is the function's index, and a bit or two that tell of its fixups. */
static void add_entry(struct entry_points *points, struct cursor *in, uint32_t method)
{
	uint32_t entry = native_number(in, false), index = entry >> (entry & 1 ? 2 : 1);

	if (in->failed || index >= points->count) {
		cursor_fail(in);
		return;
	}

	uint32_t *known = &points->methods[index];

	*known = *known && *known != method ? METHOD_UNKNOWN : method;
}

/* Each block of a sparse array is a binary tree. Moves to an item, if it is there. */
static bool descend(struct cursor *in, uint32_t item)
{
	enum {
		HAS_LOW = 1,
		HAS_HIGH = 2
	};

	for (uint32_t bit = BLOCK_ITEMS / 2; bit; bit /= 2) {
		size_t at = in->at;
		uint32_t node = native_number(in, false);

		if (!(node & (HAS_LOW | HAS_HIGH)))
			return node >> 2 == item;
		if (!(node & (item & bit ? HAS_HIGH : HAS_LOW)))
			return false;
		if (item & bit)
			cursor_seek(in, at + (node >> 2));
	}
	return true;
}

bool entry_points_add_plain(struct entry_points *points, struct cursor table)
{
	uint32_t header = native_number(&table, false), count = header >> 2;
	size_t base = table.at, width = 1U << MIN(header & 3, 2), block = 0;

	for (uint32_t i = 0; i < count && !table.failed; i++) {
		if (i % BLOCK_ITEMS == 0)
			block = base + cursor_uint(&table, width);

		struct cursor in = table;

		cursor_seek(&in, block);
		if (descend(&in, i % BLOCK_ITEMS))
			add_entry(points, &in, i + 1);
		if (in.failed)
			return false;
	}
	return !table.failed;
}

static void skip_numbers(struct cursor *in, uint32_t count)
{
	for (; count && !in->failed; count--)
		signature_number(in);
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it. */
static void skip_types(struct cursor *in, uint64_t count, unsigned int depth)
{
	if (depth > TYPE_DEPTH_MAX)
		cursor_fail(in);
	for (; count && !in->failed; count--) {
		switch (cursor_u8(in)) {
		case TYPE_VOID ... TYPE_STRING:
		case TYPE_TYPED_BY_REF:
		case TYPE_NATIVE_INT:
		case TYPE_NATIVE_UINT:
		case TYPE_OBJECT:
		case TYPE_CANON:
			break;
		case TYPE_VALUE:
		case TYPE_CLASS:
		case TYPE_VARIABLE:
		case TYPE_METHOD_VARIABLE:
		case TYPE_VARIABLE_BY_ROW:
			skip_numbers(in, 1);
			break;
		case TYPE_REQUIRED_MODIFIER:
		case TYPE_OPTIONAL_MODIFIER:
		case TYPE_IN_MODULE:
			skip_numbers(in, 1);
			count++;
			break;
		case TYPE_POINTER:
		case TYPE_BY_REF:
		case TYPE_VECTOR:
		case TYPE_NATIVE_VALUE:
			count++;
			break;
		case TYPE_GENERIC:
			skip_types(in, 1, depth + 1);
			count += signature_number(in);
			break;
		case TYPE_FUNCTION:
			/* Its calling convention, its parameters and its result. */
			skip_numbers(in, 1);
			count += signature_number(in) + 1ULL;
			break;
		case TYPE_ARRAY:
			/* Its elements, its rank, its sizes and its lower bounds. */
			skip_types(in, 1, depth + 1);
			skip_numbers(in, 1);
			skip_numbers(in, signature_number(in));
			skip_numbers(in, signature_number(in));
			break;
		default:
			cursor_fail(in);
		}
	}
}

static bool is_in_other_module(struct cursor type)
{
	unsigned int element = cursor_u8(&type);

	return (element == TYPE_GENERIC ? cursor_u8(&type) : element) == TYPE_IN_MODULE;
}

/* Steps over a method's signature, and returns its row. */
static uint32_t read_method(struct cursor *in)
{
	uint32_t flags = signature_number(in);
	bool is_foreign = flags & (HAS_MODULE | HAS_SLOT | HAS_MEMBER_REF);

	/* A later version may add flags that bring more data. */
	if (flags >= 2 * HAS_MODULE)
		cursor_fail(in);
	skip_numbers(in, flags & HAS_MODULE ? 1 : 0);
	if (flags & HAS_OWNER) {
		is_foreign |= is_in_other_module(*in);
		skip_types(in, 1, 0);
	}

	uint32_t row = signature_number(in);

	skip_types(in, flags & HAS_INSTANTIATION ? signature_number(in) : 0, 0);
	skip_types(in, flags & HAS_CONSTRAINT ? 1 : 0, 0);
	return is_foreign || !row ? METHOD_UNKNOWN : row;
}

/* The buckets of this hash table follow one another. An item is a byte of hash and an offset. */
bool entry_points_add_generic(struct entry_points *points, struct cursor table)
{
	uint32_t header = cursor_u8(&table);
	size_t base = table.at, width = 1U << (header & 3), decoded = 0;
	uint64_t start = base + cursor_uint(&table, width);

	cursor_seek(&table, base + (width << MIN(header >> 2, 32)));

	uint64_t end = base + cursor_uint(&table, width);

	for (cursor_seek(&table, start); table.at < end && !table.failed;) {
		cursor_u8(&table);

		struct cursor in = table;
		uint32_t at = table.at;

		at += native_number(&table, true);
		cursor_seek(&in, at);
		add_entry(points, &in, read_method(&in));
		decoded += in.at - at;
		if (in.failed || decoded > DECODED_FACTOR * table.size)
			return false;
	}
	return !table.failed;
}
