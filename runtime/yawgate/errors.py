"""The errors that a user can cause. Each message is one line that names the cause."""


class YawgateError(Exception):
    """The base class of every error that a user can cause."""


class InputError(YawgateError, ValueError):
    """An image, video, table or argument is invalid."""


class ModelError(YawgateError):
    """A model file is missing, damaged, of a newer format, or no yawgate model."""


class EllipseError(YawgateError, ValueError):
    """The points determine no ellipse."""


class CalibrationError(YawgateError):
    """A calibration cannot be estimated or read, or is incompatible with the model."""


def describe_error(error: BaseException) -> str:
    """Return a library's error as one line, without its error number or file name."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.strip().splitlines()[0]
