#include "support/test.h"

#include "symbol/demangle/demangle.h"

static void assert_short_name(const char *mangled, const char *expected)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();

	demangle(&out, mangled);
	writer_char(&out, '\0');
	assert_string_equal(out.buffer.items, expected);
}

TEST(c_names_lose_only_what_compilers_add)
{
	assert_short_name("main", "main");
	assert_short_name("", "");
	assert_short_name("_Zebra", "_Zebra");
	assert_short_name("_Run", "_Run");
	assert_short_name("parse.isra.0.cold", "parse");
	assert_short_name("parse.llvm.8812345", "parse");
	assert_short_name("strings.coldest", "strings.coldest");
	assert_short_name(".omp_outlined.", ".omp_outlined.");
}

TEST(cxx_names_keep_their_scopes)
{
	static const char *const names[][2] = {
		{"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"},
		{"_ZNK4shop4Cart5totalEv.constprop.0", "shop::Cart::total"},
		{"_ZN4shop4CartC2Ev", "shop::Cart::Cart"},
		{"_ZN4shop3BoxIiED0Ev", "shop::Box::~Box"},
		{"_ZNSsC1Ev", "std::basic_string::basic_string"},
		{"_ZN12_GLOBAL__N_14spinEl", "(anonymous namespace)::spin"},
		{"_ZL4spinl", "spin"},
		{"_Z4nameB5cxx11v", "name"},
		{"_ZZ4mainENKUliE0_clEi", "main::{lambda#2}::operator()"},
		{"_ZZNK1A1fEiENKUlvE_clEv", "A::f::{lambda#1}::operator()"},
		{"_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "std::operator<<"},
		{"_ZNK1AltERKS_", "A::operator<"},
		{"_ZNK1AcvPKcEv", "A::operator char const*"},
		{"_Znwm", "operator new"},
		{"_Zli3_kme", "operator\"\" _km"},
		{"_ZThn8_N1A3runEv", "non-virtual thunk to A::run"},
		{"_ZTW5cache", "TLS wrapper function for cache"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_short_name(names[i][0], names[i][1]);
}

TEST(rust_names_lose_hashes_and_arguments)
{
	static const char *const names[][2] = {
		{"_ZN4shop4cart5total17h0123456789abcdefE", "shop::cart::total"},
		{"_ZN4shop4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.77",
		 "shop::main::{{closure}}"},
		{"_ZN5alloc3vec16Vec$LT$T$C$A$GT$4push17h0123456789abcdefE",
		 "alloc::vec::Vec::push"},
		{"_ZN48_$LT$a..Box$LT$T$GT$$u20$as$u20$core..Future$GT$4poll17h0123456789abcdefE",
		 "<a::Box as core::Future>::poll"},
		{"_RNvNtCs1234_4shop4cart5total", "shop::cart::total"},
		{"_RNvCs4r2DG4qigq0_4shop8CFGraphs", "shop::CFGraphs"},
		{"_RINvCs1234_4shop4sortlEB2_", "shop::sort"},
		{"_RNvMCs1234_4shopINtB2_3BoxFEuE3get", "shop::Box::get"},
		{"_RNCNvCs1234_4shop4main0B3_", "shop::main::{closure#0}"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_short_name(names[i][0], names[i][1]);
}

static void repeat(struct writer *out, const char *text, size_t count)
{
	while (count--)
		writer_text(out, text);
}

/* Frees the name. */
static void assert_bounded(struct writer *name)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();

	writer_char(name, '\0');
	demangle(&out, name->buffer.items);
	assert_in_range(out.buffer.count, 1, 64 * KIB);
	writer_deinit(name);
}

/* Each of these takes years, or all the stack, unless it is guarded against. */
TEST(crafted_names_end)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	struct writer name = writer_to_memory();

	/* A pack expansion of types that each hold the one before twice. */
	writer_text(&name, "_Z1fIDp1AI1B");
	for (int i = 1; i < 70; i++)
		writer_printf(&name, "S0_IS%d_S%d_E", i, i);
	writer_text(&name, "EEvv");
	assert_bounded(&name);

	writer_text(&name, "_ZN1Acv");
	repeat(&name, "T_I", 100);
	writer_char(&name, 'i');
	repeat(&name, "E", 102);
	assert_bounded(&name);

	for (size_t depth = 1000; depth < 9000; depth += 3000) {
		writer_text(&name, "_Z1fI");
		repeat(&name, "P", depth);
		writer_text(&name, "iEvv");
		assert_bounded(&name);
	}

	/* Tuples that each hold the one before twice. */
	writer_text(&name, "_RINvC1a1fTuuE");
	for (int i = 0, previous = 8; i < 50; i++) {
		int high = (previous - 1) / 62, low = (previous - 1) % 62;

		previous = (int)name.buffer.count - 2;
		writer_printf(&name, "TB%c%c_B%c%c_E", digits[high], digits[low], digits[high],
			      digits[low]);
	}
	writer_char(&name, 'E');
	assert_bounded(&name);

	writer_text(&name, "_RNvMINvC1a1fFGzzzzzzzzzz_EuEu1g");
	assert_bounded(&name);
	writer_text(&name, "_RNvB_1a");
	assert_bounded(&name);
}

TEST(mutated_names_end)
{
	static const char *const seeds[] = {
		"_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc",
		"_ZZNK1A1fIDpT_EEiENKUlvE_cvPKcEv",
		"_RNvMCs1234_4shopINtB2_3BoxFG_RL0_eEuKj7_Eu6ab_cde",
		"_ZN5alloc3vec16Vec$LT$T$C$A$GT$4push17h0123456789abcdefE",
	};
	uint64_t seed = 1;

	for (int round = 0; round < 100000; round++) {
		struct writer name = writer_to_memory();

		writer_text(&name, seeds[round % ARRAY_SIZE(seeds)]);
		for (uint64_t edits = 1 + random_below(&seed, 3); edits--;) {
			const char *other = seeds[random_below(&seed, ARRAY_SIZE(seeds))];
			size_t at = 2 + random_below(&seed, name.buffer.count - 2);

			name.buffer.items[at] = other[random_below(&seed, strlen(other))];
		}
		assert_bounded(&name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(c_names_lose_only_what_compilers_add),
		cmocka_unit_test(cxx_names_keep_their_scopes),
		cmocka_unit_test(rust_names_lose_hashes_and_arguments),
		cmocka_unit_test(crafted_names_end),
		cmocka_unit_test(mutated_names_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
