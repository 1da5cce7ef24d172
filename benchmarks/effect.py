"""Measures the effect of attention on every tenth built-in digit: `python -m benchmarks.effect`."""

import torch

import agl_core as agl
from agl_core.config.rules import AttentionRuleName

RANK_LABELS = {0: "own choice", 1: "runner-up", 5: "sixth choice"}
# (rule, attention rate, T, rank of the attended class)
CASES: list[tuple[AttentionRuleName, float, int, int]] = [
    ("approx", 0.005, 10, 1),
    ("approx", 0.5, 20, 0),
    ("approx", 0.5, 20, 1),
    ("approx", 5, 20, 1),
    ("wg", 0.5, 20, 1),
    ("approx", 0.5, 20, 5),
    ("heb", 0.5, 20, 5),
    ("wg", 0.5, 20, 5),
]


def measure_effect(trace: agl.Trace) -> list[float]:
    """Return the first and last probability, `share_moved`, and the fraction of Conv 2's gains above 0."""
    assert trace.share_moved is not None
    first, last = trace.probabilities[[0, -1], trace.selected].tolist()
    gains = trace.gain[1][-1]
    positive_fraction = (gains > 0).sum() / gains.count_nonzero()
    return [first, last, float(trace.share_moved[-1]), float(positive_fraction)]


def main() -> None:
    images = agl.digits().images[::10]
    print(
        "| network | rule | rate | T | attended | belief | map moved | Conv 2 gains above 0 | belief fell |"
    )
    for name in ("mnist-conv", "mnist-conv-early"):
        network = agl.load(name)
        ranking = network.predict(images).argsort(descending=True)
        for rule, rate, span, rank in CASES:
            rows = torch.tensor(
                [
                    measure_effect(agl.trace(network, image, rule, span, rate, select=int(classes[rank])))
                    for image, classes in zip(images, ranking, strict=True)
                ]
            )
            first, last, moved, positive_fraction = rows.nanmedian(0).values.tolist()
            decrease_count = int((rows[:, 1] < 0.99 * rows[:, 0]).sum())
            print(
                f"| `{name}` | `{rule}` | {rate} | {span} | {RANK_LABELS[rank]} "
                f"| {first:.2%} → {last:.2%} | {moved:.2%} | {positive_fraction:.0%} "
                f"| {decrease_count} of {len(rows)} |"
            )


if __name__ == "__main__":
    main()
