#include "command/agent/access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/typed_text.h"
#include "command/common/caller.h"
#include "command/common/units.h"

#define DEFAULT_ADDRESS "127.0.0.1:7071"
#define TOKEN_LENGTH_MIN 16
#define SPACES " \t\r\n"

/* Copies the host of HOST[:PORT] or [HOST][:PORT]. Returns what follows it, or NULL. */
static const char *split_host(const char *text, char host[NI_MAXHOST])
{
	bool bracketed = *text == '[';
	size_t length = strcspn(text + bracketed, bracketed ? "]" : ":");
	const char *rest = text + bracketed + length;

	if (length >= NI_MAXHOST || (bracketed && !*rest))
		return NULL;
	snprintf(host, NI_MAXHOST, "%.*s", (int)length, text + bracketed);
	return rest + bracketed;
}

static int option_address(const char *text, void *field, struct bd_error *error)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
	struct address *address = field;
	const char *port = split_host(text, address->host);
	struct addrinfo *found;
	uint64_t number;

	if (!port || *port++ != ':' || parse_number(port, 0, UINT16_MAX, &number, NULL))
		return fail(error, -EINVAL, "'%s' is not HOST:PORT, such as %s or [::1]:7071", text,
			    DEFAULT_ADDRESS);

	int status = getaddrinfo(*address->host ? address->host : NULL, port, &hints, &found);

	if (status)
		return fail(error, -EINVAL, "cannot find '%s': %s", address->host,
			    gai_strerror(status));
	memset(&address->socket, 0, sizeof(address->socket));
	memcpy(&address->socket, found->ai_addr, found->ai_addrlen);
	address->length = found->ai_addrlen;
	freeaddrinfo(found);
	return 0;
}

static int option_allowed_group(const char *text, void *field, struct bd_error *error)
{
	const struct group *entry = getgrnam(text);
	uint64_t id = entry ? entry->gr_gid : 0;

	if (!entry && parse_number(text, 0, UINT32_MAX - 1, &id, NULL))
		return fail(error, -EINVAL, "there is no group called '%s'", text);
	*(struct allowed_group *)field = (struct allowed_group){true, (gid_t)id};
	return 0;
}

const struct cli_option access_options[] = {
	{"listen", 0, "HOST:PORT",
	 "where to serve (default " DEFAULT_ADDRESS "); any but a loopback address needs a token",
	 OPTION(address, struct access, listen)},
	{"token-file", 0, "FILE", "ask clients for the token that FILE holds",
	 OPTION(text, struct access, token_file)},
	{"allow-group", 0, "GROUP",
	 "without a token, serve its members too, and not only root and you",
	 OPTION(allowed_group, struct access, group)},
	{"allow-host", 0, "NAME", "a further name by which clients know the agent; may be repeated",
	 OPTION(text_list, struct access, hosts)},
	{0},
};

