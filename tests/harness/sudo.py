"""The real sudo, for a user who exists only in a mount namespace of the run."""

import pytest

from .build import require, scratch_dir

UID, GID, EXTRA_GID = 54321, 54322, 54323
DEFAULTS = "Defaults !pam_acct_mgmt, !pam_session, !pam_setcred, !syslog, !fqdn\n"
ALLOWED = "caller ALL=(ALL) NOPASSWD:SETENV: ALL\n"


def as_sudoer(rules=ALLOWED):
    """What to put before a command, to run it as that user, whose sudoers file has `rules`."""
    require("sudo", "unshare", "setpriv")
    if "NoNewPrivs:\t1" in open("/proc/self/status").read():
        pytest.skip("sudo cannot work under no_new_privs")
    files = {
        "passwd": f"root:x:0:0::/root:/bin/sh\ncaller:x:{UID}:{GID}::/home/caller:/bin/sh\n",
        "group": f"root:x:0:\ncaller:x:{GID}:\nextra:x:{EXTRA_GID}:caller\n",
        "sudoers": DEFAULTS + rules,
    }
    etc = scratch_dir()
    for name, content in files.items():
        (etc / name).write_text(content)
        (etc / name).chmod(0o440 if name == "sudoers" else 0o644)
    mounts = "".join(f"mount --bind {etc / name} /etc/{name} && " for name in files)
    argv = ["unshare", "-m", "sh", "-c", mounts + 'exec "$@"', "-"]
    return argv + ["setpriv", f"--reuid={UID}", f"--regid={GID}", "--init-groups"]
