# What the robot was told to do.

string task_id       # the caller's name for this attempt; empty: one is generated
string instruction
string[] subtasks    # optional, in order
string reference     # optional: a recording or goal image, by name in the judge node's references folder
