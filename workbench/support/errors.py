"""The errors that a user can cause."""


class WorkbenchError(Exception):
    """Bad input, a missing tool or a failed launch. The message names the cause."""


class CompileError(WorkbenchError):
    """The compiler refused the source. The message holds its own words."""


class Unsupported(WorkbenchError):
    """A well-formed request that no pipeline, target or backend serves."""


class KernelFault(WorkbenchError):
    """The running kernel did something that would fault or hang a GPU."""


class NotCollected(WorkbenchError):
    """A result was asked of a launch that did not collect it."""
