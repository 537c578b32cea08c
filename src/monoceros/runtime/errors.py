"""Why a scheduler ends before it is told to."""


class Fatal(Exception):
    """Its text is one sentence for the operator."""
