"""A real cluster of worker processes gives the bits of one machine."""

import gc
import logging
import os
import signal
import subprocess
import sys
import time
import weakref
from functools import partial
from pathlib import Path

import dask.array
import dask.bag
import numpy as np
import pytest
from distributed import Client, LocalCluster, Status, get_worker

import fastgibbs
import fastgibbs.dask
from fastgibbs import LDA, BayesianHMM, prepare
from fastgibbs._training.distributed import cluster
from fastgibbs._training.distributed import loops as cluster_loops
from fastgibbs._training.distributed.cluster import Cluster
from fastgibbs.alignment._shared import cooccurrence
from fastgibbs.alignment.hmm import cells as aligner_cells
from tests.cases import CASES, assert_same_fit, small_counts, small_documents, small_pairs, small_sentences
from tests.estimator.test_set_tables import set_every_table
from tests.texts import as_table, themed_texts

# One process runs them all, as a cluster takes seconds to start.
pytestmark = [pytest.mark.xdist_group("dask"), pytest.mark.filterwarnings("ignore::ResourceWarning")]

SHORT = {"max_iter": 3, "burn_in": 1, "thin": 1}
SPREAD = [
    name
    for name, case in CASES.items()
    if (case.model is LDA and case.make().inference == "collapsed")
    or (
        getattr(case.make(), "inference", "em") not in ("collapsed", "type", "online")
        and case.model.__name__ not in ("CorrelatedTopics", "InfiniteHMM", "BrownClusters", "WordSegmenter")
        and case.model.__name__ not in ("CRF", "HiddenCRF", "LatentPCFG", "TreeSubstitutionGrammar")
        and case.params.get("inference") != "logistic_normal"
        and case.reads_text
        and case.spreads
    )
]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers,
        Client(workers, set_as_default=False) as client,  # so that nothing may rely on a default one
    ):
        yield client


@pytest.fixture(autouse=True)
def _many_tasks(monkeypatch):
    """So that these few pairs can be shared out."""
    monkeypatch.setattr(aligner_cells, "TASK_CELLS", 500)
    monkeypatch.setattr(cooccurrence, "TASK_CELLS", 500)


def scale(client, n_workers):
    """Dask gives up a killed worker that does not come back in time, and replaces it only if asked again."""
    deadline = time.monotonic() + 120
    while len(client.nthreads()) != n_workers:
        assert time.monotonic() < deadline, f"The cluster did not reach {n_workers} workers."
        client.cluster.scale(n_workers)
        time.sleep(0.1)


def make(case, **params):
    params = {"n_blocks": 6 if case.make().get_params().get("inference") == "collapsed" else 2} | params
    return case.make(**{name: value for name, value in params.items() if case.has(name)})


def spread(case, client, items=None, **params):
    items = case.items() if items is None else items
    return fastgibbs.dask.fit(make(case, **params), items, client, **case.side(case.items()))


def alone(case, **params):
    return case.train(make(case, **params))


def kill_a_worker(client):
    address, process = min(client.run(os.getpid).items())
    os.kill(process, signal.SIGKILL)
    while address in client.nthreads():
        time.sleep(0.01)


@pytest.mark.parametrize("case", SPREAD, indirect=True)
def test_every_method_that_is_spread_gives_the_same_bits(case, client):
    params = SHORT | ({"max_iter": 1} if case.model.__name__ == "FeatureHMM" else {})
    assert_same_fit(alone(case, **params), spread(case, client, **params))


@pytest.mark.filterwarnings("ignore:.*each restart runs whole")
@pytest.mark.parametrize("sets_tables", [False, True])
@pytest.mark.parametrize("case", ["lda", "hmm-uncollapsed", "ibm1-em", "comments"], indirect=True)
def test_a_loaded_model_goes_on_as_on_one_machine(case, sets_tables, client, tmp_path):
    model = alone(case, **SHORT)
    (set_every_table(model) if sets_tables else model).save(tmp_path / "m")
    loaded = fastgibbs.load(tmp_path / "m", warm_start=True, max_iter=4)
    fastgibbs.dask.fit(loaded, case.items(), client, **case.side(case.items()))
    assert_same_fit(case.train(model.set_params(warm_start=True, max_iter=4)), loaded)


