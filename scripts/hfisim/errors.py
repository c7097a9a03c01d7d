"""Failures that end the launcher. Their exit statuses suit `git bisect run`."""


class LauncherError(Exception):
    status = 1


class JobError(LauncherError):
    """The job failed, or a guest's kernel did."""


class UsageError(LauncherError):
    status = 2


class JobTimeoutError(LauncherError):
    status = 124


class SetupError(LauncherError):
    """Nothing could be built or booted."""

    status = 125
