#include "container/path.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "base/util.h"

#define SHORTEST_ID_PREFIX 3

/* One component of a path, between its neighbours. */
struct component {
	char parent[NAME_MAX + 1];
	char text[NAME_MAX + 1];
	const char *rest; /* "" or "/..." */
};

void label_fill_sized(char *field, size_t capacity, const char *text)
{
	if (text && !*field)
		text_clean(field, capacity, text, strlen(text));
}

static bool next_component(struct component *at)
{
	const char *start = at->rest + strspn(at->rest, "/");
	size_t length = strcspn(start, "/");

	memcpy(at->parent, at->text, sizeof(at->parent));
	snprintf(at->text, sizeof(at->text), "%.*s", (int)MIN(length, NAME_MAX), start);
	at->rest = start + length;
	return length;
}

static bool child_is(const struct component *at, const char *name)
{
	size_t length = strlen(name);

	return at->rest[0] == '/' && strcspn(at->rest + 1, "/") == length &&
	       strncmp(at->rest + 1, name, length) == 0;
}

/* Copies what lies between `prefix` and `suffix`, if `text` has both and something between. */
static bool between(const char *text, const char *prefix, const char *suffix, char *out)
{
	size_t length = strlen(text), ends = strlen(prefix) + strlen(suffix);

	if (length <= ends || !text_starts_with(text, prefix) || !text_ends_with(text, suffix))
		return false;
	snprintf(out, NAME_MAX + 1, "%.*s", (int)(length - ends), text + strlen(prefix));
	return true;
}

/* Monitors (crio-conmon-ID, libpod-conmon-ID) bear a container's id, but run outside it. */
static bool find_generated_id(const struct component *at, char *id)
{
	static const char *const prefixes[] = {
		"",	 "docker-", "nerdctl-", "cri-containerd-", "crio-",
		"crun-", "runc-",   "libpod-",	"libpod-payload-",
	};
	const char *colon = strrchr(at->text, ':');
	const char *unit = colon ? colon + 1 : at->text;

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if ((between(unit, prefixes[i], ".scope", id) ||
		     between(unit, prefixes[i], "", id)) &&
		    is_generated_id(id))
			return true;
	}
	return false;
}

static bool find_build_step(const struct component *at, char *id)
{
	return strcmp(at->parent, "buildkit") == 0 && strlen(at->text) == 25 &&
	       strspn(at->text, "0123456789abcdefghijklmnopqrstuvwxyz") == 25 &&
	       between(at->text, "", "", id);
}

static bool find_lxc_name(const struct component *at, char *name)
{
	if (strcmp(at->parent, "lxc") == 0 || strcmp(at->parent, "lxc.payload") == 0)
		return between(at->text, "", "", name);
	return between(at->text, "lxc.payload.", "", name);
}

/* systemd writes a byte that a unit's name cannot hold as \xNN. */
static void unescape_unit_name(char *name)
{
	char *out = name;

	for (const char *in = name; *in; in++) {
		if (in[0] == '\\' && in[1] == 'x' && isxdigit((unsigned char)in[2]) &&
		    isxdigit((unsigned char)in[3]) && !text_starts_with(in + 2, "00")) {
			*out++ = (char)strtol((char[]){in[2], in[3], '\0'}, NULL, 16);
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
}

static bool find_nspawn_name(const struct component *at, char *name)
{
	if (strcmp(at->parent, "machine.slice") != 0 || child_is(at, "supervisor"))
		return false;
	if (!between(at->text, "systemd-nspawn@", ".service", name) &&
	    !between(at->text, "machine-", ".scope", name) &&
	    !(child_is(at, "payload") && between(at->text, "", ".scope", name)))
		return false;
	unescape_unit_name(name);
	/* libvirt registers its virtual machines in the same way. */
	return !text_starts_with(name, "qemu-");
}

/* A uid with dashes, or with systemd's underscores for them, or a static pod's hash. */
static bool parse_pod_uid(const char *text, char *uid)
{
	static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
	bool is_hash = leading_hex_digits(text) == 32;
	size_t length = is_hash ? 32 : strlen(shape);

	for (size_t i = 0; i < length; i++) {
		bool dash = !is_hash && shape[i] == '-';

		if (dash ? text[i] != '-' && text[i] != '_' : !isxdigit((unsigned char)text[i]))
			return false;
		uid[i] = dash ? '-' : text[i];
	}
	uid[length] = '\0';
	return !text[length] || text_starts_with(text + length, ".slice");
}

static bool find_pod_uid(const struct component *at, char *uid)
{
	for (const char *pod = at->text; (pod = strstr(pod, "pod")); pod++) {
		if ((pod == at->text || pod[-1] == '-') && parse_pod_uid(pod + 3, uid))
			return true;
	}
	return false;
}

static void enter_container(struct container_labels *labels, const char *id, const char *name)
{
	labels->id[0] = labels->name[0] = '\0';
	label_fill(labels->id, id);
	label_fill(labels->name, name);
}

bool container_labels_from_path(const char *cgroup_path, struct container_labels *labels)
{
	struct component at = {.rest = cgroup_path};
	bool under_kubelet = false;
	char found[NAME_MAX + 1];

	*labels = (struct container_labels){0};
	/* Containers nest, and the innermost has the last word. */
	while (next_component(&at)) {
		under_kubelet |= strstr(at.text, "kubepods") != NULL;
		if (under_kubelet && find_pod_uid(&at, found)) {
			*labels = (struct container_labels){0};
			label_fill(labels->pod_uid, found);
		}
		if (find_generated_id(&at, found) || find_build_step(&at, found))
			enter_container(labels, found, NULL);
		else if (find_lxc_name(&at, found) || find_nspawn_name(&at, found))
			enter_container(labels, found, found);
	}
	return labels->id[0] || labels->pod_uid[0];
}

uid_t cgroup_path_delegate(const char *cgroup_path)
{
	struct component at = {.rest = cgroup_path};
	char number[NAME_MAX + 1];

	while (next_component(&at)) {
		uid_t uid = between(at.text, "user@", ".service", number)
				    ? (uid_t)strtoul(number, NULL, 10)
				    : 0;

		if (uid)
			return uid;
	}
	return 0;
}

static bool name_matches(const char *pattern, const char *name)
{
	return *name && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0);
}

bool container_matches(const char *pattern, const char *id, const char *name)
{
	/*
	 * Where the id is a name, as in LXC, "web" must not select "web2". Nor must "db" select the
	 * one container in 256 whose id happens to begin so.
	 */
	bool may_be_prefix = strlen(pattern) >= SHORTEST_ID_PREFIX && strcmp(id, name) != 0;

	if (strcmp(pattern, NO_CONTAINER) == 0)
		return !*id && !*name;
	if (may_be_prefix ? text_starts_with(id, pattern) : *id && strcmp(id, pattern) == 0)
		return true;
	return name_matches(pattern, *name ? name : id);
}

bool pod_matches(const char *pattern, const char *pod_namespace, const char *pod)
{
	char qualified[512];

	if (!*pod || !strchr(pattern, '/'))
		return name_matches(pattern, pod);
	snprintf(qualified, sizeof(qualified), "%s/%s", pod_namespace, pod);
	return name_matches(pattern, qualified);
}
