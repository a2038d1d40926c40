import pytest

from fastgibbs._inference.count_rows import round_up
from fastgibbs._inference.lda_collapsed import Kernel
from fastgibbs._kernels import dispatch
from tests.cases import CASES

# The product keeps the kernel for many topics for problems too large to enumerate. These settings run it
# on small ones: with every row a list, every row dense, and some of each.
MANY_TOPIC_THRESHOLDS = {"many-lists": (1000, 1000), "many-dense": (0, 0), "many-mixed": (3, 3)}


@pytest.fixture(params=dispatch.available())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("FASTGIBBS_ISA", request.param)
    return request.param


@pytest.fixture(params=["few", *MANY_TOPIC_THRESHOLDS])
def kernel(request, monkeypatch):
    def choose(n_topics, tempered):
        if request.param == "few":
            return Kernel(round_up(n_topics, dispatch.LANES))
        return Kernel(round_up(n_topics, 64), 6, *MANY_TOPIC_THRESHOLDS[request.param])

    monkeypatch.setattr(Kernel, "choose", choose)
    return request.param


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]
