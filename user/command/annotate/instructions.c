/* The rows of --asm: a function's instructions in order of address, between their lines. */
#include "command/annotate/listing.h"
#include "command/annotate/objdump.h"

/* Each run of objdump takes some milliseconds, and a function may be inlined into thousands. */
#define COPIES_MAX 200
/* Where no symbol gives a function's end, this reaches past its last sampled instruction. */
#define INSTRUCTION_BYTES_MAX 16

/* One stretch of code that holds the function, as itself or inlined. */
struct code_copy {
	struct listing *listing;
	struct symbolizer *symbolizer;
	uint64_t start, end;
	const struct annotated_frame *frames, *frames_end; /* those that no row has yet */
	VEC(struct source_line) shown;			   /* the lines above the last row */
	bool in_gap;
};

static const struct profile_frame *frame_of(const struct listing *listing,
					    const struct annotated_frame *annotated)
{
	return &listing->annotator->profile->frames.items[annotated->frame];
}

/* The weight of the frames before `end`. A caller's address lies within its call. */
static struct share take_share(struct code_copy *copy, uint64_t end)
{
	struct share share = {0};

	for (; copy->frames < copy->frames_end &&
	       frame_of(copy->listing, copy->frames)->address < end;
	     copy->frames++) {
		share.self += copy->frames->share.self;
		share.total += copy->frames->share.total;
	}
	return share;
}

static void add_line(struct code_copy *copy, struct source_line line, uint32_t depth)
{
	struct listing *listing = copy->listing;
	const struct annotator *annotator = listing->annotator;
	int file = strings_find(&annotator->profile->strings, line.file);
	/* Only a file that holds a sampled line is read. */
	struct listing_row row =
		listing_line(listing, line.name, file > 0 && annotator->uses[file].frame ? file : 0,
			     line.line, depth);

	row.file = line.file;
	listing->failed |= vec_push(&copy->shown, line) != 0;
	if (line.line)
		listing_add(listing, &listing->instructions, row);
}

/* Adds those of an instruction's lines, which come innermost first, that are not above it yet. */
static void add_lines(struct code_copy *copy, const struct source_line *lines, size_t count)
{
	for (size_t depth = 0; depth < count; depth++) {
		const struct source_line *given = &lines[count - 1 - depth];
		struct source_line line = {.name = listing_keep(copy->listing, given->name),
					   .file = listing_keep(copy->listing, given->file),
					   .line = given->line};
		const struct source_line *shown =
			depth < copy->shown.count ? &copy->shown.items[depth] : NULL;

		if (shown && shown->name == line.name && shown->file == line.file &&
		    shown->line == line.line && (depth + 1 < count || count == copy->shown.count))
			continue;
		copy->shown.count = MIN(depth, copy->shown.count);
		add_line(copy, line, depth);
	}
}

static const char *with_target(struct code_copy *copy, const struct instruction *instruction)
{
	uint64_t target = instruction->target;
	const struct source_line *lines;
	char text[STRING_MAX];
	int count = target && (target <= copy->start || target >= copy->end)
			    ? symbolizer_find(copy->symbolizer, target, &lines)
			    : 0;

	if (count <= 0)
		return listing_keep(copy->listing, instruction->text);
	snprintf(text, sizeof(text), "%s <%s>", instruction->text, lines[count - 1].name);
	return listing_keep(copy->listing, text);
}

static void add_instruction(struct code_copy *copy, const struct instruction *instruction,
			    uint64_t end, bool is_inlined)
{
	struct listing *listing = copy->listing;
	struct listing_row row = {ROW_INSTRUCTION, .address = instruction->address,
				  .share = take_share(copy, end)};
	const struct source_line *lines = NULL;
	int count = symbolizer_find(copy->symbolizer, instruction->address, &lines), own = count;

	listing->failed |= count < 0;
	while (own > 0 && strcmp(lines[own - 1].name, listing->name) != 0)
		own--;
	if (is_inlined && own <= 0 && !row.share.total) {
		copy->in_gap = copy->shown.count;
		return;
	}
	if (copy->in_gap)
		listing_add(listing, &listing->instructions, (struct listing_row){.kind = ROW_GAP});
	copy->in_gap = false;
	count = own > 0 ? own : MAX(count, 0);
	add_lines(copy, lines, count);
	if (count) {
		row.depth = count - 1;
		row.function = listing_keep(listing, lines[0].name);
		row.file = listing_keep(listing, lines[0].file);
		row.line = lines[0].line;
	}
	row.text = with_target(copy, instruction);
	listing_add(listing, &listing->instructions, row);
}

