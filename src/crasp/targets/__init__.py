"""The architectures that circuits compile to. Each is one module, behind `interface.Network`.

It may use `circuit`, `network` and `base`, and knows no language. Other packages reach a target
only through `TARGETS`.
"""

from crasp.targets.interface import Network
from crasp.targets.llama import Llama
from crasp.targets.olmo2 import Olmo2

# By their model_type in transformers
TARGETS: dict[str, type[Network]] = {"olmo2": Olmo2, "llama": Llama}
