"""Failures that end the launcher. Their exit statuses suit `git bisect run`."""


class ClusterError(Exception):
    """The base of all our errors."""

    status = 1


class JobError(ClusterError):
    """The job failed, or a guest's kernel did."""


class CommandError(JobError):
    """A command did not end as its caller required."""


class UsageError(ClusterError):
    status = 2


class JobTimeoutError(ClusterError):
    status = 124


class SetupError(ClusterError):
    """Nothing could be built or booted."""

    status = 125


def describe(error: Exception) -> str:
    """Without Python's notation for an error of the system."""
    # copytree() lists every file that failed.
    if isinstance(error, OSError) and error.args and isinstance(error.args[0], list):
        _, target, reason = error.args[0][0]
        return f"{target}: {reason.split('] ', 1)[-1].partition(':')[0]}"
    if isinstance(error, OSError) and error.strerror:
        path = error.filename2 or error.filename
        return f"{path}: {error.strerror}" if path else error.strerror
    return str(error)
