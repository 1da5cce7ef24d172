"""The schema of a lesson file, and the functions that list and read such files."""

import re
import reprlib
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from agl_core.config.base import Settings
from agl_core.errors import AglError, prefix_errors
from agl_core.lessons.claims import NAME_PATTERN, NUMBER_PATTERN, parse_claim
from agl_core.lessons.placeholders import BRACE_PATTERN
from agl_core.paths import ASSETS_DIRECTORY, get_lessons_directory
from agl_core.utils.files import read_limited
from agl_core.utils.toml_parsing import MAX_TOML_BYTES, ensure_list, normalise_keys, parse_toml

SHIPPED_LESSONS_DIRECTORY = ASSETS_DIRECTORY / "lessons"
MAX_STEPS = 100
MAX_TITLE_LENGTH = 100

Text = Annotated[str, Field(max_length=2000)]


class Step(Settings):
    """One [[step]] table. The field names are its keys."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    show: Annotated[str, Field(max_length=5000)]
    """A link to a view of the app."""
    text: Text = ""
    question: Text = ""
    choices: Annotated[list[Text], Field(max_length=10)] = Field([])
    answer: Text = ""
    explanation: Text = ""
    claims: Annotated[list[Text], Field(max_length=50)] = Field([])

    @property
    def correct_choice_index(self) -> int:
        return [choice.casefold() for choice in self.choices].index(self.answer.casefold())

    @property
    def measure_names(self) -> list[str]:
        """The measures that the step's placeholders and claims refer to."""
        operands = [operand for claim in self.claims for operand in parse_claim(claim)[0]]
        return [*self.placeholder_names, *(name for name in operands if re.fullmatch(NAME_PATTERN, name))]

    @property
    def placeholder_names(self) -> list[str]:
        return [match["placeholder"].strip() for match in self._find_braces() if match["placeholder"]]

    def _find_braces(self) -> list[re.Match[str]]:
        texts = (self.text, self.question, *self.choices, self.explanation)
        return [match for text in texts for match in BRACE_PATTERN.finditer(text)]

    @field_validator("claims", mode="before")
    @classmethod
    def _wrap_single_claim(cls, claims: Any) -> Any:
        return ensure_list(claims)

    @model_validator(mode="after")
    def _validate_question(self) -> Self:
        if self.question or self.choices or self.answer:
            choices = [choice.casefold() for choice in self.choices]
            if not self.question or len(choices) < 2 or len({*choices}) < len(choices):
                raise ValueError("A prediction needs a question and two or more choices, all distinct.")
            if self.answer.casefold() not in choices:
                raise ValueError(f"answer must be one of the choices, got {reprlib.repr(self.answer)}.")
        return self

    @model_validator(mode="after")
    def _validate_braces(self) -> Self:
        for match in self._find_braces():
            if brace := match["unmatched"]:
                context = match.string[max(match.start() - 20, 0) : match.end() + 20]
                raise ValueError(
                    f"The {brace} in {context!r} is unmatched. For a literal brace, write {2 * brace}."
                )
        return self

    @model_validator(mode="after")
    def _validate_claim_syntax(self) -> Self:
        for claim in self.claims:
            operands, operators = parse_claim(claim)
            if not operators or not all(
                re.fullmatch(f"{NAME_PATTERN}|{NUMBER_PATTERN}", operand) for operand in operands
            ):
                raise ValueError(
                    f'A claim must be a comparison such as "belief_after > 90%", got {reprlib.repr(claim)}.'
                )
        return self


class LessonMetadata(Settings):
    title: Annotated[str, Field(min_length=1, max_length=MAX_TITLE_LENGTH)]


class Lesson(NamedTuple):
    path: Path
    title: str
    steps: list[Step]

    def describe_step(self, index: int) -> str:
        """Return the file name and one-based step number, as a prefix for error messages."""
        return f"{self.path.name}, step {index + 1}"


def list_lesson_files() -> dict[str, Path]:
    """Return the lesson files by name. A user's file overrides the shipped file of the same name."""
    paths = [
        path
        for directory in (SHIPPED_LESSONS_DIRECTORY, get_lessons_directory())
        for path in sorted(directory.glob("[!.]*"))
    ]
    # Notepad and TextEdit may append .txt to the file name.
    paths_by_name = {re.sub(r"(?i)\.toml(\.txt)?$", "", path.name): path for path in paths}
    return {name: path for name, path in paths_by_name.items() if name != path.name}


def read_lesson(path: Path) -> Lesson:
    """Read the lesson at `path`, without resolving its links or evaluating its claims.

    Raises AglError for the first schema violation, with the file name and step number.
    """
    content = read_limited(path, MAX_TOML_BYTES)
    with prefix_errors(path.name):
        document = normalise_keys(parse_toml(content), ("title", "step"), {})
        title = LessonMetadata.validate_values(
            title=document.get("title", path.stem[:MAX_TITLE_LENGTH])
        ).title
        tables = ensure_list(document.get("step", []))
        if not 0 < len(tables) <= MAX_STEPS or not all(isinstance(table, dict) for table in tables):
            raise AglError(f"a lesson needs 1 to {MAX_STEPS} [[step]] tables.")
    lesson = Lesson(path, title, [])
    for index, table in enumerate(tables):
        with prefix_errors(lesson.describe_step(index)):
            if "show" not in (values := normalise_keys(table, tuple(Step.model_fields), {})):
                raise AglError('the key show is missing. It links to a view, as in show = "/?rule=wg".')
            lesson.steps.append(Step.validate_values(**values))
    return lesson
