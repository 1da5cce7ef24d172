import csv
import io
import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import agl_core as agl
from agl_core.sweeps import exports
from agl_core.sweeps.coordinator import SweepCallbacks
from agl_core.sweeps.formatting import format_accuracy, format_incomplete_runs
from agl_core.sweeps.summary import summarise_cells
from agl_core.sweeps.tasks import MIN_TASK_SECONDS
from agl_core.training.run_directory import lock_directory
from tests.support.networks import get_weights

pytestmark = pytest.mark.usefixtures("few_digits")

BASE_STUDY = 'data = "few"\nnetwork = "sigmoid"\nepochs = 3\n'
# A sweep in stored format 1. Never edit it: a new format gets a new directory.
FORMAT_1_DIRECTORY = Path(__file__).with_name("format-1")


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "output_directory"


@pytest.fixture
def short_tasks(executor):
    """Limit each task to about ten batches, with a clock that advances on every call."""
    executor.clock = itertools.count(step=MIN_TASK_SECONDS / 10).__next__


def parse_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def interrupt_after_tasks(executor, task_count):
    def raise_interrupt(task):
        if len(executor.tasks) == task_count:
            executor.before_task = lambda task: None
            raise KeyboardInterrupt

    executor.before_task = raise_interrupt


def test_statistics_and_progress_match_standalone_runs(write_study, output_directory, executor, short_tasks):
    progress_fractions = []
    callbacks = SweepCallbacks(trials=lambda done, total: progress_fractions.append(done / total))
    agl.sweep(write_study(BASE_STUDY + "seeds = 3"), output_directory, watcher=callbacks)
    standalone_records = [
        agl.train("few", network="sigmoid", epochs=3, seed=seed).record for seed in range(3)
    ]
    accuracies = [record.test_accuracy for record in standalone_records]
    assert len(set(accuracies)) > 1 and len(executor.tasks) >= 9
    (row,) = parse_csv((output_directory / "results.csv").read_bytes())
    assert (row["n"], row["failed"]) == ("3", "0")
    assert float(row["mean"]) == pytest.approx(np.mean(accuracies))
    assert float(row["standard_deviation"]) == pytest.approx(np.std(accuracies, ddof=1))
    band = summarise_cells(agl.open_sweep(output_directory))[0].compute_band("accuracy")
    curves = np.array([[point.accuracy for point in record.metrics] for record in standalone_records])
    assert band.epoch[-1] == 3
    assert np.allclose(
        [band.mean, band.minimum, band.maximum], [curves.mean(0), curves.min(0), curves.max(0)]
    )
    assert (
        progress_fractions == sorted(progress_fractions)
        and progress_fractions[0] == 0
        and progress_fractions[-1] > 0.85
    )


def test_sweep_resumes_paused_runs_and_skips_finished_runs(
    write_study, output_directory, executor, short_tasks
):
    interrupt_after_tasks(executor, 6)
    with pytest.raises(KeyboardInterrupt):
        agl.sweep(write_study(BASE_STUDY + "seeds = 2"), output_directory)
    (summary,) = summarise_cells(agl.open_sweep(output_directory))
    assert summary.ended_count == 1 and format_incomplete_runs(summary).startswith("1 paused at epoch 1.")

    executor.tasks.clear()
    name = agl.sweep(write_study(BASE_STUDY + "seeds = 2"), output_directory).cells[0].runs[1]
    assert all(task.settings.seed == 1 and task.checkpoint for task in executor.tasks)
    uninterrupted = agl.train("few", network="sigmoid", epochs=3, seed=1)
    assert all(
        map(
            torch.equal,
            get_weights(agl.load(output_directory / "runs" / name)),
            get_weights(agl.load(uninterrupted)),
        )
    )
    snapshots = agl.open_run(output_directory / "runs" / name).record.snapshots
    assert [snapshot.step for snapshot in snapshots if snapshot.kept] == [0, 36]


def test_results_persist_after_runs_are_deleted_and_study_changes(write_study, output_directory, executor):
    first = agl.sweep(write_study(BASE_STUDY), output_directory)
    shutil.rmtree(output_directory / "runs")
    agl.sweep(write_study(BASE_STUDY + 'rule = "ebp"'), output_directory)
    both = agl.sweep(write_study(BASE_STUDY + 'rule = ["approx", "ebp"]'), output_directory)
    assert [task.settings.rule for task in executor.tasks] == ["approx", "ebp"]
    assert summarise_cells(both)[0] == summarise_cells(first)[0]


def test_only_and_seeds_select_jobs_in_seed_order(write_study, output_directory, executor):
    path = write_study(BASE_STUDY + 'seeds = 5\n[[cell]]\nepochs = 12\nrule = ["approx", "heb", "ebp"]\n')
    sweep = agl.sweep(path, output_directory, only=["rule=approx", "rule=ebp"], seeds=2)
    assert [(task.settings.rule, task.settings.seed) for task in executor.tasks] == [
        (rule, seed) for seed in (0, 1) for rule in ("approx", "ebp")
    ]
    summaries = summarise_cells(sweep)
    assert [summary.ended_count for summary in summaries] == [2, 0, 2]
    assert format_accuracy(summaries[1]) == "not run"
    assert [row["status"] for row in parse_csv(exports.encode_runs_csv(sweep))].count("not run") == 11


def test_snapshots_option_keeps_intermediate_snapshots(write_study, output_directory, executor):
    sweep = agl.sweep(write_study(BASE_STUDY + "[[cell]]\nepochs = 12"), output_directory, snapshots=True)
    assert len(agl.open_run(output_directory / "runs" / sweep.cells[0].runs[0]).record.snapshots) > 3


