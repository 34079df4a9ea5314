# The other episodes of the batch. Needs episodes_per_update of 2 or more.
name: leave_one_out
