#include "runtime/hotspot/methods.h"

#include <stdio.h>

#include "base/vec.h"

#define HAS_LINE_TABLE 1
#define LINES_MAX UINT16_MAX
#define LINE_BYTES_MAX (256 * KIB)
#define LONG_PAIR 0xff

typedef VEC(struct java_line) line_list;

void join_surrogates(uint8_t *text)
{
	uint8_t *to = text;

	for (const uint8_t *at = text; *at;) {
		if (at[0] != 0xed || at[1] >> 4 != 0xa || !at[2] || at[3] != 0xed ||
		    at[4] >> 4 != 0xb || !at[5]) {
			*to++ = *at++;
			continue;
		}

		uint32_t code = 0x10000 + ((at[1] & 15) << 16 | (at[2] & 63) << 10 |
					   (at[4] & 15) << 6 | (at[5] & 63));

		at += 6;
		*to++ = 0xf0 | code >> 18;
		for (int shift = 12; shift >= 0; shift -= 6)
			*to++ = 0x80 | (code >> shift & 63);
	}
	*to = 0;
}

static bool symbol_text(const struct vm *vm, uint64_t symbol, char text[JAVA_NAME_MAX + 1])
{
	size_t length = symbol ? vm_read(vm, symbol, SYMBOL_LENGTH) : 0;

	length = MIN(length, JAVA_NAME_MAX);
	runtime_read_exact(vm->reader, symbol + vm_offset(vm, SYMBOL_BODY), text, length);
	text[length] = 0;
	if (!length || strlen(text) != length)
		return false;
	join_surrogates((uint8_t *)text);
	return true;
}

bool pool_text(const struct vm *vm, uint64_t pool, uint64_t index, char text[JAVA_NAME_MAX + 1])
{
	uint64_t entry = pool + vm_offset(vm, POOL_BYTES) + index * sizeof(uint64_t);

	return index && index < vm_read(vm, pool, POOL_LENGTH) &&
	       symbol_text(vm, runtime_read_u64(vm->reader, entry) & ~1ULL, text);
}

/* "shop/Cart$$Lambda+0x00007f3c" becomes "shop.Cart$$Lambda", which is the same in every run. */
static void respell_class(char *name)
{
	char *address = strrchr(name, '+');

	if (address && strncmp(address, "+0x", 3) == 0)
		*address = 0;
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
}

static uint32_t read_signed(const struct vm *vm, struct cursor *in)
{
	uint32_t zigzag = vm_unsigned5(vm, in);

	return (zigzag >> 1) ^ -(zigzag & 1);
}

static int compare_lines(const void *left, const void *right)
{
	const struct java_line *a = left, *b = right;

	return COMPARE(a->bci, b->bci) ?: COMPARE(a->line, b->line);
}

/* The table follows the bytecodes. A damaged one gives no lines. */
static void read_lines(struct vm *vm, uint64_t constant, uint64_t start, line_list *lines)
{
	uint64_t size = constant + vm_read(vm, constant, CONST_METHOD_WORDS) * 8 - start;
	bool has_table = vm_read(vm, constant, CONST_METHOD_FLAGS) & HAS_LINE_TABLE;
	AUTO_FREE uint8_t *bytes =
		has_table ? vm_copy(vm, start, size = MIN(size, LINE_BYTES_MAX)) : NULL;
	struct cursor in = cursor_over(bytes, bytes ? size : 0);
	struct java_line at = {0};

	for (uint8_t pair; (pair = cursor_u8(&in)) && lines->count < LINES_MAX;) {
		at.bci += pair == LONG_PAIR ? read_signed(vm, &in) : pair >> 3U;
		at.line += pair == LONG_PAIR ? read_signed(vm, &in) : pair & 7U;
		if (!vm_check(vm, vec_push(lines, at)))
			cursor_fail(&in);
	}
	if (in.failed)
		lines->count = 0;
	vec_sort(lines, compare_lines);
}

