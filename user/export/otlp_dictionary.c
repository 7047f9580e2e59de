#include "export/otlp_dictionary.h"

#include "base/intern.h"
#include "base/text.h"

/* Moves `entry` into a table, unless it is there already. */
static uint32_t intern(struct otlp_dictionary *dictionary, unsigned int field, struct writer *entry)
{
	struct otlp_table *table = &dictionary->tables[field];
	const char *bytes = entry->buffer.count ? entry->buffer.items : "";
	size_t size = entry->buffer.count;
	uint64_t hash = hash_bytes(bytes, size);
	int at = vec_find(known, &table->entries, &table->index, hash,
			  known->size == size && memcmp(table->encoded.buffer.items + known->start,
							bytes, size) == 0);

	dictionary->failed |= entry->error != 0;
	if (dictionary->failed)
		return 0;
	if (at >= 0)
		return at;
	at = (int)table->entries.count;
	proto_bytes(&table->encoded, field, bytes, size);
	dictionary->failed =
		table->encoded.error ||
		vec_push(&table->entries,
			 (struct otlp_entry){table->encoded.buffer.count - size, size}) ||
		index_add(&table->index, hash, at);
	return at;
}

/* For code that a perf map has named: the runtime whose files are among the profile's modules. */
static enum language generated_language(const struct bd_profile *profile)
{
	vec_for_each(module, &profile->modules) {
		enum language language = language_of_file(profile_string(profile, module->path));

		if (language && language != LANGUAGE_PERL && language != LANGUAGE_PYTHON)
			return language;
	}
	return LANGUAGE_NONE;
}

int otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct bd_profile *profile)
{
	*dictionary = (struct otlp_dictionary){
		.profile = profile,
		.mappings = calloc(profile->modules.count, sizeof(uint32_t)),
		.locations = calloc(profile->frames.count, sizeof(uint32_t)),
		.generated_language = generated_language(profile),
		.ranges = module_ranges(profile),
	};
	for (unsigned int field = OTLP_TABLE_MAPPINGS; field <= OTLP_TABLE_STACKS; field++) {
		CLEANUP(writer_deinit) struct writer empty = writer_to_memory();
		static const char zeros[16];

		dictionary->tables[field].encoded = writer_to_memory();
		/* Some decoders insist that ids have their full length. */
		if (field == OTLP_TABLE_LINKS) {
			proto_bytes(&empty, OTLP_LINK_TRACE, zeros, sizeof(zeros));
			proto_bytes(&empty, OTLP_LINK_SPAN, zeros, sizeof(zeros) / 2);
		}
		intern(dictionary, field, &empty);
	}
	if (dictionary->failed || !dictionary->mappings || !dictionary->locations ||
	    !dictionary->ranges)
		return -ENOMEM;
	return frame_names_init(&dictionary->frame_names, profile, 0, false);
}

void otlp_dictionary_deinit(struct otlp_dictionary *dictionary)
{
	for (size_t i = 0; i < ARRAY_SIZE(dictionary->tables); i++) {
		writer_deinit(&dictionary->tables[i].encoded);
		vec_free(&dictionary->tables[i].entries);
		index_deinit(&dictionary->tables[i].index);
	}
	frame_names_deinit(&dictionary->frame_names);
	free(dictionary->mappings);
	free(dictionary->locations);
	free(dictionary->ranges);
}

uint32_t otlp_string(struct otlp_dictionary *dictionary, const char *text)
{
	CLEANUP(writer_deinit) struct writer entry = writer_to_memory();

	writer_text(&entry, text);
	return intern(dictionary, OTLP_TABLE_STRINGS, &entry);
}

static uint32_t copied_string(struct otlp_dictionary *dictionary, string_id id)
{
	return otlp_string(dictionary, profile_string(dictionary->profile, id));
}

void otlp_value(struct writer *out, const char *text)
{
	CLEANUP(writer_deinit) struct writer value = writer_to_memory();

	proto_bytes(&value, OTLP_VALUE_TEXT, text, strlen(text));
	proto_nest(out, OTLP_PAIR_VALUE, &value);
}

void otlp_add_attribute(struct otlp_dictionary *dictionary, struct writer *out, unsigned int field,
			const char *key, const char *text)
{
	CLEANUP(writer_deinit) struct writer entry = writer_to_memory();
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();

	if (!*text)
		return;
	proto_number(&entry, OTLP_PAIR_KEY, otlp_string(dictionary, key));
	otlp_value(&entry, text);
	writer_uleb(&list, intern(dictionary, OTLP_TABLE_ATTRIBUTES, &entry));
	proto_nest(out, field, &list);
}

static uint32_t mapping_of(struct otlp_dictionary *dictionary, uint32_t index)
{
	CLEANUP(writer_deinit) struct writer entry = writer_to_memory();
	const struct profile_module *module = &dictionary->profile->modules.items[index];
	const struct module_range *range = &dictionary->ranges[index];

	if (!index || dictionary->mappings[index])
		return dictionary->mappings[index];
	proto_number(&entry, OTLP_MAPPING_START, range->start);
	proto_number(&entry, OTLP_MAPPING_LIMIT, range->limit);
	proto_number(&entry, OTLP_MAPPING_OFFSET, range->file_offset);
	proto_number(&entry, OTLP_MAPPING_PATH, copied_string(dictionary, module->path));
	otlp_add_attribute(dictionary, &entry, OTLP_MAPPING_ATTRIBUTES,
			   "process.executable.build_id.gnu",
			   profile_string(dictionary->profile, module->build_id));
	return dictionary->mappings[index] = intern(dictionary, OTLP_TABLE_MAPPINGS, &entry);
}

