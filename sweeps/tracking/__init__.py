"""Mirrors the store in MLflow. No other package imports MLflow."""
