"""Each link between the docs names a file that exists, and a heading in it."""

import re
from functools import cache

from tests.docs.reader import ROOT


@cache
def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_resolves_and_every_page_is_linked():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    broken, linked = [], {ROOT / "README.md"}
    for page in pages:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            linked |= {target} - {page}
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []
    assert set(pages) - linked == set()
