/* Finds the user who owns the other end of a local TCP connection, through sock_diag. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* -ENOENT if no process holds that end open. Other errors mean that the kernel cannot be asked. */
int peer_owner(int connection, uid_t *owner);

/* By the user database. */
bool user_is_in_group(uid_t user, gid_t group);
