"""One leak in, one recipe out."""

from __future__ import annotations

from dataclasses import replace

from leaklint.checks import Leak
from leaklint.flow.marks import Learned
from leaklint.flow.trace import Choice, Score, Trace
from leaklint.flow.values import Const, Dict, Estimator, Invocation
from leaklint.recipe import scoring
from leaklint.recipe.model import Chain, Lookahead, Recipe, Spec, StepSpec, Task, unlisted
from leaklint.recipe.reading import Code, argument, name_of
from leaklint.recipe.shapes import shape_of
from leaklint.recipe.specs import MOST_OPTIONS, OneOf, Specs, combinations, varying
from leaklint.recipe.steps import Steps, learned_on_the_way
from leaklint.recipe.tables import find_metric, table
from leaklint.syntax import ir


def extract(leak: Leak, trace: Trace, code: Code) -> Recipe:
    return _Extraction(leak, trace, code).recipe()


class _Extraction:
    def __init__(self, leak: Leak, trace: Trace, code: Code) -> None:
        self.leak, self.trace, self.code = leak, trace, code
        self.notes: list[str] = []
        self.specs = Specs(code)

    def recipe(self) -> Recipe:
        leak = self.leak
        score, metric = scoring.reported(leak.score, self.trace, self.code)
        marks = learned_on_the_way(leak.score, leak.step)
        chain = self._chain(leak.score)
        recipe = Recipe(
            leak.code,
            _settled(chain, 1)[0],
            scoring.splitter(leak.split, score, self.specs, self.notes),
            scoring.aggregation(score, leak.split),
            metric=None if metric == scoring.OWN_METRIC else metric,
            model_scores_itself=metric == scoring.OWN_METRIC,
            task=self._task(leak.score),
            shape=shape_of(leak, marks, self.trace, self.code),
        )
        if leak.choice:
            recipe = self._with_choice(recipe, leak.choice)
        elif leak.code == "LK303":
            recipe = replace(recipe, lookahead=_lookahead(leak.node), window=self._window(leak.node))
        if not leak.choice:
            searched = leak.score.kind == "searched" or (leak.score.fit is not None and leak.score.fit.history)
            self.notes += ["The search is left out: the model runs with the arguments written."] * bool(searched)
            tried = [spec.name for spec in _specs_in(chain) if varying(spec)]
            self.notes += [f"{name} is tried with several settings: the first is used." for name in tried]
        return replace(recipe, assumptions=tuple(dict.fromkeys(self.notes)))

    def _steps(self, score: Score) -> list[tuple[Learned, StepSpec]]:
        marks = learned_on_the_way(score, self.leak.step)
        return Steps(self.code, self.specs, self.leak.code, self.notes).of(marks, self.leak.step)

    def _chain(self, score: Score) -> Chain:
        model = score.fit.model if score.fit else score.model
        return Chain(tuple(step for _, step in self._steps(score)), self._model(model, score))

    def _model(self, model: Estimator | None, score: Score) -> Spec | None:
        if model is None:
            return None
        spec = self.specs.of(model)
        if classes := table()["build"]["trained_as"].get(spec.path):
            settings = next(
                (each for each in (*spec.args[:1], spec.keywords.get("params")) if isinstance(each, dict)), {}
            )
            rounds = spec.keywords.get("num_boost_round", spec.args[2] if len(spec.args) > 2 else classes["rounds"])
            task = self._task(score) or "regression"
            self.notes.append(f"`{spec.path}` is run as {classes[task].rpartition('.')[2]}.")
            return Spec(classes[task], {**{str(k): v for k, v in settings.items()}, "n_estimators": rounds})
        return (
            spec
            if model.effect != "search" and not (model.api and model.api.effect == "cross-validates")
            else unlisted(spec.package, spec.name)
        )

    def _task(self, score: Score) -> Task | None:
        """A hint for a model that cannot be rebuilt: its name, loss or objective, or how it is scored or split."""
        model = score.fit.model if score.fit else score.model
        calls = [call for call in (model and model.call, self.leak.split and self.leak.split.call) if call]
        words = [model.name if model else ""]
        words += [
            str(each.value)
            for call in calls
            for value in call.everything()
            if isinstance(value, Dict)
            for each in value.slots.values()
            if isinstance(each, Const)
        ]
        words += [name_of(each.node) for each in self.trace.scores if each.fit is score.fit]
        words += ["stratify" for call in calls if call.get("stratify")]
        words += [self.leak.split.splitter.name] if self.leak.split and self.leak.split.splitter else []
        words += self.code.losses()
        for word in words:
            if metric := find_metric(word):
                return metric.task
            for task, signs in table()["task_words"].items():
                if any(sign in word.lower().replace("_", "") for sign in signs):
                    return task  # type: ignore[no-any-return]
        return None

    def _with_choice(self, recipe: Recipe, choice: Choice) -> Recipe:
        score = self.leak.score if self.leak.score in choice.scores else choice.scores[0]
        fit, turns = score.fit, [loop for loop in score.loops if loop.kind == "other"]
        if choice.kind == "search":
            return self._searched(recipe, choice)
        trains_on = fit is not None and fit.fresh_at and any(fit.fresh_at < loop.born for loop in turns)
        if choice.kind == "stopping" or score.kind == "watched" or trains_on or _is_boosting_curve(score):
            epochs = fit.call.keywords.get("epochs") if fit else None
            count = epochs.value if isinstance(epochs, Const) and type(epochs.value) is int else None
            return replace(recipe, choice="round", n_options=count or (turns[-1].size if turns else None))
        one_model = fit is not None and len({each.fit for each in choice.scores}) == 1
        if (
            fit
            and one_model
            and (name_of(score.node).endswith(("roc_curve", "recall_curve")) or (turns and turns[-1] not in fit.loops))
        ):
            return replace(recipe, choice="threshold", n_options=self._turns(score))
        rivals = [rival for each in choice.scores[:MOST_OPTIONS] for rival in _settled(self._chain(each), MOST_OPTIONS)]
        return replace(recipe, rivals=tuple(rivals[:MOST_OPTIONS]))

    def _turns(self, score: Score) -> int | None:
        loop = next((loop for loop in reversed(score.loops) if loop.kind == "other"), None)
        if loop is None:
            return None
        return loop.size or len(self.specs.values_in(getattr(loop.node, "iterable", None))) or None

    def _searched(self, recipe: Recipe, choice: Choice) -> Recipe:
        score, search = choice.scores[0], choice.model
        chain = self._chain(score)
        settings = search.call if search else Invocation(choice.node, [])
        limits = [
            settings.keywords.get("n_iter"),
            *((choice.call.keywords.get(n) for n in ("n_trials", "max_evals")) if choice.call else ()),
        ]
        usual = 10 if search and "Random" in search.name else None
        count = next(
            (each.value for each in limits if isinstance(each, Const) and type(each.value) is int and each.value > 0),
            usual,
        )
        grid = next(
            (v for k, v in settings.keywords.items() if k in ("param_grid", "param_distributions", "search_spaces")),
            None,
        )
        grid = grid or (settings.args[1] if len(settings.args) > 1 else None)
        most = min(count or MOST_OPTIONS, MOST_OPTIONS)
        labels = self._labels(score, search)
        chains = [_with_grid(chain, labels, each) for each in self.specs.grids(grid, settings.expression(grid))]
        rivals = [rival for each in chains or [chain] for rival in _settled(each, most)]
        if (search and search.effect != "search") or (search and "Halving" in search.name):
            self.notes.append("The settings are drawn from the search's ranges at random, not by its own strategy.")
        return replace(recipe, rivals=tuple(rivals[:most]))

    def _labels(self, score: Score, search: Estimator | None) -> dict[str, int]:
        """Where each named step of a searched pipeline stands in the chain. The model comes after the steps."""
        pipeline = search.call.get("model") if search else None
        if not isinstance(pipeline, Estimator) or not pipeline.steps:
            return {}
        calls = [mark.fit.model.call if mark.fit else None for mark, _ in self._steps(score)]
        calls.append(score.fit.model.call if score.fit else None)
        named = {
            key[1]: step
            for key, step in pipeline.slots.items()
            if isinstance(key, tuple) and isinstance(step, Estimator)
        }
        return {label: calls.index(step.call) if step.call in calls else -1 for label, step in named.items()}

    def _window(self, node: ir.Node) -> int | None:
        return self.code.count(argument(node, 0, "window")) if isinstance(node, ir.Call) else None


