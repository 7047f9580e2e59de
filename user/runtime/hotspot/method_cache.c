#include "runtime/hotspot/method_cache.h"

struct java_method *method_cache_find(struct method_cache *cache, struct vm *vm, uint64_t address)
{
	struct java_method *known = map_get(&cache->by_address, address);

	if (known && known->seen_in == cache->turn)
		return known;

	struct java_method *found = method_read(vm, address);

	if (!found)
		return NULL;
	if (known && method_is_same(known, found)) {
		method_release(found);
		known->seen_in = cache->turn;
		return known;
	}
	method_release(map_remove(&cache->by_address, address));
	found->seen_in = cache->turn;
	if (vm_check(vm, map_put(&cache->by_address, address, found)))
		return found;
	method_release(found);
	return NULL;
}

static bool drop_unshared(void *value, void *unused)
{
	struct java_method *method = value;

	(void)unused;
	if (method->users > 1)
		return false;
	method_release(method);
	return true;
}

size_t method_cache_prune(struct method_cache *cache)
{
	size_t bytes = 0;

	map_remove_if(&cache->by_address, drop_unshared, NULL);
	map_for_each(entry, &cache->by_address)
		bytes += ((const struct java_method *)entry->value)->bytes;
	return bytes;
}

void method_cache_deinit(struct method_cache *cache)
{
	map_for_each(entry, &cache->by_address)
		method_release(entry->value);
	map_deinit(&cache->by_address);
}
