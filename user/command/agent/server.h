/*
 * The agent's HTTP server: connections, their limits and deadlines, and the checks of access.
 * A connection carries one request. Everything here runs on the event loop's thread.
 */
#pragma once

#include <event2/event.h>
#include <event2/http.h>
#include <sys/queue.h>

#include "command/agent/access.h"

enum refusal {
	REFUSE_BAD_REQUEST,
	REFUSE_NO_TOKEN,
	REFUSE_HOST,
	REFUSE_USER,
	REFUSE_NO_ROUTE,
	REFUSE_METHOD,
	REFUSE_SLOW_CLIENT,
	REFUSE_NO_TARGET,
	REFUSE_BUSY,
	REFUSE_FAILED,
	REFUSE_UNAVAILABLE,
	REFUSE_SLOW_EXPORT,
	REFUSAL_KINDS,
};

/* A word for metrics. */
const char *refusal_name(enum refusal refusal);

struct client;

/* Called once `*holder` has become NULL. */
typedef void client_gone_fn(struct client **holder);

struct client {
	TAILQ_ENTRY(client) link;
	struct server *server;
	struct bufferevent *stream; /* held until the connection is known */
	struct evhttp_connection *connection;
	struct evhttp_request *request; /* from its arrival until it is answered */
	struct event *deadline;
	struct client **holder; /* see client_hold() */
	client_gone_fn *on_gone;
	struct event *input; /* while it is held */
	bool was_held, waits_for_span;
	bool has_shut_down;   /* the client has stopped sending, but may still be reading */
	bool is_unauthorized; /* it is on an open route, and may be shown no names */
	uint64_t body_bytes, answered_at; /* 0 until it is answered */
};

enum audience {
	AUDIENCE_ADMITTED,
	AUDIENCE_LOCAL, /* any user, unless there is a token */
	AUDIENCE_ANYONE,
};

struct route {
	const char *path; /* NULL ends a table */
	/* Answers, refuses or holds the client. */
	void (*serve)(struct client *client, void *context);
	enum audience audience;
};

struct server {
	struct event_base *base;
	const struct route *routes;
	void *context;

	const struct access *access;
	struct evhttp *http;
	struct evhttp_bound_socket *listener;
	struct address asked;
	TAILQ_HEAD(, client) clients; /* oldest first */
	unsigned int client_count, held_count;
	uint64_t body_bytes; /* waiting for clients to read them */
	uint64_t answered, refused[REFUSAL_KINDS];
};

int server_init(struct server *server, struct event_base *base, const struct route *routes,
		void *context, struct bd_error *error);
void server_deinit(struct server *server);

/* A listening socket for `access` in `*fd`; or -1, where the server has that address already. */
int server_prepare(const struct server *server, const struct access *access, int *fd,
		   struct bd_error *error);
/* Takes that socket over. `access` is kept, not copied. */
void server_switch(struct server *server, const struct access *access, int fd);
void server_stop_listening(struct server *server);

void client_add_header(struct client *client, const char *name, const char *format, ...)
	PRINTF_LIKE(3);
/* After any of these three, the caller must not use the client again. */
void client_answer(struct client *client, const char *type, const void *body, size_t size);
/* Takes `fd` over, and sends the whole file. */
void client_answer_file(struct client *client, const char *type, int fd);
void client_refuse(struct client *client, enum refusal refusal, const char *format, ...)
	PRINTF_LIKE(3);

/*
 * Keeps the client waiting for an answer that is begun after `wait_ns`. `*holder` is the client
 * until it is answered or gone, and then NULL. False if there are too many, and it was refused.
 */
bool client_hold(struct client *client, struct client **holder, uint64_t wait_ns,
		 client_gone_fn *on_gone);

static inline void timer_set(struct event *timer, uint64_t ns)
{
	const struct timeval delay = {(time_t)(ns / NS_PER_S),
				      (suseconds_t)(ns % NS_PER_S / NS_PER_US)};

	event_add(timer, &delay);
}
