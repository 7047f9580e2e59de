#include "support/test.h"

#include "base/util.h"
#include "symbol/kernel.h"

#define IMAGE                                                                                      \
	"0000000000000000 A fixed_percpu_data\n"                                                   \
	"ffffffff81000000 T _stext\n"                                                              \
	"ffffffff81000000 T startup_64\n"                                                          \
	"ffffffff81000000 T _text\n"                                                               \
	"ffffffff81000100 t __do_sys_getpid\n"                                                     \
	"ffffffff81000100 T __ia32_sys_getpid\n"                                                   \
	"ffffffff81000100 T __x64_sys_getpid\n"                                                    \
	"ffffffff81000200 T schedule\n"                                                            \
	"ffffffff81000200 T __sched_text_start\n"                                                  \
	"ffffffff81000300 T _etext\n"                                                              \
	"ffffffff82000000 D jiffies\n"                                                             \
	"ffffffff83000000 T start_kernel\n"
#define FIRST                                                                                      \
	"ffffffffc0001100 t first_write\t[first]\n"                                                \
	"ffffffffc0001000 t first_read\t[first]\n"                                                 \
	"ffffffffc0900000 t first_init\t[first]\n"                                                 \
	"ffffffffc0003000 d first_data\t[first]\n"
#define FIRST_LOADED "first 16384 0 - Live 0xffffffffc0001000 (E)\n"
#define SECOND "ffffffffc0001000 t second_read\t[second]\n"
#define SECOND_LOADED "second 8192 0 - Loading 0xffffffffc0001000\n"
#define PROGRAM "ffffffffc0100040 t bpf_prog_1111_old\t[bpf]\n"
#define SUCCESSOR "ffffffffc0100040 t bpf_prog_2222_new\t[bpf]\n"

static void add_listing(struct kernel_symbols *symbols, const char *kallsyms, const char *modules,
			uint64_t since)
{
	static const char notes[] = "\4\0\0\0\2\0\0\0\3\0\0\0GNU\0\xab\xcd\0";
	struct kernel_listing *listing;

	assert_int_equal(kernel_listing_parse(kallsyms, modules, notes, sizeof(notes), &listing),
			 0);
	assert_false(kernel_listing_is_hidden(listing));
	assert_int_equal(kernel_symbols_add_listing(symbols, listing, since), 0);
}

static int set_up(void **state)
{
	*state = kernel_symbols_create();
	add_listing(*state, IMAGE FIRST PROGRAM, FIRST_LOADED, 0);
	return 0;
}

static int tear_down(void **state)
{
	kernel_symbols_destroy(*state);
	return 0;
}

static const char *name_at(struct kernel_symbols *symbols, uint64_t address, uint64_t time)
{
	struct kernel_symbol symbol;

	return kernel_symbols_find(symbols, address, time, &symbol) ? symbol.name : "";
}

TEST(the_image_is_named_within_its_text)
{
	struct kernel_symbol symbol;

	assert_string_equal(name_at(*state, 0xffffffff81000000, 1), "startup_64");
	assert_string_equal(name_at(*state, 0xffffffff810001ff, 1), "__x64_sys_getpid");
	assert_string_equal(name_at(*state, 0xffffffff81000300, 1), "");
	assert_string_equal(name_at(*state, 0xffffffff83000000, 1), "");
	assert_string_equal(name_at(*state, 0x1000, 1), "");

	assert_true(kernel_symbols_find(*state, 0xffffffff81000210, 1, &symbol));
	assert_string_equal(symbol.name, "schedule");
	assert_string_equal(symbol.module, "[kernel.kallsyms]");
	assert_string_equal(symbol.build_id, "abcd");
	assert_int_equal(symbol.address, 0x210);
	assert_int_equal(symbol.function_start, 0x200);
}

TEST(a_module_is_named_within_its_code)
{
	assert_string_equal(name_at(*state, 0xffffffffc00010ff, 1), "first_read");
	assert_string_equal(name_at(*state, 0xffffffffc0001100, 1), "first_write");
	assert_string_equal(name_at(*state, 0xffffffffc0002000, 1), "");
	assert_string_equal(name_at(*state, 0xffffffffc0900000, 1), "");
}

