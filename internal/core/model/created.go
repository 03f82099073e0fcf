package model

// CreatedForVariable is the variable in a pool's environment that says edgesync
// created it, and for which cluster. It is never added later: that would
// relaunch the pool, and make somebody else's pool ours to delete.
const CreatedForVariable = "EDGESYNC_CREATED_FOR"
