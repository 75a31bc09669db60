import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend

from golden.errors import InputError
from golden.evaluation import evaluate
from golden.quantization import Arithmetic, Job, Ranges
from golden.quantization.arithmetic import CONTEST, REFERENCE, HeadScale
from golden.search import Scoring, search
from golden.search.history import History
from golden.search.scorer import Scorer
from golden.search.space import Space, Trial

SCORING = Scoring("coco", 0.05, 0.45, 1)
COARSE = Arithmetic(activation_bits=4, weight_bits=4)


@pytest.fixture
def job(starter_graph, starter_statistics):
    return Job(starter_graph, [], starter_statistics, COARSE, Ranges(), None, {})


def scored(path):
    """The candidates that the history in `path` holds scores for."""
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(path)))
    return [
        tuple(trial.user_attrs["claim"]["candidate"])
        for name in optuna.get_all_study_names(storage)
        for trial in optuna.load_study(study_name=name, storage=storage).trials
        if trial.value is not None
    ]


@pytest.mark.parametrize("arithmetic", [COARSE, REFERENCE, replace(CONTEST, head_scale=HeadScale.OWN)])
def test_reused_layers_give_the_score_of_a_fresh_run(job, starter_samples, arithmetic):
    job, samples = replace(job, arithmetic=arithmetic), starter_samples[:2]
    space, chance = Space(job, job.plan()), random.Random(0)
    with tempfile.TemporaryFile() as file:
        scorer, kept = Scorer(job, samples, SCORING, file), space.origin
        for knob in [0, *chance.sample(range(len(kept)), 12)]:
            candidate = (*kept[:knob], kept[knob] - space.limit // 2, *kept[knob + 1 :])
            plan = space.plan(candidate)
            fresh = evaluate(job.quantize(plan), samples, "coco", threshold=0.05, jobs=1).map
            assert scorer.score(plan, scorer.build(plan)) == fresh
            if kept == space.origin or chance.random() < 0.5:
                scorer.keep()
                kept = candidate


def test_a_search_needs_no_call_that_windows_lacks(job, starter_samples, tmp_path, monkeypatch):
    for name in ("pread", "pwrite", "fork", "symlink"):
        monkeypatch.delattr(f"os.{name}")
    assert search(job, starter_samples[:1], SCORING, str(tmp_path / "history"), 3).trials == 3


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_met_before_the_search(job, starter_samples):
    with Path("/dev/full").open("r+b", buffering=0) as file, pytest.raises(OSError, match="No space"):
        Scorer(job, starter_samples[:1], SCORING, file)


def test_only_the_layers_after_a_change_are_computed(job, starter_samples):
    space = Space(job, job.plan())
    with tempfile.TemporaryFile() as file:
        scorer = Scorer(job, starter_samples[:1], SCORING, file)
        for candidate in (space.origin, tuple(int(name == "weights 16") for name in space.names)):
            scorer.score(space.plan(candidate), scorer.build(space.plan(candidate)))
            scorer.keep()
    assert scorer.computed == {16, 17, 18}


def test_a_search_gains_resumes_and_never_repeats(job, starter_samples, tmp_path):
    samples, place = starter_samples[:3], str(tmp_path / "history")
    search(job, samples, SCORING, place, 6)
    result = search(job, samples, replace(SCORING, jobs=2), place, 14)
    assert (result.trials, result.new) == (14, 8)
    assert len(set(scored(place))) == len(scored(place)) == 14
    assert result.best_map > result.start_map
    assert evaluate(result.best, samples, "coco", threshold=0.05, jobs=1).map == result.best_map
    assert search(job, samples[:2], SCORING, place, 1).new == 1  # another problem starts afresh


def test_moves_that_lost_are_avoided_and_the_space_can_run_out(job):
    space = Space(job, job.plan())
    up = (1, *space.origin[1:])
    trials = [Trial(space.origin, None, 50), Trial(up, space.origin, 40)]
    assert all(space.propose(trials, random.Random(seed)).candidate[0] <= 0 for seed in range(300))
    trials = trials[:1]
    while trial := space.propose(trials, random.Random(0)):
        trials.append(trial)
    assert len({trial.candidate for trial in trials}) == len(trials) == 1 + 12 * len(space.names)


@pytest.mark.parametrize("scheme", ["", "sqlite:///"])
def test_two_workers_share_a_start_and_never_hold_one_candidate(job, tmp_path, scheme):
    one, other = (History(f"{scheme}{tmp_path}/history", "shared") for _ in range(2))
    space = Space(job, one.start(job.plan()))
    trial = Trial((1, *space.origin[1:]), space.origin, None)
    assert other.start(space.plan(trial.candidate)).formats == job.plan().formats
    handle = one.claim(space, trial)
    assert other.claim(space, trial) is None
    one.release(handle)
    assert other.claim(space, trial)


def test_another_file_is_not_taken_for_a_history(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="other than a search"):
        History(str(tmp_path / "notes"), "any")


def test_a_killed_search_resumes(golden_cli, starter_files, tmp_path):
    history = tmp_path / "model.search"
    words = ["search", starter_files.cfg, starter_files.test, "--calib", starter_files.calib]
    words += ["-o", tmp_path / "model", "--jobs", "1"]
    with subprocess.Popen([sys.executable, "-m", "golden", *words, "--trials", "9999"]) as process:
        try:
            while process.poll() is None and not (history.exists() and len(scored(history)) >= 3):
                time.sleep(0.05)
        finally:
            process.kill()
    for lock in tmp_path.glob("*.lock"):  # Optuna would wait half a minute before doing the same
        lock.unlink()
    before = len(scored(history))
    result = golden_cli.json(*words, "--trials", before + 2)
    assert before >= 3
    assert (result["new_trials"], len(set(scored(history)))) == (2, before + 2)
    assert (result["images"], result["held_out_images"]) == (7, 3)
    assert result["held_out_map"] > 0
