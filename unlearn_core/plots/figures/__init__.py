"""One list of figures for each kind of run. Screens, reports and lessons draw from it."""
