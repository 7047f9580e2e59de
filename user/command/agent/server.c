#include "command/agent/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include "command/common/message.h"

#define HEADER_BYTES_MAX (16 * KIB)
/* Held clients are counted apart, so there is always room for the routes that answer at once. */
#define CLIENTS_MAX 64
/* A scraper keeps one request waiting for each container. */
#define HELD_MAX 512
/* Of the held, those whose profiles of the past are being made. */
#define EXPORTS_MAX 16
/* A client that has taken none of its answer for this long gives way where room is needed. */
#define STALLED_MS 1000
#define UNREAD_BYTES_MAX (256 * MIB)
/* Left to itself, the kernel would hold megabytes for each client, past these limits. */
#define SEND_BUFFER_BYTES (256 * KIB)
#define READ_SECONDS 10
#define EXPORT_SECONDS 120
#define WRITE_SECONDS 60
#define PLAIN_TEXT "text/plain; charset=utf-8"

static const struct {
	int code;
	const char *phrase, *name;
} refusals[REFUSAL_KINDS] = {
	[REFUSE_BAD_REQUEST] = {400, "Bad Request", "bad_request"},
	[REFUSE_NO_TOKEN] = {401, "Unauthorized", "token"},
	[REFUSE_HOST] = {403, "Forbidden", "host"},
	[REFUSE_USER] = {403, "Forbidden", "user"},
	[REFUSE_NO_ROUTE] = {404, "Not Found", "no_route"},
	[REFUSE_METHOD] = {405, "Method Not Allowed", "method"},
	[REFUSE_SLOW_CLIENT] = {408, "Request Timeout", "slow_client"},
	[REFUSE_NO_TARGET] = {410, "Gone", "no_target"},
	[REFUSE_BUSY] = {429, "Too Many Requests", "busy"},
	[REFUSE_FAILED] = {500, "Internal Server Error", "failed"},
	[REFUSE_UNAVAILABLE] = {503, "Service Unavailable", "unavailable"},
	[REFUSE_SLOW_EXPORT] = {504, "Gateway Timeout", "slow_export"},
};

const char *refusal_name(enum refusal refusal)
{
	return refusals[refusal].name;
}

static int socket_of(const struct client *client)
{
	return bufferevent_getfd(evhttp_connection_get_bufferevent(client->connection));
}

static void let_go(struct client *client)
{
	struct client **holder = TAKE(client->holder);

	if (client->input)
		event_free(TAKE(client->input));
	if (holder) {
		*holder = NULL;
		client->on_gone(holder);
	}
}

static void client_destroy(struct client *client)
{
	struct server *server = client->server;

	let_go(client);
	/* libevent leaves an unanswered request to us when its connection breaks. */
	if (client->request && !evhttp_request_get_connection(client->request))
		evhttp_request_free(client->request);
	if (client->stream)
		bufferevent_decref(client->stream);
	server->client_count--;
	server->held_count -= client->was_held;
	server->body_bytes -= client->body_bytes;
	TAILQ_REMOVE(&server->clients, client, link);
	event_free(client->deadline);
	free(client);
}

static void on_close(struct evhttp_connection *connection __attribute__((unused)), void *client)
{
	client_destroy(client);
}

void client_add_header(struct client *client, const char *name, const char *format, ...)
{
	char value[256];

	FORMAT_ARGUMENTS(value, format);
	evhttp_add_header(evhttp_request_get_output_headers(client->request), name, value);
}

