"""Failures that a person can act on. The command line prints their message and no traceback."""


class Failure(Exception):
    """Something went wrong at run time, such as a broker that does not answer."""

    exit_code = 1


class BadInput(Failure):
    """A file, a setting or the usage is wrong."""

    exit_code = 2


class OutOfBudget(Failure):
    """A search stopped early, so its results are incomplete."""

    exit_code = 3
