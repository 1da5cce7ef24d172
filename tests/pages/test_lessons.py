import re

import pytest

import agl_core as agl
from agl_core.lessons.placeholders import fill_placeholders
from agl_core.lessons.schema import SHIPPED_LESSONS_DIRECTORY, list_lesson_files, read_lesson
from pages.views.lessons.steps import validate_lesson

VALID_LESSON = """
title = "Mine"
[[step]]
show = "http://192.168.1.5:8501/?attend=9&span=2&t=1&hide=all"
question = "Which?"
choices = [7, 9]
answer = 9
explanation = "It starts at {belief_before}."
claims = "10 % < belief_before ≤ 0.14"
"""


def load_lesson(tmp_path, text):
    """Write `text` with a byte order mark and CRLF, as Notepad does. Return the lesson and its views."""
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    lesson = read_lesson(tmp_path / "mine.toml")
    return lesson, validate_lesson(lesson)


@pytest.mark.parametrize("path", sorted(SHIPPED_LESSONS_DIRECTORY.iterdir()), ids=lambda path: path.stem)
def test_shipped_lesson_claims_hold(path):
    lesson = read_lesson(path)
    for step, view in zip(lesson.steps, validate_lesson(lesson), strict=True):
        assert step.claims or not step.question
        assert not re.search(
            r"[{}]|\b(nan|undefined)\b", fill_placeholders(step.text + step.explanation, view.format_measure)
        )


def test_placeholder_is_filled_with_computed_measure(tmp_path, mnist_conv):
    lesson, (view,) = load_lesson(tmp_path, VALID_LESSON)
    probability = mnist_conv.predict(agl.digits().images[4863:4864])[0, 9]
    assert (
        fill_placeholders(lesson.steps[0].explanation, view.format_measure)
        == f"It starts at {probability:.0%}."
    )
    assert lesson.steps[0].correct_choice_index == 1


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ('"Which?"', "Which?", "mine.toml: Invalid value.*line 5"),
        ("[[step]]", "[[steps]]", "did you mean step"),
        ("question", "qestion", "step 1: .*did you mean question"),
        ("answer = 9", "answer = 2", "one of the choices"),
        ("[7, 9]", "[9]", "two or more choices"),
        ("show =", "text =", "key show is missing"),
        ("span=2", "span=999", "span cannot be '999'"),
        ("span=2", "spam=2", "did you mean span"),
        ("attend=9", "attend=cat", "attend cannot be 'cat'"),
        ("attend=9", "sample=yours", "no uploaded image"),
        ("attend=9", "network=cifar10-conv&sample=1", "CIFAR-10 has not been downloaded"),
        ("8501/", "8501/train", "link to the Trial"),
        ("{belief_before}", "{belief}", "no measure 'belief', only belief_before"),
        ("{belief_before}", "{belief-after}", "no measure 'belief-after'"),
        ("{belief_before}", "{belief_after:.2f}", "no measure 'belief_after:.2f'"),
        ("{belief_before}", "{belief_before", "The { in .* is unmatched"),
        ("{belief_before}", "belief_before}", "The } in .* is unmatched"),
        ("t=1", "t=3", "t cannot be '3': it should be an integer from 0 to 2"),
        ("t=1", "t=one", "t cannot be 'one'"),
        ("t=1", "flip=yes", "flip cannot be 'yes'"),
        ("t=1", "neuron=2:128", "neuron cannot be '2:128'"),
        ("t=1", "neuron=first", "neuron cannot be 'first'"),
        ("t=1", "b_rule=wg", "b_rule has no effect without compare"),
        ("t=1", "span=3", "duplicate parameter 'span'"),
        ("t=1", "rule=wg&weight_rate=5", "could change sign"),
        ("hide=all", "hide=rul", "hide cannot be 'rul'"),
        ("≤ 0.14", "< 12%", "is false: belief_before is 0.132"),
        ("≤ 0.14", "< 14", "% missing"),
        ("≤ 0.14", "is small", "A claim must be a comparison"),
    ],
)
def test_invalid_lesson_raises_specific_error(tmp_path, original, replacement, message):
    with pytest.raises(agl.AglError, match=message):
        load_lesson(tmp_path, VALID_LESSON.replace(original, replacement))


def test_sets_and_escaped_braces_are_not_placeholders(tmp_path):
    text = VALID_LESSON.replace("It starts at", "r is in {0, 1} or {cat, dog}, not {{a}}:")
    lesson, (view,) = load_lesson(tmp_path, text)
    explanation = fill_placeholders(lesson.steps[0].explanation, view.format_measure)
    assert explanation == "r is in {0, 1} or {cat, dog}, not {a}: 13%."


def test_link_may_have_base_path(tmp_path):
    _, (view,) = load_lesson(tmp_path, VALID_LESSON.replace("8501/", "8501/class/agl/"))
    assert view.link == "./?attend=9&span=2&t=1"
    assert view.format_measure("belief_before") == "13%"


def test_user_files_extend_or_override_shipped_lessons(home):
    (home / "lessons").mkdir()
    for name in ("1-one-trial.toml", "mine.toml.txt", "notes.docx", "._mine.toml"):
        (home / "lessons" / name).touch()
    paths = list_lesson_files()
    assert [name for name, path in paths.items() if home in path.parents] == ["1-one-trial", "mine"]
    assert len(paths) == 7