static void reply(struct client *client, int code, const char *phrase, const char *type)
{
	struct evbuffer *body = evhttp_request_get_output_buffer(client->request);

	if (evhttp_request_get_command(client->request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(body, evbuffer_get_length(body));
	client_add_header(client, "Content-Type", "%s", type);
	client_add_header(client, "Connection", "close");
	client_add_header(client, "Cache-Control", "no-store");
	client_add_header(client, "X-Content-Type-Options", "nosniff");
	client_add_header(client, "X-Frame-Options", "DENY");
	client_add_header(client, "Cross-Origin-Resource-Policy", "same-origin");
	/* libevent would grant an HTTP/1.0 client's request to keep the connection. */
	evhttp_clear_headers(evhttp_request_get_input_headers(client->request));
	let_go(client);
	client->answered_at = now_ns();
	timer_set(client->deadline, WRITE_SECONDS * NS_PER_S);
	evhttp_send_reply(TAKE(client->request), code, phrase, NULL);
}

void client_refuse(struct client *client, enum refusal refusal, const char *format, ...)
{
	char clean[1024];

	FORMAT_CLEAN(clean, format);
	evbuffer_add_printf(evhttp_request_get_output_buffer(client->request), "%s\n", clean);
	if (refusal == REFUSE_BUSY)
		client_add_header(client, "Retry-After", "5");
	/* `go tool pprof` shows the body of a refusal only with this. */
	client_add_header(client, "X-Go-Pprof", "1");
	client->server->refused[refusal]++;
	reply(client, refusals[refusal].code, refusals[refusal].phrase, PLAIN_TEXT);
}

void client_answer(struct client *client, const char *type, const void *body, size_t size)
{
	if (size && evbuffer_add(evhttp_request_get_output_buffer(client->request), body, size)) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return;
	}
	client->server->answered++;
	reply(client, HTTP_OK, "OK", type);
}

/* Without a request libevent cannot reply, so the refusal goes straight to the socket. */
static void hang_up(struct client *client, enum refusal refusal, const char *why)
{
	int fd = socket_of(client);

	if (!client->answered_at)
		dprintf(fd, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nConnection: close\r\n\r\n%s\n",
			refusals[refusal].code, refusals[refusal].phrase, PLAIN_TEXT, why);
	client->server->refused[refusal]++;
	evhttp_connection_free(client->connection);
}

static bool has_stalled(const struct client *client)
{
	struct tcp_info info = {0};
	socklen_t size = sizeof(info);

	/* The time since the last data also runs while a client waits for its answer. */
	return client->body_bytes && now_ns() > client->answered_at + STALLED_MS * NS_PER_MS &&
	       !getsockopt(socket_of(client), IPPROTO_TCP, TCP_INFO, &info, &size) &&
	       info.tcpi_last_data_sent >= STALLED_MS;
}

static bool may_be_gone(const struct client *client)
{
	return (client->has_shut_down && !client->answered_at) || has_stalled(client);
}

/* Sends away the oldest client that `must_go` accepts. False if there is none. */
static bool make_room(struct server *server, bool (*must_go)(const struct client *))
{
	struct client *client;

	TAILQ_FOREACH(client, &server->clients, link) {
		if (must_go(client)) {
			hang_up(client, REFUSE_SLOW_CLIENT, "another client needed the room");
			return true;
		}
	}
	return false;
}

void client_answer_file(struct client *client, const char *type, int fd)
{
	struct evbuffer *body = evhttp_request_get_output_buffer(client->request);
	struct server *server = client->server;
	AUTO_CLOSE int file = fd;
	struct stat status = {0};

	fstat(file, &status);
	while (server->body_bytes && server->body_bytes + status.st_size > UNREAD_BYTES_MAX) {
		if (make_room(server, has_stalled))
			continue;
		client_refuse(client, REFUSE_BUSY, "other clients have yet to read their profiles");
		return;
	}
	if (status.st_size && evbuffer_add_file(body, take_fd(&file), 0, status.st_size)) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return;
	}
	client->body_bytes = status.st_size;
	server->body_bytes += client->body_bytes;
	client_answer(client, type, NULL, 0);
}

/* libevent does not read while a request is being served, and so would not see the client go. */
static void on_input(int fd, short what __attribute__((unused)), void *argument)
{
	struct client *client = argument;
	char unwanted[4 * KIB];
	ssize_t size = recv(fd, unwanted, sizeof(unwanted), MSG_DONTWAIT);
	uid_t owner;

	if (size > 0 || (size < 0 && errno == EAGAIN))
		return;
	/* A client such as `nc -N` ends its sending and reads on. We detect only a local one. */
	if (size == 0 && !peer_owner(fd, &owner)) {
		client->has_shut_down = true;
		event_del(client->input);
	} else {
		evhttp_connection_free(client->connection);
	}
}

