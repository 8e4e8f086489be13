"""The circle detector of Gu et al. 2019."""