def _is_boosting_curve(score: Score) -> bool:
    return score.curve and name_of(score.node) == "cv"


def _lookahead(node: ir.Node) -> Lookahead:
    name = name_of(node)
    if name in ("bfill", "backfill", "fillna", "interpolate", "fill_null", "backward_fill"):
        return "backfill"
    return "shift" if name in ("shift", "diff", "pct_change", "roll", "lead") else "window"


def _specs_in(chain: Chain) -> list[Spec]:
    return [*(step.spec for step in chain.steps), *([chain.model] if chain.model else [])]


def _rebuilt(chain: Chain, specs: list[Spec]) -> Chain:
    steps = tuple(replace(step, spec=spec) for step, spec in zip(chain.steps, specs, strict=False))
    return Chain(steps, specs[-1] if chain.model else None)


def _settled(chain: Chain, most: int) -> list[Chain]:
    return [_rebuilt(chain, specs) for specs in combinations(_specs_in(chain), most)]


def _with_grid(chain: Chain, labels: dict[str, int], grid: dict[str, OneOf]) -> Chain:
    specs = _specs_in(chain)
    for name, options in grid.items():
        label, _, parameter = name.partition("__")
        index = labels.get(label, -1) if labels else len(specs) - 1
        if chain.model and index >= 0 and (parameter or not labels):
            specs[index] = specs[index].having(**{parameter if labels else name: options})
    return _rebuilt(chain, specs)
