"""The manual's commands run as written, and its links resolve."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "configs/README.md"])


def read_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    text = re.sub(r"(?s)```.*?```", "", page.read_text())
    headings = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_commands_run(cli, page):
    for directory in ("configs", "sample_data"):
        shutil.copytree(ROOT / directory, directory)
    results = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.S):
        if language == "yaml" and (match := re.match(r"# (\S+\.yaml)\n", block)):
            Path(match[1]).write_text(block)
        for command in re.findall(r"(?m)(?:^|&& )rfann (.*)", block) if language == "sh" else ():
            results.append(cli(shlex.split(command, comments=True)))
    assert results


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve_to_files_and_headings(page):
    text = re.sub(r"(?s)(`+).*?\1", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in read_anchors(target), f"{path}#{anchor}"
