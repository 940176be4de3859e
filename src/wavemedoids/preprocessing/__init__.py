"""Operations on parsed curves: cropping, resampling, segmentation, imputation and alignment."""

from wavemedoids.preprocessing.options import PreprocessingOptions

__all__ = ["PreprocessingOptions"]
