import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora."""
    if not os.environ.get("QDGAN_DATA"):
        pytest.skip("set QDGAN_DATA to the folder of real corpora")
    return Path(os.environ["QDGAN_DATA"])
