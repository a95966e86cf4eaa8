# One attempt at a task, sent when it has ended.

string attempt_id                # unique; it also names the attempt's recording
string task_id                   # as in Progress: a goal's, or that of a task which stands for many attempts
string instruction
builtin_interfaces/Time start    # on the node's clock
builtin_interfaces/Time end

uint8 UNSURE=0     # the judge cannot tell
uint8 SUCCESS=1
uint8 FAILURE=2
uint8 outcome
string reason                    # for people; the wording may change

float32 furthest                 # the highest completion
int32 subtask_index -1           # the furthest subtask, from 0; -1: unknown
int32 subtask_count
string subtask

# This instruction's attempts since the node started, with this one.
uint32 successes
uint32 failures
uint32 unsure
