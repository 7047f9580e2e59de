#include "runtime/ruby/hidden.h"

#include "base/cursor.h"
#include "base/util.h"

#define DATA_BYTES_MAX (8 * MIB)
/* A patch release may predefine a few more symbols, or fewer. */
#define SERIAL_SLACK 8

/* Keeps the guesses in order of how far their serial numbers are from the expected one. */
struct ranking {
	__u64 *places;
	uint64_t distances[RUBY_SYMBOL_TABLE_GUESSES];
	size_t count;
};

static void rank(struct ranking *ranking, uint64_t place, uint64_t distance)
{
	size_t at = ranking->count;

	ranking->count = MIN(ranking->count + 1, RUBY_SYMBOL_TABLE_GUESSES);
	for (; at && ranking->distances[at - 1] > distance; at--) {
		if (at < RUBY_SYMBOL_TABLE_GUESSES) {
			ranking->places[at] = ranking->places[at - 1];
			ranking->distances[at] = ranking->distances[at - 1];
		}
	}
	if (at < RUBY_SYMBOL_TABLE_GUESSES) {
		ranking->places[at] = place;
		ranking->distances[at] = distance;
	}
}

/* In the file, the table is its first serial number and two null pointers. */
void ruby_guess_symbol_table(struct elf_file *file, uint64_t origin, uint64_t first_serial,
			     __u64 guesses[RUBY_SYMBOL_TABLE_GUESSES])
{
	const struct elf_segment *data = NULL;
	struct ranking ranking = {.places = guesses};

	vec_for_each(segment, &file->segments) {
		if (segment->writable && segment->size)
			data = segment;
	}
	if (!data)
		return;

	/* The segment ends with .data. What is read-only after relocation comes before that. */
	uint64_t size = MIN(data->size, DATA_BYTES_MAX), start = data->size - size;
	size_t skipped = -(data->address + start) % sizeof(uint64_t);
	size_t count = size > skipped ? (size - skipped) / sizeof(uint64_t) : 0;
	AUTO_FREE uint64_t *words = count ? malloc(count * sizeof(*words)) : NULL;

	start += skipped;
	if (!words || elf_file_read_once(file, data->offset + start, words, count * sizeof(*words)))
		return;
	for (size_t i = count; i >= 3; i--) {
		const uint64_t *table = &words[i - 3];
		uint64_t distance = MAX(table[0], first_serial) - MIN(table[0], first_serial);

		if (distance <= SERIAL_SLACK && !table[1] && !table[2])
			rank(&ranking, data->address + start + (i - 3) * sizeof(*words) - origin,
			     distance);
	}
}

/*
 * The function is `return vm->objspace->flags.during_gc`. Both offsets have moved between patch
 * releases, and the second is in no header. A build with a modular collector makes a call instead.
 */
static struct ruby_gc_flag flag_at(uint64_t vm_objspace, uint64_t byte, uint64_t bit)
{
	if (vm_objspace > UINT16_MAX || byte > UINT8_MAX || bit >= 64)
		return (struct ruby_gc_flag){0};
	return (struct ruby_gc_flag){vm_objspace, byte + bit / 8, 1 << bit % 8};
}

/* mov disp32(%reg),%reg; then movzbl, movzwl or mov from disp8(%reg); then shr $bit */
struct ruby_gc_flag ruby_gc_flag_x86_64(const uint8_t *code, size_t size)
{
	for (size_t start = 0; start < size; start++) {
		struct cursor next = cursor_over(code + start, size - start);

		if (cursor_u16(&next) != 0x8b48 || (cursor_u8(&next) & 0xc0) != 0x80)
			continue;

		uint32_t vm_objspace = cursor_u32(&next);
		uint8_t load = cursor_u8(&next);

		if ((load == 0x0f ? (cursor_u8(&next) & 0xfe) != 0xb6 : load != 0x8b) ||
		    (cursor_u8(&next) & 0xc0) != 0x40)
			continue;

		uint8_t byte = cursor_u8(&next);

		if ((cursor_u16(&next) & 0xf8fe) != 0xe8c0)
			continue;

		uint8_t bit = cursor_u8(&next);

		if (!next.failed)
			return flag_at(vm_objspace, byte, bit);
	}
	return (struct ruby_gc_flag){0};
}

/* ldr x, [x, #offset]; then ldrb, ldrh or ldr from [x, #offset]; then ubfx of one bit */
struct ruby_gc_flag ruby_gc_flag_arm64(const uint8_t *code, size_t size)
{
	for (size_t start = 0; start + 3 * sizeof(uint32_t) <= size; start += sizeof(uint32_t)) {
		uint32_t words[3];

		memcpy(words, code + start, sizeof(words));

		uint32_t bit = words[2] >> 16 & 0x3f;

		if ((words[0] & 0xffc00000) == 0xf9400000 &&
		    (words[1] & 0x3fc00000) == 0x39400000 &&
		    (words[2] & 0x7f800000) == 0x53000000 && (words[2] >> 10 & 0x3f) == bit)
			return flag_at((words[0] >> 10 & 0xfff) * sizeof(uint64_t),
				       (words[1] >> 10 & 0xfff) << (words[1] >> 30), bit);
	}
	return (struct ruby_gc_flag){0};
}
