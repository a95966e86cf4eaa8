preset: planner
samples: 960
