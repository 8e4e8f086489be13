"""Networks, losses, augmentation, the training loop and export. Only this package uses torch."""
