"""The architectures that circuits compile to. Each is one module, behind `interface.Network`.

It may use `circuit`, `features`, `network` and `base`, and knows no language. Other packages reach
a target only through the names here.
"""

from crasp.targets.gpt2 import Gpt2
from crasp.targets.interface import Network
from crasp.targets.llama import Llama
from crasp.targets.llama.bounds import Imprecise
from crasp.targets.llama.build import Built, build_llama
from crasp.targets.olmo2 import Olmo2

__all__ = [
    "ARCHITECTURES",
    "TARGETS",
    "Built",
    "Gpt2",
    "Imprecise",
    "Llama",
    "Olmo2",
    "build_llama",
]

# By their model_type in transformers
TARGETS: dict[str, type[Network]] = {"olmo2": Olmo2, "llama": Llama}
ARCHITECTURES = TARGETS | {"gpt2": Gpt2}  # that a model may have, if it was trained
