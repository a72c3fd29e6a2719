"""The only undocumented parts of other libraries that shared fits touch.

Each use is checked. If a library changes, the error sends the candidates back to separate fits.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeRegressor

_LEAF, _UNDEFINED = -1, -2


def pruned(nodes: Any, kept: NDArray[np.bool_], depths: NDArray[Any]) -> Any:
    """Rebuild a ``tree_`` with only some of its nodes, by way of its pickled state."""
    kind, arguments, state = nodes.__reduce__()
    table, new_number = state["nodes"][kept], np.cumsum(kept) - 1
    splits = (table["left_child"] != _LEAF) & kept[table["left_child"]]
    for child in ("left_child", "right_child"):
        table[child] = np.where(splits, new_number[table[child]], _LEAF)
    table["feature"][~splits] = table["threshold"][~splits] = _UNDEFINED
    smaller = kind(*arguments)
    sizes = {"max_depth": int(depths[kept].max()), "node_count": len(table)}
    smaller.__setstate__(state | sizes | {"nodes": table, "values": state["values"][kept]})
    return smaller


@cache
def check_trees_can_be_pruned() -> None:
    """Try `pruned` before any score rests on it: an unseeded fit cannot be repeated."""
    X, y = [[0], [1], [2], [3]], [0, 2, 10, 12]
    tree = DecisionTreeRegressor(random_state=0).fit(X, y)
    depths = tree.tree_.compute_node_depths() - 1
    tree.tree_ = pruned(tree.tree_, depths <= 1, depths)
    if depths.tolist() != [0, 1, 2, 2, 1, 2, 2] or tree.predict(X).tolist() != [1, 1, 11, 11]:
        raise RuntimeError("This version of scikit-learn stores its trees in another way.")
