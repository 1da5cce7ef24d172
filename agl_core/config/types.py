"""The type, range and description of each setting that the settings models share."""

from typing import Annotated, Literal

from pydantic import Field

MIN_RATE, MAX_RATE = 1e-9, 1000
# Above 1, a gain of −cap would turn a negative drive into a positive response.
MIN_CAP, MAX_CAP = 0.01, 1.0
MAX_EPOCHS, MAX_BATCH_SIZE = 10_000, 4096
MIN_SIDE, MAX_SIDE = 8, 256

DEFAULT_CAP = 0.5
DEFAULT_BATCH_SIZE = 32
DEFAULT_EXPLORATION = 0.02

Fraction = Annotated[float, Field(ge=0, le=1)]

Span = Annotated[int, Field(ge=1, le=1000, description="T, the number of attention iterations in a trial.")]
AttentionRate = Annotated[
    float,
    Field(ge=MIN_RATE, le=MAX_RATE, description="αT, the attention rate, or a baseline's learning rate."),
]
WeightRate = Annotated[float, Field(ge=0, le=MAX_RATE, description="The learning rate of the weights.")]
Cap = Annotated[float, Field(ge=MIN_CAP, le=MAX_CAP, description="The largest absolute gain.")]
Exploration = Annotated[
    Fraction, Field(description="The probability of sampling the class from the softmax, not its arg-max.")
]
Seed = Annotated[int, Field(ge=0, lt=2**63, description="Seeds the initial weights and every random draw.")]
Precision = Annotated[
    Literal["auto", "full", "bfloat16", "float64"],
    Field(description="The floating-point precision. auto uses bfloat16 where that is faster."),
]
OptimiserName = Annotated[
    Literal["none", "adam", "muon"], Field(description="The optimiser that rescales the rule's update.")
]
Decay = Annotated[Fraction, Field(description="The optimiser's decoupled weight decay.")]
Surprise = Annotated[
    Fraction, Field(description="How much more an unexpected reward counts: 0 is ρ, 1 is AGREL's scaling.")
]
KeepFraction = Annotated[
    float,
    Field(gt=0, le=1, description="The fraction of each batch to learn from, sampled by size of update."),
]
Epochs = Annotated[
    int, Field(ge=1, le=MAX_EPOCHS, description="The total number of passes over the training images.")
]
BatchSize = Annotated[int, Field(ge=1, le=MAX_BATCH_SIZE, description="The number of trials in a batch.")]
Cooldown = Annotated[
    Fraction, Field(description="The last fraction of the run, in which the weight rate falls linearly to 0.")
]
Warmup = Annotated[
    Fraction, Field(description="The first fraction of the run, in which the weight rate rises from 0.")
]
Shift = Annotated[
    int, Field(ge=0, le=MAX_SIDE, description="Augmentation: shift each image by up to this many pixels.")
]
Flip = Annotated[bool, Field(description="Augmentation: mirror half of the images.")]
DropoutKind = Annotated[
    Literal["inverted", "classic"],
    Field(description="inverted rescales the kept units in training; classic rescales at test time."),
]
SeparateFeedback = Annotated[
    bool, Field(description="Use separate feedback weights, not the transposed forward weights.")
]