def test_diverged_run_counts_in_mean_and_is_not_retried(write_study, output_directory, executor):
    path = write_study('data = "few"\nepochs = 3\nrule = "ebp"\nrate = 100')
    (summary,) = summarise_cells(agl.sweep(path, output_directory))
    assert (
        (summary.ended_count, summary.failed_count) == (1, 1)
        and summary.mean == 0.1
        and "1 failed at epoch" in format_incomplete_runs(summary)
    )
    (output_directory / "sweep.json").write_text(
        agl.open_sweep(output_directory).model_copy(update={"results": {}}).model_dump_json()
    )
    assert summarise_cells(agl.sweep(path, output_directory)) == [summary] and len(executor.tasks) == 1


def test_failing_job_does_not_block_other_jobs(write_study, output_directory, executor):
    def fail_seed_0(task):
        if task.settings.seed == 0:
            raise MemoryError("allocation failed")

    executor.before_task = fail_seed_0
    with pytest.raises(agl.AglError, match=r"1 of 2 runs could not be trained.*seed0: allocation failed"):
        agl.sweep(write_study(BASE_STUDY + "seeds = 2"), output_directory)
    assert list(summarise_cells(agl.open_sweep(output_directory))[0].results) == [1]


def test_run_resumed_with_other_settings_is_rejected(write_study, output_directory, executor, short_tasks):
    interrupt_after_tasks(executor, 1)
    with pytest.raises(KeyboardInterrupt):
        agl.sweep(write_study(BASE_STUDY), output_directory)
    agl.resume(next((output_directory / "runs").iterdir()), attention_rate=0.001)
    with pytest.raises(agl.AglError, match="was resumed with other settings"):
        agl.sweep(write_study(BASE_STUDY), output_directory)


def test_locked_directory_is_rejected(write_study, output_directory, executor):
    with lock_directory(output_directory), pytest.raises(agl.AglError, match="being trained already"):
        agl.sweep(write_study(BASE_STUDY), output_directory)


def test_directory_with_unrelated_results_file_is_rejected(write_study, output_directory, executor):
    output_directory.mkdir()
    (output_directory / "results.csv").write_text("mine")
    with pytest.raises(agl.AglError, match="is not a sweep directory"):
        agl.sweep(write_study(BASE_STUDY), output_directory)
    assert (output_directory / "results.csv").read_text() == "mine"


def test_csv_exports_escape_formulas():
    sweep = agl.open_sweep(FORMAT_1_DIRECTORY)
    sweep.cells[0].data = '=HYPERLINK("x"),é'
    for export in (exports.encode_cells_csv, exports.encode_runs_csv, exports.encode_curves_csv):
        assert parse_csv(export(sweep))[0]["data"] == '\'=HYPERLINK("x"),é'


def test_csv_gives_published_accuracy_as_fraction(write_study, output_directory, executor):
    sweep = agl.sweep(
        write_study(BASE_STUDY + "published = { percent = 92.24, deviation = 0.41 }"), output_directory
    )
    assert parse_csv(exports.encode_cells_csv(sweep))[0]["published_mean"] == "0.9224"


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [("{", "damaged"), ('{"format": 1}', "not an AGL sweep"), ('{"format": 2}', "newer AGL")],
)
def test_invalid_sweep_file_raises_and_is_not_overwritten(
    write_study, output_directory, executor, content, expected_message
):
    output_directory.mkdir()
    (output_directory / "sweep.json").write_text(content)
    with pytest.raises(agl.AglError, match=expected_message):
        agl.sweep(write_study(BASE_STUDY), output_directory)
    assert (output_directory / "sweep.json").read_text() == content


@pytest.mark.parametrize("kept_fraction", [None, 0, 0.2, 0.5, 0.8, 0.99])
def test_truncated_or_missing_sweep_file_is_rebuilt_from_runs(
    write_study, output_directory, executor, kept_fraction
):
    path = write_study(BASE_STUDY + 'title = "Mine"\nseeds = 2\nrule = ["approx", "ebp"]')
    expected, content = agl.sweep(path, output_directory), (output_directory / "sweep.json").read_bytes()
    (output_directory / "sweep.json").unlink()
    if kept_fraction is not None:
        (output_directory / "sweep.json").write_bytes(content[: int(kept_fraction * len(content))])
    executor.tasks.clear()
    with pytest.warns(UserWarning, match="rebuilt from its runs"):
        assert summarise_cells(agl.open_sweep(output_directory)) == summarise_cells(expected)
        assert agl.sweep(path, output_directory) == expected and not executor.tasks
    assert agl.open_sweep(output_directory) == expected


def test_rebuild_keeps_results_of_deleted_runs(write_study, output_directory, executor):
    expected = agl.sweep(write_study(BASE_STUDY + "seeds = 2"), output_directory)
    shutil.rmtree(output_directory / "runs" / expected.cells[0].runs[0])
    (output_directory / "sweep.json").write_bytes((output_directory / "sweep.json").read_bytes()[:-50])
    with pytest.warns(UserWarning, match="rebuilt"):
        assert agl.open_sweep(output_directory) == expected


def test_format_1_sweep_opens_and_is_not_retrained(output_directory, executor):
    shutil.copytree(FORMAT_1_DIRECTORY, output_directory)
    summaries = summarise_cells(agl.open_sweep(output_directory))
    assert [
        (format_accuracy(summary), summary.ended_count, summary.failed_count) for summary in summaries
    ] == [
        ("73.55 ± 9.40", 2, 0),
        ("10.00 ± 0.00", 2, 2),
    ]
    assert (
        summarise_cells(agl.sweep(output_directory / "study.toml", output_directory)) == summaries
        and not executor.tasks
    )
