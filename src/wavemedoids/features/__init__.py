"""Feature extraction: the steps that transform curves, and the recipes that chain them."""

from wavemedoids.features.base import FeatureStep as FeatureStep
from wavemedoids.features.energy_plans import FeatureOverflowError as FeatureOverflowError
from wavemedoids.features.recipes import RECIPES as RECIPES
from wavemedoids.features.recipes import Recipe as Recipe
from wavemedoids.features.recipes import resolve_recipe as resolve_recipe
from wavemedoids.features.scale_names import get_scale_names as get_scale_names
from wavemedoids.features.steps import STEPS as STEPS
from wavemedoids.features.steps.wavelet_energy import KINDS as KINDS
from wavemedoids.features.steps.wavelet_energy import TRANSFORMS as TRANSFORMS
from wavemedoids.features.steps.wavelet_energy import wavelet_features as wavelet_features
from wavemedoids.features.wavelet_filters import WaveletLike as WaveletLike
