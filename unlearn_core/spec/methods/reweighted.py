from unlearn_core.spec.method_settings import MethodSettings


class Settings(MethodSettings):
    title = "Reweighted retraining"
    about = (
        "For a shortcut: trains again from the start by the recipe, and draws the samples that break the shortcut as "
        "often as those that follow it."
    )
    replaces_model = True
    needs = frozenset({"retain"})
    reasons = frozenset({"shortcut"})
    rounds = 10