def test_on_any_number_of_workers_and_when_one_is_added(client):
    cases = [CASES[name] for name in ("lda", "hmm-em", "hmm-aligner", "ibm1-viterbi")]
    params, seen = {"max_iter": 3, "burn_in": 1, "thin": 1, "n_blocks": 6}, set()

    def add_one(model, iteration):
        if iteration == 2:
            scale(client, len(client.nthreads()) + 1)
        if iteration == 3:
            seen.update(worker for worker, keys in client.has_what().items() if keys)

    scale(client, 1)
    for n_workers in (1, 2, 3):
        for case in cases:
            assert_same_fit(alone(case, **params), spread(case, client, **params))
        if n_workers < 3:
            seen.clear()
            assert_same_fit(alone(cases[0], **params), spread(cases[0], client, callbacks=add_one, **params))
            assert len(seen) == n_workers + 1
    scale(client, 2)


@pytest.mark.parametrize(
    ("case", "action", "n_before"), [("lda", "call", 4), ("lda-variational", "send", 0)], indirect=["case"]
)
def test_a_worker_killed_in_mid_sweep_costs_only_the_sweeps_since_the_checkpoint(
    case, action, n_before, client, monkeypatch
):
    call, iterations, calls = getattr(Cluster, action), [], iter(range(10**6))
    advance = fastgibbs._training.loop._advance

    def counting(method, state, schedule, step):
        iterations.append(step.iteration)
        advance(method, state, schedule, step)

    def killing(self, *arguments, **options):
        if iterations[-1:] == [5] and next(calls) == n_before:
            kill_a_worker(client)
        return call(self, *arguments, **options)

    def look(model, iteration):  # which takes a snapshot, as a checkpoint does
        return iteration == 3 and model.n_iter_ != 3

    params = {"max_iter": 6, "burn_in": 1}
    expected = alone(case, **params)
    monkeypatch.setattr(fastgibbs._training.loop, "_advance", counting)
    monkeypatch.setattr(Cluster, action, killing)
    assert_same_fit(expected, spread(case, client, callbacks=look, **params))
    assert iterations[:7] == [1, 2, 3, 4, 5, 4, 5]
    scale(client, 2)


