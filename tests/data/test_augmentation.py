import pytest
import torch
from torch.nn import functional as F

from agl_core.data.augmentation import augment_images


@pytest.mark.parametrize("flip", [False, True])
def test_augmentation_produces_exactly_the_shifted_and_flipped_crops(flip):
    image = torch.arange(2 * 4 * 5.0).view(1, 2, 4, 5)
    padded = F.pad(image, (1, 1, 1, 1), "replicate")
    crops = [padded[0, :, top : top + 4, left : left + 5] for top in range(3) for left in range(3)]
    if flip:
        crops += [crop.flip(2) for crop in crops]
    augmented = augment_images(image.expand(400, -1, -1, -1), 1, flip, torch.Generator().manual_seed(0))
    assert augmented.unique(dim=0).equal(torch.stack(crops).unique(dim=0))
