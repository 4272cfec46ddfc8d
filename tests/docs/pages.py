"""Reads the manual as a reader does: its blocks in order, its inline code and its links."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from ruamel.yaml import YAML

CHECKOUT = Path(__file__).resolve().parents[2]
SHELLS = ("sh", "console")


@dataclass
class Command:
    line: str
    # Words of its output, from a line of comment below it.
    says: str = ""


@dataclass
class Block:
    language: str
    text: str
    # From "Save this as `NAME`" in the paragraph before it.
    filename: str | None

    @property
    def is_workflow(self):
        return self.language == "yaml" and "\njobs:" in self.text

    @property
    def commands(self):
        if self.is_workflow:
            jobs = YAML(typ="safe").load(self.text)["jobs"].values()
            return [Command(step["run"]) for job in jobs for step in job["steps"] if "run" in step]
        found = []
        for line in self.text.replace("\\\n", "").splitlines() if self.language in SHELLS else ():
            if line.startswith("# "):
                found[-1].says = line.removeprefix("# ")
            elif line:
                found.append(Command(re.sub(r"\s+# .*", "", line)))
        return found


class Page:
    def __init__(self, path):
        self.path, self.blocks, self.inline_code, self.links, self.anchors = path, [], [], [], set()
        paragraph, tokens = "", MarkdownIt().enable("table").parse(path.read_text())
        for before, token in zip([None, *tokens], tokens, strict=False):
            if token.type == "fence":
                saved = re.search(r"Save\s+this\s+as\s+`(.+?)`", paragraph)
                self.blocks.append(Block(token.info, token.content, saved and saved[1]))
                paragraph = ""
            elif token.type == "inline":
                paragraph = token.content
                self.inline_code += [one.content for one in token.children if one.type == "code_inline"]
                self.links += filter(
                    None, (one.attrGet("href") or one.attrGet("src") for one in token.children)
                )
                if before.type == "heading_open":
                    self.anchors.add(re.sub(r"[^\w -]", "", paragraph.lower()).replace(" ", "-"))

    @property
    def commands(self):
        return [command for block in self.blocks for command in block.commands]


def patched(source, diff):
    for hunk in diff.split("@@\n"):
        old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] == sign) for sign in "-+")
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


_FILES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/*.md"))]
PAGES = {path.name: Page(path) for path in _FILES}
