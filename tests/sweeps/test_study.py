import pytest

import agl_core as agl
from agl_core.sweeps.grid import build_cells, filter_cells
from agl_core.sweeps.record import SHIPPED_RESULTS_DIRECTORY
from agl_core.sweeps.study import list_shipped_studies, read_study
from agl_core.utils.progress import ignore_progress
from tests.support.images import make_digit_image

CANONICAL_STUDY = 'seeds = 2\nrule = ["approx", "ebp"]\nspan = [1, 5]\nrate = 0.01\nweight_rate = 0.001\n'


def load_cells(path):
    return build_cells(read_study(path), ignore_progress)[0]


def test_lists_expand_to_cartesian_product_without_baseline_spans(write_study):
    cells = load_cells(write_study(CANONICAL_STUDY))
    assert [(c.settings.rule, c.settings.span) for c in cells] == [("approx", 1), ("approx", 5), ("ebp", 1)]
    assert all(list(cell.runs) == [0, 1] and cell.settings.attention_rate == 0.01 for cell in cells)
    assert len({name for cell in cells for name in cell.runs.values()}) == 6


def test_ignored_settings_do_not_multiply_cells(write_study):
    cells = load_cells(
        write_study(
            'rule = ["qagrel", "ebp", "heb"]\nexploration = [0.1, 1]\nseparate_feedback = [false, true]'
        )
    )
    assert [cell.settings.rule for cell in cells] == ["qagrel"] * 4 + ["ebp"] * 2 + ["heb"] * 4
    assert [cell.settings.separate_feedback for cell in cells] == [False, True] * 5
    assert filter_cells(cells, ["T=1"]) == cells[6:]


def test_cell_block_overrides_top_level_settings(write_study):
    cells = load_cells(
        write_study("epochs = 7\nseed = 4\n[[cell]]\npublished = 98.5\n[[cell]]\nepochs = [2, 3]")
    )
    assert [cell.settings.epochs for cell in cells] == [7, 2, 3]
    assert [cell.published and cell.published.percent for cell in cells] == [98.5, None, None]
    assert list(cells[0].runs) == [4]


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + CANONICAL_STUDY.replace("\n", "\r\n").encode(),
        CANONICAL_STUDY.replace("weight_rate", "Weight-Rate").replace("\nrate", "\nattention_rate"),
        CANONICAL_STUDY.replace("ebp", " EBP").replace("0.01", '"1e-2"').replace("[1, 5]", "[1.0, 5, 5]"),
        CANONICAL_STUDY.replace("seeds = 2", 'seed = [0, 1]\ndata = "Digits"\n[cell]'),
    ],
)
def test_equivalent_spellings_give_the_same_cells(write_study, text):
    assert load_cells(write_study(text)) == load_cells(write_study(CANONICAL_STUDY))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "study.toml: it is empty"),
        ("epoch = 3", "no setting 'epoch'; did you mean epochs"),
        ("[grid]\nspan = 1", "no setting 'grid'; choose from data, rule"),
        ("span = 1\nrule = approx", "line 2.*'rule = approx'. Values look like"),
        ("rule = “ebp”", "straight quotes"),
        ("rate = 0,01", "Numbers look like 0.01"),
        (r'data = "C:\Users\me"', "Windows path in 'single quotes'"),
        ("span = 1\nspan = 2", "given twice"),
        ("published = 90\n[[cell]]\n[[cell]]", "published belongs in the"),
        ("span = 1".encode("utf-16"), "not UTF-8"),
        ("[[cell]]\n[[cell]]\nspan = [1, 0]", "study.toml, cell 2: span cannot be 0"),
        ("[[cell]]\nseeds = 3", "seeds belongs at the top"),
        ("cell = 3", r"begins with \[\[cell\]\]"),
        ("rate = 0.1\nattention-rate = 0.2", "attention_rate is given twice"),
        ("rate = nan", "attention_rate cannot be nan"),
        ("span = []", "span is an empty list"),
        ("epochs = true", "epochs cannot be true or false"),
        ("seeds = 0", "count from 1"),
        ("seeds = [1, 1]", "a seed is given twice"),
        ("seeds = 2.5", "a list or an integer"),
        ("data = 10", "data cannot be 10"),
        ('data = ["mnist", "cifar11"]', "no dataset, directory or zip 'cifar11'"),
        ("span = [1, 2]\npublished = 90", "the lists here make 2"),
        ('[[cell]]\n[[cell]]\nrule = "wg"\nrate = 0.1\nweight_rate = 1', "cell 2: Rule wg needs"),
        ("a." * 15_000 + "a = 1", "line 1 exceeds the limit of 20 dotted parts"),
        ("span = 1\n[" + "\"a\" . 'b'." * 15_000 + "a]", "line 2 exceeds the limit"),
        ("x = { y = 1, " + "a." * 400_000 + "a = 1 }", "exceeds the limit"),
        (
            "".join(f"{k} = {list(range(1, 900))}\n" for k in ("span", "epochs", "batch")),
            "more than 10,000 runs",
        ),
        ("#" * 2**21, "larger than 1 MB"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_study_raises_before_training_or_writing(
    write_study, tmp_path, executor, text, expected_message
):
    with pytest.raises(agl.AglError, match=expected_message) as error_info:
        agl.sweep(write_study(text), tmp_path / "out")
    assert "\n" not in str(error_info.value)
    assert not executor.tasks and not (tmp_path / "out").exists()


def test_image_directory_is_resolved_relative_to_study(write_study, tmp_path):
    for index in [*range(6), *range(500, 506)]:
        (directory := tmp_path / "My Images" / str(index // 500)).mkdir(parents=True, exist_ok=True)
        make_digit_image(index).save(directory / f"{index}.png")
    assert load_cells(write_study('data = "My Images"'))[0].data.startswith("my-images-")


def test_dots_in_values_do_not_count_as_dotted_key(write_study):
    rates = ", ".join(f"0.{i}1" for i in range(30))
    assert len(load_cells(write_study(f'notes = "{"a." * 50}"\nrate = [{rates}]'))) == 30


def test_filters_select_matching_cells(write_study):
    cells = load_cells(write_study(CANONICAL_STUDY))
    assert filter_cells(cells, ["rule=approx, span=5", "rule=EBP,rate=1e-2"]) == cells[1:]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("span=3", "No cell of this study has span=3"), ("ebp", "looks like rule=approx")],
)
def test_unmatched_or_malformed_filter_raises(write_study, text, expected_message):
    with pytest.raises(agl.AglError, match=expected_message):
        filter_cells(load_cells(write_study(CANONICAL_STUDY)), [text])


THESIS_ROW_COUNTS = {"figure-7": 7, "figure-9": 17, "figure-11": 3}


@pytest.mark.parametrize("name", list_shipped_studies())
def test_shipped_results_match_shipped_studies(name):
    study, sweep = read_study(name), agl.open_sweep(SHIPPED_RESULTS_DIRECTORY / name)
    assert study.seeds == [0, 1, 2, 3, 4] and study.heading == sweep.heading
    assert len(study.grid) == THESIS_ROW_COUNTS.get(name, len(sweep.cells))
    for point, cell in zip(study.grid, sweep.cells, strict=True):
        assert (point.data, point.published) == (cell.data, cell.published)
        assert point.options.model_dump(exclude_none=True).items() <= cell.settings.model_dump().items()
