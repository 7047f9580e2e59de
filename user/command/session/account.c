#include "command/session/account.h"

#include <grp.h>
#include <pwd.h>

#include "base/error.h"
#include "command/common/caller.h"
#include "command/common/units.h"

/* `entry` may be NULL: containers often run under ids that /etc/passwd does not have. */
static void fill(struct account *account, uid_t uid, gid_t gid, const struct passwd *entry)
{
	*account = (struct account){.differs = true, .uid = uid, .gid = gid, .is_listed = entry};
	if (entry)
		snprintf(account->name, sizeof(account->name), "%s", entry->pw_name);
	else
		snprintf(account->name, sizeof(account->name), "%u", uid);
	snprintf(account->home, sizeof(account->home), "%s", entry ? entry->pw_dir : "/");
	snprintf(account->shell, sizeof(account->shell), "%s",
		 entry && *entry->pw_shell ? entry->pw_shell : "/bin/sh");
}

int account_find(const char *user, struct account *account, struct bd_error *error)
{
	struct caller caller = caller_identify();
	const struct passwd *entry = user ? getpwnam(user) : NULL;
	uint64_t uid = entry ? entry->pw_uid : 0;

	*account = (struct account){0};
	if (!user) {
		if (caller.through_sudo)
			fill(account, caller.uid, caller.gid, getpwuid(caller.uid));
		return 0;
	}
	if (!entry && parse_number(user, 0, UINT32_MAX - 1, &uid, NULL))
		return fail(error, -ENOENT,
			    "there is no user '%s': give --user a name that `getent passwd` lists, "
			    "or a number",
			    user);
	if (uid == geteuid())
		return 0;
	entry = entry ?: getpwuid((uid_t)uid);
	fill(account, (uid_t)uid, entry ? entry->pw_gid : (gid_t)uid, entry);
	return 0;
}

static int enter_environment(const struct account *account)
{
	/* They would tell the command that it runs under sudo, which is no longer so. */
	static const char *const stale[] = {"SUDO_UID",	 "SUDO_GID",	 "SUDO_USER",
					    "SUDO_HOME", "SUDO_COMMAND", "MAIL"};

	for (size_t i = 0; i < ARRAY_SIZE(stale); i++)
		unsetenv(stale[i]);
	return setenv("HOME", account->home, 1) || setenv("USER", account->name, 1) ||
	       setenv("LOGNAME", account->name, 1) || setenv("SHELL", account->shell, 1);
}

int account_enter(const struct account *account, struct bd_error *error)
{
	uid_t uid = account->uid;
	gid_t gid = account->gid;

	if (!account->differs)
		return 0;
	if ((account->is_listed ? initgroups(account->name, gid) : setgroups(1, &gid)) != 0 ||
	    setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0)
		return fail(error, last_errno(),
			    "cannot run the command as user %s: %s; only root can change users, so "
			    "use sudo",
			    account->name, errno_text(-errno));
	return enter_environment(account) ? fail_no_memory(error) : 0;
}
