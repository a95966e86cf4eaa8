# Copy this file, edit it and pass it as params_file:=FILE. The values below are the defaults.
# Launch arguments win over this file.
/**:
  ros__parameters:
    judge: ""            # a checkpoint folder or a stock model: fill it in, or pass judge:=JUDGE
    task: ""             # empty: the checkpoint's task, if it has only one
    reference: ""        # a recording of that task to compare with
    goal_image: ""       # or a picture of it finished
    references: ""       # the folder in which goals and checks may name a reference
    trust_untested: false  # true: DONE even for a task that has no calibration or reference
    robot: ""            # franka, agibot or so100: look for its usual cameras
    image_topic: ""      # a topic, or up to four as [/a, /b]; empty: the checkpoint's, or the only colour camera
    planner: ""          # a model that writes subtasks where there are none, in place of the default; or none
    model: ""            # which of an endpoint's models to ask
    record: ""           # a folder in which to keep each attempt as a bag
    record_limit: 10.0   # the GB in that folder at which recording stops
    device: auto
    precision: auto      # or fp32, bf16, fp16, int8, 4bit
    publish_rate: 5.0    # how often progress is repeated, in Hz
    frame_timeout: 2.0   # seconds without a frame before the state is LOST
    freeze_timeout: 3.0  # seconds of one exact picture before it gives no new success; 0 for a simulator
    max_age: 10.0        # seconds before an estimate that nothing has replaced stops being valid
    unsure_timeout: 5.0  # seconds without a valid estimate before a goal aborts
    max_rate: 0.0        # the most estimates a second; 0: the camera's rate
    threads: 0           # the most cores that a model takes; 0: all
    patience: 0.0        # seconds without a gain before STALLED; 0: as calibrated
    fall: 0.0            # the loss of completion that is REGRESSING; 0: as calibrated
    done_margin: 0.0     # log-odds added to the calibrated bar for DONE
