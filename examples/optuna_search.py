"""A search for TD3's learning rate and noise, which cuts poor trials short: python optuna_search.py"""

import optuna

import echelon


def objective(trial: optuna.Trial, steps="15k", eval_every=2500, **more) -> float:
    def report(evaluation):
        trial.report(evaluation.outcomes["return"], evaluation.steps)
        if trial.should_prune():
            raise optuna.TrialPruned  # the run is saved and stopped, and then `train` raises this

    settings = {
        "flat.actor_lr": trial.suggest_float("actor_lr", 1e-4, 3e-3, log=True),
        "flat.noise": trial.suggest_float("noise", 0.05, 0.5),
        "warmup_steps": 1000,
        "steps": steps,
        "eval_every": eval_every,
    }
    run = echelon.train("td3", "Pendulum-v1", settings=settings, callback=report, in_process=True, **more)
    trial.set_user_attr("run", str(run.path))
    return run.status["return"]


if __name__ == "__main__":
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(n_startup_trials=3))
    study.optimize(objective, n_trials=12)
    print(study.best_params, echelon.load(study.best_trial.user_attrs["run"]).evaluate(best=True))
