#include "unwind/arm64/path.h"

/* In an instruction, this number means sp or the zero register, depending on the operand. */
#define SP_OR_ZERO 31

enum indexing {
	INDEX_NONE,
	INDEX_AFTER,
	INDEX_BEFORE = 3,
};

static const struct symbolic unknown;

void path_begin(struct arm64_path *path, uint64_t address)
{
	*path = (struct arm64_path){.address = address};
	for (unsigned int number = 0; number < REGISTER_PC; number++)
		path->registers[number] = (struct symbolic){ORIGIN_REGISTER, number, 0};
}

const struct symbolic *path_saved(const struct arm64_path *path, unsigned int number)
{
	for (size_t i = 0; i < path->store_count; i++) {
		if (value_is_untouched(path->stores[i].value, number))
			return &path->stores[i].place;
	}
	return NULL;
}

static struct symbolic moved(struct symbolic value, int64_t distance)
{
	if (!distance)
		return value;
	if (value.origin == ORIGIN_MEMORY ||
	    __builtin_add_overflow(value.offset, distance, &value.offset))
		return unknown;
	return value;
}

/* For an operand in which 31 is the zero register. */
static void set(struct arm64_path *path, unsigned int number, struct symbolic value)
{
	if (number != SP_OR_ZERO)
		path->registers[number] = value;
}

static struct store *store_at(struct arm64_path *path, struct symbolic place)
{
	for (struct store *store = path->stores; store < path->stores + path->store_count;
	     store++) {
		if (store->place.base == place.base && store->place.offset == place.offset)
			return store;
	}
	return NULL;
}

static bool is_in_frame(struct symbolic place)
{
	return value_counts_from(place, REGISTER_SP) || value_counts_from(place, REGISTER_FP);
}

static void load(struct arm64_path *path, unsigned int number, struct symbolic place)
{
	const struct store *store = store_at(path, place);

	if (!is_in_frame(place))
		set(path, number, unknown);
	else
		set(path, number,
		    store ? store->value
			  : (struct symbolic){ORIGIN_MEMORY, place.base, place.offset});
}

static void save(struct arm64_path *path, unsigned int number, struct symbolic place)
{
	struct store *store = store_at(path, place);

	if (number < FIRST_PRESERVED || number == SP_OR_ZERO || !is_in_frame(place))
		return;
	if (!store && path->store_count < STORES_MAX)
		store = &path->stores[path->store_count++];
	if (store)
		*store = (struct store){place, path->registers[number]};
	else
		path->overflowed = true;
}

/* The address that a load or store uses. It may move its base register too. */
static struct symbolic address_of(struct arm64_path *path, uint32_t word, int64_t offset,
				  uint32_t indexing)
{
	struct symbolic *base = &path->registers[field(word, 5, 5)], before = *base;

	if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE)
		*base = moved(before, offset);
	return indexing == INDEX_AFTER ? before : moved(before, offset);
}

static void transfer_pair(struct arm64_path *path, uint32_t word)
{
	uint32_t kind = word >> 30, is_vector = field(word, 26, 1), loads = field(word, 22, 1);
	int size = is_vector ? 4 << kind : kind == 2 ? 8 : kind == 1 && !loads ? 16 : 4;
	struct symbolic place =
		address_of(path, word, signed_field(word, 15, 7) * size, field(word, 23, 2));

	if (is_vector)
		return;
	if (size != 8)
		place = unknown;
	(loads ? load : save)(path, field(word, 0, 5), place);
	(loads ? load : save)(path, field(word, 10, 5), moved(place, 8));
}

static void transfer_one(struct arm64_path *path, uint32_t word)
{
	uint32_t size = word >> 30, kind = field(word, 22, 2);
	struct symbolic place = unknown;

	if (field(word, 24, 1))
		place = address_of(path, word, field(word, 10, 12) << size, INDEX_NONE);
	else if (!field(word, 21, 1))
		place = address_of(path, word, signed_field(word, 12, 9), field(word, 10, 2));
	/* A vector, or a prefetch. */
	if (field(word, 26, 1) || (size == 3 && kind == 2))
		return;
	(kind ? load : save)(path, field(word, 0, 5), size == 3 ? place : unknown);
}

