import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from running import skip_unless_ci

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
SLOW_FIXTURES = {"real_data", "browser", "demo"}


@pytest.fixture(scope="session")
def real_data():
    directory = os.environ.get("PEAKDRIVER_REAL_DATA")
    if not directory or not Path(directory).is_dir():
        skip_unless_ci("PEAKDRIVER_REAL_DATA does not name a directory of real data")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def browser():
    """One Chromium for all tests, with none of its own use of the network."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        skip_unless_ci("Chromium is not installed")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags += ["--disable-quic", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        # Chromium's sandbox does not start for root.
        yield playwright.chromium.launch(
            executable_path=program, args=flags, chromium_sandbox=os.geteuid() != 0
        )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep tests that share a slow fixture, such as the demo, on one of the parallel workers."""
    for item in items:
        directory = item.path.parent.name
        group = directory if directory in ("workflow", "selection") else item.path.name
        item.add_marker(pytest.mark.xdist_group(group))
        if not SLOW_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker(pytest.mark.slow)
