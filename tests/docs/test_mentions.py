"""Whatever the manual and `--help` name exists: commands, options, targets, scripts, files and links."""

import re
import shlex

import pytest
from typer.main import get_command

from farm.cli.app import app
from tests.docs import not_run
from tests.docs.pages import CHECKOUT, PAGES

FARM = get_command(app)
OWN_FOLDERS = r"(benchmarks|cases|dashboard|docker|docs|examples|farm|npu|opsnn|scripts|tests)/[\w./-]*"
# `farm`, also as the program or the service that compose runs.
FARM_LINE = r"(?:[A-Z_]+=\S+ )*(?:farm|docker compose exec (?:-T )?farm farm|docker compose run .*? cli) (.*)"

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


def options_of(command):
    return {"--help", *(name for one in command.params for name in (*one.opts, *one.secondary_opts))}


def options_in(words):
    return {word.partition("=")[0] for word in words if word.startswith("--")}


def check_farm(arguments, *, whole):
    """A mention in the text may leave out arguments, or have placeholders for them."""
    name, *words = shlex.split(arguments, comments=True)
    if name.startswith("--"):
        assert name in options_of(FARM)
        return
    assert options_in(words) <= options_of(FARM.commands[name]), arguments
    if whole:
        FARM.commands[name].make_context(name, words)


def check(line, *, whole):
    if found := re.fullmatch(FARM_LINE, line):
        check_farm(found[1], whole=whole)
    elif found := re.match(r"make ([\w-]+)", line):
        assert f"\n{found[1]}:" in (CHECKOUT / "Makefile").read_text(), line
    elif found := re.match(r"python (?:-m )?benchmarks(?:[./](\w+)|\s|$)", line):
        module = CHECKOUT / "benchmarks" / (found[1] or "")
        source = (module / "__main__.py" if module.is_dir() else module.with_suffix(".py")).read_text()
        assert all(f'"{option}"' in source for option in options_in(line.split())), line


@each_page
def test_commands_parse(page):
    for command in page.commands:
        check(command.line, whole=True)
    for code in page.inline_code:
        check(code, whole=False)


@each_page
def test_options_exist(page):
    known = set().union(*map(options_of, [FARM, *FARM.commands.values()]), not_run.FOREIGN_OPTIONS)
    assert (
        options_in(word for code in page.inline_code if code.startswith("--") for word in code.split())
        <= known
    )


@each_page
def test_files_and_links_exist(page):
    saved = {block.filename for block in page.blocks}
    for code in page.inline_code:
        assert not re.fullmatch(OWN_FOLDERS, code) or code in saved or (CHECKOUT / code).exists(), code
    for link in (link for link in page.links if "://" not in link):
        file, _, anchor = link.partition("#")
        target = page.path.parent / file if file else page.path
        assert target.exists(), link
        assert not anchor or anchor in PAGES[target.name].anchors, link


@pytest.mark.parametrize("name", FARM.commands)
def test_the_examples_of_help_parse(name):
    for example in FARM.commands[name].epilog.splitlines()[2:]:
        check_farm(example.strip().removeprefix("farm "), whole=True)


def test_a_wrong_command_is_noticed():
    with pytest.raises(AssertionError):
        check("docker compose exec farm farm run --libs .", whole=False)
    with pytest.raises(Exception, match="valid integer"):
        check("farm run --cases many", whole=True)
