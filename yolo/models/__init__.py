"""The network and the model file."""
