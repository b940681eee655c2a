"""The Params of the Estimator: every option under its name in camel case, or under MLlib's name for it."""

from __future__ import annotations

import re
from typing import Any

from pyspark.ml.param import Param, Params

from pfspark.errors import SettingsError
from pfspark.options.checks import check_mining, model_of
from pfspark.options.declare import flag
from pfspark.options.settings import OPTIONS, PYTHON_SECTIONS, Settings

_AS_IN_MLLIB = {"item_col": "itemsCol", "shards": "numPartitions"}
OPTION_OF_PARAM = {
    _AS_IN_MLLIB.get(name) or re.sub("_(.)", lambda match: match[1].upper(), name): name
    for name, option in OPTIONS.items()
    if option.section in PYTHON_SECTIONS
}
_DOCS = {param: OPTIONS[name].help for param, name in OPTION_OF_PARAM.items()}
_DOCS |= {"minConfidence": OPTIONS["min_confidence"].help, "predictionCol": "the column that transform adds"}
_DEFAULTS = {"minSupport": 0.3, "minConfidence": 0.8, "itemsCol": "items", "predictionCol": "prediction"}


class PFPGrowthParams(Params):
    """Each Param `x` has `getX` and `setX`. One that is unset or None leaves its option at the default."""

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**dict.fromkeys(_DOCS) | _DEFAULTS)

    def _value(self, name: str) -> Any:
        value = self.getOrDefault(name)
        return _DEFAULTS.get(name) if value is None else value

    def _options(self) -> dict[str, Any]:
        """Return the keywords for `mine`. With no limit on the period, any itemset is on time."""
        options = {name: self._value(param) for param, name in OPTION_OF_PARAM.items()}
        support = options.pop("min_support")
        if options["max_period"] is None and not model_of(Settings.of(options)).by_score:
            options["max_period"] = "100%"
        if self._paramMap.get(self.getParam("minSupport")) is None and _is_enough(options):
            return options
        # In MLlib it is always a share.
        return options | {"min_support": {0: 1, 1: "100%"}.get(support, support)}

    def _least_confidence(self) -> float:
        least = self._value("minConfidence")
        return 0.0 if least == 0 else float(Settings.of({"min_confidence": least}).min_confidence.fraction)


def in_params(message: str) -> str:
    """Return a message with each option under the name of its Param."""
    params = {flag(name): param for param, name in OPTION_OF_PARAM.items()}
    return re.sub(r"--[a-z-]+", lambda match: params.get(match[0], match[0]), message)


def _is_enough(options: dict[str, Any]) -> bool:
    """Say whether something else, such as topK or minValue, stands in for minSupport."""
    try:
        check_mining(Settings.of(options))
    except SettingsError:
        return False
    return True


def _declare(name: str, doc: str) -> None:
    capital = name[0].upper() + name[1:]
    setattr(PFPGrowthParams, name, Param(Params._dummy(), name, doc))
    setattr(PFPGrowthParams, f"get{capital}", lambda self: self.getOrDefault(name))
    setattr(PFPGrowthParams, f"set{capital}", lambda self, value: self._set(**{name: value}))


for _name, _doc in _DOCS.items():
    _declare(_name, _doc)
