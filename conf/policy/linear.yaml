# No hidden layer. On discrete observations it is a table.
name: linear
