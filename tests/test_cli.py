import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import typer
from torch.testing import assert_close

import agl_core as agl
from agl_core.cli import main
from agl_core.cli.options import add_setting_options
from agl_core.config.training import TrainingOptions
from agl_core.training.trainer import Trainer
from pages.components.trial_config import TrialConfig
from tests.support.images import make_digit_image, write_image_directory
from tests.support.waiting import wait_until

AGL_COMMAND = [sys.executable, "-m", "agl_core"]
PROCESS_TIMEOUT = 120


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command line in this process, and returns its exit code and stdout."""
    make_digit_image(4863).save(tmp_path / "nine.png")
    monkeypatch.chdir(tmp_path)

    def run_command(command):
        monkeypatch.setattr(sys, "argv", ["agl", *command.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, capsys.readouterr().out

    handler = signal.getsignal(signal.SIGTERM)  # `agl sweep` replaces it.
    yield run_command
    signal.signal(signal.SIGTERM, handler)


def test_trace_json_matches_api(run_cli, mnist_conv):
    exit_code, output = run_cli(
        "trace nine.png --model mnist-conv --json --rule heb --span 3 --cap 0.2 --select 9 --label 9"
    )
    trace = agl.trace(mnist_conv, agl.digits().images[4863], rule="heb", span=3, cap=0.2, select=9, label=9)
    report = json.loads(output)
    assert not exit_code
    assert (report["predicted"], report["selected"], report["reward"]) == (7, 9, 1)
    assert_close(torch.tensor(report["probabilities"]), trace.probabilities)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", {}),
        ("--rate 0.1 --flip --new-setting 3", {"attention_rate": 0.1, "flip": True, "new_setting": 3}),
        ("--attention-rate 0.2 --no-flip", {"attention_rate": 0.2, "flip": False}),
        ("--separate-feedback --rule ebp", {"separate_feedback": True, "rule": "ebp"}),
    ],
)
def test_options_are_generated_from_settings_model(arguments, expected):
    class ExtendedOptions(TrainingOptions):
        new_setting: int = 7

    app, received = typer.Typer(), {}

    @app.command()
    @add_setting_options(ExtendedOptions.describe_settings(), {"attention_rate": "--rate"})
    def record_settings(**settings):
        received.update(settings)

    app(arguments.split(), standalone_mode=False)
    assert received == ExtendedOptions(**expected).model_dump()


@pytest.mark.usefixtures("executor")
def test_sweep_text_is_one_aligned_line_per_cell(run_cli, tmp_path):
    shutil.copytree(Path(__file__).parent / "sweeps" / "format-1", tmp_path / "stored")
    exit_code, output = run_cli("sweep stored/study.toml --out stored")
    assert not exit_code
    assert output.splitlines() == [
        "rule    rate   test accuracy, %  n  Published",
        "approx  0.005  73.55 ± 9.40      2  90.00 ± 1.00",
        "ebp     100    10.00 ± 0.00      2                2 failed at epoch 0 to 1",
    ]


@pytest.mark.usefixtures("executor", "few_digits")
def test_sweep_prints_answer_as_text_and_json(run_cli, tmp_path):
    (tmp_path / "study.toml").write_text('data = "few"\nnetwork = "sigmoid"\nepochs = 1\nquestion = "span"')
    expected = "No answer yet. It needs two or more seeds that have ended in every cell."
    assert run_cli("sweep study.toml --out out")[1].splitlines()[2:] == ["", expected]
    report = json.loads(run_cli("sweep study.toml --out out --json")[1])
    assert (report["sweep"], report["answer"]) == (str(tmp_path / "out"), expected)


def test_look_text_reports_score(run_cli):
    exit_code, output = run_cli("look --episodes 8 --looks 4 --seed 5")
    score = agl.look(8, looks=4, seed=5)
    summary, timing = output.split("; ")
    assert not exit_code and re.fullmatch(r"[\d,]+\.\d ms per look\n", timing)
    assert summary == (
        f"Accuracy {score.accuracy:.1%} over 8 episodes, after {score.looks:.1f} looks, "
        f"with {score.entropy_bits:.2f} bits of entropy left"
    )


@pytest.mark.parametrize("model", ["mnist-conv", "mnist-best"])
def test_cli_api_and_page_resolve_the_same_trace_defaults(run_cli, model):
    expected = agl.trace(agl.load(model), agl.digits().images[4863]).settings
    assert (
        json.loads(run_cli(f"trace nine.png --model {model} --json")[1])["settings"] == expected.model_dump()
    )
    assert TrialConfig(network=model).resolve() == expected


@pytest.mark.parametrize("output", ["nine.gif", "./nine.gif", "link.gif", "net.npz"])
def test_save_rejects_path_of_an_input(run_cli, tmp_path, mnist_conv, output):
    make_digit_image(4863).save(tmp_path / "nine.gif")
    (tmp_path / "link.gif").hardlink_to(tmp_path / "nine.gif")
    agl.save(mnist_conv, tmp_path / "net.npz")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert (
        "would overwrite the input"
        in run_cli(f"trace nine.gif --model net.npz --save new.csv --save {output}")[0]
    )
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "app",
        "trace nine.png",
        "train",
        "resume run",
        "sweep figure-7 --out out",
        "look",
        "data list",
        "data import .",
    ],
)
def test_every_command_validates_device(run_cli, command, few_digits, tmp_path, monkeypatch):
    monkeypatch.setenv("AGL_DEVICE", "cpu")  # `agl app` sets it, and monkeypatch then restores it.
    Trainer.start(few_digits, TrainingOptions(network="sigmoid"), tmp_path / "run").save_and_close()
    assert "Device 'abacus' is not available" in run_cli(f"{command} --device abacus")[0]


def test_data_list_continues_after_damaged_dataset(run_cli, home, few_digits):
    (home / "data" / "broken.safetensors").write_bytes(b"\0" * 99)
    (home / "data" / "._few.safetensors").write_bytes(b"\0\5\26\7")
    exit_code, output = run_cli("data list")
    lines = {line.split()[0]: line for line in output.splitlines()}
    assert not exit_code and "._few" not in lines
    assert "is damaged" in lines["broken"] and "360 images to train" in lines["few"]


def test_output_escapes_characters_outside_the_code_page(tmp_path):
    command = [*AGL_COMMAND, "data", "import", write_image_directory(tmp_path, ("猫", "b"))]
    output = subprocess.check_output(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, timeout=PROCESS_TIMEOUT
    )
    assert "20×20" in output.decode("cp1252") and rb"b, \u732b" in output


def test_trace_text_reports_four_phases(run_cli):
    _, output = run_cli("trace nine.png --label 9")
    assert [line.split()[0] for line in output.splitlines()] == ["Select", "Attend", "Reward", "Learn"]
    assert "says 7" in output and "Reward  0" in output


def test_imported_images_can_be_trained_resumed_and_traced(run_cli, tmp_path):
    write_image_directory(tmp_path / "blobs")
    assert run_cli("data import blobs --name colours")[1].startswith(
        "colours: 3 classes, 20×20 colour; 22 images"
    )
    assert "colours" in run_cli("data list")[1]
    options = "--network dense --rule approx --span 1 --epochs 3 --seed 0 --json"
    by_name, by_directory = (
        json.loads(run_cli(f"train --data {data} {options} --out {data}-run")[1])
        for data in ("colours", "blobs")
    )
    assert (
        by_name["test_accuracy"]
        == by_directory["test_accuracy"]
        == agl.open_run("blobs-run").record.test_accuracy
    )

    resumed = json.loads(run_cli("resume blobs-run --epochs 20 --weight-rate 0.0005 --json")[1])
    assert (resumed["trials"], resumed["test_accuracy"]) == (20 * 22, 1)
    text = run_cli("trace blobs/green/0.png --model blobs-run/run.json --select red --label 1")[1]
    assert "says green" in text and "attends to red" in text and "Reward  0" in text


def test_run_without_out_is_stored_in_home_and_resumed_by_name(run_cli, home):
    run_cli("train --network sigmoid --epochs 1")
    (directory,) = (home / "runs").iterdir()
    assert json.loads(run_cli(f"resume {directory.name} --epochs 2 --json")[1])["run"] == str(directory)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_saves_run_and_prints_resume_command(tmp_path, signal_number):
    directory, log_path = tmp_path / "run", tmp_path / "stderr.log"
    command = [*AGL_COMMAND, "train", "--network", "sigmoid", "--epochs", "9999", "--out", directory]
    with log_path.open("wb") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            wait_until(lambda: b"Epoch 3" in log_path.read_bytes(), PROCESS_TIMEOUT)
            process.send_signal(signal_number)
            assert process.wait(PROCESS_TIMEOUT) == 130
        finally:
            process.kill()
    assert log_path.read_text().rstrip().endswith(f"Paused. Resume with: agl resume {directory}")
    assert agl.open_run(directory).record.snapshots[-1].trials >= 3 * 3600


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("trace missing.png", "missing.png"),
        ("trace nine.png --model cifar", "no network named 'cifar'"),
        ("trace nine.png --rule hebb", "'hebb'"),
        ("trace nine.png --span many", "--span"),
        ("trace nine.png --attention-rate nan", "attention_rate cannot be nan"),
        ("trace nine.png --select 10", "from 0 to 9"),
        ("trase", "trase"),
        ("trace nine.png --model .", "is not a run"),
        ("train --data missing", "no dataset, directory or zip 'missing'"),
        ("train --data nine.png", "neither a directory nor a valid zip"),
        ("train --out .", "not an empty directory"),
        ("train --out nine.png/run", "cannot be written"),
        ("train --optimiser sgd", "'sgd'"),
        ("train --no-separate-feedback", "No such option"),
        ("train --batch 0", "batch cannot be 0"),
        ("train --device tpu", "Device 'tpu' is not available"),
        ("train --rule qagrel --rate 50 --json", "Training diverged"),
        ("train --data ~Images/pets", "no dataset, directory or zip"),
        ("resume missing", "is not a run"),
        ("data import . --name mine", "two or more subdirectories"),
    ],
)
def test_invalid_input_exits_with_one_line_error(run_cli, command, expected_message):
    message, output = run_cli(command)
    assert expected_message in message and "\n" not in message
    assert output == ""


@pytest.mark.parametrize(
    ("code", "module"),
    [
        ("from agl_core.cli import commands; commands(['train', '--help'], standalone_mode=False)", "torch"),
        ("from agl_core import *", "streamlit"),
    ],
)
def test_heavy_module_is_not_imported(code, module):
    subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; assert {module!r} not in sys.modules"],
        check=True,
        timeout=PROCESS_TIMEOUT,
    )
