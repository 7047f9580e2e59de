#include "capture/memory/returns.h"

#include "base/map.h"
#include "base/vec.h"
#include "unwind/code.h"

#define INSTRUCTIONS_MAX 4096

size_t find_returns(struct elf_file *file, uint64_t entry, uint64_t *returns, size_t capacity)
{
	CLEANUP(map_deinit) struct map visited = {0};
	AUTO_VEC VEC(uint64_t) pending = {0};
	size_t count = 0;
	int err = vec_push(&pending, entry);

	while (!err && pending.count && count < capacity && visited.count < INSTRUCTIONS_MAX) {
		uint64_t address = pending.items[--pending.count];

		if (!address || map_get(&visited, address))
			continue;

		struct code_flow flow = code_flow_at(file, address);

		if (flow.returns)
			returns[count++] = address;
		err = map_put(&visited, address, file) ?: vec_push(&pending, flow.target)
								?: vec_push(&pending, flow.next);
	}
	return count;
}
