"""Copying objects that hold things which cannot be copied, such as a simulator's handles."""

import copy


def copy_attributes(source: object, target: object, memo: dict[int, object]) -> list[str]:
    """Give `target` a deep copy of each attribute of `source`. Names those that have none.

    `memo` is `copy.deepcopy`'s, and maps the id of an object to what stands in for it.
    """
    memo[id(source)], left = target, list(vars(source))
    for name, value in vars(source).items():
        known = len(memo)
        try:
            vars(target)[name] = copy.deepcopy(value, memo)
        except Exception:
            for key in list(memo)[known:]:  # half-made objects
                del memo[key]
        else:
            left.remove(name)
    return left
