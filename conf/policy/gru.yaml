# A GRU of policy.memory units under the layers policy.hidden, for observations that do not show the whole state.
name: gru
