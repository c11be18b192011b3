"""The manual's examples, for tests that run them."""

from markdown_it import MarkdownIt

from tests.helpers.data import ROOT


def blocks(page, language):
    """The page's fenced blocks in that language, in order."""
    tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))
    found = [token.content for token in tokens if token.type == "fence" and token.info.split()[:1] == [language]]
    assert found, f"{page} has no {language} example"
    return found
