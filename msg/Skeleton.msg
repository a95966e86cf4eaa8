# A task and its subtasks. An empty instruction means that no task is running.

uint8 GIVEN=0        # from the caller
uint8 TAUGHT=1       # from the checkpoint
uint8 GENERATED=2    # from a planner model

std_msgs/Header header
string task_id
string instruction
string[] subtasks    # in order; may be empty
uint8 source         # where the subtasks came from
bool standing        # true: a default that nobody asked for just now, so it replaces no running goal
