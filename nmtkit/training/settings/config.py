"""Every training setting, typed. `resolve` fills them in, and a run keeps them as `config.toml`.

A run that an earlier release began lacks the newer keys, so the value here must do what that release did.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from nmtkit.models.config import Count, Dropout, ModelConfig, Positive, Settings, Share

VERSION = 1
type Tree = dict[str, Any]  # settings as TOML has them
Amount = Annotated[float, Meta(ge=0)]
Rate = Annotated[float, Meta(gt=0)]
Curve = Annotated[tuple[tuple[Amount, Amount], ...], Meta(min_length=1)]  # points joined by straight lines


class OptimizerConfig(Settings, frozen=True):
    kind: Literal["adamw", "muon", "sgd"] = "adamw"  # "muon" leaves all but the layers' matrices to AdamW
    rate: Rate = 4e-3
    warmup: Count = 200
    decay: Literal["linear", "inverse-sqrt", "none"] = "linear"  # "linear" holds the rate until half-way
    betas: tuple[Dropout, Dropout] = (0.9, 0.98)
    weight_decay: Amount = 0.01
    kinship: Dropout = 0.0  # the share of each embedding that it learns with the subwords spelt like it
    clip: Rate = 1.0
    label_smoothing: Dropout = 0.1
    mean: Literal["tokens", "sentences"] = "tokens"  # what the summed loss is divided by


class BatchConfig(Settings, frozen=True):
    mixed: bool = True  # all objectives share each batch; otherwise they take turns, an update each
    sentences: Positive = 128  # over all workers
    tokens: Count = 0  # if not 0, batches are measured in these instead
    temperature: Amount = 0.0  # a direction's part of a mixed batch is its size to the power 1/this; at 0 all are equal
    ahead: Positive = 32  # updates whose examples are made, and so back-translated, at once
    longest: Positive = 254  # sentences with more subwords are skipped


class NoiseConfig(Settings, frozen=True):
    shuffle: Amount = 3.0  # sort by position plus a uniform draw up to this
    swaps: Share = 0.0  # of random neighbours, per item
    drop: Share = 0.1
    mask: Share = 0.1
    split: Share = 0.0  # of the subwords of all sources, in any method, fall into smaller ones
    typos: Share = 0.0  # of all sources, in any method, get the misspelling and case noise of `perturb`


class DenoisingConfig(Settings, frozen=True):
    share: Curve = ((0.0, 0.25), (1.0, 0.0))  # of a mixed batch, over the fraction of the run done
    weight: Curve = ((0.0, 1.0),)  # when taking turns, over iterations
    replace: Share = 0.3  # of the words, through the lexicon; at 0 the noise falls on subwords instead


class BackTranslationConfig(Settings, frozen=True):
    warm_start: Share = 0.4  # the fraction of the run in which sources are made word by word
    word_share: tuple[Share, Share] = (0.25, 0.25)  # of the sources are still made so, just after it and at the end
    temperature: Rate = 0.03  # of the choice among a word's translations
    own_pieces: bool = True  # generate only subwords seen in the output language
    limit: tuple[Amount, Count] = (1.5, 5)
    noise: bool = False  # corrupt generated sources too


class RoundTripConfig(Settings, frozen=True):
    warm_start: Share = 0.2  # the fraction of the run that sees only the real pairs
    candidates: Annotated[int, Meta(ge=2, le=100)] = 2
    alpha: Dropout = 0.3  # the language model's share of the reward
    weight: Amount = 1.0  # of the rewarded way out; at 0 only back-translation is left


class VectorsConfig(Settings, frozen=True):
    freedom: Annotated[tuple[tuple[Share, Share], ...], Meta(min_length=1)] = ((0.0, 0.0),)  # 0 holds them fixed


class SearchConfig(Settings, frozen=True):
    """What `translate` does with this model unless told otherwise."""

    beam: Annotated[int, Meta(ge=1, le=100)] = 5
    length_penalty: Amount = 1.0


class MaskingConfig(Settings, frozen=True):
    windows: Positive = 64
    length: Annotated[int, Meta(ge=2)] = 64
    share: Annotated[float, Meta(gt=0, le=1)] = 0.15


class ValidationConfig(Settings, frozen=True):
    sentences: Positive = 1000
    interval: Count = 0  # validate this often, as well as at each checkpoint
    patience: Count = 0  # stop after this many updates without a better score; 0 never stops


class Inputs(Settings, frozen=True):
    """Fingerprints of what a run was given, so that it resumes only on the same."""

    data: str = ""
    vocabulary: str = ""
    init: str = ""
    lexicon: str = ""
    vectors: str = ""
    lm: str = ""
    asked: tuple[str, ...] = ()  # the keys that the user set; the rest were defaults, which an upgrade may change


class Config(Settings, frozen=True, kw_only=True):
    version: int = VERSION
    method: str
    recipe: Literal["tuned", "plain"] = "tuned"  # "plain" leaves unset keys at the values here, as a paper needs
    arch: str
    steps: Positive
    first_steps: Count = 0  # if the run has been carried on, the length that it began with
    seed: Count = 1
    pairs: Count = 0  # 0 is all
    pair_share: Share = 0.15  # of a mixed batch in `joint` and `round-trip`
    to: str = ""  # learn only the directions into these languages, parted by commas
    model: ModelConfig
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    batch: BatchConfig = field(default_factory=BatchConfig)
    noise: NoiseConfig = field(default_factory=NoiseConfig)
    denoising: DenoisingConfig = field(default_factory=DenoisingConfig)
    back_translation: BackTranslationConfig = field(default_factory=BackTranslationConfig)
    round_trip: RoundTripConfig = field(default_factory=RoundTripConfig)
    vectors: VectorsConfig = field(default_factory=VectorsConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    masking: MaskingConfig = field(default_factory=MaskingConfig)
    validation: ValidationConfig = field(default_factory=ValidationConfig)
    inputs: Inputs = field(default_factory=Inputs)

    @property
    def scheduled_steps(self) -> int:
        """The length that the objectives' schedules are fractions of. They stay put when a run is carried on."""
        return self.first_steps or self.steps
