"""The trainer of the circle paper's SVM."""
