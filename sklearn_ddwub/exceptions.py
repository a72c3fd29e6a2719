"""What the selector raises and warns of when it cannot vouch for a number."""

import inspect
import warnings

_LIBRARIES = ("sklearn_ddwub", "sklearn", "joblib", "mlflow", "contextlib")


class NotCertifiedWarning(UserWarning):
    """Warned by ``fit`` when a search has run but no guarantee holds for it.

    Examples
    --------
    Make a missing certificate stop a program:

    >>> import warnings
    >>> from sklearn_ddwub import NotCertifiedWarning
    >>> warnings.simplefilter("error", NotCertifiedWarning)
    """


class NotCertifiedError(AttributeError):
    """Raised on reading a bound that does not hold; the message has the cause and the fix.

    Examples
    --------
    It is an ``AttributeError``, so ``hasattr(search, "certificate_")`` is a valid test.

    >>> from sklearn_ddwub import NotCertifiedError
    >>> issubclass(NotCertifiedError, AttributeError)
    True
    """


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however many calls lie between it and this one."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
