"""The examples in the README and in docs/."""

import re
from typing import NamedTuple

from tb import ROOT

PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))]
_COMMAND = re.compile(r"(python|make|pip|cd|vivado) ")
_MARK = re.compile(r"# .*needs (a board|Vivado)")


class Example(NamedTuple):
    """A shell command or a block of Python. One that is `marked` needs a board or Vivado."""

    language: str
    text: str

    @property
    def marked(self):
        return bool(_MARK.search(self.text))


def examples(page):
    """Those of one page, in order."""
    text = re.sub(r" \\\n +", " ", (ROOT / page).read_text(encoding="utf-8"))
    for language, block, indented in re.findall(r"^```(\w*)\n(.*?)^```|^    ([^\n]*)", text, re.M | re.S):
        if language == "python":
            yield Example(language, block)
        else:
            lines = block.splitlines() if language == "sh" else filter(_COMMAND.match, [indented])
            yield from (Example("sh", line) for line in lines)
