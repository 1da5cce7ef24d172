"""Trains `LinesNetwork` on simulated episodes, without using the exact posterior."""

import torch
from safetensors.torch import save_file
from torch import Tensor

from agl_core.active_inference import lines_model
from agl_core.active_inference.beliefs.amortised_lines import LinesNetwork
from agl_core.active_inference.beliefs.base import compute_action_values
from agl_core.active_inference.pretrained import get_weights_path
from agl_core.config.active_inference import MAX_LOOKS

ROUND_COUNT, EPISODES_PER_ROUND, BATCH_SIZE = 250, 256, 128
LEARNING_RATE = 0.004
# The policy temperatures of the simulated episodes, from nearly greedy to nearly uniform.
TEMPERATURES = torch.tensor([0.003, 0.01, 0.03, 1])


def simulate_episodes(network: LinesNetwork, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return the evidence at every step of episodes that `network` controls, and the true levels for each."""
    levels = lines_model.sample_levels(EPISODES_PER_ROUND, generator)
    images, episode_indices = lines_model.render_pixels(levels), torch.arange(EPISODES_PER_ROUND)
    temperature = TEMPERATURES[episode_indices % len(TEMPERATURES), None]
    evidence = [torch.zeros(EPISODES_PER_ROUND, lines_model.PIXEL_COUNT, lines_model.LEVEL_COUNT)]
    for _ in range(MAX_LOOKS):
        information = compute_action_values(network.predict_table(evidence[-1])).information
        policy = (information / temperature).softmax(1)
        positions = torch.multinomial(policy, 1, generator=generator)[:, 0]
        noise = lines_model.NOISE_STD * torch.randn(EPISODES_PER_ROUND, generator=generator)
        log_likelihoods = lines_model.compute_log_likelihood(images[episode_indices, positions] + noise)
        evidence.append(
            evidence[-1].index_put((episode_indices, positions), log_likelihoods, accumulate=True)
        )
    return torch.cat(evidence), levels.repeat(len(evidence), 1)


def compute_losses(network: LinesNetwork, evidence: Tensor, levels: Tensor) -> tuple[Tensor, Tensor]:
    """Return −log q(count), and the mean over pixels of −log q(level | count)."""
    count_log_probs, level_log_probs = network(evidence)
    counts, indices = lines_model.count_horizontal_lines(levels), torch.arange(len(levels))
    pixel_levels = lines_model.compute_pixel_levels(levels)
    pixel_log_probs = level_log_probs[indices, :, counts].gather(2, pixel_levels[..., None])
    return -count_log_probs[indices, counts].mean(), -pixel_log_probs.mean()


def main() -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network, generator = LinesNetwork(), torch.Generator().manual_seed(0)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.02, fused=True)
    step_count = ROUND_COUNT * EPISODES_PER_ROUND * (MAX_LOOKS + 1) // BATCH_SIZE
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, step_count, pct_start=0.05)
    for round_number in range(1, ROUND_COUNT + 1):
        evidence, levels = simulate_episodes(network, generator)
        for batch in torch.randperm(len(levels), generator=generator).split(BATCH_SIZE):
            count_loss, pixel_loss = compute_losses(network, evidence[batch], levels[batch])
            optimiser.zero_grad()
            (count_loss + 5 * pixel_loss).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
            optimiser.step()
            schedule.step()
        if round_number % 50 == 0:
            losses = f"{count_loss:.3f} nats for the count, {pixel_loss:.3f} per pixel"
            print(f"round {round_number}: {losses}", flush=True)
    save_file(network.state_dict(), get_weights_path(LinesNetwork))


if __name__ == "__main__":
    main()
