"""The arguments of a model's public methods: inputs as a mapping, as keywords, or as both."""

from collections.abc import Collection, Mapping
from types import MappingProxyType

from numpy.typing import ArrayLike

from rfann_cli.utils.errors import RfannError, format_suggestion

Inputs = Mapping[str, ArrayLike]
NO_INPUTS: Inputs = MappingProxyType({})


def merge_inputs(names: Collection[str], inputs: Inputs, keywords: Inputs) -> Inputs:
    """Return `inputs` with `keywords`, which take precedence and must be among `names`.

    `inputs` may have other columns too, since it may be a whole table or DataFrame.
    """
    if not keywords:
        return inputs
    for name in keywords:
        if name not in names:
            raise RfannError(f"the model has no input '{name}'; {format_suggestion(name, names)}")
    return {**{name: inputs[name] for name in names if name in inputs}, **keywords}
