"""Generalised linear emissions, whose means follow lags and covariates through a link."""
