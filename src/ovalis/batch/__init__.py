"""Many images, on one machine or a cluster, with results that stream to disk and can resume."""
