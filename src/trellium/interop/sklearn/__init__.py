"""Estimators for scikit-learn's pipelines and searches. They can be imported without it."""
