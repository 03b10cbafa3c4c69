"""One machine for a room: who may come in, what they may run, and runs that they share."""
