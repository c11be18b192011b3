"""The ways in which a call to a child process can fail."""


class ChildGoneError(Exception):
    """The process ended, or had to be ended, before it answered. The message completes "The process …"."""


class CallTimeoutError(ChildGoneError):
    """A call took longer than it may."""

    def __init__(self, secs: float) -> None:
        super().__init__(f"took more than {secs:g} s")
        self.secs = secs


class LoadTimeoutError(CallTimeoutError):
    """A child took too long to start and to run a factory."""


class LoadError(Exception):
    """A factory raises this in the child when it cannot build its function. `details` must pickle."""

    def __init__(self, details: object) -> None:
        super().__init__(details)
        self.details = details
