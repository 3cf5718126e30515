import platform

import pytest
from kernels import ON_GPU

import outspan

OLDER_PROCESSORS = [] if ON_GPU or platform.machine() != "x86_64" else ["x86-64-v3"]


@pytest.fixture(scope="module")
def cu():
    with outspan.connect() as context:
        yield context


@pytest.fixture(scope="module", params=["native", *OLDER_PROCESSORS])
def each_cu(request):
    """For the operations whose code depends on the processor."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OUTSPAN_CPU", request.param)
        context = outspan.connect()
    with context:
        yield context
