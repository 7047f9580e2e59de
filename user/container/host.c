#include "container/host.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

/* podman's list of containers takes about 600 bytes for each. */
#define FILE_LIMIT (8 * MIB)
/* Jansson takes up to 250 bytes for a value that the text spells in three. */
#define VALUES_LIMIT (512 * 1024)
#define CATALOGS_LIMIT 64
#define ENTRIES_LIMIT 65536
/* Two changes within one tick of the file system's clock leave the same time stamp. */
#define SETTLING_NS (20 * NS_PER_MS)

static void catalog_clear(struct catalog *catalog)
{
	map_for_each(entry, &catalog->entries)
		free(entry->value);
	map_deinit(&catalog->entries);
}

static bool drop_catalog(void *catalog, void *context __attribute__((unused)))
{
	catalog_clear(catalog);
	free(catalog);
	return true;
}

int host_init(struct host *host, const char *root_path)
{
	*host = (struct host){.root = -1};
	if (strcmp(root_path, "/") == 0)
		return 0;
	host->root = open_at(AT_FDCWD, root_path, O_PATH | O_DIRECTORY);
	return MIN(host->root, 0);
}

void host_deinit(struct host *host)
{
	map_remove_if(&host->catalogs, drop_catalog, NULL);
	map_deinit(&host->catalogs);
	close_fd(&host->root);
}

DIR *host_open_directory(const struct host *host, const char *path)
{
	AUTO_CLOSE int place = resolve_in_root(host->root, path);

	return directory_from(place < 0 ? place : open_at(place, ".", O_RDONLY | O_DIRECTORY));
}

const char *directory_next(DIR *directory)
{
	const struct dirent *entry;

	while (directory && (entry = readdir(directory))) {
		if (entry->d_name[0] != '.')
			return entry->d_name;
	}
	return NULL;
}

bool host_stat(const struct host *host, const char *path, struct stat *status)
{
	AUTO_CLOSE int place = resolve_in_root(host->root, path);

	return place >= 0 && fstat(place, status) == 0;
}

static char *read_text(const struct host *host, const char *path, uid_t owner, size_t *size)
{
	AUTO_CLOSE int fd = open_regular_in_root(host->root, path);
	struct stat status;
	char *text;

	if (fd < 0 || fstat(fd, &status) || (uint64_t)status.st_size > FILE_LIMIT ||
	    (owner && status.st_uid != owner))
		return NULL;
	return read_to_end(fd, FILE_LIMIT, &text, size) ? NULL : text;
}

/* Each value but the outermost follows one of these marks. Those within strings count too. */
static bool has_too_many_values(const char *text, size_t size)
{
	size_t marks = 0;

	for (size_t i = 0; i < size; i++)
		marks += text[i] == '{' || text[i] == '[' || text[i] == ',';
	return marks > VALUES_LIMIT;
}

json_t *host_read_json_counted(const struct host *host, const char *path, uid_t owner,
			       uint64_t *bytes)
{
	size_t size = 0;
	AUTO_FREE char *text = read_text(host, path, owner, &size);

	*bytes += size;
	if (!text || has_too_many_values(text, size))
		return NULL;
	/* An unlimited rlimit is 2^64 - 1, which Jansson refuses as an integer. */
	return json_loadb(text, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}

json_t *host_read_json(const struct host *host, const char *path, uid_t owner)
{
	return host_read_json_counted(host, path, owner, &(uint64_t){0});
}

/* Not getpwuid(): under another root it would answer for ours, and it may ask the network. */
bool host_find_home(const struct host *host, uid_t user, char *home, size_t capacity)
{
	AUTO_FREE char *text = read_text(host, "/etc/passwd", 0, NULL);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *fields[6];

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&line, ":");
		if (fields[2] && fields[5] && strtoul(fields[2], NULL, 10) == user)
			return (size_t)snprintf(home, capacity, "%s", fields[5]) < capacity;
	}
	return false;
}

uint64_t ns_since_change(const struct stat *status)
{
	uint64_t changed = status->st_ctim.tv_sec * NS_PER_S + status->st_ctim.tv_nsec;
	uint64_t now = clock_ns(CLOCK_REALTIME);

	/* A file server's clock may be a little ahead of ours. */
	return now > changed ? now - changed : changed - now;
}

static bool is_current(const struct catalog *catalog, uid_t owner, const struct stat *now)
{
	const struct stat *then = &catalog->status;

	return catalog->settled && !catalog->unfinished && catalog->owner == owner &&
	       then->st_ino == now->st_ino && then->st_size == now->st_size &&
	       then->st_ctim.tv_sec == now->st_ctim.tv_sec &&
	       then->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

static struct catalog *catalog_for(struct host *host, const char *path)
{
	uint64_t key = hash_bytes(path, strlen(path));
	struct catalog *catalog = map_get(&host->catalogs, key);

	if (catalog)
		return catalog;
	if (host->catalogs.count >= CATALOGS_LIMIT)
		map_remove_if(&host->catalogs, drop_catalog, NULL);
	catalog = calloc(1, sizeof(*catalog));
	if (catalog && map_put(&host->catalogs, key, catalog) == 0)
		return catalog;
	free(catalog);
	return NULL;
}

const struct catalog *host_catalog(struct host *host, const char *path, uid_t owner,
				   catalog_fill_fn *fill)
{
	struct stat status;
	struct catalog *catalog = host_stat(host, path, &status) ? catalog_for(host, path) : NULL;

	if (!catalog || is_current(catalog, owner, &status))
		return catalog;
	catalog_clear(catalog);
	*catalog = (struct catalog){path, owner, .status = status,
				    .settled = ns_since_change(&status) > SETTLING_NS};
	fill(host, catalog);
	catalog->path = NULL;
	return catalog;
}

/* An entry is its key and its value, each terminated. */
void catalog_add(struct catalog *catalog, const char *key, size_t key_length, const char *value)
{
	uint64_t hash = hash_bytes(key, key_length);
	char *entry;

	if (catalog->entries.count >= ENTRIES_LIMIT || key_length >= PATH_MAX ||
	    map_get(&catalog->entries, hash) ||
	    asprintf(&entry, "%.*s%c%.*s", (int)key_length, key, 0, NAME_MAX, value) < 0)
		return;
	if (map_put(&catalog->entries, hash, entry))
		free(entry);
}

const char *catalog_get(const struct catalog *catalog, const char *key, size_t key_length)
{
	const char *entry =
		catalog ? map_get(&catalog->entries, hash_bytes(key, key_length)) : NULL;

	if (!entry || strlen(entry) != key_length || memcmp(entry, key, key_length) != 0)
		return NULL;
	return entry + key_length + 1;
}
