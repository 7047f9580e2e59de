#include "runtime/dotnet/method_desc.h"

#include "runtime/dotnet/pe.h"

#define METHOD_ALIGNMENT 8
#define CLASSIFICATION_MASK 7
#define CLASSIFICATION_ARRAY 4
#define CLASSIFICATION_DYNAMIC 7
/* A method's row is split in two parts of this size, the higher of which its chunk holds. */
#define ROW_BITS 12
#define ROW_MASK ((1U << ROW_BITS) - 1)

static uint64_t base_of(const struct clr *clr, uint64_t module, unsigned int shift)
{
	if (clr->layout->module_base != UNKNOWN_OFFSET)
		return clr_pointer(clr, module, module_base);

	uint64_t assembly = clr_pointer(clr, module + shift, module_assembly);
	uint64_t image = clr_pointer(clr, assembly, assembly_image);

	return clr_pointer(clr, clr_pointer(clr, image, image_layout), layout_base);
}

static bool open_loaded(const struct clr *clr, uint64_t base, struct cli_metadata *metadata)
{
	const struct byte_source memory = {.reader = clr->reader};
	struct pe_image image;

	return base && pe_open(&memory, base, &image) &&
	       metadata_open(&memory, pe_locate(&image, image.metadata), image.metadata.size,
			     metadata);
}

/* A module that the program emits has no image, but keeps a copy of its metadata for debuggers. */
static bool open_emitted(const struct clr *clr, uint64_t copy, struct cli_metadata *metadata)
{
	/* In .NET 8 the copy is an SBuffer, which points to its data. */
	uint64_t data = clr->layout->version == 8 ? clr_pointer(clr, copy, emitted_data)
						  : copy + clr->layout->emitted_data;

	return copy && metadata_open(&(struct byte_source){.reader = clr->reader}, data,
				     clr_uint(clr, copy, emitted_size, 4), metadata);
}

static bool open_module(const struct clr *clr, uint64_t module, struct cli_metadata *metadata)
{
	unsigned int slack = clr->layout->version == 8 ? clr->layout->slack : 0;

	for (unsigned int shift = 0; shift <= slack; shift += POINTER_BYTES) {
		if (open_loaded(clr, base_of(clr, module, shift), metadata) ||
		    open_emitted(clr, clr_pointer(clr, module + shift, module_emitted), metadata))
			return true;
	}
	return false;
}

bool method_desc_name(const struct clr *clr, uint64_t method, char name[METHOD_NAME_MAX])
{
	unsigned int classification = clr_uint(clr, method, method_flags, 2) & CLASSIFICATION_MASK;

	if (!method || method % METHOD_ALIGNMENT || classification == CLASSIFICATION_ARRAY)
		return false;
	if (classification == CLASSIFICATION_DYNAMIC)
		return runtime_read_string(clr->reader, clr_pointer(clr, method, dynamic_name),
					   name, METHOD_NAME_MAX) &&
		       *name;

	uint64_t chunk = method - clr->layout->chunk_size -
			 METHOD_ALIGNMENT * clr_uint(clr, method, method_chunk_index, 1);
	uint32_t row = (clr_uint(clr, chunk, chunk_token, 2) & ROW_MASK) << ROW_BITS |
		       (clr_uint(clr, method, method_token, 2) & ROW_MASK);
	uint64_t module = clr_pointer(clr, clr_pointer(clr, chunk, chunk_type), type_module);
	struct cli_metadata metadata;

	return module && open_module(clr, module, &metadata) &&
	       metadata_method_name(&(struct byte_source){.reader = clr->reader}, &metadata, row,
				    name);
}
