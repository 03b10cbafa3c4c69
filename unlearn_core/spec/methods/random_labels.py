from unlearn_core.spec.method_settings import RelabellingSettings


class Settings(RelabellingSettings):
    title = "Random labels"
    about = "Trains the forgotten samples toward wrong labels, and the retained ones as usual (arXiv 2010.10981)."
