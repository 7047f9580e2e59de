#include "symbol/symbolizer.h"

#include "symbol/answer.h"
#include "symbol/function_table.h"
#include "symbol/plt.h"
#include "symbol/vdso.h"

struct symbolizer {
	struct elf_file *binary;
	struct function_table functions;
	struct plt plt;
	struct answer answer;
};

int symbolizer_create(struct elf_file *file, const struct symbol_search *search,
		      struct symbolizer **symbolizer)
{
	struct symbolizer *created = calloc(1, sizeof(*created));
	int err;

	if (!created) {
		elf_file_close(file);
		return -ENOMEM;
	}
	created->binary = file;
	created->answer = answer_empty();
	plt_init(&created->plt, file);
	err = function_table_add(&created->functions, file, SHT_SYMTAB);
	if (err == -ENOENT)
		err = function_table_add(&created->functions, file, SHT_DYNSYM);
	if (err == -ENOMEM) {
		symbolizer_destroy(created);
		return err;
	}
	if (err && err != -ENOENT)
		log_warning(search->log, "%s: its symbol table is damaged", search->path);
	function_table_finish(&created->functions);
	*symbolizer = created;
	return 0;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	answer_deinit(&symbolizer->answer);
	plt_deinit(&symbolizer->plt);
	function_table_deinit(&symbolizer->functions);
	elf_file_close(symbolizer->binary);
	free(symbolizer);
}

static int find_stub(struct symbolizer *symbolizer, uint64_t address)
{
	const struct function_symbol *resolver;
	struct plt_target target;
	int err = plt_find(&symbolizer->plt, address, &target);

	if (err)
		return err;
	if (!target.name) {
		resolver = function_table_find(&symbolizer->functions, symbolizer->binary,
					       target.resolver);
		if (!resolver || resolver->start != target.resolver)
			return -ENOENT;
		target.name = resolver->name;
	}
	answer_add(&symbolizer->answer, target.name, SPELLING_STUB, NULL, 0);
	return 0;
}

static int find_function(struct symbolizer *symbolizer, uint64_t address)
{
	const struct function_symbol *function =
		function_table_find(&symbolizer->functions, symbolizer->binary, address);

	if (!function)
		function = vdso_find_entry(&symbolizer->functions, symbolizer->binary, address);
	if (function)
		answer_add(&symbolizer->answer, function->name, SPELLING_LINKER, NULL, 0);
	return 0;
}

int symbolizer_find(struct symbolizer *symbolizer, uint64_t address,
		    const struct source_line **lines)
{
	int err;

	answer_clear(&symbolizer->answer);
	err = plt_contains(&symbolizer->plt, address) ? find_stub(symbolizer, address)
						      : find_function(symbolizer, address);
	return err == -ENOMEM ? err : answer_finish(&symbolizer->answer, lines);
}

size_t symbolizer_memory(const struct symbolizer *symbolizer)
{
	const struct function_table *table = &symbolizer->functions;

	return sizeof(*symbolizer) + table->string_bytes + plt_memory(&symbolizer->plt) +
	       table->functions.capacity * sizeof(*table->functions.items);
}
