"""Checks that the manual's examples run, its links resolve and its generated content is current."""

import re
import shlex
from pathlib import Path

import pytest
import typer

import agl_core as agl
from agl_core.cli import commands
from agl_core.lessons.schema import read_lesson
from agl_core.paths import ASSETS_DIRECTORY
from agl_core.sweeps.coordinator import SweepCallbacks
from agl_core.sweeps.study import read_study
from pages.views.lessons.steps import validate_lesson
from scripts.write_settings_table import replace_tables

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "benchmarks/*.md")
    for path in ROOT.glob(pattern)
)
MAX_LINE_LENGTH = 160
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


def read_prose(page):
    return CODE_BLOCK.sub("", read_page(page))


def list_code_blocks(page, language):
    return [code for name, code in CODE_BLOCK.findall(read_page(page)) if name == language]


def list_anchors(page):
    """Return the anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def is_valid_link(page, link):
    relative_path, _, anchor = link.partition("#")
    target = (ROOT / page).parent / relative_path if relative_path else ROOT / page
    return target.exists() and (not anchor or anchor in list_anchors(target))


def write_toml_example(page, directory):
    (example,) = list_code_blocks(page, "toml")
    (path := directory / "example.toml").write_text(example, encoding="utf-8")
    return path


@pytest.mark.parametrize("page", [page for page in PAGES if list_code_blocks(page, "python")])
def test_python_examples_run(page, tmp_path, monkeypatch):
    """The examples of one page share a namespace."""
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for number, code in enumerate(list_code_blocks(page, "python"), 1):
        exec(compile(code, f"{page}, example {number}", "exec"), namespace)


def test_shell_examples_parse():
    """They need downloads or hours of training, so they are not run."""
    examples = "".join(code for page in PAGES for code in list_code_blocks(page, "sh"))
    command_lines = re.findall(r"^agl ([^&#\n]*)", examples, re.MULTILINE)
    assert command_lines
    for command_line in command_lines:
        command, arguments = typer.main.get_command(commands), shlex.split(command_line)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context(command_line, arguments)


def test_study_example_is_valid(tmp_path):
    assert read_study(write_toml_example("docs/training.md", tmp_path)).seeds == [0, 1, 2]


def test_lesson_example_has_true_claims(tmp_path):
    lesson = read_lesson(write_toml_example("docs/teaching.md", tmp_path))
    validate_lesson(lesson)
    assert lesson.steps[0].claims


@pytest.mark.parametrize("number", [1, 2, 3])
def test_results_page_quotes_the_answer_of_each_shipped_sweep(number):
    answer = agl.answer_of(agl.open_sweep(ASSETS_DIRECTORY / "results" / f"question-{number}"))
    assert answer.sentence in read_page("docs/results.md").replace("\n> ", " ")
    assert answer.method.endswith("over 5 paired seeds.")


def test_generated_tables_are_current():
    page = read_page("docs/reference.md")
    assert page == replace_tables(page), "Run python -m scripts.write_settings_table."


def test_table_generation_rejects_a_page_without_markers():
    with pytest.raises(ValueError, match="BEGIN GENERATED settings"):
        replace_tables("# Reference\n")


def test_reference_names_every_export_and_sweep_callback():
    page = read_page("docs/reference.md")
    names = [*agl.__all__, *SweepCallbacks._fields]
    assert [name for name in names if not re.search(rf"`(agl\.)?{name}\b", page)] == []


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(page))
    assert [link for link in links if not is_valid_link(page, link)] == []


@pytest.mark.parametrize("page", PAGES)
def test_only_table_rows_exceed_the_line_length(page):
    lines = read_page(page).splitlines()
    assert [line for line in lines if len(line) > MAX_LINE_LENGTH and not line.startswith("|")] == []


@pytest.mark.parametrize("page", PAGES)
def test_repository_paths_exist(page):
    paths = re.findall(
        r"(?<![\w/.])(?:agl_core|assets|benchmarks|pages|scripts|tests|\.ci)/[\w./*-]*[\w/*]", read_page(page)
    )
    assert [path for path in paths if not any(ROOT.glob(path))] == []