def test_the_client_killed_and_the_run_resumed(client, tmp_path):
    prepare(small_documents(), corpus := tmp_path / "corpus.fgc")
    model = make(CASES["lda"], checkpoint=str(tmp_path / "model.fgm"), warm_start=True, max_iter=14)
    script = (
        "import distributed, fastgibbs.dask, os, sys\n"
        f"model = fastgibbs.LDA(**{model.get_params()})\n"
        "model.callbacks = lambda _, iteration: iteration == 8 and os.kill(os.getpid(), 9)\n"
        "fastgibbs.dask.fit(model, fastgibbs.load_corpus(sys.argv[1]), distributed.Client(sys.argv[2]))"
    )
    killed = subprocess.run([sys.executable, "-c", script, corpus, client.scheduler.address], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert 1 <= fastgibbs.load(model.checkpoint).n_iter_ <= 8
    fastgibbs.dask.fit(model, fastgibbs.load_corpus(corpus), client)
    assert_same_fit(alone(CASES["lda"], max_iter=14), model)


def test_the_scheduler_forgets_old_sweeps_and_at_the_end_all(client, monkeypatch):
    monkeypatch.setattr(cluster_loops, "ITERATIONS_IN_LINEAGE", 4)
    monkeypatch.setattr(cluster_loops, "WORK_FOR_EACH_SAVE", 0)
    scheduler, n_tasks = client.cluster.scheduler, []
    params, spans = {"max_iter": 24, "n_blocks": 2, "burn_in": 1}, scheduler.extensions["spans"].spans
    earlier = set(spans)
    model = spread(CASES["lda"], client, callbacks=lambda *_: n_tasks.append(len(scheduler.tasks)), **params)
    assert_same_fit(alone(CASES["lda"], **params), model)
    assert max(n_tasks[12:]) <= 1.3 * max(n_tasks[:12])
    (span,) = (spans[name] for name in set(spans) - earlier)
    (group,) = span.groups
    assert len(span.metadata["collections"]) < sum(group.states.values()) / 4
    gc.collect()
    deadline = time.monotonic() + 10
    while scheduler.tasks and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not scheduler.tasks


def test_the_corpus_is_released_though_something_still_holds_the_executor(client):
    with Cluster(client) as held:
        kept = weakref.ref(held.keep("corpus", partial(held.send, np.ones(3))))
        assert kept() is not None
    gc.collect()
    assert kept() is None


def test_a_sweep_moves_no_documents(client):
    """Fifty times the documents, with the same words."""

    def bytes_moved():
        return sum(
            client.run(
                lambda dask_worker: sum(sent["compressed"] for sent in dask_worker.transfer_outgoing_log)
            ).values()
        )

    def in_four_sweeps(counts):
        client.run(lambda dask_worker: dask_worker.transfer_outgoing_log.clear())
        totals = []
        model = LDA(
            20, max_iter=8, burn_in=1, thin=1, n_blocks=2, callbacks=lambda *_: totals.append(bytes_moved())
        )
        fastgibbs.dask.fit(model, counts, client)
        return totals[6] - totals[2]

    few, many = in_four_sweeps(small_counts()), in_four_sweeps(np.tile(small_counts(), (50, 1)))
    assert 4 * 40 * 2 * 32 < many < 1.2 * few  # the sweeps' word tables, at the least


def test_tasks_leave_their_arguments_unchanged(client, monkeypatch):
    """Each runs twice here, as it would after a retry."""
    call = Cluster.call

    def twice(self, task, *references, place):
        self.fetch([call(self, task, *references, place=place)])
        return call(self, task, *references, place=place)

    monkeypatch.setattr(Cluster, "call", twice)
    monkeypatch.setattr(cluster, "MESSAGE_BYTES", 20_000)
    for case in (CASES["lda-many-topics"], CASES["lda-uncollapsed-parts"]):
        params = {"max_iter": 3, "burn_in": 0, "thin": 1, "n_blocks": 2}
        assert_same_fit(alone(case, **params), spread(case, client, **params))


def test_more_blocks_than_documents(client):
    documents = [[f"w{n}" for n in range(8)], ["w1"], []]
    for n_topics in (2, 460):
        models = [LDA(n_topics, n_blocks=8, max_iter=2, random_state=0) for _ in range(2)]
        assert_same_fit(models[0].fit(documents), fastgibbs.dask.fit(models[1], documents, client))


def test_dask_collections(client):
    for name, items in (
        ("lda", dask.bag.from_sequence(small_documents(), npartitions=7)),
        ("hmm-em", dask.bag.from_sequence(small_sentences(), npartitions=2)),
        ("hmm-aligner", dask.bag.from_sequence(small_pairs(), npartitions=2)),
    ):
        assert_same_fit(alone(CASES[name], **SHORT), spread(CASES[name], client, items, **SHORT))
    model = make(CASES["lda"], **SHORT)
    array = dask.array.from_array(small_counts(), (25, 15))
    assert_same_fit(fastgibbs.dask.fit(make(CASES["lda"], **SHORT), array, client), model.fit(small_counts()))
    with pytest.raises(ValueError, match=r"split\(\)"):
        fastgibbs.dask.fit(model, dask.bag.from_sequence(["raw text"]), client)


@pytest.mark.parametrize(
    "case",
    [
        "hmm-collapsed", "hdp", "lda-online", "links", "classifier", "infinite-hmm", "brown-clusters",
        "segmenter-order-2", "ibm1-collapsed",
    ],
    indirect=True,
)  # fmt: skip
def test_the_rest_say_so_and_run_their_restarts_side_by_side(case, client):
    with pytest.warns(UserWarning, match=f"{case.model.__name__}.* cannot be spread"):
        model = spread(case, client, n_init=3, **SHORT)
    assert_same_fit(alone(case, n_init=3, **SHORT), model)


@pytest.mark.filterwarnings("ignore:.*each restart runs whole")
def test_restarts_go_in_legs_with_checkpoints_that_one_machine_can_resume(client, tmp_path, monkeypatch):
    def short_legs(seconds):
        cluster_loops.SHORTEST_STRETCH, cluster_loops.WORK_FOR_EACH_SAVE = seconds, 20 * bool(seconds)

    def model(**params):
        return BayesianHMM(3, inference="em", max_iter=3, n_init=4, random_state=0, **params)

    X, each, waves = small_sentences(), Cluster.each, iter(range(100))
    expected, checkpoint = model().fit(X, X_val=X[:9]), tmp_path / "model.fgm"

    def failing(self, *arguments):
        if (wave := next(waves)) == 4:
            raise ConnectionError
        if wave == 0:
            client.run(short_legs, 0)
        return each(self, *arguments)

    monkeypatch.setattr(Cluster, "each", failing)
    with pytest.raises(ConnectionError):
        fastgibbs.dask.fit(model(checkpoint=checkpoint), X, client, X_val=X[:9])
    assert fastgibbs.load(checkpoint)._fit.run.restarts_left in (1, 2)
    assert_same_fit(
        expected, fastgibbs.load(checkpoint, warm_start=True, checkpoint=None).fit(X, X_val=X[:9])
    )
    assert_same_fit(
        expected, fastgibbs.dask.fit(fastgibbs.load(checkpoint, warm_start=True), X, client, X_val=X[:9])
    )
    client.run(short_legs, cluster_loops.SHORTEST_STRETCH)


def test_chains_and_one_that_loses_its_worker(client, tmp_path):
    own = os.getpid()

    def die_once(model, iteration):
        if iteration == 15 and os.getpid() != own and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    model = LDA(3, max_iter=20, random_state=0, callbacks=die_once)
    corpus = prepare(small_documents(), tmp_path / "a")
    ours = fastgibbs.dask.run_chains(model, corpus, client, n_chains=3)
    theirs = fastgibbs.run_chains(model, corpus, n_chains=3)
    np.testing.assert_equal(ours.traces, theirs.traces)
    assert_same_fit(ours.models[0], theirs.models[0])
    assert (tmp_path / "died").exists()
    scale(client, 2)


def test_a_paused_worker_is_waited_for(client, monkeypatch):
    def pause(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction, dask_worker.status = False, Status.paused
        dask_worker.loop.call_later(0.6, setattr, dask_worker, "status", Status.running)

    monkeypatch.setattr(cluster, "PATIENCE", 0.1)
    client.run(pause)
    time.sleep(0.1)
    assert_same_fit(alone(CASES["hmm-em"], **SHORT), spread(CASES["hmm-em"], client, **SHORT))


def test_whole_jobs_go_to_all_workers_even_if_one_has_threads_to_spare():
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "set_as_default": False}
    with Client(n_workers=2, threads_per_worker=4, protocol="tcp://", **options) as client:
        assert len(set(Cluster(client).each("shared", [lambda _: get_worker().address] * 2))) == 2


def test_arrays_are_aligned_however_they_reach_a_task(client):
    cluster, arrays = Cluster(client), [(length * "x", np.ones(100)) for length in range(8)]
    task = partial(lambda own, moved: all(array.flags.aligned for _, array in own + moved), arrays)
    assert cluster.fetch([cluster.call(task, cluster.send(arrays, 0), place=0.9)]) == [True]


def test_mistakes_are_named(client):
    with pytest.raises(ValueError, match="client must be an open"):
        fastgibbs.dask.fit(LDA(), small_counts(), "tcp://127.0.0.1:1")
    with pytest.raises(ValueError, match="one of fastgibbs'"):
        fastgibbs.dask.fit(client, small_counts(), LDA())
    with pytest.raises(ValueError, match=r"n_blocks of 2 or more.*callbacks"):
        fastgibbs.dask.fit(BayesianHMM(2, inference="em", callbacks=print), small_sentences(), client)


def test_the_commands(client, run, refuse):
    Path("posts.csv").write_text(as_table([["text"], *zip(themed_texts())]), "utf-8")
    Path("bitext").write_text("\n".join(" ||| ".join(map(" ".join, pair)) for pair in small_pairs()))
    Path("sentences").write_text("\n".join(map(" ".join, small_sentences())))
    scheduler, n_before = f"--scheduler {client.scheduler.address}", client.cluster.scheduler.n_tasks
    for line in (
        "topics posts.csv -k 4 -o out --iterations 4 --blocks 2",
        "tag sentences -k 3 --inference em --iterations 2 --blocks 2",
        "align -i bitext",
        "fast-align -i bitext -I 2",
    ):
        assert run(f"{line} {scheduler}")[0] == run(line)[0]
        assert n_before < (n_before := client.cluster.scheduler.n_tasks)
    assert "BrownClusters cannot be spread" in run(f"cluster sentences -k 3 {scheduler}")[1]
    assert "--load needs none" in refuse(f"topics posts.csv -o new --load out {scheduler}")
    assert "no Dask scheduler at" in refuse("align -i bitext --scheduler nonsense://127.0.0.1")
