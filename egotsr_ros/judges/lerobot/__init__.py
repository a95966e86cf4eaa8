"""LeRobot's reward models as judges. Only `models` imports LeRobot."""
