"""The agent's settings, as far as `--check` goes: nothing is sampled, and nothing listens."""

import random
import re

import pytest
from harness import ROOT, backdraft

SECRET = "c2VjcmV0LXNlY3JldC1zZWNyZXQ="
EXAMPLE = ROOT / "examples/agent.conf"


@pytest.fixture
def check(tmp_path):
    def run(text, *flags):
        path = tmp_path / "agent.conf"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return backdraft("agent", "--check", "--config", path, *flags)

    return run


@pytest.fixture
def token(tmp_path):
    path = tmp_path / "token"
    path.write_text(SECRET + "\n")
    return path


def uncommented_example(token):
    text = re.sub(r"(?m)^#(?=[a-z])", "", EXAMPLE.read_text())
    return re.sub(r"/etc/backdraft/\S+", str(token), text)


def test_the_example_is_right_with_and_without_its_comment_marks(check, token):
    for text in (EXAMPLE.read_text(), uncommented_example(token)):
        result = check(text)
        assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "window=1m",
        "\twindow =  '1m'  # a remark\r\n\r\n",
        "\ufeffwindow = 1m\n",
        "no-dwarf\nall = false\n",
        "no-dwarf = FALSE\nno-dwarf = Yes\nno-dwarf = off\n",
        "window\u00a0=\u00a01m\u00a0\n",
    ],
)
def test_spellings(check, text):
    assert check(text).returncode == 0


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("windw = 1m", "did you mean 'window'"),
        ("window = soon", "window: "),
        ("window =", "window needs a value"),
        ("window 1m", "NAME = VALUE"),
        ("no-dwarf = maybe", "true or false"),
        ("listen = 7071", "HOST:PORT"),
        ("listen = 127.0.0.1:70000", "HOST:PORT"),
        ("trigger = cpu>lots", "trigger: "),
        ("snapshot-ending = .gif", "no format"),
        ("push = ftp://127.0.0.1", "push: "),
        ("push-label = nothing", "push-label: "),
        ("config = other.conf", "unknown name"),
        ("window = 1m\0", "not text"),
        ("comm = \u201cweb\u201d", "curly quotes"),
        ('comm = ["web", "db"]', "cannot be a list"),
        ("comm = web ; the front", "a comment begins with #"),
        ("; a remark", "a comment begins with #"),
        ('comm = "web', "does not end with one"),
    ],
)
def test_a_bad_line_is_named(check, line, complaint):
    result = check(f"# first\n\n{line}\nfrequency = 10\n")
    assert result.returncode == 2
    assert "agent.conf:3: " in result.stderr and complaint in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "text", [SECRET, f"token = {SECRET}", f"push = otlp+http://me:{SECRET}@127.0.0.1:4318"]
)
def test_a_misplaced_secret_is_not_repeated(check, text):
    result = check(text)
    assert result.returncode == 2 and SECRET[:8] not in result.stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_line_counts_whatever_ends_it(check, ending):
    text = ending.join(["# spans", "window = 10s", "last = 20s"])
    assert "must fit in --window" in check(text).stderr


def test_quotes_keep_a_comment_mark(check):
    assert "'1m # or so'" in check('window = "1m # or so" # a remark').stderr


def test_utf16_is_named(check, token):
    assert "UTF-16" in check("window = 1m\n".encode("utf-16")).stderr
    token.write_text(SECRET, "utf-16")
    assert "UTF-16" in check("", "--token-file", token).stderr


@pytest.mark.parametrize("content", [f"\ufeff{SECRET}\r\n", f"\n  {SECRET} \n\n"])
def test_a_token_may_have_what_an_editor_puts_around_it(check, token, content):
    token.write_bytes(content.encode())
    assert check("", "--token-file", token).returncode == 0


def test_flags_win_over_the_file(check):
    assert "must fit in --window" in check("window = 10s\nlast = 20s").stderr
    assert check("window = 10s\nlast = 20s", "--window", "30s").returncode == 0


@pytest.mark.parametrize("address", ["0.0.0.0:7071", ":7071", "[::]:7071", "192.0.2.1:7071"])
def test_other_addresses_need_a_token(check, token, address):
    refusal = check(f"listen = {address}")
    assert refusal.returncode == 2 and "--token-file" in refusal.stderr
    assert check(f"listen = {address}", "--token-file", token).returncode == 0


@pytest.mark.parametrize("address", ["127.0.0.1:1", "127.8.9.10:0", "[::1]:7071", "localhost:7071"])
def test_loopback_needs_none(check, address):
    assert check(f"listen = {address}").returncode == 0


@pytest.mark.parametrize("content", ["", "\n", "brief", f"{SECRET} {SECRET}", SECRET * 100])
def test_a_poor_token_is_refused(check, token, content):
    token.write_text(content)
    result = check("", "--token-file", token)
    assert result.returncode == 2 and str(token) in result.stderr
    assert SECRET not in result.stderr and "brief" not in result.stderr


def test_a_damaged_file_is_taken_or_refused_in_one_line(check, token):
    dice = random.Random(6)
    # Without `listen`, whose damaged value would be looked up as a name.
    lines = re.findall(r"(?m)^(?!listen)[a-z].*\n", uncommented_example(token))
    for _ in range(40):
        text = bytearray("".join(lines).encode())
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(text))
            text[at : at + dice.randint(0, 8)] = dice.randbytes(dice.randint(0, 3))
        result = check(bytes(text))
        assert (result.returncode, result.stderr.count("\n")) in ((0, 0), (2, 1)), text