static struct java_method *create(const struct java_method *fields, const line_list *lines,
				  const char *name, const char *file)
{
	size_t line_bytes = lines->count * sizeof(*lines->items);
	size_t bytes = sizeof(*fields) + line_bytes + strlen(name) + strlen(file) + 2;
	struct java_method *method = malloc(bytes);

	if (!method)
		return NULL;

	char *texts = (char *)(method + 1) + line_bytes, *second = stpcpy(texts, name) + 1;

	memcpy(method, fields, sizeof(*method));
	method->users = 1;
	method->bytes = bytes;
	method->line_count = lines->count;
	method->name = texts;
	method->file = memcpy(second, file, strlen(file) + 1);
	if (line_bytes)
		memcpy(method->lines, lines->items, line_bytes);
	return method;
}

struct java_method *method_read(struct vm *vm, uint64_t address)
{
	char class[JAVA_NAME_MAX + 1], own[JAVA_NAME_MAX + 1], source[JAVA_NAME_MAX + 1];
	char name[2 * (JAVA_NAME_MAX + 1)], file[sizeof(name)] = "";
	uint64_t constant = address && address % 8 == 0 ? vm_read(vm, address, METHOD_CONST) : 0;
	uint64_t pool = constant ? vm_read(vm, constant, CONST_METHOD_POOL) : 0;
	uint64_t holder = pool ? vm_read(vm, pool, POOL_HOLDER) : 0;
	AUTO_VEC line_list lines = {0};

	if (!holder || !pool_text(vm, pool, vm_read(vm, constant, CONST_METHOD_NAME), own) ||
	    !symbol_text(vm, vm_read(vm, holder, KLASS_NAME), class))
		return NULL;

	const char *slash = strrchr(class, '/');
	const struct java_method fields = {
		.address = address,
		.loader = vm_read(vm, holder, KLASS_LOADER_DATA),
		.bytecodes = constant + vm_offset(vm, CONST_METHOD_BYTES),
		.cache = vm_read(vm, pool, POOL_CACHE),
		.bytecode_size = vm_read(vm, constant, CONST_METHOD_CODE_SIZE),
	};

	if (pool_text(vm, pool,
		      vm_read(vm, pool, POOL_SOURCE_FILE) ?: vm_read(vm, holder, KLASS_SOURCE_FILE),
		      source))
		snprintf(file, sizeof(file), "%.*s%s", slash ? (int)(slash + 1 - class) : 0, class,
			 source);
	respell_class(class);
	snprintf(name, sizeof(name), "%s.%s", class, own);
	read_lines(vm, constant, fields.bytecodes + fields.bytecode_size, &lines);

	struct java_method *method = create(&fields, &lines, name, file);

	vm_check(vm, method ? 0 : -ENOMEM);
	return method;
}

struct java_method *method_share(struct java_method *method)
{
	if (method)
		method->users++;
	return method;
}

void method_release(struct java_method *method)
{
	if (method && atomic_fetch_sub(&method->users, 1) == 1)
		free(method);
}

bool method_is_same(const struct java_method *left, const struct java_method *right)
{
	/* The lines and the texts follow each other. */
	return left->bytes == right->bytes && left->line_count == right->line_count &&
	       left->loader == right->loader && left->bytecodes == right->bytecodes &&
	       left->cache == right->cache && left->bytecode_size == right->bytecode_size &&
	       memcmp(left + 1, right + 1, left->bytes - sizeof(*left)) == 0;
}

size_t method_lines_up_to(const struct java_method *method, uint32_t bci)
{
	const struct {
		const struct java_line *items;
		size_t count;
	} lines = {method->lines, method->line_count};

	return vec_count_up_to(&lines, bci, bci);
}

uint32_t method_line_at(const struct java_method *method, uint32_t bci)
{
	size_t count = method_lines_up_to(method, bci);

	return count ? method->lines[count - 1].line : 0;
}
