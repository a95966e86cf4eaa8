# How far a task has come.

std_msgs/Header header    # of the judged image
string task_id
string instruction
bool valid                # false: completion, confidence and the subtask mean nothing
float32 age               # seconds since the judged image
float32 completion        # 0 to 1
float32 confidence        # 0 to 1

uint8 IDLE=0         # there is no task
uint8 STARTING=1
uint8 ADVANCING=2
uint8 STALLED=3
uint8 REGRESSING=4
uint8 DONE=5         # holds only while the scene shows it
uint8 UNSURE=6       # the judge cannot tell; status says why
uint8 LOST=7         # the camera's frames have stopped
uint8 state

int32 subtask_index -1    # from 0; -1: unknown
int32 subtask_count
string subtask
string status             # for people; the wording may change
