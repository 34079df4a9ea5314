# A fully connected network. See policy.hidden and policy.activation.
name: mlp
