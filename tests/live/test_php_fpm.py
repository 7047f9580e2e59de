"""A real application under PHP-FPM, which is attached to while it serves."""

import pytest
from harness import Recorder
from harness.languages import assert_quality, longer
from harness.php_fpm import wiki

pytestmark = [longer, pytest.mark.statistical, pytest.mark.timeout(300)]


# A worker that is replaced after one request has touched the least of opcache's memory.
@pytest.mark.parametrize(
    "suite, mode, requests_per_worker",
    [
        ("bookworm", "plain", 0),
        ("bookworm", "opcache", 1),
        ("bookworm", "tracing", 0),
        ("trixie", "tracing", 1),
        ("trixie", "function", 0),
    ],
)
def test_dokuwiki_has_whole_stacks_and_named_frames(suite, mode, requests_per_worker):
    with wiki(suite, mode, requests_per_worker) as (master, browse):
        with open(f"/proc/{master}/task/{master}/children") as children:
            pids = [master, *children.read().split()]
        with Recorder("-F", 4999, *(word for pid in pids for word in ("-p", pid))) as recorder:
            recorder.wait_until_sampling()
            for _ in range(6):
                browse()
            run = recorder.stop()
    print(assert_quality(run.stacks, samples=1000))
    in_php = run.stacks.where(lambda stack: any(name.endswith("_[j]") for name in stack.frames))
    # The rest is in handlers that run at the end of a request.
    assert in_php.share(lambda stack: "{main} (doku.php)_[j]" in stack.frames) >= 0.97
