"""The links in the documentation lead somewhere, and the source files that it names exist."""

import re
from collections import Counter

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
SOURCE_FOLDERS = "bpf docs examples mk packaging scripts tests user vmlinux".split()
# A path with a part in capitals, such as user/runtime/NAME/, is a pattern and is not looked up.
SOURCE_PATH = re.compile(rf"(?<![\w./-])(?:{'|'.join(SOURCE_FOLDERS)})/[\w./*-]*")
PLACEHOLDER = re.compile(r"(?<![A-Za-z])[A-Z]{2,}(?![A-Za-z])")
CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.M | re.S)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def headings(page):
    """Pairs of a heading's hashes and its text."""
    return re.findall(r"^(#+) (.*)", CODE_BLOCK.sub("", page.read_text()), re.M)


def anchors(page):
    """The anchors that GitHub gives the page's headings. It numbers those that repeat."""
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()) for _, text in headings(page))
    return {
        name.replace(" ", "-") + (f"-{n}" if n else "")
        for name, count in counts.items()
        for n in range(count)
    }


def broken_links(page):
    prose = re.sub(r"`[^`]*`", "", CODE_BLOCK.sub("", page.read_text()))
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def missing_paths(page):
    paths = {path.rstrip("./") for path in SOURCE_PATH.findall(page.read_text())}
    return sorted(p for p in paths if not PLACEHOLDER.search(p) and not any(ROOT.glob(p)))


@each_page
def test_links_lead_to_files_and_headings(page):
    assert broken_links(page) == []


@each_page
def test_source_paths_exist(page):
    assert missing_paths(page) == []


@each_page
def test_a_page_has_one_title(page):
    assert [level for level, _ in headings(page)].count("#") == 1


def test_mistakes_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `--title`\n## Twice\n## Twice\n```sh\n# comment\n```\n"
        "[good](#a---title) [good](page.md#twice-1) [good](https://example.com/x)\n"
        "[bad](#comment) [bad](page.md#twice-2) [bad\nand wrapped](gone.md)\n"
        "`user/include/backdraft.h`, docs/*.md, `user/NAME/x.c`, /sys/fs/bpf/x and user/gone.c.\n"
    )
    assert broken_links(page) == ["#comment", "page.md#twice-2", "gone.md"]
    assert missing_paths(page) == ["user/gone.c"]
