# Convolutions under the layers policy.hidden, for pictures. See policy.convolutions and policy.channels.
name: cnn
hidden: [128]
activation: relu
