from unlearn_core.spec.method_settings import ANY_REASON, ANYTHING, MethodSettings


class Settings(MethodSettings):
    title = "Nothing"
    works_on = ANYTHING
    about = "A control: leaves the original as it is."
    is_control = True
    reasons = ANY_REASON
