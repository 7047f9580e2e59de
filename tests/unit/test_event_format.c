/* Tracepoints' fields, from sound and damaged formats and records. */
#include "base/text.h"
#include "base/util.h"
#include "capture/events/format.h"
#include "support/test.h"

static const char layout[] = "name: made_up\nID: 77\nformat:\n"
			     "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
			     "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
			     "\tfield:char comm[TASK_COMM_LEN];\toffset:8;\tsize:8;\tsigned:0;\n"
			     "\tfield:short delta;\toffset:16;\tsize:2;\tsigned:1;\n"
			     "\tfield:u16 port;\toffset:18;\tsize:2;\tsigned:0;\n"
			     "\tfield:__u8 saddr[4];\toffset:20;\tsize:4;\tsigned:0;\n"
			     "\tfield:const char * buf;\toffset:24;\tsize:8;\tsigned:0;\n"
			     "\tfield:int dfd;\toffset:32;\tsize:8;\tsigned:0;\n"
			     "\tfield:__data_loc char[] path;\toffset:40;\tsize:4;\tsigned:0;\n"
			     "\tfield:__rel_loc char[] note;\toffset:44;\tsize:4;\tsigned:0;\n"
			     "\tfield:__data_loc s32[] steps;\toffset:48;\tsize:4;\tsigned:1;\n\n"
			     "print fmt: \"field:%d\", REC->delta\n";

static const struct sample {
	char common[8], comm[8];
	int16_t delta;
	uint16_t port;
	uint8_t saddr[4];
	uint64_t buf, dfd;
	uint16_t path[2], note[2], steps[2];
	int32_t step_values[2];
	char note_text[4], path_text[16];
} sample = {
	.comm = {'f', 'u', 'l', 'l', '-', 'u', 'p', '!'},
	.delta = -2,
	.port = 65535,
	.saddr = {127, 0, 0, 1},
	.buf = 0xffff888000001000,
	.dfd = 0x12345678ffffff9c,
	.path = {offsetof(struct sample, path_text), 12},
	.note = {offsetof(struct sample, note_text) - offsetof(struct sample, steps), 3},
	.steps = {offsetof(struct sample, step_values), 8},
	.step_values = {-1, 7},
	.note_text = "hi",
	.path_text = "/a\x1b[2J\xff/end",
};

static void assert_number(const struct bd_field *field, const char *name, enum bd_field_kind kind,
			  uint64_t number)
{
	assert_string_equal(field->name, name);
	assert_int_equal(field->kind, kind);
	assert_int_equal(field->number, number);
}

static void assert_text(const struct bd_field *field, const char *name, const char *text)
{
	assert_number(field, name, BD_FIELD_TEXT, 0);
	assert_string_equal(field->text, text);
}

TEST(every_kind_of_field_is_decoded)
{
	CLEANUP(event_format_deinit) struct event_format format;
	struct event_fields fields;

	assert_int_equal(event_format_parse(&format, layout), 0);
	assert_int_equal(format.id, 77);
	assert_true(event_format_size(&format) > sizeof(sample));
	event_format_decode(&format, &sample, sizeof(sample), &fields);
	assert_int_equal(fields.count, 9);
	assert_text(&fields.items[0], "comm", "full-up!");
	assert_number(&fields.items[1], "delta", BD_FIELD_SIGNED, -2);
	assert_number(&fields.items[2], "port", BD_FIELD_UNSIGNED, 65535);
	assert_text(&fields.items[3], "saddr", "[127,0,0,1]");
	assert_number(&fields.items[4], "buf", BD_FIELD_ADDRESS, sample.buf);
	assert_number(&fields.items[5], "dfd", BD_FIELD_SIGNED, -100);
	assert_text(&fields.items[6], "path", "/a\\x1b[2J\\xff/end");
	assert_text(&fields.items[7], "note", "hi");
	assert_text(&fields.items[8], "steps", "[-1,7]");
}

TEST(what_a_short_record_lacks_is_left_out_or_marked)
{
	CLEANUP(event_format_deinit) struct event_format format;
	struct event_fields fields;

	assert_int_equal(event_format_parse(&format, layout), 0);
	event_format_decode(&format, &sample, offsetof(struct sample, path_text) + 2, &fields);
	assert_text(&fields.items[6], "path", "/a...");
	event_format_decode(&format, &sample, offsetof(struct sample, step_values) + 5, &fields);
	assert_text(&fields.items[6], "path", "...");
	assert_text(&fields.items[8], "steps", "[-1...");
	event_format_decode(&format, &sample, offsetof(struct sample, port) + 1, &fields);
	assert_int_equal(fields.count, 2);
	event_format_decode(&format, NULL, 0, &fields);
	assert_int_equal(fields.count, 0);
}

static void assert_clean(const char *text)
{
	char clean[sizeof(((struct event_fields *)NULL)->text)];

	text_clean(clean, sizeof(clean), text, strlen(text));
	assert_string_equal(clean, text);
}

TEST(damaged_formats_and_records_give_clean_text)
{
	static const char bytes[] = "0123456789[];:* \n\xff\x1b";
	size_t decoded = 0;

	for (uint64_t round = 0, seed = 1; round < 4000; round++) {
		CLEANUP(event_format_deinit) struct event_format format;
		size_t size = random_below(&seed, round % 8 ? 2 * sizeof(sample) : 20000);
		AUTO_FREE uint8_t *record = malloc(size + !size);
		AUTO_FREE char *text = strdup(layout);
		struct event_fields fields;

		assert_true(text && record);
		for (size_t left = random_below(&seed, 12); left; left--)
			text[random_below(&seed, sizeof(layout) - 1)] =
				bytes[random_below(&seed, sizeof(bytes))];
		for (size_t i = 0; i < size; i++)
			record[i] = i < sizeof(sample) && random_below(&seed, 8)
					    ? ((const uint8_t *)&sample)[i]
					    : 1 + random_below(&seed, 255);
		event_format_parse(&format, text);
		event_format_decode(&format, record, size, &fields);
		for (size_t i = 0; i < fields.count; i++, decoded++) {
			assert_clean(fields.items[i].name);
			assert_clean(fields.items[i].text);
		}
	}
	assert_true(decoded > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_of_field_is_decoded),
		cmocka_unit_test(what_a_short_record_lacks_is_left_out_or_marked),
		cmocka_unit_test(damaged_formats_and_records_give_clean_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