static void transfer(struct arm64_path *path, uint32_t word)
{
	uint32_t group = field(word, 27, 3);

	if (group == 5)
		transfer_pair(path, word);
	else if (group == 7)
		transfer_one(path, word);
	else if (!field(word, 26, 1) && (group == 3 || field(word, 22, 1)))
		set(path, field(word, 0, 5), unknown);
}

/* movz and movk, with which a large frame's size is put together. */
static struct symbolic move_wide(struct symbolic old, uint32_t word)
{
	uint32_t kind = field(word, 29, 2), shift = 16 * field(word, 21, 2);
	uint64_t constant = (uint64_t)field(word, 5, 16) << shift;

	if (kind == 3 && old.origin == ORIGIN_CONSTANT)
		constant |= (uint64_t)old.offset & ~(0xffffULL << shift);
	else if (kind != 2)
		return unknown;
	return constant > INT32_MAX ? unknown
				    : (struct symbolic){ORIGIN_CONSTANT, 0, (int32_t)constant};
}

/* add and sub, in the forms that can name sp. */
static void add(struct arm64_path *path, uint32_t word, struct symbolic amount)
{
	struct symbolic sum = unknown;

	if (word >> 31 && amount.origin == ORIGIN_CONSTANT)
		sum = moved(path->registers[field(word, 5, 5)],
			    field(word, 30, 1) ? -(int64_t)amount.offset : amount.offset);
	if (field(word, 29, 1))
		set(path, field(word, 0, 5), sum);
	else
		path->registers[field(word, 0, 5)] = sum;
}

static void compute_with_constant(struct arm64_path *path, uint32_t word)
{
	uint32_t group = field(word, 23, 3), target = field(word, 0, 5);

	if (group == 2)
		add(path, word,
		    (struct symbolic){ORIGIN_CONSTANT, 0,
				      (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1))});
	else if (group == 5)
		set(path, target, move_wide(path->registers[target], word));
	else if (group == 3 || (group == 4 && field(word, 29, 2) != 3)) /* addg; and, orr, eor */
		path->registers[target] = unknown;
	else
		set(path, target, unknown);
}

static void compute_with_registers(struct arm64_path *path, uint32_t word)
{
	uint32_t source = field(word, 16, 5);
	struct symbolic operand = source == SP_OR_ZERO ? unknown : path->registers[source];

	if ((word & 0x1fe00000) == 0x0b200000) /* with an extension: only none at all is followed */
		add(path, word, field(word, 10, 6) == 0x18 ? operand : unknown);
	else if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
		set(path, field(word, 0, 5), operand);
	else
		set(path, field(word, 0, 5), unknown);
}

void path_step(struct arm64_path *path, const struct arm64_instruction *instruction)
{
	uint32_t word = instruction->word;

	path->address += INSTRUCTION_BYTES;
	if (instruction->flow == FLOW_CALL) {
		for (unsigned int number = 0; number < FIRST_PRESERVED; number++)
			path->registers[number] = unknown;
		path->registers[REGISTER_LINK] = unknown;
	} else if ((word & 0x0a000000) == 0x08000000) {
		transfer(path, word);
	} else if ((word & 0x1c000000) == 0x10000000) {
		compute_with_constant(path, word);
	} else if ((word & 0x0e000000) == 0x0a000000) {
		compute_with_registers(path, word);
	} else if ((word & 0xffa0f800) == 0x04205000) { /* addvl and addpl, in a frame of vectors */
		path->registers[field(word, 0, 5)] = unknown;
	} else if (word >> 20 == 0xd53) { /* mrs */
		set(path, field(word, 0, 5), unknown);
	}
}
