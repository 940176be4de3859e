"""The options of `read_curves`, validated on construction."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from wavemedoids.exceptions import Option, OptionError
from wavemedoids.preprocessing.options import (
    PREPROCESSING_CHOICES,
    PreprocessingOptions,
    check_timezone,
)
from wavemedoids.utils.validation import check_choice

FORMAT_CHOICES = {
    "layout": ("wide", "long", "days", "columns", "issda"),
    "first_column": ("id", "class", "value"),
    "date_order": ("dmy", "mdy"),
    "decimal": (".", ","),
    "timestamps": ("start", "end"),
}
AS_WRITTEN = "local"  # the value of `input_timezone` that converts no time
# A stored entry: the fit overrode its header's convention, so `assign` must too.
FORCED_TIMESTAMPS = "timestamps_forced"
CHOICES = FORMAT_CHOICES | PREPROCESSING_CHOICES


@dataclass(frozen=True)
class FormatOptions:
    """How a table is laid out. None means inferred from the data; `read_curves` documents each."""

    layout: str | None = None
    header: bool | None = None
    first_column: str | None = None
    meter_column: str | None = None
    time_column: str | None = None
    value_column: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    timestamps: str | None = None
    input_timezone: str | None = None
    channel: str | None = None
    channel_column: str | None = None

    def __post_init__(self) -> None:
        for name, choices in FORMAT_CHOICES.items():
            if (value := getattr(self, name)) is not None:
                check_choice(name, value, choices)
        if self.input_timezone not in (None, AS_WRITTEN):
            check_timezone("input_timezone", self.input_timezone)
        if isinstance(self.channel, list | tuple):
            object.__setattr__(self, "channel", ",".join(map(str, self.channel)))
        elif isinstance(self.channel, int):
            object.__setattr__(self, "channel", str(self.channel))
        elif self.channel is not None and not (
            isinstance(self.channel, str) and self.channel.strip()
        ):
            raise OptionError(t"{Option('channel')} must be a name; got {self.channel!r}.")


FORMAT_KEYWORDS = frozenset(option.name for option in fields(FormatOptions))
KEYWORDS = FORMAT_KEYWORDS | {option.name for option in fields(PreprocessingOptions)}


@dataclass(frozen=True)
class ReadOptions:
    """All reading options. `explicit_keywords` are those that the caller passed, even as None.

    `stored_keywords` come from a model, and yield to what the input itself states.
    `keeps_full_span` keeps all times, not only the window that most meters cover. In a table with
    `is_covariate_table`, every column of numbers is a series, whatever its name.
    """

    format: FormatOptions = field(default_factory=FormatOptions)
    preprocessing: PreprocessingOptions = field(default_factory=PreprocessingOptions)
    explicit_keywords: dict[str, Any] = field(default_factory=dict, compare=False)
    stored_keywords: frozenset[str] = field(default=frozenset(), compare=False)
    keeps_full_span: bool = False
    is_covariate_table: bool = False

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Validate the keywords of `read_curves`."""
        if unknown := keywords.keys() - KEYWORDS:
            raise TypeError(f"Got an unexpected keyword argument {min(unknown)!r}.")
        format_keywords = {name: keywords[name] for name in keywords.keys() & FORMAT_KEYWORDS}
        other_keywords = {name: keywords[name] for name in keywords.keys() - FORMAT_KEYWORDS}
        preprocessing = PreprocessingOptions(**other_keywords)
        return cls(FormatOptions(**format_keywords), preprocessing, keywords)

    def to_keywords(self) -> dict[str, Any]:
        """Return the values of all options."""
        return vars(self.format) | vars(self.preprocessing)

    def apply_defaults(self, defaults: dict[str, Any]) -> Self:
        """Return these options, with `defaults` for the keywords that the caller did not pass."""
        forced = {"timestamps"} if defaults.get(FORCED_TIMESTAMPS) else set()
        defaults = {name: value for name, value in defaults.items() if name in KEYWORDS}
        if not defaults:
            return self
        merged = self.from_keywords(**defaults | self.explicit_keywords)
        return replace(
            self,
            format=merged.format,
            preprocessing=merged.preprocessing,
            explicit_keywords=merged.explicit_keywords,
            stored_keywords=self.stored_keywords
            | defaults.keys() - {*self.explicit_keywords, *forced},
        )
