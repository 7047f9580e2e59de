"""Drives the agent's pushing code with made-up profiles, through tests/drivers/pusher.c."""

from .build import BUILD, scratch_dir
from .process import Background


class Pusher(Background):
    """A context manager. Keywords but `clock` are members of struct push_settings."""

    def __init__(self, *receivers, clock=None, **settings):
        self._directory, self._clock = scratch_dir(), clock
        prefix = clock.prefix if clock else ()
        with open(self._directory / "log", "w") as log:
            super().__init__(*prefix, BUILD / "tests/drivers/pusher", stderr=log, encoding="utf-8")
        self.configure(*receivers, **settings)

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.finish()
        finally:
            self.kill()

    def finish(self):
        self.process.stdin.close()
        assert self.wait() == 0, self.log()

    def ask(self, *words):
        self.send("\t".join(map(str, words)))
        answer = ""
        while (line := self.process.stdout.readline()) != ".\n":
            assert line, self.log()
            answer += line
        return answer

    def complaint(self, **settings):
        """Why the settings are refused; empty if they were taken."""
        lists = {k: v if isinstance(v, list) else [v] for k, v in settings.items()}
        return self.ask("configure", *(f"{k}={v}" for k, values in lists.items() for v in values))

    def configure(self, *receivers, **settings):
        settings = {"backoff_ns": 100_000, "timeout_ns": 100 * 10**9, **settings}
        assert self.complaint(urls=[receiver.url for receiver in receivers], **settings) == ""
        self.flush()

    def add(self, stack="main;work", count=1, pid=100, comm="app", container="", pod="", thread=()):
        """`thread` is the id and the name of another thread than the process's first."""
        self.ask("add", count, pid, comm, container, pod, stack, *thread)

    def advance(self, seconds):
        """Moves its clock on, and submits, which wakes the pushing thread."""
        self._clock.advance(seconds)
        self.submit()

    def submit(self):
        """Returns a file that holds the same profile as folded text, until the next call."""
        assert self.ask("submit", self._directory / "folded") == ""
        return self._directory / "folded"

    def flush(self, seconds=100):
        return self.ask("flush", round(seconds * 1000)) == "1\n"

    def deliver(self, count=None):
        """Submits, with `count` more samples, and waits until all is sent or given up."""
        if count:
            self.add(count=count)
        folded = self.submit()
        assert self.flush()
        return folded

    def counts(self, receiver, *series):
        return receiver.counts(self.ask("metrics"), *series)

    def fates(self, receiver):
        """{"sent", "queued" or a cause: samples}, at one instant."""
        metrics = self.ask("metrics")
        fates = receiver.counts(metrics, "dropped_samples_total", "cause")
        fates["sent"] = receiver.counts(metrics, "sent_samples_total")
        fates["queued"] = receiver.counts(metrics, "queued_samples")
        return dict(+fates)

    def log(self):
        return (self._directory / "log").read_text()
