"""One folder for each modality: how its models are trained, unlearned and evaluated. Nothing here needs a store."""
