"""The network, loss and trainer of the one-stage detector."""
