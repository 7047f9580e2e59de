#include "support/test.h"

#include <bpf/btf.h>

#include "capture/bpf/kernel_types.h"

static const char *name_of(const struct btf *btf, uint32_t offset)
{
	return btf__name_by_offset(btf, offset);
}

/* All that a relocation can ask of a type. NOLINTNEXTLINE(misc-no-recursion) */
static void assert_same_layout(const struct btf *whole, int whole_id, const struct btf *part,
			       int part_id)
{
	const struct btf_type *a = btf__type_by_id(whole, btf__resolve_type(whole, whole_id));
	const struct btf_type *b = btf__type_by_id(part, btf__resolve_type(part, part_id));

	assert_int_equal(a->info, b->info);
	assert_string_equal(name_of(whole, a->name_off), name_of(part, b->name_off));
	assert_int_equal(btf__resolve_size(whole, whole_id), btf__resolve_size(part, part_id));
	if (btf_is_array(a))
		assert_same_layout(whole, (int)btf_array(a)->type, part, (int)btf_array(b)->type);
	for (int i = 0; btf_is_enum(a) && i < btf_vlen(a); i++)
		assert_int_equal(btf_enum(a)[i].val, btf_enum(b)[i].val);
	for (int i = 0; btf_is_composite(a) && i < btf_vlen(a); i++) {
		const struct btf_member *x = &btf_members(a)[i], *y = &btf_members(b)[i];

		assert_string_equal(name_of(whole, x->name_off), name_of(part, y->name_off));
		assert_int_equal(x->offset, y->offset);
		assert_same_layout(whole, (int)x->type, part, (int)y->type);
	}
}

TEST(the_running_kernels_layouts_are_kept)
{
	static const char *const names[] = {"task_struct", "mm_struct", "inode", "cgroup"};
	struct btf *kernel = btf__parse_raw("/sys/kernel/btf/vmlinux"), *programs, *chosen;

	if (!kernel) {
		print_message("this kernel has no BTF\n");
		skip();
	}
	programs = btf__new_empty();
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		btf__add_struct(programs, names[i], 0);
	chosen = kernel_types_select(kernel, programs);
	assert_non_null(chosen);
	assert_true(btf__type_cnt(chosen) < btf__type_cnt(kernel) / 10);
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		assert_same_layout(
			kernel, btf__find_by_name_kind(kernel, names[i], BTF_KIND_STRUCT), chosen,
			btf__find_by_name_kind(chosen, names[i], BTF_KIND_STRUCT));
	btf__free(chosen);
	btf__free(programs);
	btf__free(kernel);
}

TEST(every_namesake_is_kept_and_nothing_behind_a_member)
{
	struct btf *kernel = btf__new_empty(), *programs = btf__new_empty(), *chosen;
	int pointer = btf__add_ptr(kernel, btf__add_struct(kernel, "far", 0)), twins = 0;

	btf__add_struct(kernel, "twin", 0);
	btf__add_struct(kernel, "twin_brother", 0);
	btf__add_struct(kernel, "twin", 8);
	btf__add_field(kernel, "link", pointer, 0, 0);
	btf__add_struct(programs, "twin___before_6_7", 0);
	btf__add_struct(programs, "absent", 0);
	chosen = kernel_types_select(kernel, programs);
	for (uint32_t id = 1; id < btf__type_cnt(chosen); id++)
		twins += !strcmp(name_of(chosen, btf__type_by_id(chosen, id)->name_off), "twin");
	assert_int_equal(twins, 2);
	assert_true(btf__find_by_name(chosen, "far") < 0);
	assert_true(btf__find_by_name(chosen, "twin_brother") < 0);
	btf__free(chosen);
	btf__free(programs);
	btf__free(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_running_kernels_layouts_are_kept),
		cmocka_unit_test(every_namesake_is_kept_and_nothing_behind_a_member),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