TEST(a_module_in_anothers_place_is_named_by_time)
{
	struct kernel_symbol first, second;

	kernel_symbols_module_removed(*state, 10, "first");
	add_listing(*state, IMAGE SECOND, SECOND_LOADED, 20);
	add_listing(*state, IMAGE SECOND, SECOND_LOADED, 30);
	assert_true(kernel_symbols_find(*state, 0xffffffffc0001000, 9, &first));
	assert_string_equal(name_at(*state, 0xffffffffc0001000, 15), "");
	assert_true(kernel_symbols_find(*state, 0xffffffffc0001000, 20, &second));
	assert_string_equal(first.module, "[first]");
	assert_string_equal(second.name, "second_read");
	assert_int_not_equal(first.identity, second.identity);

	kernel_symbols_forget(*state, 11);
	assert_string_equal(name_at(*state, 0xffffffffc0001000, 9), "");
	assert_string_equal(name_at(*state, 0xffffffffc0001000, 40), "second_read");
}

TEST(a_module_missing_from_a_listing_is_gone)
{
	add_listing(*state, IMAGE, "", 20);
	assert_string_equal(name_at(*state, 0xffffffffc0001000, 19), "first_read");
	assert_string_equal(name_at(*state, 0xffffffffc0001000, 20), "");
}

TEST(programs_are_named_by_time)
{
	kernel_symbols_code_added(*state, 5, 0xffffffffc0100100, 0x40, "bpf_prog_2222_next");
	kernel_symbols_code_removed(*state, 10, 0xffffffffc0100040);
	kernel_symbols_code_added(*state, 20, 0xffffffffc0100000, 0x80, "bpf_prog_3333_new");
	add_listing(*state, IMAGE FIRST PROGRAM, FIRST_LOADED, 25);
	assert_string_equal(name_at(*state, 0xffffffffc0100050, 9), "bpf_prog_1111_old");
	assert_string_equal(name_at(*state, 0xffffffffc0100050, 10), "");
	assert_string_equal(name_at(*state, 0xffffffffc0100050, 30), "bpf_prog_3333_new");
	assert_string_equal(name_at(*state, 0xffffffffc0100080, 30), "");
	assert_string_equal(name_at(*state, 0xffffffffc010013f, 6), "bpf_prog_2222_next");
	assert_string_equal(name_at(*state, 0xffffffffc0100140, 6), "");
}

TEST(records_that_overtake_the_first_listing_still_count)
{
	struct kernel_symbols *symbols = kernel_symbols_create();

	kernel_symbols_code_added(symbols, 5, 0xffffffffc0100040, 0x40, "bpf_prog_1111_old");
	kernel_symbols_code_removed(symbols, 10, 0xffffffffc0100040);
	kernel_symbols_code_added(symbols, 20, 0xffffffffc0100040, 0x40, "bpf_prog_2222_new");
	kernel_symbols_code_removed(symbols, 25, 0xffffffffc0200000);
	kernel_symbols_forget(symbols, 30);
	add_listing(symbols, IMAGE PROGRAM "ffffffffc0200000 t bpf_prog_3333_gone\t[bpf]\n", "", 0);
	assert_string_equal(name_at(symbols, 0xffffffffc0100050, 7), "bpf_prog_1111_old");
	assert_string_equal(name_at(symbols, 0xffffffffc0100050, 15), "");
	assert_string_equal(name_at(symbols, 0xffffffffc0100050, 22), "bpf_prog_2222_new");
	assert_string_equal(name_at(symbols, 0xffffffffc0200010, 24), "bpf_prog_3333_gone");
	assert_string_equal(name_at(symbols, 0xffffffffc0200010, 26), "");
	kernel_symbols_destroy(symbols);
}

TEST(a_size_given_later_replaces_the_guess)
{
	kernel_symbols_code_sized(*state, 0xffffffffc0100040, 0x20);
	assert_string_equal(name_at(*state, 0xffffffffc010005f, 1), "bpf_prog_1111_old");
	assert_string_equal(name_at(*state, 0xffffffffc0100060, 1), "");
}

