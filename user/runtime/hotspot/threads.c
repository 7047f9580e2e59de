#include "runtime/hotspot/threads.h"

#include "runtime/hotspot/machine.h"
#include "runtime/hotspot/methods.h"
#include "runtime/thread_names.h"

#define FIELD_BYTES_MAX (4 * KIB)
#define ARRAY_HEADER_BYTES 4
#define COMPACT_KLASS_SHIFT 42

/* The JVM's flags choose these. Each is tried, and the class of the name tells which is right. */
enum reference_form {
	REFERENCE_NARROW,
	REFERENCE_PLAIN,
	REFERENCE_COLORED, /* by generational ZGC */
	REFERENCE_FORMS,
};

/* Each is the offset of an array's length. */
enum header_form {
	HEADER_UNKNOWN = 0,
	HEADER_COMPACT = 8,
	HEADER_NARROW = 12,
	HEADER_WIDE = 16,
};

static bool is_named(const struct vm *vm, uint64_t klass, uint32_t index, const char *name)
{
	char text[JAVA_NAME_MAX + 1];

	return pool_text(vm, vm_read(vm, klass, KLASS_POOL), index, text) && !strcmp(text, name);
}

/* Up to Java 20, a field is six numbers: flags, name, signature, value, and a tagged offset. */
static uint32_t find_in_array(const struct vm *vm, uint64_t klass, struct cursor in,
			      const char *name)
{
	for (uint16_t field[6]; cursor_read(&in, field, sizeof(field));) {
		if (is_named(vm, klass, field[1], name))
			return ((uint32_t)field[5] << 16 | field[4]) >> 2;
	}
	return 0;
}

static uint32_t find_in_stream(const struct vm *vm, uint64_t klass, struct cursor in,
			       const char *name)
{
	/* The flags that each add a number: initialized, generic and contended. */
	const uint32_t optional = 1 << 0 | 1 << 2 | 1 << 4;
	uint32_t count = vm_unsigned5(vm, &in);

	vm_unsigned5(vm, &in);
	while (count-- && !in.failed) {
		uint32_t field[5]; /* name, signature, offset, access flags, the JVM's own flags */

		for (size_t i = 0; i < ARRAY_SIZE(field); i++)
			field[i] = vm_unsigned5(vm, &in);
		if (is_named(vm, klass, field[0], name))
			return field[2];
		for (int i = __builtin_popcount(field[4] & optional); i; i--)
			vm_unsigned5(vm, &in);
	}
	return 0;
}

/* The offset of a field in the objects of a well-known class, or 0. */
static uint32_t find_field(struct vm *vm, enum vm_field class, const char *name)
{
	bool is_stream = vm_has(vm, KLASS_FIELD_STREAM);
	uint64_t klass = vm_read(vm, 0, class);
	uint64_t array = vm_read(vm, klass, is_stream ? KLASS_FIELD_STREAM : KLASS_FIELDS);
	size_t size = (size_t)runtime_read_u32(vm->reader, array) << !is_stream;
	AUTO_FREE uint8_t *bytes =
		vm_copy(vm, array + ARRAY_HEADER_BYTES, size = MIN(size, FIELD_BYTES_MAX));

	return (is_stream ? find_in_stream
			  : find_in_array)(vm, klass, cursor_over(bytes, bytes ? size : 0), name);
}

static uint64_t widen(const struct vm *vm, uint64_t narrow, enum vm_field base, enum vm_field shift)
{
	return vm_read(vm, 0, base) + (narrow << vm_read(vm, 0, shift) % 32);
}

static uint64_t read_reference(const struct vm *vm, uint64_t address, enum reference_form form)
{
	if (form == REFERENCE_NARROW)
		return widen(vm, runtime_read_u32(vm->reader, address), VM_OOP_BASE, VM_OOP_SHIFT);

	uint64_t word = runtime_read_u64(vm->reader, address);

	if (form == REFERENCE_PLAIN)
		return word;
	/* On x86-64 the address begins just above whichever of four bits is set. */
	return word >> (MACHINE_ELF == EM_AARCH64 ? 16 : 12 + __builtin_ffs(word >> 12 & 15));
}

static enum header_form header_of_string(const struct vm *vm, uint64_t object)
{
	uint64_t string = vm_read(vm, 0, VM_STRING_KLASS);
	uint64_t mark = runtime_read_u64(vm->reader, object);
	uint64_t second = runtime_read_u64(vm->reader, object + WORD);

	if (second == string)
		return HEADER_WIDE;
	if (widen(vm, (uint32_t)second, VM_KLASS_BASE, VM_KLASS_SHIFT) == string)
		return HEADER_NARROW;
	return widen(vm, mark >> COMPACT_KLASS_SHIFT, VM_KLASS_BASE, VM_KLASS_SHIFT) == string
		       ? HEADER_COMPACT
		       : HEADER_UNKNOWN;
}

