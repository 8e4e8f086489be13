"""The network, loss, trainer and published protocol of the two-stage detector."""