static void add_line(struct otlp_dictionary *dictionary, struct writer *location,
		     frame_name_id frame_name, struct profile_line source)
{
	CLEANUP(writer_deinit) struct writer function = writer_to_memory();
	CLEANUP(writer_deinit) struct writer line = writer_to_memory();

	proto_number(
		&function, OTLP_FUNCTION_NAME,
		otlp_string(dictionary, frame_name_text(&dictionary->frame_names, frame_name)));
	proto_number(&function, OTLP_FUNCTION_SYSTEM_NAME,
		     copied_string(dictionary, source.system_name));
	proto_number(&function, OTLP_FUNCTION_FILE, copied_string(dictionary, source.file));
	proto_number(&line, OTLP_LINE_FUNCTION,
		     intern(dictionary, OTLP_TABLE_FUNCTIONS, &function));
	proto_number(&line, OTLP_LINE_NUMBER, source.line);
	proto_nest(location, OTLP_LOCATION_LINE, &line);
}

static const char *frame_type(const struct otlp_dictionary *dictionary,
			      const struct profile_frame *frame)
{
	if (frame->kind == FRAME_KERNEL)
		return "kernel";
	if (frame->kind != FRAME_JIT)
		return "native";
	return language_table[language_of_frame(dictionary->profile, frame)
				      ?: dictionary->generated_language]
		.frame_type;
}

/* Elastic refuses a profile in which any location lacks this. */
static void add_frame_type(struct otlp_dictionary *dictionary, struct writer *location,
			   const char *type)
{
	otlp_add_attribute(dictionary, location, OTLP_LOCATION_ATTRIBUTES, "profile.frame.type",
			   type);
}

static uint32_t location_of(struct otlp_dictionary *dictionary, uint32_t index)
{
	CLEANUP(writer_deinit) struct writer entry = writer_to_memory();
	const struct bd_profile *profile = dictionary->profile;
	const struct profile_frame *frame = &profile->frames.items[index];
	struct frame_name_span span = frame_names_of_frame(&dictionary->frame_names, index);

	if (dictionary->locations[index])
		return dictionary->locations[index];
	proto_number(&entry, OTLP_LOCATION_MAPPING, mapping_of(dictionary, frame->module));
	proto_number(&entry, OTLP_LOCATION_ADDRESS, frame->address);
	for (size_t i = span.count; i-- > 0;)
		add_line(dictionary, &entry, span.items[i], profile_frame_line(profile, frame, i));
	add_frame_type(dictionary, &entry, frame_type(dictionary, frame));
	return dictionary->locations[index] = intern(dictionary, OTLP_TABLE_LOCATIONS, &entry);
}

uint32_t otlp_stack(struct otlp_dictionary *dictionary, uint32_t stack)
{
	CLEANUP(writer_deinit) struct writer entry = writer_to_memory();
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();
	CLEANUP(writer_deinit) struct writer mark = writer_to_memory();
	const struct profile_stack *whole = &dictionary->profile->stacks.items[stack];

	for (size_t i = 0; i < whole->depth; i++)
		writer_uleb(&list, location_of(dictionary, profile_stack_frames(dictionary->profile,
										whole)[i]));
	if (whole->cut != BD_CUT_NONE) {
		add_line(dictionary, &mark, FRAME_NAME_TRUNCATED, (struct profile_line){0});
		add_frame_type(dictionary, &mark, "native");
		writer_uleb(&list, intern(dictionary, OTLP_TABLE_LOCATIONS, &mark));
	}
	if (list.buffer.count || list.error)
		proto_nest(&entry, OTLP_STACK_LOCATIONS, &list);
	return intern(dictionary, OTLP_TABLE_STACKS, &entry);
}

static void write_id(struct writer *link, unsigned int field, const char *hex)
{
	uint8_t id[16];
	size_t size = MIN(strlen(hex) / 2, sizeof(id));

	for (size_t i = 0; i < size; i++)
		id[i] = strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
	proto_bytes(link, field, id, size);
}

uint32_t otlp_link(struct otlp_dictionary *dictionary, struct span_link link)
{
	CLEANUP(writer_deinit) struct writer entry = writer_to_memory();

	if (!link.trace)
		return 0;
	write_id(&entry, OTLP_LINK_TRACE, link.trace->value);
	write_id(&entry, OTLP_LINK_SPAN, link.span->value);
	return intern(dictionary, OTLP_TABLE_LINKS, &entry);
}

int otlp_dictionary_write(struct otlp_dictionary *dictionary, struct writer *out)
{
	CLEANUP(writer_deinit) struct writer all = writer_to_memory();

	if (dictionary->failed)
		return -ENOMEM;
	for (unsigned int field = OTLP_TABLE_MAPPINGS; field <= OTLP_TABLE_STACKS; field++) {
		const struct writer *table = &dictionary->tables[field].encoded;

		writer_bytes(&all, table->buffer.items, table->buffer.count);
	}
	proto_nest(out, OTLP_REQUEST_DICTIONARY, &all);
	return out->error;
}
