# For a Jetson that also runs the policy: params_file:=config/jetson.yaml judge:=JUDGE.
/**:
  ros__parameters:
    device: cuda         # an error, not a slow CPU run, if neither ONNX Runtime nor torch is JetPack's build
    precision: auto      # bf16 in torch, which Orin has, and fp16 for a head on TensorRT
    frame_timeout: 3.0   # room for a camera driver that shares the cores
    planner: none        # the default planner takes 4 GB of the memory that the policy needs