static unsigned int count_exports(const struct server *server)
{
	const struct client *client;
	unsigned int count = 0;

	TAILQ_FOREACH(client, &server->clients, link)
		count += client->holder && !client->waits_for_span;
	return count;
}

bool client_hold(struct client *client, struct client **holder, uint64_t wait_ns,
		 client_gone_fn *on_gone)
{
	struct server *server = client->server;
	bool too_many_exports = !wait_ns && count_exports(server) >= EXPORTS_MAX;

	if (too_many_exports ||
	    (server->held_count >= HELD_MAX && !make_room(server, may_be_gone))) {
		client_refuse(client, REFUSE_BUSY,
			      "%d requests for profiles are under way, which is the limit",
			      too_many_exports ? EXPORTS_MAX : HELD_MAX);
		return false;
	}
	client->input =
		event_new(server->base, socket_of(client), EV_READ | EV_PERSIST, on_input, client);
	if (!client->input || event_add(client->input, NULL)) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return false;
	}
	server->held_count++;
	client->was_held = true;
	client->waits_for_span = wait_ns;
	client->holder = holder;
	client->on_gone = on_gone;
	*holder = client;
	timer_set(client->deadline, wait_ns + EXPORT_SECONDS * NS_PER_S);
	return true;
}

static struct client *oldest_silent_client(struct server *server)
{
	struct client *client;

	TAILQ_FOREACH(client, &server->clients, link)
		if (client->connection && !client->request && !client->answered_at)
			return client;
	return NULL;
}

/* libevent 2.1 does not report a new connection, but passes it to the stream's callbacks. */
static void admit(struct client *client)
{
	struct server *server = client->server;
	void *connection = NULL;

	bufferevent_getcb(client->stream, NULL, NULL, NULL, &connection);
	bufferevent_decref(TAKE(client->stream));
	if (!connection) {
		client_destroy(client);
		return;
	}
	client->connection = connection;
	evhttp_connection_set_closecb(connection, on_close, client);
	timer_set(client->deadline, READ_SECONDS * NS_PER_S);
	/* Whoever has been silent for longest makes room, so idle connections lock no one out. */
	if (server->client_count - server->held_count > CLIENTS_MAX)
		hang_up(oldest_silent_client(server), REFUSE_BUSY, "too many connections");
}

static void on_deadline(int fd __attribute__((unused)), short what __attribute__((unused)),
			void *argument)
{
	struct client *client = argument;

	if (client->stream)
		admit(client);
	else if (client->request)
		client_refuse(client, REFUSE_SLOW_EXPORT,
			      "the profile was not ready after %d s: ask for a shorter span",
			      EXPORT_SECONDS);
	else
		hang_up(client, REFUSE_SLOW_CLIENT, "the request did not arrive in time");
}

static struct bufferevent *on_accept(struct event_base *base, void *argument)
{
	struct server *server = argument;
	struct client *client = calloc(1, sizeof(*client));

	if (!client)
		return NULL;
	client->server = server;
	client->deadline = evtimer_new(base, on_deadline, client);
	if (client->deadline)
		client->stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	if (!client->stream) {
		if (client->deadline)
			event_free(client->deadline);
		free(client);
		return NULL;
	}
	bufferevent_incref(client->stream);
	/* Otherwise libevent buffers whatever a client sends while it is being answered. */
	bufferevent_setwatermark(client->stream, EV_READ, 0, 2 * HEADER_BYTES_MAX);
	TAILQ_INSERT_TAIL(&server->clients, client, link);
	server->client_count++;
	event_active(client->deadline, EV_TIMEOUT, 0);
	return client->stream;
}

