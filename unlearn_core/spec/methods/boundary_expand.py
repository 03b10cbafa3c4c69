from unlearn_core.spec.method_settings import DescentSettings


class Settings(DescentSettings):
    title = "Boundary expanding"
    about = "Adds an output, trains the forgotten samples toward it, and removes it (arXiv 2303.11570)."
