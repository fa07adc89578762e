import gc
import os
from functools import cache
from pathlib import Path

import pytest
from botocore.loaders import JSONFileLoader
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Set on import, so that fixtures of every scope and child processes are cut off from real AWS as well.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
)

# Every new session would parse botocore's models again, which is most of a small run.
# S3's is left out: botocore edits it in place, and moto needs the original.
load_file = JSONFileLoader().load_file
load_once = cache(load_file)
JSONFileLoader.load_file = staticmethod(lambda path: (load_file if "s3" in Path(path).parts else load_once)(path))


def pytest_xdist_auto_num_workers():
    """Tests spend a third of their time waiting on servers and timeouts."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    """Or the collector spends much of the run walking through the same modules and test items."""
    gc.set_threshold(50_000)
    gc.freeze()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
