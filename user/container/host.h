/*
 * Reads container runtimes' files under the host's root. They hold secrets, and users write some
 * of them: none is logged, none may be large, and nothing but a regular file is opened.
 */
#pragma once

#include <jansson.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/map.h"
#include "base/util.h"

struct host {
	int root;	     /* negative for our own */
	struct map catalogs; /* by the hash of their path */
};

/* If `root_path` cannot be opened, the host may only be deinitialized. */
int host_init(struct host *host, const char *root_path);
void host_deinit(struct host *host);

/* These return NULL or false on any failure. An `owner` other than 0 must own the file. */
DIR *host_open_directory(const struct host *host, const char *path);
/* The next entry's name, passing over hidden ones. `directory` may be NULL. */
const char *directory_next(DIR *directory);
bool host_stat(const struct host *host, const char *path, struct stat *status);
json_t *host_read_json(const struct host *host, const char *path, uid_t owner);
/* The same, adding the size of what it has read to `bytes`. */
json_t *host_read_json_counted(const struct host *host, const char *path, uid_t owner,
			       uint64_t *bytes);
bool host_find_home(const struct host *host, uid_t user, char *home, size_t capacity);

/* NULL unless `object` is an object with a string under `key`. */
static inline const char *json_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* A cached table, made from one file or directory that lists many containers. */
struct catalog {
	const char *path;
	uid_t owner;
	bool unfinished; /* an entry is being written, so the table is made again at the next use */
	struct map entries;
	struct stat status;
	bool settled;
};

typedef void catalog_fill_fn(const struct host *host, struct catalog *catalog);

/*
 * Calls `fill` only if what is at `path` has changed. NULL if nothing is there. Valid until the
 * next call.
 */
const struct catalog *host_catalog(struct host *host, const char *path, uid_t owner,
				   catalog_fill_fn *fill);
/* Past a generous limit, and without memory, entries are left out. */
void catalog_add(struct catalog *catalog, const char *key, size_t key_length, const char *value);
/* `catalog` may be NULL. */
const char *catalog_get(const struct catalog *catalog, const char *key, size_t key_length);

uint64_t ns_since_change(const struct stat *status);