static void dispatch(struct server *server, struct client *client)
{
	struct evhttp_request *request = client->request;
	const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
	const struct route *route = server->routes;
	const struct access *access = server->access;
	struct bd_error why;

	while (route->path && strcmp(route->path, path) != 0)
		route++;
	client->is_unauthorized = route->audience != AUDIENCE_ANYONE && !access->token_file &&
				  access_check_owner(access, socket_of(client), &why);
	if (!access_allows_host(access, evhttp_find_header(headers, "Host"))) {
		client_refuse(client, REFUSE_HOST,
			      "the Host header does not name this agent: use its address, or give "
			      "the agent --allow-host NAME");
	} else if (client->is_unauthorized && route->audience == AUDIENCE_ADMITTED) {
		client_refuse(client, REFUSE_USER, "%s", why.message);
	} else if (access->token_file && route->audience != AUDIENCE_ANYONE &&
		   !access_allows_credentials(access,
					      evhttp_find_header(headers, "Authorization"))) {
		client_add_header(client, "WWW-Authenticate", "Basic realm=\"backdraft\"");
		client_refuse(client, REFUSE_NO_TOKEN,
			      "the token is missing or wrong: send it as a bearer token, or as the "
			      "password of any user");
	} else if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
		client_add_header(client, "Allow", "GET, HEAD");
		client_refuse(client, REFUSE_METHOD, "only GET and HEAD are served");
	} else if (!route->path) {
		client_refuse(client, REFUSE_NO_ROUTE,
			      "there are /, /snapshot, /debug/pprof/profile, /diff, /values, "
			      "/overview, /targets, /metrics and /healthz");
	} else {
		route->serve(client, server->context);
	}
}

static void on_request(struct evhttp_request *request, void *argument)
{
	struct server *server = argument;
	struct client *client;

	TAILQ_FOREACH(client, &server->clients, link) {
		if (client->connection == evhttp_request_get_connection(request)) {
			client->request = request;
			dispatch(server, client);
			return;
		}
	}
	evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
}

int server_init(struct server *server, struct event_base *base, const struct route *routes,
		void *context, struct bd_error *error)
{
	*server = (struct server){.base = base, .routes = routes, .context = context};
	TAILQ_INIT(&server->clients);
	server->http = evhttp_new(server->base);
	if (!server->http)
		return fail_no_memory(error);
	evhttp_set_max_headers_size(server->http, HEADER_BYTES_MAX);
	evhttp_set_max_body_size(server->http, 0);
	evhttp_set_allowed_methods(server->http, UINT16_MAX);
	evhttp_set_bevcb(server->http, on_accept, server);
	evhttp_set_gencb(server->http, on_request, server);
	return 0;
}

void server_deinit(struct server *server)
{
	if (server->http)
		evhttp_free(TAKE(server->http));
	for (struct client *client = TAILQ_FIRST(&server->clients), *next; client; client = next) {
		next = TAILQ_NEXT(client, link);
		client_destroy(client);
	}
}

int server_prepare(const struct server *server, const struct access *access, int *fd,
		   struct bd_error *error)
{
	const struct address *address = &access->listen;
	AUTO_CLOSE int made = -1;
	const int yes = 1, buffer = SEND_BUFFER_BYTES;

	*fd = -1;
	if (server->listener && !memcmp(&server->asked.socket, &address->socket, address->length))
		return 0;
	made = socket(address->socket.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (made < 0 || setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) ||
	    setsockopt(made, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer)) ||
	    bind(made, (const struct sockaddr *)&address->socket, address->length) ||
	    listen(made, HELD_MAX)) {
		int code = last_errno();

		return fail(error, code, "cannot listen on %s: %s; --listen chooses the address",
			    address_show(address).text, errno_text(code));
	}
	*fd = take_fd(&made);
	return 0;
}

void server_stop_listening(struct server *server)
{
	if (server->listener)
		evhttp_del_accept_socket(server->http, TAKE(server->listener));
	/* They came by the old address, and must not be judged by the rules of a new one. */
	for (struct client *client; (client = oldest_silent_client(server));)
		hang_up(client, REFUSE_UNAVAILABLE, "the agent no longer listens here");
}

void server_switch(struct server *server, const struct access *access, int fd)
{
	struct address bound = access->listen; /* they differ for port 0 */

	server->access = access;
	if (fd < 0)
		return;
	server_stop_listening(server);
	server->asked = access->listen;
	getsockname(fd, (struct sockaddr *)&bound.socket, &bound.length);
	server->listener = evhttp_accept_socket_with_handle(server->http, fd);
	if (!server->listener) {
		print_error("cannot accept connections: out of memory");
		close(fd);
		return;
	}
	print_notice("serving http://%s/", address_show(&bound).text);
}
