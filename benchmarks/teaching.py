"""Compares imitation of an information-gain policy with REINFORCE: `python -m benchmarks.teaching`.

Each student is a new network that learns both to choose six looks and to classify a digit from them. The
teacher is the pretrained `DigitNetwork`.
"""

import math
import statistics
import time
from typing import Annotated

import torch
import typer
from torch import Tensor, nn
from torch.nn import functional as F

import agl_core as agl
from agl_core.active_inference.beliefs.amortised_digits import (
    HIDDEN_SIZE,
    POSITION_COUNT,
    DigitNetwork,
    PatchClassifier,
    extract_patches,
)
from agl_core.active_inference.pretrained import load_pretrained
from agl_core.data.types import LabelledImages
from scripts.train_digit_belief import accumulate_embeddings, select_positions
from scripts.train_mnist_conv import exclude_builtin_digits

LOOK_COUNT, BATCH_SIZE, RATE = 6, 128, 0.003
EVALUATION_STEPS = (50, 100, 200, 400, 800)


class Student(PatchClassifier):
    def __init__(self) -> None:
        super().__init__()
        self.policy, self.value = nn.Linear(HIDDEN_SIZE, POSITION_COUNT), nn.Linear(HIDDEN_SIZE, 1)

    @torch.no_grad()
    def choose_positions(self, embeddings: Tensor, method: str, sample: bool) -> Tensor:
        """Return LOOK_COUNT distinct positions for each image, shape (N, LOOK_COUNT)."""
        rows, memory, positions = torch.arange(len(embeddings)), torch.zeros(len(embeddings), HIDDEN_SIZE), []
        visited_mask = torch.zeros(len(embeddings), POSITION_COUNT)
        for _ in range(LOOK_COUNT):
            gumbel = -torch.empty_like(visited_mask).exponential_().log()
            scores = gumbel if method == "random" else self.policy(self.encoder(memory)) + sample * gumbel
            positions.append((scores + visited_mask).argmax(1))
            memory, visited_mask[rows, positions[-1]] = memory + embeddings[rows, positions[-1]], -1e4
        return torch.stack(positions, 1)

    def compute_loss(
        self, patches: Tensor, labels: Tensor, teacher_positions: Tensor, method: str, bonus: float
    ) -> Tensor:
        embeddings = self.embed_patches(patches)
        positions = (
            teacher_positions
            if method == "taught"
            else self.choose_positions(embeddings, method, sample=True)
        )
        features = self.encoder(accumulate_embeddings(embeddings, positions))
        logits = self.answer(features)
        classification_loss = F.cross_entropy(logits.mT, labels[:, None].expand(-1, LOOK_COUNT + 1))
        one_hot_positions = F.one_hot(positions, POSITION_COUNT)
        policy = (
            self.policy(features[:, :-1]) - 1e4 * (one_hot_positions.cumsum(1) - one_hot_positions)
        ).log_softmax(2)
        log_probability: Tensor = (policy * one_hot_positions).sum(2)
        if method == "reinforce":
            reward = (logits[:, -1].argmax(1) == labels).float()
            advantage: Tensor = reward[:, None] - self.value(features[:, :-1].detach())[..., 0].sigmoid()
            entropy: Tensor = -(policy.exp() * policy).sum(2)
            return (
                classification_loss
                + (advantage.square() - advantage.detach() * log_probability - bonus * entropy).mean()
            )
        return classification_loss - (method == "taught") * log_probability.mean()


@torch.no_grad()
def compute_accuracy_percent(
    classifier: PatchClassifier, patches: Tensor, labels: Tensor, positions: Tensor
) -> float:
    memories = [
        accumulate_embeddings(classifier.embed_patches(batch), batch_positions)[:, -1]
        for batch, batch_positions in zip(patches.split(BATCH_SIZE), positions.split(BATCH_SIZE), strict=True)
    ]
    return 100 * float(
        (classifier.answer(classifier.encoder(torch.cat(memories))).argmax(1) == labels).float().mean()
    )


@torch.no_grad()
def compute_positions(classifier: Student | DigitNetwork, patches: Tensor, method: str = "") -> Tensor:
    batches = (classifier.embed_patches(batch) for batch in patches.split(BATCH_SIZE))
    if isinstance(classifier, DigitNetwork):
        return torch.cat([select_positions(classifier, embeddings, LOOK_COUNT) for embeddings in batches])
    return torch.cat(
        [classifier.choose_positions(embeddings, method, sample=False) for embeddings in batches]
    )


def train_student(
    train: LabelledImages,
    teacher_positions: Tensor,
    evaluation: LabelledImages,
    method: str,
    bonus: float,
    seed: int,
) -> list[float]:
    """Return the accuracies at EVALUATION_STEPS, the teacher's on the final positions, and CPU seconds."""
    torch.manual_seed(seed)
    student, accuracies, seconds = Student(), [], 0.0
    optimiser = torch.optim.AdamW(student.parameters(), RATE, fused=True)
    epochs = math.ceil(EVALUATION_STEPS[-1] * BATCH_SIZE / len(teacher_positions))
    order = torch.cat([torch.randperm(len(teacher_positions)) for _ in range(epochs)])
    for step, batch in enumerate(order.split(BATCH_SIZE)[: EVALUATION_STEPS[-1]], 1):
        start_time = time.process_time()
        optimiser.zero_grad()
        student.compute_loss(
            train.images[batch], train.labels[batch], teacher_positions[batch], method, bonus
        ).backward()
        optimiser.step()
        seconds += time.process_time() - start_time
        if step in EVALUATION_STEPS:
            positions = compute_positions(student, evaluation.images, method)
            accuracies.append(compute_accuracy_percent(student, *evaluation, positions))
    return [
        *accuracies,
        compute_accuracy_percent(load_pretrained(DigitNetwork), *evaluation, positions),
        seconds,
    ]


def main(
    seeds: int = 3,
    bonus: Annotated[float, typer.Option(help="The weight of REINFORCE's entropy bonus.")] = 0.0,
    tune: Annotated[bool, typer.Option(help="Run only REINFORCE, on the validation split.")] = False,
) -> None:
    torch.set_flush_denormal(True)
    data, teacher = agl.dataset("mnist"), load_pretrained(DigitNetwork)
    train, evaluation = (
        LabelledImages(extract_patches(split.images[:, 0]) / 255, split.labels)
        for split in (exclude_builtin_digits(data.train), data.validation if tune else data.test)
    )
    start_time = time.process_time()
    teacher_positions = compute_positions(teacher, train.images)
    print(f"The teacher chose its looks in {time.process_time() - start_time:.0f} s.")
    teacher_accuracy = compute_accuracy_percent(
        teacher, *evaluation, compute_positions(teacher, evaluation.images)
    )
    print(f"From its own it reads {teacher_accuracy:.1f}%.")
    print(
        "| after digits |",
        *(f"{step * BATCH_SIZE:,} |" for step in EVALUATION_STEPS),
        "read by the teacher | CPU seconds |",
    )
    for method in ["reinforce"] if tune else ["taught", "reinforce", "random"]:
        runs = [
            train_student(train, teacher_positions, evaluation, method, bonus, seed) for seed in range(seeds)
        ]
        cells = [
            f"{statistics.fmean(column):.1f}" + (f" ± {statistics.stdev(column):.1f}" if seeds > 1 else "")
            for column in zip(*runs, strict=True)
        ]
        print(f"| {method} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
