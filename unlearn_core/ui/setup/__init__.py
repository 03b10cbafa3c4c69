"""The Setup screen: the data, the model and the request."""
