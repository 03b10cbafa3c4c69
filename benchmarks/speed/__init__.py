"""Our speed beside what a competent user would write. `python -m benchmarks.speed --help`"""
