"""Models and data as people have them, made into logits and `Examples`."""
