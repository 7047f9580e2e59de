/*
 * Decides who may talk to the agent. That depends on the address that it listens on, on the Host
 * header, and on either a token or the user who owns the connection.
 */
#pragma once

#include <netdb.h>

#include "command/common/options.h"

#define TOKEN_BYTES 512

struct address {
	struct sockaddr_storage socket;
	socklen_t length; /* 0 if none was given */
	char host[NI_MAXHOST];
};

/* The option parser fills it from `access_options`, and access_settle() adds the token. */
struct access {
	struct address listen;
	const char *token_file;
	const char *const *hosts;
	struct allowed_group {
		bool is_given;
		gid_t id;
	} group;
	char token[TOKEN_BYTES]; /* padded with zeros; empty for none */
};

extern const struct cli_option access_options[];

/* Reads the token. Refuses to go without one on an address that other machines can reach. */
int access_settle(struct access *access, struct bd_error *error);
void access_deinit(struct access *access);

/* These check a header's value, which may be NULL. Credentials matter only with a token. */
bool access_allows_host(const struct access *access, const char *host);
bool access_allows_credentials(const struct access *access, const char *authorization);
/* For an agent without a token. Returns 0 if the connection's owner may read profiles. */
int access_check_owner(const struct access *access, int connection, struct bd_error *error);

/*
 * The user at the other end of a local TCP connection. -ENOENT if no process holds that end open.
 * Other errors mean that the kernel cannot be asked.
 */
int peer_owner(int connection, uid_t *owner);

struct address_text {
	char text[80];
};

/* 127.0.0.1:7071, or [::1]:7071 */
struct address_text address_show(const struct address *address);
