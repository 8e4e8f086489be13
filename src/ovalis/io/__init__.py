"""Reading and writing images, results and labels."""