TEST(after_a_loss_only_the_image_is_named_until_the_next_listing)
{
	kernel_symbols_lose(*state, 10, 20);
	/* Its removal may be among what was lost. */
	kernel_symbols_code_added(*state, 15, 0xffffffffc0200000, 0x40, "bpf_prog_3333_brief");
	add_listing(*state, IMAGE SECOND SUCCESSOR, SECOND_LOADED, 30);
	assert_string_equal(name_at(*state, 0xffffffffc0100050, 9), "bpf_prog_1111_old");
	assert_string_equal(name_at(*state, 0xffffffffc0001000, 9), "first_read");
	for (uint64_t time = 10; time < 30; time++) {
		assert_string_equal(name_at(*state, 0xffffffffc0100050, time), "");
		assert_string_equal(name_at(*state, 0xffffffffc0200000, time), "");
		assert_string_equal(name_at(*state, 0xffffffffc0001000, time), "");
		assert_string_equal(name_at(*state, 0xffffffff81000200, time), "schedule");
	}
	assert_string_equal(name_at(*state, 0xffffffffc0100050, 30), "bpf_prog_2222_new");
	assert_string_equal(name_at(*state, 0xffffffffc0001000, 30), "second_read");
}

TEST(what_outlasts_a_loss_is_named_again_with_its_size)
{
	kernel_symbols_code_sized(*state, 0xffffffffc0100040, 0x20);
	kernel_symbols_lose(*state, 10, 20);
	add_listing(*state, IMAGE FIRST PROGRAM, FIRST_LOADED, 30);
	assert_string_equal(name_at(*state, 0xffffffffc0001000, 30), "first_read");
	assert_string_equal(name_at(*state, 0xffffffffc010005f, 30), "bpf_prog_1111_old");
	assert_string_equal(name_at(*state, 0xffffffffc0100060, 30), "");
}

TEST(records_that_overtake_the_listing_after_a_loss_still_count)
{
	kernel_symbols_lose(*state, 10, 20);
	kernel_symbols_code_removed(*state, 35, 0xffffffffc0100040);
	add_listing(*state, IMAGE SUCCESSOR, "", 30);
	assert_string_equal(name_at(*state, 0xffffffffc0100050, 34), "bpf_prog_2222_new");
	assert_string_equal(name_at(*state, 0xffffffffc0100050, 35), "");
}

TEST(hidden_and_odd_listings_name_nothing)
{
	static const char *const texts[] = {"0000000000000000 T _stext\n0000000000000000 t f\t[m]",
					    "",
					    "\n\n",
					    "ffff",
					    "ffff T",
					    "zz T f\n12 T \t"};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct kernel_symbols *symbols = kernel_symbols_create();
		struct kernel_listing *listing;

		assert_int_equal(
			kernel_listing_parse(texts[i], "m 99 0 - Live 0x0\nn", NULL, 0, &listing),
			0);
		assert_int_equal(kernel_listing_is_hidden(listing), i == 0);
		assert_int_equal(kernel_symbols_add_listing(symbols, listing, 0), 0);
		assert_string_equal(name_at(symbols, 0, 1), "");
		assert_string_equal(name_at(symbols, 0xffffffff81000000, 1), "");
		kernel_symbols_destroy(symbols);
	}
}

#define WITH_KERNEL(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_KERNEL(the_image_is_named_within_its_text),
		WITH_KERNEL(a_module_is_named_within_its_code),
		WITH_KERNEL(a_module_in_anothers_place_is_named_by_time),
		WITH_KERNEL(a_module_missing_from_a_listing_is_gone),
		WITH_KERNEL(programs_are_named_by_time),
		cmocka_unit_test(records_that_overtake_the_first_listing_still_count),
		WITH_KERNEL(a_size_given_later_replaces_the_guess),
		WITH_KERNEL(after_a_loss_only_the_image_is_named_until_the_next_listing),
		WITH_KERNEL(what_outlasts_a_loss_is_named_again_with_its_size),
		WITH_KERNEL(records_that_overtake_the_listing_after_a_loss_still_count),
		cmocka_unit_test(hidden_and_odd_listings_name_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