/* `text` has room for THREAD_NAME_MAX bytes and a terminator. */
static void read_characters(const struct vm *vm, uint64_t address, size_t count, size_t width,
			    char *text)
{
	uint8_t modified[3 * THREAD_NAME_MAX + 1], *to = modified;

	for (size_t i = 0; i < count && to - modified < THREAD_NAME_MAX; i++) {
		uint16_t unit = runtime_read_uint(vm->reader, address + i * width, width);

		if (unit >= 0x800)
			*to++ = 0xe0 | unit >> 12;
		if (unit >= 0x80)
			*to++ = (unit >= 0x800 ? 0x80 : 0xc0) | (unit >> 6 & 63);
		*to++ = unit >= 0x80 ? 0x80 | (unit & 63) : unit;
	}
	*to = 0;
	join_surrogates(modified);
	modified[THREAD_NAME_MAX] = 0;
	memcpy(text, modified, strlen((char *)modified) + 1);
}

static bool read_name_as(const struct vm *vm, const struct thread_fields *fields, uint64_t thread,
			 enum reference_form form, char *name)
{
	uint64_t slot = vm->layout->fields[THREAD_OBJECT].is_handle
				? vm_read(vm, thread, THREAD_OBJECT)
				: thread + vm_offset(vm, THREAD_OBJECT);
	uint64_t object = read_reference(vm, slot, MAX(form, REFERENCE_PLAIN));
	uint64_t string = object ? read_reference(vm, object + fields->name, form) : 0;
	enum header_form header = string ? header_of_string(vm, string) : HEADER_UNKNOWN;

	if (!header)
		return false;

	uint64_t array = read_reference(vm, string + fields->value, form);
	size_t count = runtime_read_u32(vm->reader, array + header);
	/* Before Java 23, the elements begin at a whole word. */
	size_t start = vm->layout->release < 23 ? ALIGN_UP(header + 4U, WORD) : header + 4U;
	/* Java 8 has an array of chars. Later ones have bytes, and a coder that is 1 for UTF-16. */
	bool is_wide = !fields->coder || runtime_read_uint(vm->reader, string + fields->coder, 1);

	read_characters(vm, array + start, fields->coder ? count >> is_wide : count, 1 + is_wide,
			name);
	return *name;
}

static bool read_name(const struct vm *vm, const struct thread_fields *fields, uint64_t thread,
		      char *name)
{
	for (enum reference_form form = 0; form < REFERENCE_FORMS; form++) {
		if (read_name_as(vm, fields, thread, form, name))
			return true;
	}
	return false;
}

/* Those whose names are known are checked, and the others are named. */
static void visit(java_threads *threads, const struct thread_fields *fields, struct vm *vm,
		  uint64_t thread, bool checks)
{
	uint32_t tid = vm_read(vm, vm_read(vm, thread, THREAD_OS_THREAD), OS_THREAD_ID);
	size_t count = vec_count_up_to(threads, own_tid, tid);
	struct java_thread *wanted = count ? &threads->items[count - 1] : NULL;
	char name[THREAD_NAME_MAX + 1] = "";

	if (!wanted || wanted->own_tid != tid || wanted->is_checked || !wanted->name == checks ||
	    !read_name(vm, fields, thread, name))
		return;
	if (checks)
		wanted->is_checked = strcmp(wanted->name, name) == 0;
	else
		vm_check(vm, (wanted->name = strdup(name)) ? 0 : -ENOMEM);
	wanted->address = thread;
}

void threads_read_names(java_threads *threads, struct thread_fields *fields, struct vm *vm)
{
	uint64_t list = vm_read(vm, 0, VM_THREADS), thread = vm_read(vm, 0, VM_FIRST_THREAD);
	uint64_t count = list ? vm_read(vm, list, THREADS_LENGTH) : 0;

	if (!fields->name || !fields->value)
		*fields = (struct thread_fields){find_field(vm, VM_THREAD_KLASS, "name"),
						 find_field(vm, VM_STRING_KLASS, "value"),
						 find_field(vm, VM_STRING_KLASS, "coder")};
	if (!fields->name || !fields->value)
		return;
	for (size_t i = 0; i < MIN(count, NAMED_THREADS_MAX); i++)
		visit(threads, fields, vm,
		      runtime_read_u64(vm->reader, vm_read(vm, list, THREADS_ARRAY) + i * WORD),
		      false);
	for (size_t i = 0; !list && thread && i < NAMED_THREADS_MAX; i++) {
		visit(threads, fields, vm, thread, false);
		thread = vm_read(vm, thread, THREAD_NEXT);
	}
	/* The collector may have moved an object meanwhile, and put another in its place. */
	runtime_reader_forget(vm->reader);
	vec_for_each(named, threads) {
		if (named->name)
			visit(threads, fields, vm, named->address, true);
	}
}
