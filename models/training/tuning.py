"""The search for HQS's strengths (the paper's section 4.2.2)."""

import logging
from pathlib import Path
from typing import Any

import optuna
import torch
from optuna.storages.journal import JournalFileBackend, JournalStorage
from torch import Tensor

from radshear.models.chain import Chain
from radshear.models.training.bank import Bank
from radshear.models.training.draw import Scenes
from radshear.models.training.recipe import Recipe
from radshear.models.training.sources import draw_examples

log = logging.getLogger(__name__)

NAMES = ("lambda", "sigma_first", "sigma_last")
SPAN = 10.0
"""Each value is sought within this factor of the weights' own."""
BATCH = 32


def psnr(estimate: Tensor, truth: Tensor) -> Tensor:
    """Eq. 18 for each of (galaxy, 1, n, n) stamps, in dB."""
    return 10 * torch.log10(truth.amax((1, 2, 3)) ** 2 / (estimate - truth).square().mean((1, 2, 3)))


@torch.no_grad()
def search(chain: Chain, bank: Bank, recipe: Recipe, stamps: int, trials: int, journal: Path) -> dict[str, Any]:
    """Bring the study in `journal` up to so many trials, of which the first has the chain's own values."""
    torch.manual_seed(recipe.seed + 1)
    scenes, counts = Scenes(bank, chain.architecture), [len(part) for part in torch.arange(stamps).split(BATCH)]
    batches = [draw_examples(scenes, count, "tuning", recipe.deblender, reliable=True) for count in counts]
    own = torch.cat([chain.deconvolver.log_lambda[None], chain.deconvolver.log_sigma]).exp().tolist()

    def score(trial: optuna.Trial) -> float:
        values = [
            trial.suggest_float(name, value / SPAN, value * SPAN, log=True)
            for name, value in zip(NAMES, own, strict=True)
        ]
        chain.deconvolver.set_strengths(*values)
        result = (
            torch.cat([psnr(chain.reconstruct(batch.stamps)[1], batch.isolated) for batch in batches])
            .nan_to_num(0, 0, 0)
            .mean()
        )
        log.info("Trial %d: λ %.3g, σ_1 %.3g, σ_K %.3g give %.2f dB", trial.number + 1, *values, result)
        return float(result)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = JournalStorage(JournalFileBackend(str(journal)))
    study = optuna.create_study(storage=storage, study_name="hqs", direction="maximize", load_if_exists=True)
    done = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    if not done:
        study.enqueue_trial(dict(zip(NAMES, own, strict=True)))
    study.sampler = optuna.samplers.TPESampler(seed=recipe.seed + len(done))
    study.optimize(score, max(trials - len(done), 0))
    importance = optuna.importance.get_param_importances(
        study, evaluator=optuna.importance.FanovaImportanceEvaluator(seed=0)
    )
    return {
        "values": {name: study.best_params[name] for name in NAMES},
        "psnr": study.best_value,
        "first_psnr": study.get_trials(states=[optuna.trial.TrialState.COMPLETE])[0].value,
        "importance": {name: float(importance[name]) for name in NAMES},
    }
