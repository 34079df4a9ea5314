"""What the algorithms share: returns, critics, replay memory and optimizers."""
