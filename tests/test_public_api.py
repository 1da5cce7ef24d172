"""Pins the names, parameters and seeded results that users' programs and stored files rely on."""

import hashlib
import inspect

import pytest
import typer

import agl_core as agl
from agl_core.cli import commands
from agl_core.sweeps.grid import build_cells
from agl_core.sweeps.study import read_study
from agl_core.utils.progress import ignore_progress
from agl_core.utils.seeding import derive_seed

CLASSES = ["AglError", "DivergedError", "Episode", "Learner", "Network", "Outcome", "Run", "Sweep", "Trace"]
# A later release may append parameters.
PARAMETERS = {
    "answer_of": "sweep",
    "dataset": "source progress",
    "digits": "indices",
    "episode": "scene",
    "export": "trace path",
    "load": "name step device",
    "look": "episodes progress",
    "open_run": "path",
    "open_sweep": "path",
    "resume": "path epochs attention_rate weight_rate device",
    "save": "network path examples",
    "sweep": "study out scheduler workers seeds only snapshots device watcher",
    "trace": "network image rule span attention_rate weight_rate select label cap",
    "train": "data out device",
    "what_if": "network record reward",
    "Learner": "network rule span attention_rate weight_rate cap exploration seed precision cuda_graph "
    "optimiser decay surprise keep",
    "Learner.set_pace": "self share",
    "Learner.step": "self images labels",
    "Learner.step_unchecked": "self images labels",
    "Network.from_torch": "sequential input_shape classes mean deviation reads_digits device",
    "Network.predict": "self images",
    "Network.with_feedback_weights": "self seed",
    "Run.network": "self step device",
}
OPTIONS = {
    "app": "room device",
    "trace": "model rule span attention-rate weight-rate cap select label save device json",
    "train": "data network rule span epochs batch rate attention-rate weight-rate cap exploration cooldown "
    "warmup optimiser decay surprise keep shift flip no-flip dropout separate-feedback precision seed out "
    "device json",
    "resume": "epochs rate attention-rate weight-rate device json",
    "sweep": "out scheduler workers seeds only snapshots device json",
    "look": "world belief policy looks episodes discount temperature seed device json",
    "data list": "device",
    "data import": "name size overwrite handwriting device",
}


def assert_has_attributes(value, names):
    assert [name for name in names.split() if not hasattr(value, name)] == []


def test_the_package_exports_every_public_name():
    assert {*CLASSES, *(name for name in PARAMETERS if "." not in name)} <= set(agl.__all__)
    assert all(inspect.isclass(getattr(agl, name)) for name in CLASSES)
    assert issubclass(agl.DivergedError, agl.AglError) and issubclass(agl.AglError, ValueError)


@pytest.mark.parametrize("name", PARAMETERS)
def test_parameters_keep_their_names_and_order(name):
    function = agl
    for part in name.split("."):
        function = getattr(function, part)
    expected = PARAMETERS[name].split()
    assert list(inspect.signature(function).parameters)[: len(expected)] == expected


@pytest.mark.parametrize("name", OPTIONS)
def test_commands_keep_their_options(name):
    command = typer.main.get_command(commands)
    for part in name.split():
        command = command.commands[part]
    actual = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    assert {f"--{option}" for option in OPTIONS[name].split()} <= actual


def test_results_keep_their_documented_fields(mnist_conv):
    trace = agl.trace(mnist_conv, agl.digits().images[0], span=1, label=0)
    episode = agl.episode(belief="amortised")
    assert_has_attributes(mnist_conv, "to_torch copy feedback_angles classes input_shape device layer_names")
    assert_has_attributes(
        trace,
        "gain response response_gain drive feedback state probabilities gradcam signed_gradcam share_moved "
        "predicted selected label reward error network image settings weight_change bias_change",
    )
    assert_has_attributes(
        agl.what_if(mnist_conv, trace, True), "reward error relative_change probabilities signed_gradcam"
    )
    assert_has_attributes(agl.Learner(mnist_conv), "largest_quotient settings")
    assert_has_attributes(agl.dataset("digits"), "classes train validation test")
    assert_has_attributes(agl.dataset("digits").train, "images labels")
    assert_has_attributes(episode, "places answer frames")
    assert_has_attributes(episode.frames[0], "belief image information policy place seen")
    assert_has_attributes(
        agl.look(1, belief="amortised"), "accuracy entropy_bits confidence looks seconds_a_look episodes"
    )


def test_derived_seeds_never_change():
    seeds = [derive_seed(0, "order", 0), derive_seed(3, "batch", 7), derive_seed("world", 12)]
    assert seeds == [14568928064228822, 49314119981047294, 20470273184392812]


def test_a_seed_gives_the_same_episode():
    assert agl.episode(seed=5, belief="particles", policy="random").places == [
        24,
        11,
        16,
        6,
        21,
        12,
        8,
        10,
        1,
        18,
    ]
    assert agl.episode(seed=5, world="digits").places == [24, 38, 19]


def test_cells_keep_their_names_so_that_finished_runs_are_not_trained_again(tmp_path):
    """A name hashes the resolved settings, so this also pins the defaults of every rule and architecture."""
    (tmp_path / "study.toml").write_text(
        'network = "deep"\nrule = ["heb", "ebp"]\nspan = 3\nkeep = 0.5\nsurprise = 0.5\ndropout = "classic"\n'
        'flip = true\n[[cell]]\n[[cell]]\nnetwork = ["small", "tiny", "dense", "conv", "sigmoid", "best"]\n'
        'rule = ["approx", "wg", "clipped", "qagrel", "agrel"]\nkeep = 1'
    )
    names = [cell.runs[0] for cell in build_cells(read_study(tmp_path / "study.toml"), ignore_progress)[0]]
    assert names[:2] == ["digits-deep-heb-T3-fa223d6aab-seed0", "digits-deep-ebp-T1-806b0de970-seed0"]
    assert hashlib.sha256(" ".join(names).encode()).hexdigest()[:16] == "779349758ba19cee"
