import shutil

import pytest
from playwright.sync_api import sync_playwright

import assocmem as am


@pytest.fixture(scope="session")
def small(example):
    return example(am.datasets.regular_graph(24, 16, 3, "signs", seed=1), 2)


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium on PATH to drive the viewer in")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
