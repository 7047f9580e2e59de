#include "command/common/caller.h"

#include "base/util.h"
#include "command/common/units.h"

static bool id_from_environment(const char *name, uint64_t *id)
{
	const char *text = getenv(name);

	/* The highest id means "leave unchanged" to setresuid() and chown(). */
	return text && parse_number(text, 0, UINT32_MAX - 1, id, NULL) == 0;
}

struct caller caller_identify(void)
{
	uint64_t uid, gid;

	if (getuid() == 0 && id_from_environment("SUDO_UID", &uid) &&
	    id_from_environment("SUDO_GID", &gid) && uid != 0)
		return (struct caller){(uid_t)uid, (gid_t)gid, true};
	return (struct caller){getuid(), getgid(), false};
}
