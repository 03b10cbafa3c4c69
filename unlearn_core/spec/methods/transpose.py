from unlearn_core.spec.method_settings import RepairSettings


class Settings(RepairSettings):
    title = "Transposed kernels"
    about = "Transposes every convolution kernel, and fine-tunes on the retained data (CT in arXiv 2410.01276)."

    epochs: int | None = RepairSettings.with_default("epochs", 3)