static bool is_loopback(const struct address *address)
{
	const struct sockaddr_in *v4 = (const void *)&address->socket;
	const struct sockaddr_in6 *v6 = (const void *)&address->socket;

	if (address->socket.ss_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
	return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static int read_token(struct access *access, struct bd_error *error)
{
	AUTO_FREE char *text = NULL;
	size_t size, length = 0;
	int err = read_file_at(AT_FDCWD, access->token_file, TOKEN_BYTES - 1, &text, &size);

	if (err)
		return fail(error, err, "cannot read the token in %s: %s", access->token_file,
			    errno_text(err));

	const char *word = typed_text_start(text);

	word += strspn(word, SPACES);
	while (isgraph((unsigned char)word[length]))
		length++;

	bool is_text = strlen(text) == size;
	bool is_one_word = !word[length + strspn(word + length, SPACES)];

	memcpy(access->token, word, length);
	explicit_bzero(text, size);
	if (!is_text)
		return fail(error, -EINVAL, "%s " TYPED_TEXT_REFUSAL, access->token_file);
	if (!is_one_word || length < TOKEN_LENGTH_MIN)
		return fail(error, -EINVAL,
			    "%s must hold one word of at least %d ASCII characters, and nothing "
			    "else: `openssl rand -hex 32` makes one",
			    access->token_file, TOKEN_LENGTH_MIN);
	return 0;
}

int access_settle(struct access *access, struct bd_error *error)
{
	int err =
		access->listen.length ? 0 : option_address(DEFAULT_ADDRESS, &access->listen, error);

	if (err)
		return err;
	if (access->token_file)
		return read_token(access, error);
	if (!is_loopback(&access->listen))
		return fail(error, -EACCES,
			    "other machines could reach %s and read every profile: give "
			    "--token-file, or listen on a loopback address",
			    address_show(&access->listen).text);
	return 0;
}

void access_deinit(struct access *access)
{
	explicit_bzero(access->token, sizeof(access->token));
	option_list_free(access->hosts);
}

/* DNS rebinding needs a name that a stranger controls, so any numeric address is safe. */
bool access_allows_host(const struct access *access, const char *host)
{
	char name[NI_MAXHOST], own[HOST_NAME_MAX + 1] = "";
	const char *port = host ? split_host(host, name) : NULL;
	struct in6_addr number;

	if (!port || !*name || port[strspn(port, ":0123456789")])
		return false;
	option_list_for_each(allowed, access->hosts)
		if (strcasecmp(name, *allowed) == 0)
			return true;
	gethostname(own, sizeof(own));
	return inet_pton(AF_INET, name, &number) == 1 || inet_pton(AF_INET6, name, &number) == 1 ||
	       strcasecmp(name, "localhost") == 0 || strcasecmp(name, own) == 0 ||
	       strcasecmp(name, access->listen.host) == 0;
}

/* Decodes up to the first character that is not a digit of base64. `out` is zeroed. */
static void decode_base64(const char *text, char *out, size_t capacity)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	unsigned int bits = 0, bit_count = 0;
	const char *digit;

	while (capacity > 1 && *text && (digit = strchr(digits, *text++))) {
		bits = bits << 6 | (unsigned int)(digit - digits);
		bit_count += 6;
		if (bit_count >= CHAR_BIT) {
			bit_count -= CHAR_BIT;
			*out++ = (char)(bits >> bit_count);
			capacity--;
		}
	}
}

/* Both are padded to one size, so the time taken tells neither the token nor its length. */
static bool is_token(const struct access *access, const char *offer)
{
	char padded[TOKEN_BYTES] = {0};
	volatile unsigned char difference = 0;

	memcpy(padded, offer, strnlen(offer, sizeof(padded)));
	for (size_t i = 0; i < sizeof(padded); i++)
		difference |= (unsigned char)(padded[i] ^ access->token[i]);
	return !difference;
}

static const char *after_scheme(const char *header, const char *scheme)
{
	size_t length = strlen(scheme);

	if (!header || strncasecmp(header, scheme, length) != 0 || header[length] != ' ')
		return NULL;
	return header + length + strspn(header + length, " ");
}

bool access_allows_credentials(const struct access *access, const char *authorization)
{
	const char *bearer = after_scheme(authorization, "Bearer");
	const char *basic = after_scheme(authorization, "Basic");
	char pair[2 * TOKEN_BYTES] = {0};

	if (!basic)
		return bearer && is_token(access, bearer);
	/* Browsers and `go tool pprof` can only send a password. */
	decode_base64(basic, pair, sizeof(pair));

	const char *colon = strchr(pair, ':');

	return colon && is_token(access, colon + 1);
}

/* By the user database. */
static bool user_is_in_group(uid_t user, gid_t group)
{
	AUTO_FREE gid_t *groups = calloc(NGROUPS_MAX, sizeof(*groups));
	struct passwd entry, *found = NULL;
	int count = NGROUPS_MAX;
	char texts[16 * KIB];

	if (!groups || getpwuid_r(user, &entry, texts, sizeof(texts), &found) || !found ||
	    getgrouplist(entry.pw_name, entry.pw_gid, groups, &count) < 0)
		return false;
	while (count--) {
		if (groups[count] == group)
			return true;
	}
	return false;
}

int access_check_owner(const struct access *access, int connection, struct bd_error *error)
{
	uid_t owner = 0;
	int err = peer_owner(connection, &owner);

	if (err == -ENOENT)
		return fail(error, -EACCES, "no process of this machine owns the connection");
	if (err)
		return fail(error, -EACCES,
			    "the agent cannot ask who owns the connection (%s): it needs netlink "
			    "sockets and the kernel's tcp_diag, or else --token-file",
			    errno_text(err));
	if (owner == 0 || owner == geteuid() || owner == caller_identify().uid ||
	    (access->group.is_given && user_is_in_group(owner, access->group.id)))
		return 0;
	return fail(error, -EACCES,
		    "user %u may not read profiles: ask as root, or give the agent --allow-group "
		    "with a group of yours, or --token-file",
		    owner);
}

struct address_text address_show(const struct address *address)
{
	char host[INET6_ADDRSTRLEN + 16] = "", port[8] = "";
	bool v6 = address->socket.ss_family == AF_INET6;
	struct address_text shown;

	getnameinfo((const struct sockaddr *)&address->socket, address->length, host, sizeof(host),
		    port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(shown.text, sizeof(shown.text), "%s%s%s:%s", v6 ? "[" : "", host, v6 ? "]" : "",
		 port);
	return shown;
}
