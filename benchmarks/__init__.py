"""Times mp against its peers. Run it as `python -m benchmarks`."""

import os

# These pin a BLAS to an older CPU, and are read when it loads.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
