import os

from hypothesis import HealthCheck, settings

# CRASP_EXAMPLES=2000 searches longer, from fresh seeds.
settings.register_profile(
    "crasp",
    max_examples=int(os.environ.get("CRASP_EXAMPLES", 100)),
    derandomize="CRASP_EXAMPLES" not in os.environ,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("crasp")
