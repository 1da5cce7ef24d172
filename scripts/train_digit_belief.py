"""Trains `DigitNetwork`: its classifier, image decoder and value head."""

import math

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

import agl_core as agl
from agl_core.active_inference.api import compute_score, run_episodes
from agl_core.active_inference.beliefs.amortised_digits import (
    HIDDEN_SIZE,
    POSITION_COUNT,
    DigitNetwork,
    extract_patches,
)
from agl_core.active_inference.environments import WORLDS
from agl_core.active_inference.pretrained import get_weights_path
from agl_core.config.active_inference import DEFAULT_LOOKS, MAX_LOOKS, LookSettings
from agl_core.data.augmentation import augment_images
from scripts.train_mnist_conv import exclude_builtin_digits

EPOCH_COUNT, BATCH_SIZE, LEARNING_RATE, MAX_SHIFT = 12, 128, 0.004, 1
# Of every 8 digits, 1 uses the fixed order and 2 use random positions, so that the baseline policies are
# within the training distribution.
FIXED_POLICY_ROWS, RANDOM_POLICY_ROWS = slice(0, None, 8), slice(1, None, 4)


@torch.no_grad()
def select_positions(
    network: DigitNetwork, embeddings: Tensor, look_count: int, explore: bool = False
) -> Tensor:
    """Return positions, (N, look_count), chosen greedily by predicted information gain.

    `embeddings` is (N, 49, HIDDEN_SIZE). With `explore`, the scores are perturbed, and some digits follow the
    baseline policies.
    """
    image_indices, positions = torch.arange(len(embeddings)), []
    embedding_sum = torch.zeros(len(embeddings), HIDDEN_SIZE)
    is_unvisited = torch.ones(len(embeddings), POSITION_COUNT)
    for look_index in range(look_count):
        scores = network.predict_action_values(network.encoder(embedding_sum)).information + 1e-9
        if explore:
            scores *= 1 + 0.3 * torch.rand_like(scores)
            scores[RANDOM_POLICY_ROWS] = torch.rand_like(scores[RANDOM_POLICY_ROWS])
            scores[FIXED_POLICY_ROWS, WORLDS["digits"].fixed_order[look_index]] = math.inf
        positions.append(scores.masked_fill(is_unvisited == 0, -1).argmax(1))
        embedding_sum = embedding_sum + embeddings[image_indices, positions[-1]]
        is_unvisited[image_indices, positions[-1]] = 0
    return torch.stack(positions, 1)


def accumulate_embeddings(embeddings: Tensor, positions: Tensor) -> Tensor:
    """Sum the `embeddings` at `positions`, before any look and after each: (N, L + 1, HIDDEN_SIZE)."""
    return F.pad(
        embeddings.gather(1, positions[..., None].expand(-1, -1, HIDDEN_SIZE)).cumsum(1), (0, 0, 1, 0)
    )


def compute_loss(network: DigitNetwork, images: Tensor, labels: Tensor, look_count: int) -> Tensor:
    """Return the weighted sum of the three heads' losses for `images`, (N, 28, 28)."""
    embeddings = network.embed_patches(extract_patches(images))
    positions = select_positions(network, embeddings, look_count, explore=True)
    embedding_sums = accumulate_embeddings(embeddings, positions)
    all_features = network.encoder(embedding_sums)
    answer_loss = F.cross_entropy(network.answer(all_features).mT, labels[:, None].expand(-1, look_count + 1))

    # The image decoder and the value head are trained on one random time step of each episode.
    image_indices, time_steps = torch.arange(len(images)), torch.randint(look_count + 1, (len(images),))
    features = all_features[image_indices, time_steps]
    image_loss = F.binary_cross_entropy_with_logits(network.image_decoder(features), images.flatten(1))
    with torch.no_grad():
        current_log_probs = network.answer(features).log_softmax(1)[:, None]
        next_features = network.encoder(embedding_sums[image_indices, time_steps, None] + embeddings)
        next_log_probs = network.answer(next_features).log_softmax(2)
        # The expected gain is the mean of KL(next ‖ current) over the digits that fit the observations.
        information = (next_log_probs.exp() * (next_log_probs - current_log_probs)).sum(2) / math.log(2)
        confidence = next_log_probs.amax(2).exp()
        is_visited = (
            F.one_hot(positions, POSITION_COUNT) * (torch.arange(look_count) < time_steps[:, None])[..., None]
        )
        # Dividing by the error probability upweights late looks, and keeps the optimum at the mean.
        weight = (1 - is_visited.sum(1)) / (1.05 - current_log_probs.amax(2).exp())
    predictions = network.predict_action_values(features)
    errors = (predictions.information - information).square() + (predictions.confidence - confidence).square()
    value_loss: Tensor = (weight * errors).mean()
    return answer_loss + 5 * image_loss + 0.5 * value_loss


def main() -> None:
    torch.manual_seed(0)
    data, network, generator = agl.dataset("mnist"), DigitNetwork(), torch.Generator().manual_seed(0)
    images, labels = exclude_builtin_digits(data.train)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.05, fused=True)
    step_count = EPOCH_COUNT * math.ceil(len(labels) / BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, step_count, pct_start=0.1)
    for epoch in range(1, EPOCH_COUNT + 1):
        batches = torch.randperm(len(labels), generator=generator).split(BATCH_SIZE)
        for step, batch in enumerate(batches):
            augmented = augment_images(images[batch] / 255, MAX_SHIFT, False, generator)[:, 0]
            look_count = DEFAULT_LOOKS["digits"] if step % 5 else MAX_LOOKS
            loss = compute_loss(network, augmented, labels[batch], look_count)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss:.3f}", flush=True)
    save_file(network.state_dict(), get_weights_path(DigitNetwork))
    settings = LookSettings(world="digits")
    print(compute_score(run_episodes(settings, len(data.validation.labels), data=data.validation)))


if __name__ == "__main__":
    main()
