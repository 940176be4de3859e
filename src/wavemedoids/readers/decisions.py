"""The log of what a reader decided, and of the options that it lacks."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from wavemedoids.data.curves import Decision
from wavemedoids.exceptions import InputError, Message, Option, WavemedoidsError
from wavemedoids.parallel.communicator import Communicator

LOGGER = logging.getLogger("wavemedoids.readers")


def log_notices(decisions: Iterable[Decision]) -> None:
    """Log the decisions that every run must show. A record's arguments are its text and option."""
    for text, option, is_notice in decisions:
        if is_notice:
            LOGGER.warning(
                "%s (see %s)." if option else "%s.", text.rstrip("."), *filter(None, [option])
            )


@contextmanager
def suppress_notices() -> Iterator[None]:
    """Log no notices in the block."""
    was_disabled, LOGGER.disabled = LOGGER.disabled, True
    try:
        yield
    finally:
        LOGGER.disabled = was_disabled


class DecisionLog:
    """Collects decisions, and questions that only an option can answer.

    After a question the reader continues with a guess, so that one error can name all missing
    options. Entries are ordered by `table_index`, and so do not depend on the ranks.
    """

    def __init__(self) -> None:
        self.table_index = 0
        self._decisions: dict[Decision, int] = {}
        self._questions: list[tuple[int, WavemedoidsError]] = []

    @property
    def decisions(self) -> tuple[Decision, ...]:
        """The distinct decisions so far."""
        return tuple(self._decisions)

    def record(self, text: str, option: Option | None = None, *, is_notice: bool = False) -> None:
        """Record a decision, and the option that overrides it. Every run prints a notice."""
        decision = Decision(text, option, is_notice)
        if self._decisions.get(decision, -1) > self.table_index:  # An earlier table is read again.
            del self._decisions[decision]
        self._decisions.setdefault(decision, self.table_index)

    def ask(self, question: Message | WavemedoidsError, path: str | None = None) -> None:
        """Record a question, unless an earlier one names the same options."""
        error = InputError(t"{question}", path=path)
        if isinstance(question, InputError) and path is None:
            error = question
        if all(_get_option_names(error) != _get_option_names(e) for _, e in self._questions):
            self._questions.append((self.table_index, error))

    def merge_ranks(self, communicator: Communicator) -> None:
        """Combine the entries of all ranks. Collective."""
        logs = communicator.allgather((list(self._decisions.items()), self._questions))
        decisions = sorted((item for items, _ in logs for item in items), key=lambda item: item[1])
        self._decisions, self._questions = dict(decisions), []
        for _, error in sorted((item for _, items in logs for item in items), key=lambda q: q[0]):
            self.ask(error)

    def raise_questions(self) -> None:
        """Raise one error for all questions, if there are any."""
        errors = [error for _, error in self._questions]
        self._questions = []
        if len(errors) == 1:
            raise errors[0] from None
        if errors:
            message = t"{len(errors)} options are needed."
            for number, error in enumerate(errors, 1):
                message += t" ({number}) {error}"
            raise InputError(message) from None

    @contextmanager
    def collect_questions(self) -> Iterator[None]:
        """Raise the questions after the block. They replace errors, which a guess may cause."""
        try:
            yield
        except WavemedoidsError as error:
            if not hasattr(error, "raised_on_all_ranks"):
                self.raise_questions()
            raise
        self.raise_questions()


def _get_option_names(error: WavemedoidsError) -> set[str]:
    return {part.name for part in error.parts if isinstance(part, Option)}
