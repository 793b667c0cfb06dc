"""The errors that users are meant to read."""


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedy."""


class RoundError(InputError):
    """Compiled code refused one round. Callers put their own name for `row` in the message."""

    def __init__(self, reason: str, row: int) -> None:
        super().__init__(reason, row)
        self.reason = reason
        self.row = row

    def __str__(self) -> str:
        return f"row {self.row}: {self.reason}"
