"""The steps that may follow a finder. `ovalis.detectors.pipeline` lists them."""
