"""Trains the planner on RoboCOIN's tasks, and scores it on others."""
