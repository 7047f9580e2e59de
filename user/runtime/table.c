#include "runtime/table.h"

const struct runtime *const runtime_table[RUNTIMES_MAX + 1] = {
	&python_runtime, &php_runtime,	    &ruby_runtime,   &v8_runtime,  &hotspot_runtime,
	&beam_runtime,	 &dotnet_runtime,   &perl_runtime,   &lua_runtime, &deno_runtime,
	&bun_runtime,	 &perf_map_runtime, &labels_runtime,
};

unwind_rule_fn *runtime_embedded_code(struct elf_file *file)
{
	unwind_rule_fn *find_rule = NULL;

	for (size_t i = 0; runtime_table[i] && !find_rule; i++) {
		if (runtime_table[i]->embedded_code)
			find_rule = runtime_table[i]->embedded_code(file);
	}
	return find_rule;
}

bool runtime_appends_code(struct elf_file *file)
{
	for (size_t i = 0; runtime_table[i]; i++) {
		if (runtime_table[i]->appends_code && runtime_table[i]->appends_code(file))
			return true;
	}
	return false;
}
