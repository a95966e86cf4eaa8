"""Work that is done for each episode by itself: on threads or a cluster, and resumed after a kill."""
