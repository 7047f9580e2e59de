#include "collector/tasks/resolver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/util.h"

#define COPY_TEXT(to, from) snprintf(to, sizeof(to), "%.*s", (int)sizeof(from) - 1, from)

struct resolver {
	pthread_mutex_t lock; /* held during a call */
	bd_resolver_fn *resolve;
	void *context;
	atomic_bool closed;
	atomic_uint owners;
};

struct resolver *resolver_create(bd_resolver_fn *resolve, void *context)
{
	struct resolver *resolver = malloc(sizeof(*resolver));

	if (resolver) {
		*resolver = (struct resolver){.resolve = resolve, .context = context, .owners = 1};
		pthread_mutex_init(&resolver->lock, NULL);
	}
	return resolver;
}

struct resolver *resolver_share(struct resolver *resolver)
{
	if (resolver)
		resolver->owners++;
	return resolver;
}

void resolver_release(struct resolver *resolver)
{
	if (!resolver || --resolver->owners)
		return;
	pthread_mutex_destroy(&resolver->lock);
	free(resolver);
}

void resolver_close(struct resolver *resolver)
{
	if (!resolver)
		return;
	resolver->closed = true;
	pthread_mutex_lock(&resolver->lock);
	pthread_mutex_unlock(&resolver->lock);
	resolver_release(resolver);
}

enum bd_resolution resolver_ask(struct resolver *resolver, const char *cgroup_path,
				struct container_labels *labels)
{
	enum bd_resolution answer = BD_RESOLVE_DECLINED;

	if (!resolver)
		return answer;

	struct bd_container container = {.size = sizeof(container)};

	COPY_TEXT(container.id, labels->id);
	COPY_TEXT(container.name, labels->name);
	COPY_TEXT(container.pod, labels->pod);
	COPY_TEXT(container.pod_namespace, labels->pod_namespace);
	pthread_mutex_lock(&resolver->lock);
	if (!resolver->closed)
		answer = resolver->resolve(resolver->context, cgroup_path, &container);
	pthread_mutex_unlock(&resolver->lock);
	if (answer == BD_RESOLVED) {
		COPY_TEXT(labels->id, container.id);
		COPY_TEXT(labels->name, container.name);
		COPY_TEXT(labels->pod, container.pod);
		COPY_TEXT(labels->pod_namespace, container.pod_namespace);
	}
	return answer;
}
