/* Checks a container or pod target against what is running, and suggests others. */
#include <stdio.h>

#include "base/error.h"
#include "base/strings.h"
#include "container/path.h"
#include "container/running.h"

/* What an error's message leaves for them. */
#define CANDIDATES_BYTES 280

struct candidates {
	struct strings seen;
	char text[CANDIDATES_BYTES];
	size_t left_out;
};

bool container_target_selects(enum bd_target_kind kind, const char *pattern,
			      const struct container_labels *labels)
{
	if (kind == BD_TARGET_POD)
		return pod_matches(pattern, labels->pod_namespace, labels->pod);
	return (*labels->id || *labels->name) &&
	       container_matches(pattern, labels->id, labels->name);
}

/* What a user would type to select it; "" if it is in no pod and a pod is wanted. */
static void spell(enum bd_target_kind kind, const struct container_labels *labels, char *text,
		  size_t capacity)
{
	if (kind == BD_TARGET_POD)
		snprintf(text, capacity, "%s%s%s", labels->pod_namespace, *labels->pod ? "/" : "",
			 labels->pod);
	else if (*labels->name)
		snprintf(text, capacity, "%s", labels->name);
	else
		snprintf(text, capacity, "%.*s", CONTAINER_SHORT_ID_DIGITS, labels->id);
}

static void add_candidate(struct candidates *candidates, const char *name)
{
	size_t known = strings_count(&candidates->seen), used = strlen(candidates->text);
	size_t room = sizeof(candidates->text) - used;

	if (strings_intern(&candidates->seen, name) < (int)known)
		return;
	if (strlen(name) + strlen(", ") < room)
		snprintf(candidates->text + used, room, "%s%s", used ? ", " : "", name);
	else
		candidates->left_out++;
}

/* Not all may fit, so those that begin as the pattern does go first. */
static void gather(struct candidates *candidates, const struct running_containers *running,
		   enum bd_target_kind kind, const char *pattern)
{
	char name[512];

	for (int shared = (int)MIN(strlen(pattern), 16); shared >= 0; shared--) {
		vec_for_each(container, &running->all) {
			spell(kind, &container->labels, name, sizeof(name));
			if (strncasecmp(name, pattern, shared) == 0 ||
			    strncasecmp(container->labels.pod, pattern, shared) == 0)
				add_candidate(candidates, name);
		}
	}
}

static void explain(const struct running_containers *running, enum bd_target_kind kind,
		    const char *pattern, bool is_glob, struct bd_error *error)
{
	const char *noun = kind == BD_TARGET_POD ? "pod" : "container";
	const char *yet = is_glob ? " yet" : "";
	struct candidates candidates = {0};
	char more[80] = "";

	gather(&candidates, running, kind, pattern);
	strings_deinit(&candidates.seen);
	if (candidates.left_out)
		snprintf(more, sizeof(more), " and %zu more (see `backdraft list containers`)",
			 candidates.left_out);
	if (*candidates.text || *more)
		error_format(error, -ENOENT, "no %s matches '%.100s'%s; running now: %s%s", noun,
			     pattern, yet, candidates.text, more);
	else
		error_format(error, -ENOENT,
			     "no %s matches '%.100s'%s, and none is running; from inside a "
			     "container, mount the host's / and name it with --host-root",
			     noun, pattern, yet);
}

int container_target_check(struct container_names *names, enum bd_target_kind kind,
			   const char *pattern, struct bd_error *error)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts = {0};
	CLEANUP(running_containers_deinit) struct running_containers running = {0};
	bool is_glob = strpbrk(pattern, "*?[");
	int err = cgroup_mounts_init(&mounts, error)
			  ?: running_containers_init(&running, &mounts, names, error);

	if (err)
		return err;
	vec_for_each(container, &running.all) {
		if (container_target_selects(kind, pattern, &container->labels))
			return 0;
	}
	explain(&running, kind, pattern, is_glob, error);
	return is_glob ? 1 : -ENOENT;
}