static void add_copy(struct code_copy *copy, struct elf_file *code)
{
	struct listing *listing = copy->listing;
	const struct bd_profile *profile = listing->annotator->profile;
	const struct profile_frame *frame = frame_of(listing, copy->frames);
	const char *holder = profile_string(profile, profile_frame_line(profile, frame, 0).name);
	AUTO_VEC instruction_list all = {0};
	struct bd_error error;

	if (objdump_read(code, copy->start, copy->end - copy->start, &all, &error)) {
		listing_note(listing, "No instructions: %s.", error.message);
		return;
	}
	holder = *holder ? holder : listing->name;
	listing_add(listing, &listing->instructions,
		    (struct listing_row){ROW_BINARY, .function = holder, .address = copy->start,
					 .file = profile_module_path(profile, frame->module)});
	for (size_t i = 0; i < all.count; i++)
		add_instruction(copy, &all.items[i],
				i + 1 < all.count ? all.items[i + 1].address : copy->end,
				strcmp(holder, listing->name) != 0);
	vec_free(&copy->shown);
}

/* NULL, with a note, if the frame's code cannot be had. */
static const struct recorded_binary *binary_of(struct listing *listing,
					       const struct profile_frame *frame)
{
	const struct bd_profile *profile = listing->annotator->profile;
	const char *path = profile_module_path(profile, frame->module);
	const char *id = profile_string(profile, profile->modules.items[frame->module].build_id);
	const struct recorded_binary *binary;

	if (frame->kind != FRAME_NATIVE || !*path) {
		listing_note(listing, "No instructions: a recording does not hold %s.",
			     frame->kind == FRAME_KERNEL ? "the kernel's code"
							 : "code that lies in no binary");
		return NULL;
	}
	binary = annotator_binary(listing->annotator, frame->module, true);
	if (binary->code && binary->symbolizer) {
		if (!*id)
			listing_note(listing,
				     "%s has no build id, so only the place and size of its code "
				     "were checked.",
				     path);
		return binary;
	}
	if (!*id)
		listing_note(listing, "No instructions: %s %s: give --map-path.", path,
			     binary->found_another ? "is another build now" : "was not found");
	else
		listing_note(listing,
			     "No instructions: %s %s build id %s: give --map-path, "
			     "--debug-dir or DEBUGINFOD_URLS.",
			     path, binary->found_another ? "no longer has" : "was not found with",
			     id);
	return NULL;
}

/* Sets the copy's bounds, and narrows its frames to those within them. */
static void bound_copy(struct code_copy *copy)
{
	const struct profile_frame *first = frame_of(copy->listing, copy->frames);
	const struct annotated_frame *at = copy->frames;
	bool has_symbol =
		symbolizer_bounds(copy->symbolizer, first->address, &copy->start, &copy->end);

	if (!has_symbol)
		copy->start = MIN(first->function_start, first->address);
	for (; at < copy->frames_end; at++) {
		const struct profile_frame *frame = frame_of(copy->listing, at);

		if (at > copy->frames &&
		    (frame->module != first->module ||
		     (has_symbol ? frame->address >= copy->end
				 : frame->function_start != first->function_start)))
			break;
		if (!has_symbol)
			copy->end = frame->address + INSTRUCTION_BYTES_MAX;
	}
	copy->frames_end = at;
}

void listing_add_instructions(struct listing *listing)
{
	const struct annotated_frame *at = listing->annotation.frames.items;
	const struct annotated_frame *end = at ? at + listing->annotation.frames.count : NULL;

	for (size_t copies = 0; at != end;) {
		const struct recorded_binary *binary = binary_of(listing, frame_of(listing, at));
		struct code_copy copy = {listing, .frames = at, .frames_end = end};

		if (!binary) {
			at++;
			continue;
		}
		if (copies++ == COPIES_MAX) {
			listing_note(listing, "Only the first %d copies of it are shown.",
				     COPIES_MAX);
			return;
		}
		copy.symbolizer = binary->symbolizer;
		bound_copy(&copy);
		at = copy.frames_end;
		add_copy(&copy, binary->code);
	}
}
