"""PHP-FPM behind nginx, serving Debian's DokuWiki from a root of its own."""

import contextlib
import os
import shutil
import socket
import stat
import subprocess
import urllib.request

from .build import scratch_dir
from .phps import MODES, debian_root
from .process import wait_for

VERSIONS = {"bookworm": "8.2", "trixie": "8.4"}
EXTENSIONS = ("ctype", "iconv", "tokenizer", "dom", "xml")
PAGES = (
    "id=wiki:syntax&purge=true",
    "id=wiki:dokuwiki",
    "do=search&q=wiki",
    "id=wiki:syntax&do=edit",
    "do=index",
)

POOL = """
[global]
error_log = /tmp/fpm.log
[www]
listen = /tmp/fpm.socket
pm = static
pm.max_children = 2
pm.max_requests = {requests}
"""

NGINX = """
daemon off;
master_process off;
user root;
pid /tmp/nginx.pid;
events {{}}
http {{
    access_log off;
    server {{
        listen 127.0.0.1:{port};
        root /usr/share/dokuwiki;
        location / {{
            include /etc/nginx/fastcgi.conf;
            fastcgi_pass unix:/tmp/fpm.socket;
        }}
    }}
}}
"""


def _make_root(suite):
    packages = [f"php{VERSIONS[suite]}-{part}" for part in ("fpm", "xml")]
    root = scratch_dir() / "root"
    subprocess.run(
        ["cp", "-a", debian_root(suite, "dokuwiki", "nginx", *packages), root], check=True
    )
    for directory in ("tmp", "dev", "var/lib/nginx", "var/log/nginx"):
        (root / directory).mkdir(parents=True, exist_ok=True)
    os.mknod(root / "dev/null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    (root / "etc/passwd").write_text("root:x:0:0::/:\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/dokuwiki/local.php").write_text("<?php $conf['updatecheck'] = 0;\n")
    return root


@contextlib.contextmanager
def _running(*argv):
    with subprocess.Popen(argv) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def wiki(suite, mode, requests_per_worker):
    """Yields the pid of FPM's master, and a function that asks for each of some pages."""
    root = _make_root(suite)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (root / "pool.conf").write_text(POOL.format(requests=requests_per_worker))
    (root / "nginx.conf").write_text(NGINX.format(port=port))
    options = [*MODES[mode], "zend_extension=opcache", *(f"extension={it}" for it in EXTENSIONS)]
    (root / "php.ini").write_text("\n".join([*options, "session.save_path=/tmp\n"]))
    fpm = (f"/usr/sbin/php-fpm{VERSIONS[suite]}", "-FR", "-c", "/php.ini", "-y", "/pool.conf")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def browse():
        for page in PAGES:
            with opener.open(f"http://127.0.0.1:{port}/doku.php?{page}") as response:
                text = response.read()
                assert b"</html>" in text and b"dokuwiki__content" in text, text[-500:]

    with (
        _running("chroot", root, *fpm) as master,
        _running("chroot", root, "/usr/sbin/nginx", "-c", "/nginx.conf"),
    ):
        ready = (root / "tmp/fpm.socket", root / "tmp/nginx.pid")
        wait_for(lambda: all(path.exists() for path in ready), "FPM and nginx")
        yield master.pid, browse
    shutil.rmtree(root)
