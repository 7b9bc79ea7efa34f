"""Training on real scheduler and worker processes, on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import assert_same_model, family_model

import trellium
from trellium import HMM, Categorical, SequenceError, Shards, TrelliumError, baum_welch, fit
from trellium.learning import cluster, training, workers

distributed = pytest.importorskip("distributed")


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        record = folder / "scheduler.json"
        self._start(
            "scheduler",
            "--port",
            "0",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            record,
        )
        self.client = distributed.Client(
            scheduler_file=str(record), timeout=60, set_as_default=False
        )
        self.address = self.client.scheduler.address

    def _start(self, *arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.started.append(subprocess.Popen(command, cwd=self.folder, **quiet))
        return self.started[-1]

    def add_workers(self, count):
        wanted = len(self.client.nthreads()) + count
        options = "--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0"
        workers = [self._start("worker", self.address, *options) for _ in range(count)]
        self.client.wait_for_workers(wanted, timeout=60)
        return workers

    @contextmanager
    def doomed_worker(self):
        (worker,) = self.add_workers(1)
        yield worker
        assert worker.wait(10) < 0


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("dask"))
    try:
        processes.add_workers(2)
        yield processes
    finally:
        processes.client.close()
        for process in processes.started:
            process.kill()
            process.wait()


def job(name):
    return family_model(name, seed=1), family_model(name).sample(40, 60, seed=0).observations


def assert_same_fit(fit, expected):
    assert_allclose(fit.history, expected.history, rtol=1e-12)
    assert_allclose(fit.log_likelihood, expected.log_likelihood, rtol=1e-12)
    assert_same_model(fit.model, expected.model, 1e-8, 1e-12)


@pytest.mark.parametrize("name", ["categorical", "full", "poisson"])
@pytest.mark.parametrize("restarts", [0, 3], ids=["shards", "restarts"])
def test_a_cluster_gives_the_local_result(dask, name, restarts):
    model, batch = job(name)
    options = {"max_iterations": 4, "restarts": restarts, "weights": np.arange(40.0), "prior": 2}
    fit = baum_welch(model, batch, client=dask.client, **options)
    assert_same_fit(fit, baum_welch(model, batch, **options))


def test_regressions_and_their_priors_go_to_a_cluster(dask):
    families = {
        "count": trellium.NegativeBinomialRegression([0, 2], [[[0.2]], [[0.1]]], [3, 5], lags=1),
        "hits": trellium.BetaBinomial([0.2, 0.7], [4, 6], typical=9),
        "base": trellium.LaggedCategorical([[[0.9, 0.1], [0.4, 0.6]]] * 2, ["A", "T"]),
    }
    model = trellium.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], trellium.Combined(families))
    batch = model.sample(40, 60, seed=0).observations
    options = {"max_iterations": 4, "tolerance": None, "prior": [2, trellium.NormalPrior(0, 0.1)]}
    fit = baum_welch(model, batch, client=dask.client, **options)
    assert_same_fit(fit, baum_welch(model, batch, **options))


def test_shards_are_sent_once_to_every_worker(dask, monkeypatch):
    sent, send = [], cluster.Cluster._send

    def recording(self, shards, **where):
        sent.extend((where["workers"][0], len(shard.observations.values)) for shard in shards)
        return send(self, shards, **where)

    monkeypatch.setattr(cluster.Cluster, "_send", recording)
    model, batch = job("categorical")
    baum_welch(model, Shards([batch[:25], batch[25:]]), max_iterations=5, client=dask.client)
    assert sum(size for _, size in sent) == len(batch.values)
    assert len({worker for worker, _ in sent}) == 2


@pytest.mark.parametrize("restarts", [0, 7], ids=["shards", "restarts"])
def test_killing_a_worker_loses_nothing(dask, restarts, monkeypatch):
    model, batch = job("categorical")
    options = {"max_iterations": 300 if restarts else 8, "tolerance": None, "restarts": restarts}
    monkeypatch.setattr(workers, "_BETWEEN_REPORTS", 3e7 if restarts else 0)
    expected = baum_welch(model, batch, **options)
    with dask.doomed_worker() as worker:

        @contextmanager
        def killing_bar(*_, **__):
            yield lambda *_: worker.kill()

        monkeypatch.setattr(training, "progress_bar", killing_bar)
        assert_same_fit(baum_welch(model, batch, client=dask.client, **options), expected)


def test_the_search_gives_the_local_result(dask):
    _, batch = job("full")
    found, expected = (fit(batch, 3, full=True, client=client) for client in (dask.client, None))
    assert_same_fit(found, expected)


def test_workers_may_join_and_retire_meanwhile(dask, monkeypatch):
    model, batch = job("categorical")
    options = {"max_iterations": 6, "tolerance": None}
    expected, before, used = baum_welch(model, batch, **options), set(dask.client.nthreads()), []

    def meanwhile(*_):
        newcomers = list(set(dask.client.nthreads()) - before)
        if not used:
            dask.add_workers(1)
        used.append(any(map(dask.client.has_what().get, newcomers)))
        if len(used) == 3:
            dask.client.retire_workers(newcomers, close_workers=True)

    monkeypatch.setattr(workers, "_BETWEEN_REPORTS", 0)
    monkeypatch.setattr(cluster, "_SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(training, "progress_bar", lambda *_, **__: nullcontext(meanwhile))
    assert_same_fit(baum_welch(model, batch, client=dask.client, **options), expected)
    assert used == [False, True, True, False, False, False]


def test_an_adaptive_cluster_may_start_from_no_workers():
    settings = {"n_workers": 0, "host": "127.0.0.1", "protocol": "tcp", "processes": False}
    settings |= dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with distributed.LocalCluster(**settings) as local, distributed.Client(local) as client:
        local.adapt(minimum=0, maximum=1, interval="100ms")
        found = baum_welch(*job("categorical"), max_iterations=2, client=client)
    assert_same_fit(found, baum_welch(*job("categorical"), max_iterations=2))


def test_tls_without_certificates_is_explained(dask):
    with pytest.raises(TrelliumError, match="needs certificates"):
        cluster.connect(dask.address.replace("tcp", "tls"))


def test_an_error_on_a_worker_names_the_sequence(dask):
    model = HMM([1, 0], np.eye(2), Categorical(np.eye(2)))
    with pytest.raises(SequenceError, match="sequence 30, position 1: impossible"):
        baum_welch(model, [[0, 0]] * 30 + [[0, 1]], client=dask.client)


def test_a_worker_with_another_version_is_refused(dask):
    def pretend(version):
        import trellium

        trellium.__version__ = version

    worker = min(dask.client.nthreads())
    dask.client.run(pretend, "0.0.1", workers=[worker])
    try:
        with pytest.raises(TrelliumError, match=r"worker at .* has Trellium 0\.0\.1"):
            baum_welch(*job("categorical"), client=dask.client)
    finally:
        dask.client.run(pretend, cluster.__version__, workers=[worker])


def test_the_command_uses_a_scheduler(dask, cli, tmp_path):
    (tmp_path / "words.txt").write_text("banana\npapaya\ntomato\n" * 20)
    arguments = "fit", "words.txt", "--states", 2, "--max-iterations", 5, "-o", "m.hmm", "--json"
    local, remote = cli(*arguments), cli(*arguments, "--scheduler", dask.address, process=True)
    expected = json.loads(local.stdout)["log_likelihood"]
    assert json.loads(remote.stdout)["log_likelihood"] == pytest.approx(expected, rel=1e-12)
    assert not remote.stderr


def test_an_unreachable_scheduler_is_one_message(cli, tmp_path):
    (tmp_path / "words.txt").write_text("banana\n")
    with socket.socket() as reserved:  # ours, but never listening
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        arguments = "fit", "words.txt", "--states", 2, "-o", "m", "--scheduler", address
        result = cli(*arguments, fails=True, process=True)
    assert result.stderr.count("\n") == 1
    assert f"no Dask scheduler answers at {address}" in result.stderr
