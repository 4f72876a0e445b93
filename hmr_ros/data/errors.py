"""The one error that users see."""


class HmrError(Exception):
    """A fault that the user can mend. Its message names the cause and the next step."""
