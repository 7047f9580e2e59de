#include "runtime/dotnet/loaded_image.h"

#include "runtime/dotnet/method_desc.h"
#include "runtime/dotnet/pe.h"
#include "runtime/dotnet/ready_to_run.h"

#define BUCKET_SLOTS 4
#define PROBES_MAX 64
/* In a bucket's first value: other keys wanted this bucket, and went on to the next. */
#define HAS_COLLIDED (1ULL << 63)

struct bucket {
	uint64_t keys[BUCKET_SLOTS], values[BUCKET_SLOTS];
};

struct loaded_image {
	const struct clr *clr;
	uint64_t base, functions, count;
	uint64_t info; /* the ReadyToRunInfo that has the methods of the whole image */
};

/* A ReadyToRunInfo begins with a pointer to its module. */
static uint64_t info_of(const struct clr *clr, uint64_t module)
{
	for (unsigned int shift = 0; shift <= clr->layout->slack; shift += POINTER_BYTES) {
		uint64_t info = clr_pointer(clr, module + shift, module_precompiled);

		if (info && runtime_read_u64(clr->reader, info) == module &&
		    runtime_read_u32(clr->reader, clr_pointer(clr, info, precompiled_header)) ==
			    READY_TO_RUN_MAGIC)
			return info;
	}
	return 0;
}

/* A HashMap uses double hashing, and keeps its size in place of a first bucket. */
static uint64_t look_up(struct runtime_reader *reader, uint64_t buckets, uint64_t key)
{
	uint32_t size = buckets ? runtime_read_u32(reader, buckets) : 0, seed = key >> 2;
	struct bucket bucket;

	for (int probe = 0; probe < PROBES_MAX && size > 1; probe++) {
		runtime_read_exact(reader, buckets + (1ULL + seed % size) * sizeof(bucket), &bucket,
				   sizeof(bucket));
		for (int slot = 0; slot < BUCKET_SLOTS; slot++) {
			if (bucket.keys[slot] == key)
				return bucket.values[slot] << 1;
		}
		if (!(bucket.values[0] & HAS_COLLIDED))
			break;
		seed += 1 + ((uint32_t)(key >> 5) + 1) % (size - 1);
	}
	return 0;
}

static uint64_t entry_at(const struct loaded_image *image, uint64_t index)
{
	return image->functions + index * sizeof(struct table_entry);
}

static uint64_t begin_of(const struct loaded_image *image, uint64_t index)
{
	return image->base + runtime_read_u32(image->clr->reader, entry_at(image, index));
}

/* The MethodDesc of the method that begins with a function, if that has ever run. */
static uint64_t method_at(const struct loaded_image *image, uint64_t index)
{
	const struct clr *clr = image->clr;
	uint64_t map = image->info + clr->layout->precompiled_methods, method = 0;

	for (unsigned int shift = 0; !method && shift <= clr->layout->slack; shift += POINTER_BYTES)
		method = look_up(clr->reader, clr_pointer(clr, map + shift, hash_buckets),
				 begin_of(image, index));
	return method;
}

static uint64_t count_up_to(const struct loaded_image *image, uint64_t address)
{
	uint64_t low = 0, high = image->count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (begin_of(image, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * As for the runtime, a function at which no method begins is a handler of the method before it.
 * That holds only for code that has run, so the block ends with the function that was asked for.
 */
static struct code_block *read_method(const struct loaded_image *image, uint64_t last)
{
	char name[METHOD_NAME_MAX];

	for (uint64_t count = 1; count <= MIN(last + 1, BLOCK_FUNCTIONS_MAX); count++) {
		uint64_t first = last + 1 - count, method = method_at(image, first);

		if (method)
			return block_of_method(
				image->clr->reader, image->base, entry_at(image, first), count,
				method_desc_name(image->clr, method, name) ? name : NULL);
	}
	return NULL;
}

struct code_block *loaded_image_block_at(const struct clr *clr, const struct range_section *section,
					 uint64_t address)
{
	uint64_t info = info_of(clr, clr_pointer(clr, section->address, section_module));
	const struct loaded_image image = {clr, section->begin,
					   clr_pointer(clr, info, precompiled_functions),
					   clr_uint(clr, info, precompiled_count, 4),
					   clr_pointer(clr, info, precompiled_composite)};
	struct pe_range thunks;

	if (!info || clr_uint(clr, info, precompiled_cold_count, 4))
		return NULL;
	runtime_read_exact(clr->reader, clr_pointer(clr, info, precompiled_thunks), &thunks,
			   sizeof(thunks));
	if (address - image.base - thunks.rva < thunks.size)
		return block_of_stubs(image.base + thunks.rva,
				      image.base + thunks.rva + thunks.size, IMPORT_THUNK_NAME);

	uint64_t count = count_up_to(&image, address);
	AUTO_FREE struct code_block *block = count ? read_method(&image, count - 1) : NULL;

	return block && address >= block->start && address < block->end ? TAKE(block) : NULL;
}
