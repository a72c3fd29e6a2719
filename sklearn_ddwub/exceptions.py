"""What the selector raises and warns of when it cannot vouch for a number."""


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
