/* Resolves paths without following a link that someone else has planted on the way. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/types.h>

/* An error that no lookup gives by itself. */
#define EUNTRUSTED EKEYREJECTED

/* As root, we trust root and the user who called sudo. If we are not root, we trust anyone. */
bool owner_is_trusted(uid_t owner);

/* An O_PATH descriptor, or a negative errno. An empty path is `directory` itself. */
int trusted_path_open(int directory, const char *path);
/* As mkdir(), but with a negative errno. */
int trusted_path_mkdir(const char *path, mode_t mode);
