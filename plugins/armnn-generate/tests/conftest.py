import pytest

from armnn_generate import Generator
from support.language_models import configuration, random_weights, write_model


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path, configuration("llama 3"), random_weights(configuration("llama 3")))


@pytest.fixture
def generator(folder):
    with Generator(folder, ["CpuRef"], threads=1) as generator:
        yield generator
