"""The feature steps, one per module, and their registry."""

from wavemedoids.features.base import FeatureStep
from wavemedoids.features.steps.approximation import Approximation, Profile
from wavemedoids.features.steps.channel_scaling import ChannelScaling
from wavemedoids.features.steps.day_mix import DayMix
from wavemedoids.features.steps.diffusion import DiffusionEmbedding
from wavemedoids.features.steps.identity import Identity
from wavemedoids.features.steps.pattern_histograms import PatternHistograms
from wavemedoids.features.steps.principal_directions import PrincipalDirections
from wavemedoids.features.steps.standardization import Standardization
from wavemedoids.features.steps.wavelet_energy import WaveletEnergy

__all__ = [
    "STEPS",
    "Approximation",
    "ChannelScaling",
    "DayMix",
    "DiffusionEmbedding",
    "Identity",
    "PatternHistograms",
    "PrincipalDirections",
    "Profile",
    "Standardization",
    "WaveletEnergy",
]

STEPS: dict[str, type[FeatureStep]] = {
    Approximation.name: Approximation,
    ChannelScaling.name: ChannelScaling,
    DayMix.name: DayMix,
    DiffusionEmbedding.name: DiffusionEmbedding,
    Identity.name: Identity,
    PatternHistograms.name: PatternHistograms,
    PrincipalDirections.name: PrincipalDirections,
    Profile.name: Profile,
    Standardization.name: Standardization,
    WaveletEnergy.name: WaveletEnergy,
}
