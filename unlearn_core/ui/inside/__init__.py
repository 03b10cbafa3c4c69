"""The screens that look inside a model: Landscape and Attribution."""
