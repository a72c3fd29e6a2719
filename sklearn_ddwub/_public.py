"""Give objects the names under which users import them, since a pickle stores those names."""

from typing import Any


def move_to(module: str, *objects: Any) -> None:
    """Make classes and functions say that they belong to `module`."""
    for public in objects:
        private = public.__module__
        # doctest skips a method that seems to belong to another module than its class.
        methods = [getattr(member, "__func__", member) for member in vars(public).values()]
        for each in (public, *methods):
            if getattr(each, "__module__", None) == private:
                each.__module__ = module
